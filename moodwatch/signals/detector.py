"""Follows one series of mentions in event time, and finds the episodes in which negative share was up."""

from math import sqrt
from typing import Literal

import msgspec

from moodwatch.signals.shift import Level, Run, odds, with_odds

MINUTE = 60 * 1_000_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR

Resolution = Literal["recovered", "eased", "new-normal", "expired", "model-changed", "withdrawn"]

# By sensitivity: the evidence that raises an alarm. False alarms are inversely proportional to it.
THRESHOLDS = {"low": 700_000.0, "normal": 70_000.0, "high": 7_000.0}
LEARNING_MENTIONS = 50
LONGEST_EPISODE = 28 * DAY

# A level remembers this many mentions or this long, whichever holds more.
_BASELINE_MENTIONS, _BASELINE_SPAN = 1_000, 7 * DAY
_EPISODE_MENTIONS, _EPISODE_SPAN = 100, DAY
_NEW_NORMAL_MENTIONS, _NEW_NORMAL_SPAN = 500, 7 * DAY
_PAUSE_BETWEEN_ALARMS = HOUR
_ENDING_THRESHOLD = 1_000.0
_NO_ROOM_TO_RISE = 0.97


class Alarm(msgspec.Struct, gc=False):
    """One crossing of the threshold, with the mentions from `started_at` to `detected_at`."""

    started_at: int
    detected_at: int
    mentions: int
    negative: int


class Episode(msgspec.Struct):
    """The first alarm opened it; any others are further rises. Times are in microseconds."""

    alarms: list[Alarm]
    baseline_share: float
    mentions: int
    negative: int
    last_negative_at: int
    resolved_at: int | None = None
    resolution: Resolution | None = None
    # It takes many calm mentions to be sure of the end. The counts leave out those from here on.
    calm_from: int | None = None


def _rise_tests() -> list[Run]:
    # A small shift gets fewer chances, since a busy stream's daily cycle looks like one.
    return [Run(2.0, HOUR), Run(4.0, MINUTE), Run(10.0, MINUTE)]


def _fall_test() -> Run:
    return Run(1 / 3, HOUR)


def _leave_out(episode: Episode, calm: Run) -> None:
    episode.mentions -= calm.mentions
    episode.negative -= calm.negative
    episode.calm_from = calm.started_at


class _SinceAlarm(msgspec.Struct):
    """What has happened since an open episode's latest alarm."""

    level: Level
    mentions: int = 0
    recovery: Run = msgspec.field(default_factory=lambda: Run(1.0, 10 * MINUTE))
    easing: Run = msgspec.field(default_factory=_fall_test)


class _Open(msgspec.Struct):
    episode: Episode
    baseline_before: Level
    since_alarm: _SinceAlarm


class Detector(msgspec.Struct):
    """All of its state is in its fields, so an encoded copy is a checkpoint."""

    threshold: float
    last_at: int | None = None
    baseline: Level = msgspec.field(default_factory=Level)
    rises: list[Run] = msgspec.field(default_factory=_rise_tests)
    fall: Run = msgspec.field(default_factory=_fall_test)
    open: _Open | None = None

    @property
    def learning(self) -> bool:
        return self.baseline.mentions < LEARNING_MENTIONS

    @property
    def baseline_share(self) -> float:
        return (self.open.baseline_before if self.open else self.baseline).share

    def observe(self, time: int, mentions: int, negative: int) -> Episode | None:
        """Take all the mentions of one instant, later than the last. Returns an episode that ended.

        Taking an instant whole makes the result independent of the order of ties.
        """
        gap = time - self.last_at if self.last_at is not None else 0
        self.last_at = time
        ended = self._expire(self.open, time) if self.open else None
        if self.open:
            ended = self._follow(self.open, time, gap, mentions, negative)
        elif not self.learning:
            self._watch(time, gap, mentions, negative)
        self.baseline.add(mentions, negative, min(mentions / _BASELINE_MENTIONS, gap / _BASELINE_SPAN))
        return ended

    def _watch(self, time: int, gap: int, mentions: int, negative: int) -> None:
        if alarm := self._test_rise(time, gap, mentions, negative, self.baseline):
            # The baseline has been learning from the rise, up to the instant before this one.
            before = self.baseline.without(alarm.mentions - mentions, alarm.negative - negative)
            episode = Episode([alarm], before.share, alarm.mentions, alarm.negative, time)
            self.open = _Open(episode, before, _SinceAlarm(Level(alarm.mentions, alarm.negative)))
        elif self.fall.update(time, gap, mentions, negative, self.baseline.share) >= self.threshold:
            # A baseline that stayed too high would hide the next rise.
            self._restart(self.baseline.capped(2 * LEARNING_MENTIONS))

    def _follow(self, current: _Open, time: int, gap: int, mentions: int, negative: int) -> Episode | None:
        episode, since = current.episode, current.since_alarm
        episode.mentions += mentions
        episode.negative += negative
        if negative:
            episode.last_negative_at = time
        age = time - episode.alarms[-1].detected_at
        if age >= _PAUSE_BETWEEN_ALARMS and (
            alarm := self._test_rise(time, gap, mentions, negative, since.level)
        ):
            episode.alarms.append(alarm)
            current.since_alarm = _SinceAlarm(Level(alarm.mentions, alarm.negative))
            return None
        since.level.add(mentions, negative, min(mentions / _EPISODE_MENTIONS, gap / _EPISODE_SPAN))
        since.mentions += mentions

        # Recovery is tested against the halfway odds, so that a mild episode does not flap.
        share = min(episode.negative / episode.mentions, 0.99)
        usual = current.baseline_before.cautious_share
        halfway = min(max(sqrt(odds(share) / odds(usual)), 1.4), 3.0)
        since.recovery.odds_ratio = 1 / halfway
        recovery = since.recovery.update(time, gap, mentions, negative, with_odds(usual, halfway))
        if recovery >= _ENDING_THRESHOLD:
            _leave_out(episode, since.recovery)
            return self._end(episode, time, "recovered", current.baseline_before)
        if age < _NEW_NORMAL_SPAN:
            return None
        if since.mentions >= _NEW_NORMAL_MENTIONS:
            return self._end(episode, time, "new-normal", since.level)
        # Easing is a fall from the episode's own share, toward a baseline that has kept learning.
        raised = min(share, with_odds(self.baseline.share, 1 / since.easing.odds_ratio))
        if since.easing.update(time, gap, mentions, negative, raised) >= _ENDING_THRESHOLD:
            _leave_out(episode, since.easing)
            return self._end(episode, time, "eased", self.baseline)
        return None

    def _expire(self, current: _Open, time: int) -> Episode | None:
        deadline = current.episode.alarms[-1].detected_at + LONGEST_EPISODE
        if time <= deadline:
            return None
        level = current.since_alarm.level
        if level.mentions < LEARNING_MENTIONS:
            return self._end(current.episode, deadline, "expired", self.baseline)
        return self._end(current.episode, deadline, "new-normal", level)

    def _test_rise(self, time: int, gap: int, mentions: int, negative: int, level: Level) -> Alarm | None:
        expected = level.cautious_share
        if expected > _NO_ROOM_TO_RISE:
            return None
        evidence = 0.0
        for run in self.rises:
            evidence += run.update(time, gap, mentions, negative, expected)
        if evidence < self.threshold:
            return None
        # The sharpest shift that the data supports dates the start best.
        run = [run for run in self.rises if run.evidence >= evidence / 30][-1]
        self.rises = _rise_tests()
        return Alarm(run.started_at, time, run.mentions, run.negative)

    def _end(self, episode: Episode, time: int, resolution: Resolution, baseline: Level) -> Episode:
        episode.resolved_at, episode.resolution = time, resolution
        self._restart(baseline)
        return episode

    def _restart(self, baseline: Level) -> None:
        self.baseline, self.rises, self.fall, self.open = baseline, _rise_tests(), _fall_test(), None
