"""The whole path on real texts: through Kafka with a worker killed midway, and embedded.

    deploy/kafka/with-broker.sh python benchmarks/pipeline.py REVIEWS_FILE POSTS_FILE

Fails unless both stores and /metrics hold every row exactly once. Rates come from undisturbed runs.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from processes import MOODWATCH, Usage, finish, require, serving, start
from prometheus_client.parser import text_string_to_metric_families

from moodwatch import Scorer
from moodwatch.ingest.files import FileOptions, read_mentions
from moodwatch.mention import KINDS, SENTIMENTS, Kind, Mention
from moodwatch.store.aggregates import stream_totals
from moodwatch.store.database import Store


def wait_for(condition: Callable[[], object]) -> float:
    deadline = time.monotonic() + 600
    while not condition():
        require(time.monotonic() < deadline, "timed out")
        time.sleep(0.01)
    return time.monotonic()


def totals(store: Store) -> dict[str, int]:
    with store.reading() as connection:
        rows = stream_totals(connection)
    return {name: sum(getattr(row, name) for row in rows) for name in SENTIMENTS}


def count(store: Store) -> int:
    return sum(totals(store).values())


def exported(store: Store) -> list[tuple[str, str, str]]:
    lines = subprocess.check_output([*MOODWATCH, "mentions", "--store", store.path]).splitlines()
    return sorted((row["id"], row["text"], row["sentiment"]) for row in map(json.loads, lines))


def mentions_total(store: Store) -> int:
    with serving(store.path) as client:
        families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return int(sum(sample.value for sample in samples if sample.name == "moodwatch_mentions_total"))


def consume(store: Store, broker: str, expected: int) -> tuple[float, Usage]:
    """Mentions a second from the first stored batch to the last, and the whole process's usage."""
    before = count(store)
    worker = start("worker", "--store", store.path, "--broker", broker, "--port", 0)
    try:
        began, first = wait_for(lambda: count(store) > before), count(store)
        ended = wait_for(lambda: count(store) >= expected)
    finally:
        worker.terminate()
    return (expected - first) / (ended - began), finish(worker)


def kill_midway(store: Store, broker: str, expected: int) -> int:
    worker = start("worker", "--store", store.path, "--broker", broker, "--port", 0)
    try:
        wait_for(lambda: count(store) >= expected // 2)
    finally:
        worker.kill()
        worker.wait()
    require(count(store) < expected, "the worker finished before it was killed")
    return count(store)


def compare(files: dict[Kind, Path], broker: str, folder: Path) -> None:
    rows = [
        row
        for kind, file in files.items()
        for row in read_mentions(file, FileOptions(kind=kind))
        if isinstance(row, Mention)
    ]
    expected = len(rows)
    scorer = Scorer(threads=1)
    began = time.process_time()
    scorer.score([row.text for row in rows], [row.kind for row in rows])
    print(f"{expected:,} rows; Scorer alone: {expected / (time.process_time() - began):,.0f} per CPU second")

    embedded, killed, calm = (Store(folder / f"{name}.db") for name in ("embedded", "killed", "calm"))
    began = time.monotonic()
    usages = [
        finish(start("import", file, "--kind", kind, "--store", embedded.path))
        for kind, file in files.items()
    ]
    usage = Usage(sum(each.cpu_seconds for each in usages), max(each.peak_megabytes for each in usages))
    report("import (start-up included)", expected, expected / (time.monotonic() - began), usage)

    config = folder / "moodwatch.toml"
    config.write_text(
        "".join(
            f'[[sources]]\ntype = "file"\npath = {json.dumps(str(file.resolve()))}\nkind = "{kind}"\n'
            for kind, file in files.items()
        )
    )
    finish(start("ingest", "--once", "--config", config, "--store", killed.path, "--broker", broker))
    report("Faust worker", expected, *consume(calm, broker, expected))
    print(f"SIGKILL with {kill_midway(killed, broker, expected):,} stored")
    consume(killed, broker, expected)

    in_metrics, in_store = mentions_total(killed), exported(killed)
    print(
        f"after the restart: store {len(in_store):,}, /metrics {in_metrics:,}, embedded {count(embedded):,}"
    )
    print(totals(killed))
    require(len(in_store) == in_metrics == expected, "a mention was lost or counted twice")
    require(in_store == exported(embedded) and totals(killed) == totals(embedded), "the two runs differ")


def report(name: str, mentions: int, per_second: float, usage: Usage) -> None:
    print(
        f"{name}: {per_second:,.0f} a second; {mentions / usage.cpu_seconds:,.0f} per CPU second of the "
        f"whole process; peak {usage.peak_megabytes:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs=2, type=Path, metavar="FILE", help="reviews, then posts")
    parser.add_argument("--broker", required=True)
    arguments = parser.parse_args()
    os.environ["MOODWATCH_MENTIONS_TOPIC"] = f"moodwatch.benchmark-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory() as folder:
        compare(dict(zip(KINDS, arguments.files, strict=True)), arguments.broker, Path(folder))


if __name__ == "__main__":
    main()
