"""Gauges for incidents, baselines, topics and recent versions, as the monitor last left them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

import msgspec
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moodwatch.mention import to_microseconds
from moodwatch.signals.findings import decode_finding
from moodwatch.signals.lifecycle import is_paging
from moodwatch.signals.summaries import Summary
from moodwatch.store.database import Store
from moodwatch.store.detectors import Stream, baselines, last_run, load_summaries
from moodwatch.store.incidents import IncidentRow, count_notifications, find_incidents

_MICROSECONDS = 1_000_000


class SignalCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with self._store.reading() as connection:
            shares = baselines(connection)
            open_incidents = find_incidents(connection, open_only=True)
            summaries = load_summaries(connection)
            ran_at = last_run(connection) or 0
            pending = count_notifications(connection)
        yield from _incident_gauges(open_incidents, {stream.subject for stream in shares})
        yield from _baseline_gauges(shares)
        yield from _summary_gauges(
            {subject: msgspec.json.decode(summary, type=Summary) for subject, summary in summaries.items()}
        )
        yield GaugeMetricFamily(
            "moodwatch_detector_last_run_timestamp_seconds",
            "When the detector last finished a pass; 0 if it never has.",
            ran_at / _MICROSECONDS,
        )
        yield GaugeMetricFamily(
            "moodwatch_notifications_pending", "Notifications that some target has yet to accept.", pending
        )


def _gauge(name: str, description: str, labels: str, values: Iterable[tuple[Sequence[str], float]]) -> Metric:
    gauge = GaugeMetricFamily(f"moodwatch_{name}", description, labels=labels.split())
    for label_values, value in values:
        gauge.add_metric(label_values, value)
    return gauge


def _incident_gauges(rows: Sequence[IncidentRow], subjects: set[str]) -> Iterator[Metric]:
    now = to_microseconds(datetime.now(UTC))
    found = {(row.subject, str(row.id)): (row, decode_finding(row.finding)) for row in rows}
    troubled = {row.subject for row in rows}
    yield _gauge(
        "incident_open",
        "Whether the subject has an open incident.",
        "subject",
        (([subject], subject in troubled) for subject in sorted(subjects)),
    )
    yield _gauge(
        "incident_paging",
        "Present while an open incident is fresh and unacknowledged; a further rise is a new series.",
        "subject incident rise",
        (
            ((*key, str(row.pages - 1)), 1)
            for key, (row, finding) in found.items()
            if is_paging(row, finding, now)
        ),
    )
    findings = [(key, finding) for key, (_, finding) in found.items()]
    yield _gauge(
        "incident_negative_ratio",
        "Negative share since the open incident began.",
        "subject incident",
        ((key, finding.negative / finding.mentions) for key, finding in findings),
    )
    yield _gauge(
        "incident_baseline_ratio",
        "Negative share before the open incident, for the same mix of sources.",
        "subject incident",
        ((key, finding.baseline_share) for key, finding in findings),
    )
    yield _gauge(
        "incident_mentions",
        "Mentions since the open incident began.",
        "subject incident",
        ((key, finding.mentions) for key, finding in findings),
    )
    yield _gauge(
        "incident_start_timestamp_seconds",
        "The event time at which the open incident began.",
        "subject incident",
        ((key, finding.started_at / _MICROSECONDS) for key, finding in findings),
    )


def _baseline_gauges(shares: Mapping[Stream, float | None]) -> Iterator[Metric]:
    yield _gauge(
        "baseline_negative_ratio",
        "The usual negative share; absent while the detector is learning it.",
        "subject source",
        ((stream, share) for stream, share in shares.items() if share is not None),
    )
    yield _gauge(
        "detector_learning",
        "Whether the detector still lacks the mentions for a baseline, and so cannot alert.",
        "subject source",
        ((stream, share is None) for stream, share in shares.items()),
    )


def _summary_gauges(summaries: Mapping[str, Summary]) -> Iterator[Metric]:
    yield _gauge(
        "topic_mentions",
        "Mentions on the topic, other than positive ones, dated within the window.",
        "subject topic window",
        _flattened({subject: summary.topics for subject, summary in summaries.items()}),
    )
    yield _gauge(
        "version_mentions",
        "Mentions of a recent version, dated within the last seven days.",
        "subject version sentiment",
        _flattened({subject: summary.versions for subject, summary in summaries.items()}),
    )
    yield _gauge(
        "release_worse",
        "Whether a version that is still being talked about is worse than the one before it.",
        "subject version",
        (
            ((subject, version), worse)
            for subject in summaries
            for version, worse in summaries[subject].worse.items()
        ),
    )


def _flattened(counts: Mapping[str, dict[str, dict[str, int]]]) -> Iterator[tuple[Sequence[str], float]]:
    for subject, groups in counts.items():
        for group, parts in groups.items():
            yield from (((subject, group, part), count) for part, count in parts.items())
