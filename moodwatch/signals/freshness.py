"""Whether each of a subject's sources is still delivering, so that a dead one never looks like calm."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, get_args

import msgspec

from moodwatch.mention import optional_time, to_microseconds
from moodwatch.signals.activity import Activity
from moodwatch.signals.detector import DAY
from moodwatch.store.detectors import Stream
from moodwatch.store.history import last_came_from_file
from moodwatch.store.sources import SourceHealth

# The worst first. `silent` is for a source that nothing polls, such as a producer of your own.
State = Literal["stale", "failing", "silent", "waiting", "ok", "imported"]
STATES: tuple[State, ...] = get_args(State)

_SILENT_AFTER_USUAL_GAPS = 10


class Freshness(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    state: State
    newest_mention_at: datetime | None
    # Of its feed that fares worst.
    last_poll_at: datetime | None
    error: str | None


def freshness(activity: Activity, feeds: Sequence[SourceHealth], now: datetime) -> list[Freshness]:
    """The worst first."""
    earliest, latest = activity.earliest_by("source"), activity.latest_by("source")
    counts = activity.count_by("source", activity.dated)
    worst_feeds = {
        feed.source: feed for feed in sorted(feeds, key=lambda feed: -STATES.index(_feed_state(feed, now)))
    }

    def state(source: str) -> State:
        if source in worst_feeds:
            return _feed_state(worst_feeds[source], now)
        if last_came_from_file(activity.scan.connection, Stream(activity.subject, source)):
            return "imported"
        if source not in latest:
            return "silent"
        usual_gap = (latest[source] - earliest[source]) / counts[source]
        silence = to_microseconds(now) - latest[source]
        return "silent" if silence > max(DAY, _SILENT_AFTER_USUAL_GAPS * usual_gap) else "ok"

    found = [
        Freshness(
            source=source,
            state=state(source),
            newest_mention_at=optional_time(latest.get(source)),
            last_poll_at=feed.last_success_at if (feed := worst_feeds.get(source)) else None,
            error=feed.last_error if feed else None,
        )
        for source in {*activity.count_by("source"), *worst_feeds}
    ]
    return sorted(found, key=lambda one: (STATES.index(one.state), one.source))


def _feed_state(feed: SourceHealth, now: datetime) -> State:
    if feed.stale_at <= now:
        return "stale"
    if feed.consecutive_failures:
        return "failing"
    return "ok" if feed.last_success_at else "waiting"
