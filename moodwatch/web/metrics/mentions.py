"""Counts of mentions, all-time and by event-time window."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moodwatch.mention import SENTIMENTS
from moodwatch.store.aggregates import counts_since, stream_totals
from moodwatch.store.database import Store
from moodwatch.store.dead_letters import count_dead_letters

WINDOWS = {
    "1h": timedelta(hours=1),
    "24h": timedelta(hours=24),
    "7d": timedelta(days=7),
    "30d": timedelta(days=30),
}

_STREAM = ["subject", "source"]


class MentionCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        now = datetime.now(UTC)
        with self._store.reading() as connection:
            totals = stream_totals(connection)
            windows = {name: counts_since(connection, now - length) for name, length in WINDOWS.items()}
            dead_letters = count_dead_letters(connection)

        received = CounterMetricFamily(
            "moodwatch_mentions",
            "Mentions stored, each once, under the sentiment it had on arrival.",
            labels=[*_STREAM, "sentiment"],
        )
        current = GaugeMetricFamily(
            "moodwatch_current_mentions",
            "Mentions after edits and deletions.",
            labels=[*_STREAM, "sentiment"],
        )
        for row in totals:
            for sentiment in SENTIMENTS:
                labels = [row.subject, row.source, sentiment]
                received.add_metric(labels, getattr(row, f"received_{sentiment}"))
                current.add_metric(labels, getattr(row, sentiment))

        in_window = GaugeMetricFamily(
            "moodwatch_window_mentions",
            "Current mentions dated within the window.",
            labels=[*_STREAM, "window", "sentiment"],
        )
        mean_score = GaugeMetricFamily(
            "moodwatch_window_mean_score",
            "Mean of positive minus negative probability within the window, from -1 to 1.",
            labels=[*_STREAM, "window"],
        )
        unreadable = GaugeMetricFamily(
            "moodwatch_window_unreadable_ratio",
            "Share of the window's mentions that are empty or in a language the model does not know.",
            labels=[*_STREAM, "window"],
        )
        for window, streams in windows.items():
            for stream, counts in streams.items():
                for sentiment in SENTIMENTS:
                    in_window.add_metric([*stream, window, sentiment], counts[sentiment])
                # An empty window has no mean; zero would read as neutral.
                if counts.mean_score is not None:
                    mean_score.add_metric([*stream, window], counts.mean_score)
                if counts.mentions:
                    unreadable.add_metric([*stream, window], counts.unreadable / counts.mentions)

        yield from (received, current, in_window, mean_score, unreadable)
        yield CounterMetricFamily("moodwatch_dead_letters", "Items set aside in the store.", dead_letters)
