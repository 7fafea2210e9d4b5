"""Real Prometheus and Alertmanager on loopback, run from the files that `moodwatch init` wrote."""

import os
import re
import subprocess
from contextlib import contextmanager, suppress

import httpx
import yaml

from tests.ingest.fakes.service import Answer, FakeService
from tests.support import free_port, require_program, wait_for


class Webhook(FakeService):
    def answer(self, request):
        return Answer({})


@contextmanager
def alertmanager(folder, webhook_url):
    """Started by the script that Compose uses. Yields a client."""
    programs = folder / "bin"
    programs.mkdir()
    (programs / "alertmanager").symlink_to(
        require_program("prometheus-alertmanager", "prometheus-alertmanager")
    )
    file = folder / "alertmanager/alertmanager.yml"
    file.write_text(re.sub(r"(group_wait|group_interval): \w+", r"\1: 1s", file.read_text()))
    environment = {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "TMPDIR": str(programs),
        "PAGER_WEBHOOK_URL": webhook_url,
    }
    command = ["sh", folder / "alertmanager/start.sh", f"--storage.path={folder / 'silences'}"]
    with _server([*command, "--cluster.listen-address="], environment) as client:
        yield client


@contextmanager
def prometheus(folder, moodwatch_address, alertmanager_address):
    """Scrapes one process as two instances, as two servers on one store would look. Yields a client."""
    file = folder / "prometheus/prometheus.yml"
    config = yaml.safe_load(file.read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager_address]}]
    targets = [{"targets": [moodwatch_address], "labels": {"instance": name}} for name in ("one", "two")]
    config["scrape_configs"] = [config["scrape_configs"][0] | {"static_configs": targets}]
    file.write_text(yaml.safe_dump(config))
    command = [require_program("prometheus", "prometheus"), f"--config.file={file}"]
    with _server([*command, f"--storage.tsdb.path={folder / 'samples'}"]) as client:
        yield client


def address(client):
    return client.base_url.netloc.decode()


@contextmanager
def _server(command, environment=None):
    listen = f"127.0.0.1:{free_port()}"
    process = subprocess.Popen(
        [*command, f"--web.listen-address={listen}", "--log.level=warn"], env=environment
    )

    def is_ready():
        assert process.poll() is None, f"exited with {process.returncode}"
        with suppress(httpx.TransportError):
            return client.get("/-/ready").is_success

    try:
        with httpx.Client(base_url=f"http://{listen}", timeout=30, trust_env=False) as client:
            wait_for(is_ready)
            yield client
    finally:
        process.kill()
        process.wait()
