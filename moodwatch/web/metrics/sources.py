"""Each configured source's health. It comes from the store, so it outlives a dead ingest process."""

from collections.abc import Callable, Iterator
from datetime import datetime

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moodwatch.store.database import Store
from moodwatch.store.sources import SourceHealth, source_health

_LABELS = ["feed", "subject", "source"]

# A gauge whose value is None is left out for that feed.
_GAUGES: dict[str, tuple[str, Callable[[SourceHealth], float | None]]] = {
    "last_success_timestamp_seconds": (
        "When a poll last succeeded; 0 before the first.",
        lambda health: _seconds(health.last_success_at),
    ),
    "last_attempt_timestamp_seconds": (
        "When a poll last ended, however it went; 0 before the first.",
        lambda health: _seconds(health.last_attempt_at),
    ),
    "stale_timestamp_seconds": (
        "When the source counts as stale, unless a poll succeeds first.",
        lambda health: _seconds(health.stale_at),
    ),
    "newest_mention_timestamp_seconds": (
        "The event time of the newest mention published; 0 before the first.",
        lambda health: _seconds(health.newest_mention_at),
    ),
    "consecutive_failures": (
        "Failed or partial polls since the last success.",
        lambda health: health.consecutive_failures,
    ),
    "spent_dollars": (
        "What all feeds of a paid source have spent or reserved this calendar month, in UTC.",
        lambda health: None if health.budget_dollars is None else health.spent_dollars,
    ),
    "budget_dollars": ("A paid source's monthly cap.", lambda health: health.budget_dollars),
}


class SourceCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with self._store.reading() as connection:
            feeds = [([row.feed, row.subject, row.source], row) for row in source_health(connection)]
        for name, (meaning, read) in _GAUGES.items():
            gauge = GaugeMetricFamily(f"moodwatch_source_{name}", meaning, labels=_LABELS)
            for labels, health in feeds:
                if (value := read(health)) is not None:
                    gauge.add_metric(labels, value)
            yield gauge
        polls = CounterMetricFamily(
            "moodwatch_source_polls", "Polls, by how they ended.", labels=[*_LABELS, "outcome"]
        )
        errors = CounterMetricFamily(
            "moodwatch_source_errors", "Failed or partial polls, plus requests sent again.", labels=_LABELS
        )
        for labels, health in feeds:
            errors.add_metric(labels, health.errors)
            for outcome, count in health.polls.items():
                polls.add_metric([*labels, outcome], count)
        yield from (polls, errors)


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0
