"""Counts of mentions, all-time and by event-time window."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moodwatch.mention import SENTIMENTS
from moodwatch.store.aggregates import WindowCounts, counts_since, stream_totals
from moodwatch.store.database import Store
from moodwatch.store.dead_letters import count_ever_set_aside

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
            dead_letters = count_ever_set_aside(connection)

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

        yield from (received, current, *_window_gauges(windows))
        yield CounterMetricFamily("moodwatch_dead_letters", "Items set aside in the store.", dead_letters)


def _window_gauges(windows: dict[str, dict[tuple[str, str], WindowCounts]]) -> list[Metric]:
    def gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(
            f"moodwatch_window_{name}", description, labels=[*_STREAM, "window", *labels]
        )

    mentions = gauge("mentions", "Current mentions dated within the window.", "sentiment")
    tagged = gauge(
        "tagged_mentions", "Those that the model takes for a bug report or feature request.", "tag"
    )
    rated = gauge("rated_mentions", "Those that the model can read and that have 1, 2, 4 or 5 stars.")
    agreement = gauge(
        "star_agreement_ratio", "Share of rated mentions where the model leans as the stars do."
    )
    mean_score = gauge("mean_score", "Mean of positive minus negative probability, from -1 to 1.")
    unreadable = gauge("unreadable_ratio", "Share that is empty or in a language the model does not know.")
    for window, streams in windows.items():
        for stream, counts in streams.items():
            labels = [*stream, window]
            for sentiment in SENTIMENTS:
                mentions.add_metric([*labels, sentiment], counts[sentiment])
            for tag in ("bug_report", "feature_request"):
                tagged.add_metric([*labels, tag], counts[tag])
            rated.add_metric(labels, counts["rated"])
            # An empty window has no mean or share; zero would read as one.
            if counts["rated"]:
                agreement.add_metric(labels, counts["agreeing"] / counts["rated"])
            if counts.mean_score is not None:
                mean_score.add_metric(labels, counts.mean_score)
            if counts.mentions:
                unreadable.add_metric(labels, counts["unreadable"] / counts.mentions)
    return [mentions, tagged, rated, agreement, mean_score, unreadable]
