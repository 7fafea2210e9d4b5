"""A real Apache Kafka broker on loopback, started as `make kafka` starts one."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support import free_port, wait_for

START = Path(__file__).parents[1] / "deploy/kafka/start.sh"


@contextmanager
def kafka_broker(folder):
    subprocess.run([START, "--fetch"], check=True)
    port, log = free_port(), folder / "kafka.log"
    with log.open("w") as output:
        command = [START, folder / "data", str(port), str(free_port())]
        broker = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        wait_for(lambda: "Kafka Server started" in log.read_text() or broker.poll() is not None, 180)
        assert broker.poll() is None, log.read_text()
        yield f"127.0.0.1:{port}"
    finally:
        broker.kill()
        broker.wait()
