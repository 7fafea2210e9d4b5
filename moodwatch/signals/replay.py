"""Brings one stream's detectors up to date, from the last checkpoint before its earliest change."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection

from moodwatch.signals.detector import DAY, LONGEST_EPISODE, Detector, Episode
from moodwatch.store.detectors import BEFORE_ANY_TIME, Stream, checkpoint_before
from moodwatch.store.history import instants

# A pass that finds one new mention repeats at most this much work.
_INSTANTS_PER_CHECKPOINT = 1_000


class History(msgspec.Struct):
    """What the detectors have made of one stream."""

    # By model: each has its own idea of "negative", so each learns its own baseline.
    detectors: dict[str, Detector] = {}
    ended: list[Episode] = []

    @property
    def last_at(self) -> int:
        return max((detector.last_at or 0 for detector in self.detectors.values()), default=BEFORE_ANY_TIME)

    @property
    def baseline_share(self) -> float | None:
        """That of the model in use, or None while it is learning."""
        current = max(self.detectors.values(), key=lambda detector: detector.last_at or 0, default=None)
        return None if current is None or current.learning else current.baseline_share

    def episodes(self, now: int) -> Iterator[Episode]:
        """All of them. One whose detector has gone without mentions for too long counts as over."""
        yield from self.ended
        for detector in self.detectors.values():
            if not detector.open:
                continue
            episode, last_at = detector.open.episode, detector.last_at or 0
            deadline = episode.alarms[-1].detected_at + LONGEST_EPISODE
            if self.last_at > last_at + DAY:
                yield replace(episode, resolved_at=last_at, resolution="model-changed")
            elif now > deadline:
                yield replace(episode, resolved_at=deadline, resolution="expired")
            else:
                yield episode


class _Checkpoint(msgspec.Struct):
    detectors: dict[str, Detector]
    # Episodes end in order, so the ones that had ended by then are the head of any later list.
    ended_count: int


@dataclass(frozen=True)
class Replay:
    history: History
    resumed_after: int
    checkpoints: dict[int, str]


def decode_history(encoded: str | None) -> History:
    return msgspec.json.decode(encoded, type=History) if encoded else History()


def replay(
    connection: Connection,
    stream: Stream,
    threshold: float,
    stale: History | None = None,
    stale_from: int = BEFORE_ANY_TIME,
    on_progress: Callable[[], None] = lambda: None,
) -> Replay:
    """Without `stale`, from the first mention. Either way the history comes out the same."""
    history, resumed_after = History(), BEFORE_ANY_TIME
    if stale and (saved := checkpoint_before(connection, stream, stale_from)):
        checkpoint = msgspec.json.decode(saved.state, type=_Checkpoint)
        history = History(checkpoint.detectors, stale.ended[: checkpoint.ended_count])
        resumed_after = saved.time

    detectors, checkpoints = history.detectors, {}
    previous_time, countdown = resumed_after, _INSTANTS_PER_CHECKPOINT
    for time, model, mentions, negative in instants(connection, stream, resumed_after):
        countdown -= 1
        if countdown < 0 and time != previous_time:
            state = _Checkpoint(detectors, len(history.ended))
            checkpoints[previous_time] = msgspec.json.encode(state).decode()
            countdown = _INSTANTS_PER_CHECKPOINT
            on_progress()
        previous_time = time
        if model not in detectors:
            detectors[model] = Detector(threshold)
        if ended := detectors[model].observe(time, mentions, negative):
            history.ended.append(ended)
    return Replay(history, resumed_after, checkpoints)
