import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from moodwatch.store import sources
from moodwatch.web.metrics.sources import SourceCollector
from tests.support import require_program

NOW = datetime.now(UTC).replace(microsecond=0)
STALE_AFTER = timedelta(minutes=15)
FREE = {"feed": "play:com.example.plantr", "subject": "Plantr", "source": "play"}
PAID = {"feed": 'x:"Plantr" \\ app\n', "subject": "Plantr", "source": "x"}


@pytest.fixture
def registry(store):
    with store.writing() as connection:
        for labels, budget in ((FREE, None), (PAID, 10_000_000)):
            sources.register(
                connection,
                **labels,
                fingerprint="",
                budget_microdollars=budget,
                stale_after=STALE_AFTER,
                now=NOW,
            )
    registry = CollectorRegistry()
    registry.register(SourceCollector(store))
    return registry


def values(registry, labels):
    return {
        sample.name.removeprefix("moodwatch_source_") + sample.labels.get("outcome", ""): sample.value
        for family in registry.collect()
        for sample in family.samples
        if labels.items() <= sample.labels.items()
    }


def record(store, outcome, minutes, error=None, retries=0):
    now = NOW + timedelta(minutes=minutes)
    with store.writing() as connection:
        sources.record_poll(
            connection, FREE["feed"], outcome, error=error, retries=retries, stale_after=STALE_AFTER, now=now
        )
    return now.timestamp()


def test_a_source_that_never_polled_has_every_series_at_zero_and_will_go_stale(registry):
    assert values(registry, FREE) == {
        "last_success_timestamp_seconds": 0,
        "last_attempt_timestamp_seconds": 0,
        "stale_timestamp_seconds": (NOW + STALE_AFTER).timestamp(),
        "newest_mention_timestamp_seconds": 0,
        "consecutive_failures": 0,
        "errors_total": 0,
        **{f"polls_total{outcome}": 0 for outcome in ("success", "empty", "partial", "failed")},
    }


def test_failed_and_partial_polls_do_not_postpone_staleness(registry, store):
    succeeded = record(store, "empty", 1)
    record(store, "failed", 2, "503", retries=2)
    attempted = record(store, "partial", 3, "503")

    found = values(registry, FREE)
    assert found["last_success_timestamp_seconds"] == succeeded
    assert found["last_attempt_timestamp_seconds"] == attempted
    assert found["stale_timestamp_seconds"] == succeeded + STALE_AFTER.total_seconds()
    assert (found["consecutive_failures"], found["errors_total"], found["polls_totalpartial"]) == (2, 4, 1)
    assert values(registry, PAID)["errors_total"] == 0


def test_a_paid_source_shows_this_months_spending(registry, store):
    with store.writing() as connection:
        sources.add_spending(connection, PAID["source"], 250_000, datetime.now(UTC))
        sources.add_spending(connection, PAID["source"], 9_000_000, NOW - timedelta(days=40))

    found = values(registry, PAID)
    assert (found["spent_dollars"], found["budget_dollars"]) == (0.25, 10)


def test_a_removed_sources_series_vanish(registry, store):
    with store.writing() as connection:
        sources.retire_replaced(connection, [PAID["feed"]])

    assert values(registry, PAID)
    assert not values(registry, FREE)


@pytest.mark.prometheus
def test_promtool_accepts_the_metrics(registry):
    command = [require_program("promtool", "prometheus"), "check", "metrics"]
    checked = subprocess.run(command, input=generate_latest(registry), capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, b"")
