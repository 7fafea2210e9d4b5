"""The incidents that a stored history would have raised, from the live monitor's own code."""

import msgspec
from sqlalchemy import Connection

from moodwatch.settings import Settings
from moodwatch.signals.detector import THRESHOLDS
from moodwatch.signals.findings import findings
from moodwatch.signals.incidents import Incident, describe, gather_evidence
from moodwatch.signals.replay import History, replay
from moodwatch.signals.topics import Topics
from moodwatch.store.history import count_all, count_dated_and_scored, streams_of


class Alert(Incident, frozen=True, kw_only=True):
    """One page. For a further rise, `started_at`, `detected_at` and `evidence` are the rise's own."""

    # Zero for the alarm that opened the incident.
    rise: int


class Backtest(msgspec.Struct, frozen=True):
    # In the order of detection.
    alerts: list[Alert]
    # Subjects with too few dated mentions for any baseline.
    learning: list[str]
    # Those that the detector saw, and those with no date or no sentiment.
    mentions: int
    left_out: int


def find_alerts(connection: Connection, settings: Settings) -> Backtest:
    """An incident that is still going at the history's last mention is left open."""
    histories: dict[str, dict[str, History]] = {}
    for stream in streams_of(connection):
        history = replay(connection, stream, THRESHOLDS[settings.sensitivity]).history
        histories.setdefault(stream.subject, {})[stream.source] = history
    end = max(
        (history.last_at for by_source in histories.values() for history in by_source.values()), default=0
    )
    found = [(subject, finding) for subject in histories for finding in findings(histories[subject], end)]
    found.sort(key=lambda pair: pair[1].alarms[0].detected_at)

    topics = Topics(settings.topics)
    alerts = []
    for number, (subject, finding) in enumerate(found, start=1):
        for rise in range(len(finding.alarms)):
            incident = describe(
                number, subject, finding, gather_evidence(connection, subject, finding, topics, rise)
            )
            fields = msgspec.structs.asdict(incident)
            if rise:
                fields |= {
                    "started_at": incident.rises[rise].started_at,
                    "detected_at": incident.rises[rise].detected_at,
                }
            alerts.append(Alert(**fields, rise=rise))
    learning = [
        subject
        for subject, by_source in histories.items()
        if all(history.baseline_share is None for history in by_source.values())
    ]
    seen = count_dated_and_scored(connection)
    left_out = sum(count_all(connection, stream) for stream in streams_of(connection)) - seen
    return Backtest(sorted(alerts, key=lambda alert: alert.detected_at), learning, seen, left_out)
