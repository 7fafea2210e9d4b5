"""How each subject is doing: what the page's overview shows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal

import msgspec
import numpy as np
from sqlalchemy import Connection

from moodwatch.mention import from_microseconds, optional_time, to_microseconds
from moodwatch.settings import Settings
from moodwatch.signals.activity import Activity
from moodwatch.signals.detector import DAY, HOUR
from moodwatch.signals.freshness import Freshness, freshness
from moodwatch.signals.incidents import Incident, incidents_of
from moodwatch.signals.releases import Release, Versions
from moodwatch.signals.timeline import Timeline, timeline
from moodwatch.store.detectors import baselines, last_run
from moodwatch.store.history import subject_sizes
from moodwatch.store.incidents import find_incidents
from moodwatch.store.scan import Scan
from moodwatch.store.search_terms import Search, as_filter
from moodwatch.store.sources import SourceHealth, source_health

Period = Literal["24h", "7d", "30d", "90d", "all"]
Status = Literal["incident", "source-down", "silent", "imported", "learning", "calm"]

SUBJECTS_PER_PAGE = 5
_PERIODS = {"24h": DAY, "7d": 7 * DAY, "30d": 30 * DAY, "90d": 90 * DAY}
_MOST_INCIDENTS = 100


class TopicCount(msgspec.Struct, frozen=True):
    """Negative mentions in the period, and in one as long before it."""

    topic: str
    negative: int
    previous_negative: int


class SubjectOverview(msgspec.Struct, frozen=True, kw_only=True):
    subject: str
    status: Status
    mentions: int
    negative: int
    open_incidents: list[Incident]
    latest_release: Release | None
    timeline: Timeline
    topics: list[TopicCount]
    sources: list[Freshness]


class Overview(msgspec.Struct, frozen=True, kw_only=True):
    period: Period
    detector_ran_at: datetime | None
    total_subjects: int
    subjects: list[SubjectOverview]


def ranked_subjects(connection: Connection, feeds: Sequence[SourceHealth], now: datetime) -> list[str]:
    """Those with an open incident first, then those with a stale source, then the largest."""
    sizes = subject_sizes(connection)
    troubled = {row.subject for row in find_incidents(connection, open_only=True)}
    stale = {feed.subject for feed in feeds if feed.stale_at <= now}
    return sorted(
        {*sizes, *(feed.subject for feed in feeds)},
        key=lambda subject: (subject not in troubled, subject not in stale, -sizes.get(subject, 0), subject),
    )


def overview(
    scan: Scan,
    settings: Settings,
    now: datetime,
    *,
    subject: str | None = None,
    period: Period | None = None,
    page: int = 1,
) -> Overview:
    """By default over seven days, or over all time if the store holds nothing but older history."""
    connection = scan.connection
    feeds = source_health(connection, now)
    subjects = [name for name in ranked_subjects(connection, feeds, now) if subject in (None, name)]
    activities = [
        Activity(scan, name) for name in subjects[(page - 1) * SUBJECTS_PER_PAGE :][:SUBJECTS_PER_PAGE]
    ]
    if period is None:
        week_ago = to_microseconds(now) - _PERIODS["7d"]
        period = "7d" if feeds or any((one.times >= week_ago).any() for one in activities) else "all"
    usual: defaultdict[str, dict[str, float | None]] = defaultdict(dict)
    for stream, share in baselines(connection).items():
        usual[stream.subject][stream.source] = share
    return Overview(
        period=period,
        detector_ran_at=optional_time(last_run(connection)),
        total_subjects=len(subjects),
        subjects=[
            _subject_overview(
                activity,
                _span(activity, period, to_microseconds(now)),
                usual[activity.subject],
                freshness(activity, [feed for feed in feeds if feed.subject == activity.subject], now),
                incidents_of(connection, settings, subject=activity.subject, limit=_MOST_INCIDENTS),
            )
            for activity in activities
        ],
    )


def incident_timeline(scan: Scan, incident: Incident, now: datetime) -> Timeline:
    """With enough of what came before and after to show the change."""
    length = (incident.resolved_at or now) - incident.started_at
    start = incident.started_at - max(2 * length, timedelta(days=1))
    end = min(incident.started_at + 1.5 * length, now)
    activity = Activity(scan, incident.subject, ("version", "sentiment"))
    return timeline(
        activity, to_microseconds(start), to_microseconds(end), incident.baseline_share, [incident]
    )


def _span(activity: Activity, period: Period, now: int) -> tuple[int, int]:
    if period != "all":
        return now - _PERIODS[period], now
    times = activity.times[activity.dated]
    end = int(times.max()) if len(times) else now
    # No source is older than 1970, and a step before the year 1 could not be written as a time.
    return max(int(times.min(initial=end - HOUR)), 0), max(end, HOUR)


def _subject_overview(
    activity: Activity,
    span: tuple[int, int],
    usual: Mapping[str, float | None],
    sources: list[Freshness],
    incidents: Sequence[Incident],
) -> SubjectOverview:
    start, end = span
    baseline = _baseline(usual, activity.count_by("source", activity.times >= start))
    line = timeline(activity, start, end, baseline, incidents)
    open_incidents = [incident for incident in incidents if incident.resolved_at is None]
    versions = Versions(activity.subject, activity.version_counts())
    return SubjectOverview(
        subject=activity.subject,
        status="incident" if open_incidents else _status(sources, baseline),
        mentions=sum(line.mentions),
        negative=sum(line.negative),
        open_incidents=open_incidents,
        latest_release=versions.judge(versions.newest_first[0]) if versions.newest_first else None,
        timeline=line,
        topics=_topic_counts(activity, to_microseconds(line.starts_at), end),
        sources=sources,
    )


def _status(sources: Sequence[Freshness], baseline: float | None) -> Status:
    states = {source.state for source in sources}
    if states & {"stale", "failing"}:
        return "source-down"
    if "silent" in states:
        return "silent"
    if states == {"imported"}:
        return "imported"
    return "learning" if baseline is None else "calm"


def _baseline(usual: Mapping[str, float | None], mentions: Mapping[str, int]) -> float | None:
    """The detector's present baselines, weighted by the period's mix of sources."""
    known = {source: share for source, share in usual.items() if share is not None}
    weights = [mentions.get(source, 0) for source in known]
    return (
        float(np.average(list(known.values()), weights=weights if any(weights) else None)) if known else None
    )


def _topic_counts(activity: Activity, start: int, end: int) -> list[TopicCount]:
    scan = activity.scan
    since, until = from_microseconds(max(2 * start - end, 0)), from_microseconds(end + 1)
    complaints = Search(subject=activity.subject, sentiment="negative", since=since, until=until)
    found = scan.select(as_filter(complaints), "time", "topics")
    current, previous = found["topics"][found["time"] >= start], found["topics"][found["time"] < start]
    counts = [
        TopicCount(topic, int(scan.on_topic(current, topic).sum()), int(scan.on_topic(previous, topic).sum()))
        for topic in scan.topics.names
    ]
    return sorted((count for count in counts if count.negative), key=lambda count: -count.negative)
