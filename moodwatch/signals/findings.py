"""Joins a subject's episodes into findings: trouble seen on several sources at once is one incident."""

from collections.abc import Mapping

import msgspec

from moodwatch.signals.detector import DAY, Alarm, Episode, Resolution
from moodwatch.signals.replay import History


class Finding(msgspec.Struct):
    """The detector's half of an incident. The first alarm opened it; any others are further rises."""

    alarms: list[Alarm]
    episodes: list[tuple[str, Episode]]
    resolved_at: int | None
    resolution: Resolution | None

    @property
    def started_at(self) -> int:
        return min(episode.alarms[0].started_at for _, episode in self.episodes)

    @property
    def last_negative_at(self) -> int:
        return max(episode.last_negative_at for _, episode in self.episodes)

    @property
    def mentions(self) -> int:
        return sum(episode.mentions for _, episode in self.episodes)

    @property
    def negative(self) -> int:
        return sum(episode.negative for _, episode in self.episodes)

    @property
    def baseline_share(self) -> float:
        """What the same mix of sources would have shown in usual times."""
        return sum(episode.baseline_share * episode.mentions for _, episode in self.episodes) / self.mentions

    @property
    def raised_until(self) -> int | None:
        """The time of the last mention that counts toward it, or None while it is open."""
        if self.resolved_at is None:
            return None
        return max(
            episode.calm_from - 1 if episode.calm_from else episode.resolved_at or self.resolved_at
            for _, episode in self.episodes
        )

    def by_source(self) -> dict[str, "Finding"]:
        sources = sorted({source for source, _ in self.episodes})
        return {source: _join([pair for pair in self.episodes if pair[0] == source]) for source in sources}

    def overlaps(self, other: "Finding") -> bool:
        return self.started_at <= other._seen_until() and other.started_at <= self._seen_until()

    def _seen_until(self) -> int:
        return max(self.last_negative_at, self.resolved_at or self.last_negative_at)


def findings(histories: Mapping[str, History], now: int) -> list[Finding]:
    """From one subject's history on each source, oldest first."""
    episodes = [
        (source, episode) for source in sorted(histories) for episode in histories[source].episodes(now)
    ]
    groups: list[list[tuple[str, Episode]]] = []
    group_end = float("-inf")
    for source, episode in sorted(episodes, key=lambda pair: pair[1].alarms[0].started_at):
        if episode.alarms[0].started_at > group_end:
            groups.append([])
        groups[-1].append((source, episode))
        group_end = max(group_end, _end(episode))
    return [_join(group) for group in groups]


def _end(episode: Episode) -> float:
    return float("inf") if episode.resolved_at is None else episode.resolved_at


def _join(group: list[tuple[str, Episode]]) -> Finding:
    raised = [(alarm, source) for source, episode in group for alarm in episode.alarms]
    kept: list[Alarm] = []
    told_by: set[str] = set()
    for alarm, source in sorted(raised, key=lambda pair: pair[0].detected_at):
        # Another source that turns within a day is telling the same news. Its next alarm is not.
        if not kept or source in told_by or alarm.started_at > kept[-1].detected_at + DAY:
            kept.append(alarm)
            told_by.clear()
        told_by.add(source)
    last = max((episode for _, episode in group), key=_end)
    return Finding(kept, group, last.resolved_at, last.resolution)


def decode_finding(encoded: str) -> Finding:
    return msgspec.json.decode(encoded, type=Finding)
