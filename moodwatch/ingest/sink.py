"""Where ingest hands its mentions: Kafka, or the embedded runner."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from moodwatch.mention import Mention


class Sink(Protocol):
    def publish(self, mentions: Sequence[Mention]) -> None:
        """Return only once every mention is durable; raise otherwise. Safe to call from any thread.

        Masks contact details, and keeps a mention that the monitor refuses as a dead letter.
        """


class WatchedSink:
    """Notices when mentions are on offer and the sink has long taken none."""

    def __init__(self, sink: Sink, stall_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._sink = sink
        self._stall_seconds = stall_seconds
        self._clock = clock
        self._lock = threading.Lock()
        self._in_hand = 0
        self._owed_since = 0.0
        self._failed_at: float | None = None

    def publish(self, mentions: Sequence[Mention]) -> None:
        with self._lock:
            if not self._is_wanted():
                self._owed_since = self._clock()
            self._in_hand += 1
        succeeded = False
        try:
            self._sink.publish(mentions)
            succeeded = True
        finally:
            with self._lock:
                self._in_hand -= 1
                self._failed_at = None if succeeded else self._clock()
                if succeeded:
                    self._owed_since = self._clock()

    def stall(self) -> str | None:
        with self._lock:
            if self._is_wanted() and (seconds := self._clock() - self._owed_since) > self._stall_seconds:
                return f"mentions are waiting and none has been delivered for {seconds:.0f} seconds"
        return None

    def _is_wanted(self) -> bool:
        # A failure that nobody retries is over.
        is_retrying = self._failed_at is not None and self._clock() - self._failed_at < self._stall_seconds
        return self._in_hand > 0 or is_retrying
