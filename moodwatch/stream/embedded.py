"""The runner without a broker: batches go straight to the batch function."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from moodwatch.dead_letter import DeadLetter
from moodwatch.errors import MoodwatchError
from moodwatch.mention import Mention
from moodwatch.store.errors import StoreError
from moodwatch.store.writer import Outcome
from moodwatch.stream.processor import Processor

# A commit rewrites much of the key index, however many rows it has.
BATCH_ITEMS = 16_384
BATCH_CHARACTERS = 4_000_000


class EmbeddedRunner:
    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self._batcher = _Batcher()
        self._started: deque[Callable[[], Outcome]] = deque()

    def publish(self, mentions: Sequence[Mention]) -> None:
        for batch in _Batcher().batches(mentions):
            self._processor.process(batch)

    def consume(
        self, items: Iterable[Mention | DeadLetter], *, read_ahead: bool = True, vetted: bool = False
    ) -> Iterator[Outcome]:
        """Process a stream of any length in flat memory, scoring each batch while the last is written.

        That holds a batch until the next is read. A pipe cannot be read again, so it should go without
        `read_ahead`. While `items` is stalled it may call this again, which writes all that has come so far.
        `vetted` is as for `admit`.
        """
        started = self._started
        try:
            for batch in self._batcher.batches(items):
                started.append(self._processor.start(batch, vetted=vetted))
                batch.clear()
                if len(started) > 1 or not read_ahead:
                    yield started.popleft()()
        except MoodwatchError as error:
            # A file that breaks off keeps its whole batches.
            if started and not isinstance(error, StoreError):
                yield started.popleft()()
            raise
        if started:
            yield started.popleft()()


class _Batcher:
    def __init__(self) -> None:
        self._batch: list[Mention | DeadLetter] = []
        self._characters = 0

    def batches(self, items: Iterable[Mention | DeadLetter]) -> Iterator[list[Mention | DeadLetter]]:
        for item in items:
            self._batch.append(item)
            self._characters += len(item.text if isinstance(item, Mention) else item.payload)
            if len(self._batch) >= BATCH_ITEMS or self._characters >= BATCH_CHARACTERS:
                yield self._take()
        if self._batch:
            yield self._take()

    def _take(self) -> list[Mention | DeadLetter]:
        batch, self._batch, self._characters = self._batch, [], 0
        return batch
