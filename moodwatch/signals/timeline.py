"""A subject's negative share and volume over event time, with its incidents and releases."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwatch.mention import from_microseconds, to_microseconds
from moodwatch.signals.activity import Activity
from moodwatch.signals.detector import DAY, HOUR, MINUTE
from moodwatch.signals.incidents import Incident
from moodwatch.signals.releases import MIN_MENTIONS, version_key

_STEPS = (
    *(minutes * MINUTE for minutes in (5, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * DAY for days in (1, 2, 7, 14)),
)
_FEWEST_STEPS, _MOST_STEPS = 30, 120
# A quiet subject gets longer steps, so that few of them are empty by chance.
_MENTIONS_PER_STEP = 5
_MOST_RELEASES = 12
# A step with fewer takes in the steps before it, or a quiet hour's one complaint would read as 100%.
_STEADY_MENTIONS = 30


class IncidentSpan(msgspec.Struct, frozen=True):
    id: int
    started_at: datetime
    resolved_at: datetime | None


class ReleaseMark(msgspec.Struct, frozen=True):
    version: str
    first_seen_at: datetime


class Timeline(msgspec.Struct, frozen=True, kw_only=True):
    """Each list has a value for each step. Unscored mentions are left out, as in the detector."""

    starts_at: datetime
    step_seconds: int
    mentions: list[int]
    negative: list[int]
    # None where steps have no mentions, so that silence is a gap and not a calm line.
    negative_share: list[float | None]
    baseline_share: float | None
    incidents: list[IncidentSpan]
    releases: list[ReleaseMark]


def timeline(
    activity: Activity, start: int, end: int, baseline_share: float | None, incidents: Sequence[Incident]
) -> Timeline:
    step = _step(end - start, int(np.count_nonzero((activity.times >= start) & (activity.times <= end))))
    start -= start % step
    steps = (end - start) // step + 1
    # As many steps again before the first, to steady it.
    lead = start - steps * step
    counted = (activity.times >= lead) & (activity.times <= end) & ~activity.having("sentiment", "unscored")
    rows = np.flatnonzero(counted)
    places = (activity.times.take(rows) - lead) // step
    mentions = np.bincount(places, minlength=2 * steps)
    negative = np.bincount(
        places.compress(activity.having("sentiment", "negative").take(rows)), minlength=2 * steps
    )
    shares = trailing_shares(mentions, negative, _STEADY_MENTIONS)
    # One empty step between two others is more likely chance than silence.
    is_heard = mentions > 0
    is_heard[1:-1] |= is_heard[:-2] & is_heard[2:]
    is_known = is_heard & (mentions.cumsum() >= min(_STEADY_MENTIONS, mentions.sum()) // 2)
    return Timeline(
        starts_at=from_microseconds(start),
        step_seconds=step // 1_000_000,
        mentions=mentions[steps:].tolist(),
        negative=negative[steps:].tolist(),
        negative_share=[
            round(float(share), 4) if known else None
            for share, known in zip(shares[steps:], is_known[steps:], strict=True)
        ],
        baseline_share=baseline_share,
        incidents=[
            IncidentSpan(incident.id, incident.started_at, incident.resolved_at)
            for incident in incidents
            if incident.resolution != "withdrawn"
            and to_microseconds(incident.started_at) <= end
            and (incident.resolved_at is None or to_microseconds(incident.resolved_at) >= start)
        ],
        releases=[
            ReleaseMark(version, from_microseconds(time))
            for version, time in _releases(activity).items()
            if start <= time <= end
        ][-_MOST_RELEASES:],
    )


def trailing_shares(
    mentions: NDArray[np.int64], negative: NDArray[np.int64], window: int
) -> NDArray[np.float64]:
    """For each step, the negative share over it and as many before it as make up `window` mentions."""
    seen, seen_negative = np.cumsum([0, *mentions]), np.cumsum([0, *negative])
    first = np.maximum(np.searchsorted(seen, seen[1:] - window, side="right") - 1, 0)
    shares: NDArray[np.float64] = (seen_negative[1:] - seen_negative[first]) / np.maximum(
        seen[1:] - seen[first], 1
    )
    return shares


def _step(length: int, mentions: int) -> int:
    shortest = length // min(max(mentions // _MENTIONS_PER_STEP, _FEWEST_STEPS), _MOST_STEPS)
    return next((step for step in _STEPS if step >= shortest), (shortest // DAY + 1) * DAY)


def _releases(activity: Activity) -> Mapping[str, int]:
    """Each version that was the highest when it first appeared, but for the one the history began with."""
    first_seen = activity.earliest_by("version")
    counts = activity.count_by("version", activity.dated)
    releases: list[str] = []
    for version in sorted(first_seen, key=first_seen.__getitem__):
        if counts[version] >= MIN_MENTIONS and (
            not releases or version_key(version) > version_key(releases[-1])
        ):
            releases.append(version)
    return {version: first_seen[version] for version in releases[1:]}
