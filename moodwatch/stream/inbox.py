"""Records that arrive while a batch is being stored. They become the next batch."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import from_microseconds, to_microseconds
from moodwatch.stream.faust_consumer import Run
from moodwatch.stream.processor import Record
from moodwatch.stream.unpacking import Oversized

# Some 12,000 mentions: enough to spread a commit's cost, and few enough to finish on SIGTERM.
BATCH_BYTES = 4 * 1024 * 1024

_LAST_MILLISECOND = to_microseconds(datetime.max.replace(tzinfo=UTC)) // 1000


class Inbox:
    """While it is full, `put` waits, and that pauses the fetching."""

    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._bytes = 0
        self._has_runs = asyncio.Event()
        self._has_room = asyncio.Event()

    @property
    def is_empty(self) -> bool:
        return not self._runs

    @property
    def is_full(self) -> bool:
        return self._bytes >= BATCH_BYTES

    async def put(self, run: Run) -> None:
        self._runs.append(run)
        self._bytes += run.size_bytes
        self._has_runs.set()
        if self.is_full:
            self._has_room.clear()
            await self._has_room.wait()

    async def wait(self, timeout_seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_runs.wait(), timeout_seconds)
        return not self.is_empty

    def take(self) -> list[Run]:
        runs, self._runs, self._bytes = self._runs, [], 0
        self._has_runs.clear()
        self._has_room.set()
        return runs


def records_of(run: Run) -> Iterator[Record | DeadLetter]:
    for record in run.records:
        place = f"{record.topic}:{record.partition}:{record.offset}"
        if isinstance(record.value, Oversized):
            yield DeadLetter(origin=place, reason=record.value.reason, payload="")
        else:
            # A producer can set any 64-bit timestamp, or none.
            milliseconds = min(max(record.timestamp or 0, 0), _LAST_MILLISECOND)
            yield Record(record.value, place, from_microseconds(milliseconds * 1000))
