"""Helpers for tests that put mentions through the pipeline and look at the result."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import httpx
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from moodwatch.mention import SENTIMENTS
from moodwatch.store import schema
from moodwatch.store.aggregates import stream_totals
from moodwatch.store.dead_letters import list_dead_letters
from moodwatch.store.search import Search, find_mentions
from tests.support import free_port, wait_for

MOODWATCH = [sys.executable, "-m", "moodwatch"]
GOOD = "Wonderful app, I love it!"
BAD = "Terrible app, it crashes all the time."


def hour(number):
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=number)


def stored(store, **filters):
    with store.reading() as connection:
        return list(find_mentions(connection, Search(**filters)))


def dead_letters(store):
    with store.reading() as connection:
        return list(list_dead_letters(connection))


def totals(store, prefix=""):
    with store.reading() as connection:
        rows = stream_totals(connection)
    counts = {name: sum(getattr(row, prefix + name) for row in rows) for name in SENTIMENTS}
    return {name: count for name, count in counts.items() if count}


def buckets(store):
    with store.reading() as connection:
        return {row[:3]: row[3:] for row in connection.execute(select(schema.buckets)) if any(row[3:])}


def metric(exposition, name, **labels):
    """The sum of the matching samples, or None if there are none."""
    values = [
        sample.value
        for family in text_string_to_metric_families(exposition)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None


@contextmanager
def running(*arguments):
    """A moodwatch process that serves, and a client for it."""
    port = free_port()
    process = subprocess.Popen([*MOODWATCH, *map(str, arguments), "--port", str(port)])

    def is_up():
        assert process.poll() is None, f"exited with {process.returncode}"
        with suppress(httpx.TransportError):
            return client.get("/healthz").is_success

    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
            wait_for(is_up)
            yield process, client
    finally:
        process.kill()
        process.wait()
