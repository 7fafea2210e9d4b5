"""Incidents as people and programs read them, with their evidence."""

from datetime import UTC, datetime

import msgspec
from sqlalchemy import Connection

from moodwatch.errors import MoodwatchError
from moodwatch.mention import from_microseconds, optional_time, to_microseconds
from moodwatch.settings import Settings
from moodwatch.signals.detector import Resolution
from moodwatch.signals.evidence import BASELINE_MENTIONS, SAMPLE_MENTIONS, Evidence, weigh
from moodwatch.signals.findings import Finding, decode_finding
from moodwatch.signals.topics import Topics
from moodwatch.store.database import Store
from moodwatch.store.detectors import Stream
from moodwatch.store.history import Excerpt, first_between, last_before
from moodwatch.store.incidents import IncidentRow, find_incident, find_incidents, save_incident


class NoSuchIncidentError(MoodwatchError):
    def __init__(self, incident_id: int) -> None:
        super().__init__(f"there is no incident {incident_id}; `moodwatch incidents` lists them")


class Rise(msgspec.Struct, frozen=True):
    """One alarm, with the mentions from `started_at` to `detected_at`."""

    started_at: datetime
    detected_at: datetime
    mentions: int
    negative: int


class SourceShare(msgspec.Struct, frozen=True):
    source: str
    mentions: int
    negative: int
    baseline_share: float


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    """All times but `acknowledged_at` are event times."""

    id: int
    subject: str
    started_at: datetime
    detected_at: datetime
    resolved_at: datetime | None
    resolution: Resolution | None
    acknowledged_at: datetime | None = None
    mentions: int
    negative: int
    negative_share: float
    baseline_share: float
    # The first opened the incident.
    rises: list[Rise]
    sources: list[SourceShare]
    # Of the latest rise.
    evidence: Evidence | None = None
    url: str | None = None


def list_incidents(
    store: Store,
    settings: Settings,
    *,
    subject: str | None = None,
    open_only: bool = False,
    limit: int | None = None,
    with_evidence: bool = True,
) -> list[Incident]:
    """The latest to start comes first. Evidence reads a few thousand mentions for each."""
    topics = Topics(settings.topics) if with_evidence else None
    with store.reading() as connection:
        return incidents_of(connection, settings, topics, subject=subject, open_only=open_only, limit=limit)


def incidents_of(
    connection: Connection,
    settings: Settings,
    topics: Topics | None = None,
    *,
    subject: str | None = None,
    open_only: bool = False,
    limit: int | None = None,
) -> list[Incident]:
    """With their evidence if there are `topics` to weigh it by."""
    rows = find_incidents(connection, subject=subject, open_only=open_only, limit=limit)
    return [_stored(connection, row, settings, topics) for row in rows]


def get_incident(
    store: Store, settings: Settings, incident_id: int, *, with_evidence: bool = True
) -> Incident:
    topics = Topics(settings.topics) if with_evidence else None
    with store.reading() as connection:
        return _stored(connection, _row(connection, incident_id), settings, topics)


def acknowledge(store: Store, incident_id: int) -> None:
    """Stop an incident from paging, until it rises further."""
    with store.writing() as connection:
        row = _row(connection, incident_id)
        row.acknowledged_at = row.acknowledged_at or to_microseconds(datetime.now(UTC))
        save_incident(connection, row)


def describe(incident_id: int, subject: str, finding: Finding, evidence: Evidence | None) -> Incident:
    rises = [
        Rise(
            from_microseconds(alarm.started_at),
            from_microseconds(alarm.detected_at),
            alarm.mentions,
            alarm.negative,
        )
        for alarm in finding.alarms
    ]
    return Incident(
        id=incident_id,
        subject=subject,
        started_at=from_microseconds(finding.started_at),
        detected_at=rises[0].detected_at,
        resolved_at=optional_time(finding.resolved_at),
        resolution=finding.resolution,
        mentions=finding.mentions,
        negative=finding.negative,
        negative_share=finding.negative / finding.mentions,
        baseline_share=finding.baseline_share,
        rises=rises,
        sources=[
            SourceShare(source, part.mentions, part.negative, part.baseline_share)
            for source, part in finding.by_source().items()
        ],
        evidence=evidence,
    )


def gather_evidence(
    connection: Connection, subject: str, finding: Finding, topics: Topics, rise: int = -1
) -> Evidence:
    """From the start of one rise to the start of the next, against what came before the incident."""
    alarm, *later = finding.alarms[rise:]
    start = finding.started_at if alarm is finding.alarms[0] else alarm.started_at
    end = max(later[0].started_at, alarm.detected_at) if later else finding.raised_until
    sources = finding.by_source()
    limit, baseline_limit = (max(size // len(sources), 1) for size in (SAMPLE_MENTIONS, BASELINE_MENTIONS))
    current: list[Excerpt] = []
    baseline: list[Excerpt] = []
    for source in sources:
        current += first_between(connection, Stream(subject, source), start, end, limit)
        baseline += last_before(connection, Stream(subject, source), finding.started_at, baseline_limit)
    return weigh(current, baseline, topics)


def _row(connection: Connection, incident_id: int) -> IncidentRow:
    if row := find_incident(connection, incident_id):
        return row
    raise NoSuchIncidentError(incident_id)


def _stored(connection: Connection, row: IncidentRow, settings: Settings, topics: Topics | None) -> Incident:
    finding = decode_finding(row.finding)
    evidence = gather_evidence(connection, row.subject, finding, topics) if topics else None
    return msgspec.structs.replace(
        describe(row.id, row.subject, finding, evidence),
        acknowledged_at=optional_time(row.acknowledged_at),
        url=f"{settings.public_url.rstrip('/')}/incidents/{row.id}",
    )
