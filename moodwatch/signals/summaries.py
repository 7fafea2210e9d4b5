"""The topic and version counts behind gauges. The monitor works them out, so that a scrape only reads."""

import operator
from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection

from moodwatch.mention import SENTIMENTS
from moodwatch.signals.activity import Activity
from moodwatch.signals.detector import DAY, HOUR
from moodwatch.signals.releases import Versions, version_key
from moodwatch.signals.topics import Topics
from moodwatch.store.history import version_counts
from moodwatch.store.loaded_index import Columns
from moodwatch.store.scan import Scan
from moodwatch.store.search_terms import Condition, Filter

WINDOWS = {"1h": HOUR, "24h": DAY, "7d": 7 * DAY}
RECENT = WINDOWS["7d"]
# Together these bound the number of series, whatever arrives.
MAX_SUBJECTS = 50
_HIGHEST_VERSIONS = _BUSIEST_VERSIONS = 5
_FRESH_MENTIONS = 5


class Summary(msgspec.Struct):
    # Topic to window to mentions, and version to sentiment to mentions.
    topics: dict[str, dict[str, int]]
    versions: dict[str, dict[str, int]]
    # For the versions still being talked about: whether the verdict is `worse`.
    worse: dict[str, bool]


def summarise(
    connection: Connection, subjects: Sequence[str], topics: Topics, now: int
) -> dict[str, Summary]:
    if not subjects:
        return {}
    scan = Scan(connection, topics)
    recent = [Condition("time", operator.ge, now - RECENT), Condition("sentiment", operator.ne, "positive")]
    complaints = scan.select(Filter(recent), "subject", "time", "topics")
    summaries = {}
    for subject in subjects:
        versions = _recent_versions(connection, subject, now)
        worse = {}
        if versions:
            # Without the index, a scan for each subject would read the whole table each time.
            counts = (
                Activity(scan, subject).version_counts()
                if scan.is_indexed
                else version_counts(connection, subject)
            )
            all_time = Versions(subject, counts)
            worse = {version: all_time.judge(version).verdict == "worse" for version in _current(versions)}
        summaries[subject] = Summary(_topic_counts(scan, complaints, subject, now), versions, worse)
    return summaries


def _topic_counts(scan: Scan, complaints: Columns, subject: str, now: int) -> dict[str, dict[str, int]]:
    is_ours = complaints["subject"] == scan.code("subject", subject)
    times, bits = complaints["time"][is_ours], complaints["topics"][is_ours]
    within = {window: bits[times >= now - length] for window, length in WINDOWS.items()}
    return {
        topic: {window: int(scan.on_topic(within[window], topic).sum()) for window in WINDOWS}
        for topic in scan.topics.names
    }


def _recent_versions(connection: Connection, subject: str, now: int) -> dict[str, dict[str, int]]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for count in version_counts(connection, subject, now - RECENT):
        counts[count.version][count.sentiment] += count.mentions
    # The highest alone could all be made up, and the busiest alone would miss a release's first hour.
    highest = sorted(counts, key=version_key, reverse=True)
    busiest = sorted(highest, key=lambda version: -counts[version].total())
    shown = {*highest[:_HIGHEST_VERSIONS], *busiest[:_BUSIEST_VERSIONS]}
    return {
        version: {sentiment: counts[version][sentiment] for sentiment in SENTIMENTS}
        for version in highest
        if version in shown
    }


def _current(versions: dict[str, dict[str, int]]) -> list[str]:
    """Those with enough recent mentions. One straggler must not revive the verdict on an old release."""
    return [version for version, counts in versions.items() if sum(counts.values()) >= _FRESH_MENTIONS]
