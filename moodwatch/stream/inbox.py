"""Records that arrive while a batch is being stored. They become the next batch."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import from_microseconds, to_microseconds
from moodwatch.stream.faust_consumer import Run
from moodwatch.stream.processor import Record
from moodwatch.stream.unpacking import Oversized

# Some 12,000 mentions: enough to spread a commit's cost, and few enough to finish on SIGTERM.
BATCH_BYTES = 3 * 1024 * 1024

_LAST_MILLISECOND = to_microseconds(datetime.max.replace(tzinfo=UTC)) // 1000


class Inbox:
    """While it is full, `put` waits, and that pauses the fetching."""

    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._bytes = 0
        self._grew = asyncio.Event()
        self._has_room = asyncio.Event()

    def holds(self, least_bytes: int) -> bool:
        return bool(self._runs) and self._bytes >= least_bytes

    async def put(self, run: Run) -> None:
        self._runs.append(run)
        self._bytes += run.size_bytes
        self._grew.set()
        if self.holds(BATCH_BYTES):
            self._has_room.clear()
            await self._has_room.wait()

    async def wait(self, timeout_seconds: float, least_bytes: int = 0) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                while not self.holds(least_bytes):
                    self._grew.clear()
                    await self._grew.wait()
        return self.holds(least_bytes)

    def take(self) -> list[Run]:
        runs, self._runs, self._bytes = self._runs, [], 0
        self._has_room.set()
        return runs


def records_of(run: Run) -> Iterator[Record | DeadLetter]:
    topic, partition = run.partition
    for record in run.records:
        place = f"{topic}:{partition}:{record.offset}"
        if isinstance(record.value, Oversized):
            yield DeadLetter(origin=place, reason=record.value.reason, payload="")
        else:
            yield Record(record.value, place, _time(record.timestamp))


@lru_cache(maxsize=16)
def _time(milliseconds: int | None) -> datetime:
    # A producer can set any 64-bit timestamp, or none.
    return from_microseconds(min(max(milliseconds or 0, 0), _LAST_MILLISECOND) * 1000)
