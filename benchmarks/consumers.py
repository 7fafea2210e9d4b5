"""Runs the worker, or a peer, on a topic and a full store of its own."""

import os
import site
import sqlite3
import subprocess
import sys
import sysconfig
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import confluent_kafka
import msgspec
from kafka import KafkaProducer

from benchmarks.processes import MOODWATCH, Usage, cpu_seconds, megabytes, require, say, started
from benchmarks.workload import Workload
from moodwatch.ingest.kafka_topics import MENTION_PARTITIONS, ensure_topics
from moodwatch.mention import Mention
from moodwatch.settings import Settings

WORKER = [*MOODWATCH, "worker", "--port", "0"]
TEXTBOOK = [sys.executable, "-m", "benchmarks.peer_textbook", "worker", "--without-web"]
QUIX_REQUIREMENT = "quixstreams==3.28.1"
# The longest that a consumer may store nothing.
_PATIENCE_SECONDS = 300
# Takes a record, and its partition as a keyword.
Send = Callable[..., object]


class Consumer:
    """A running process. Row numbers tell how much it has stored, since every mention sent is new."""

    def __init__(self, process: subprocess.Popen[bytes], database: sqlite3.Connection, send: Send) -> None:
        self.process, self.database, self._send = process, database, send

    def send(self, records: Iterable[bytes], **place: int) -> None:
        for record in records:
            self._send(record, **place)

    def stored(self) -> int:
        require(self.process.poll() is None, f"{self.process.args!r} exited with {self.process.returncode}")
        return self.database.execute("SELECT max(number) FROM mentions").fetchall()[0][0]

    def wait_until(self, stored: int, step_seconds: float = 0.02) -> list[tuple[float, int]]:
        """When each commit was first seen, and how much was stored then."""
        seen = [(time.monotonic(), 0)]
        while seen[-1][1] < stored:
            if (count := self.stored()) > seen[-1][1]:
                seen.append((time.monotonic(), count))
            else:
                require(time.monotonic() - seen[-1][0] < _PATIENCE_SECONDS, "the consumer is stuck")
                time.sleep(step_seconds)
        return seen[1:]

    def digest(self, records: Sequence[bytes], mentions: int) -> Usage:
        """From the first record sent to the last mention stored. Sending is faster, so a backlog builds."""
        before, cpu_before, began = self.stored(), cpu_seconds(self.process), time.monotonic()
        self.send(records)
        self.wait_until(before + mentions)
        used = cpu_seconds(self.process) - cpu_before
        return Usage(max(used, 0.01), time.monotonic() - began, megabytes(self.process, "VmHWM"))


@contextmanager
def _producing(broker: str, topic: str, one_each: bool) -> Iterator[Send]:
    """Envelopes go as ingest sends them. On single records, kafka-python would starve the consumer of CPU."""
    if one_each:
        producer = confluent_kafka.Producer(
            {"bootstrap.servers": broker, "compression.type": "lz4", "queue.buffering.max.messages": 0}
        )
        yield partial(producer.produce, topic)
        producer.flush()
    else:
        with closing(
            KafkaProducer(bootstrap_servers=broker, compression_type="lz4", batch_size=2**18)
        ) as own:
            yield partial(own.send, topic)


@contextmanager
def consuming(
    command: Sequence[object], workload: Workload, broker: str, one_each: bool = False
) -> Iterator[Consumer]:
    """Started up: it has stored one mention from each partition."""
    name = f"benchmark-{uuid.uuid4().hex[:8]}"
    with ExitStack() as stack:
        store = stack.enter_context(workload.full_store())
        values = {"broker": broker, "store": str(store), "device": "cpu"}
        values |= {"mentions_topic": name, "consumer_group": name}
        ensure_topics(Settings(**values))
        process = stack.enter_context(
            started(command, {f"MOODWATCH_{setting.upper()}": value for setting, value in values.items()})
        )
        database = stack.enter_context(closing(sqlite3.connect(store, check_same_thread=False)))
        consumer = Consumer(process, database, stack.enter_context(_producing(broker, name, one_each)))
        before = consumer.stored()
        for partition, record in enumerate(
            singly(workload.arrivals(workload.distinct[-MENTION_PARTITIONS:]))
        ):
            consumer.send([record], partition=partition)
        consumer.wait_until(before + MENTION_PARTITIONS)
        yield consumer


def singly(mentions: Iterable[Mention]) -> list[bytes]:
    """One mention a record, as other people's producers send them."""
    return [msgspec.json.encode(mention) for mention in mentions]


def quix(cache: Path, records_per_batch: int) -> list[object]:
    """Its environment sees this one's packages behind its own, so it has the same scorer and store."""
    folder = cache.resolve() / "quix"
    python = folder / "bin/python"
    if not (folder / QUIX_REQUIREMENT).exists():
        say(f"installing {QUIX_REQUIREMENT} into {folder}, once")
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": os.fspath(folder)}))
        (packages / "moodwatch.pth").write_text("\n".join(site.getsitepackages()))
        install = [python, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", QUIX_REQUIREMENT]
        subprocess.run(install, check=True, stdout=sys.stderr)
        (folder / QUIX_REQUIREMENT).touch()
    return [python, "-m", "benchmarks.peer_quix", records_per_batch]
