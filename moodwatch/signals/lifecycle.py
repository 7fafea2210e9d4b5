"""Matches fresh findings with stored incidents, and decides when an incident pages."""

from dataclasses import replace
from typing import Literal

import msgspec
from sqlalchemy import Connection

from moodwatch.signals.detector import DAY, MINUTE
from moodwatch.signals.findings import Finding, decode_finding, findings
from moodwatch.signals.replay import decode_history
from moodwatch.store.detectors import Stream, backfilled_since, detectors_of
from moodwatch.store.incidents import (
    IncidentRow,
    active_incidents,
    delete_incident,
    find_incidents,
    save_incident,
)

Event = Literal["opened", "rose", "reopened", "resolved"]

FRESH_EVIDENCE = 7 * DAY
# While old mentions are arriving, the gaps among them can make or unmake an incident.
QUIET_AFTER_BACKFILL = MINUTE // 4
# A feed that is always late never goes quiet, and still has to page.
LONGEST_WAIT = 15 * MINUTE


def record_findings(connection: Connection, subject: str, now: int) -> None:
    """Bring a subject's incidents into line with its detectors."""
    histories = {row.source: decode_history(row.history) for row in detectors_of(connection, subject)}
    for stored, finding in _match(find_incidents(connection, subject=subject), findings(histories, now)):
        if stored and finding.resolution == "withdrawn" and not stored.pages:
            delete_incident(connection, stored.id)
        elif (row := _updated(stored, subject, finding, now)) != stored:
            save_incident(connection, row)


def announce(connection: Connection, now: int) -> list[tuple[int, Event]]:
    """Start and stop paging. Returns what the team should hear, by incident."""
    backfilling = backfilled_since(connection, now - QUIET_AFTER_BACKFILL)
    events = []
    for stored in active_incidents(connection):
        finding = decode_finding(stored.finding)
        is_settled = backfilling.isdisjoint(Stream(stored.subject, source) for source, _ in finding.episodes)
        if not is_settled and now - stored.found_at < LONGEST_WAIT:
            continue
        row = replace(stored)
        if event := _advance(row, finding, now):
            events.append((row.id, event))
        if row != stored:
            save_incident(connection, row)
    return events


def is_paging(row: IncidentRow, finding: Finding, now: int) -> bool:
    return row.announced and row.acknowledged_at is None and _is_live(finding, now)


def _is_live(finding: Finding, now: int) -> bool:
    return finding.resolved_at is None and now - finding.last_negative_at < FRESH_EVIDENCE


def _match(stored: list[IncidentRow], found: list[Finding]) -> list[tuple[IncidentRow | None, Finding]]:
    """Oldest first. A stored incident that no finding overlaps is paired with its own, withdrawn."""
    # After a merge or a split, the incident that the team knows stays with the latest finding.
    by_claim = sorted(stored, key=lambda row: (not row.announced, not row.pages))
    unmatched = [(row, decode_finding(row.finding)) for row in by_claim]
    pairs: list[tuple[IncidentRow | None, Finding]] = []
    for finding in reversed(found):
        index = next((index for index, (_, old) in enumerate(unmatched) if old.overlaps(finding)), None)
        pairs.append((None if index is None else unmatched.pop(index)[0], finding))
    for row, old in unmatched:
        old.resolved_at, old.resolution = old.resolved_at or old.last_negative_at, "withdrawn"
        pairs.append((row, old))
    return pairs[::-1]


def _updated(stored: IncidentRow | None, subject: str, finding: Finding, now: int) -> IncidentRow:
    row = replace(
        stored or IncidentRow(subject=subject, finding="", started_at=0, resolved_at=None, found_at=now),
        finding=msgspec.json.encode(finding).decode(),
        started_at=finding.started_at,
        resolved_at=finding.resolved_at,
    )
    if stored:
        old = decode_finding(stored.finding)
        if (old.resolved_at is None) != (finding.resolved_at is None) or len(finding.alarms) > len(
            old.alarms
        ):
            row.found_at = now
    return row


def _advance(row: IncidentRow, finding: Finding, now: int) -> Event | None:
    if finding.resolved_at is not None:
        was_announced, row.announced = row.announced, False
        return "resolved" if was_announced else None
    if not _is_live(finding, now):
        return None
    latest = finding.alarms[-1]
    event: Event
    if row.paged_through is None:
        event = "opened"
    # Late mentions move an alarm a little. A further rise starts after the last one was detected.
    elif len(finding.alarms) > 1 and latest.started_at > row.paged_through:
        event, row.acknowledged_at = "rose", None
    elif not row.announced:
        event = "reopened"
    else:
        return None
    row.pages, row.paged_through, row.announced = row.pages + 1, latest.detected_at, True
    return event if row.acknowledged_at is None else None
