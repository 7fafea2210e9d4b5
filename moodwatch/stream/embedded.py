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

    def publish(self, mentions: Sequence[Mention]) -> None:
        for batch in _batches(mentions):
            self._processor.process(batch)

    def consume(self, items: Iterable[Mention | DeadLetter], *, read_ahead: bool = True) -> Iterator[Outcome]:
        """Process a stream of any length in flat memory, scoring each batch while the last is written.

        That holds a batch until the next is read. A pipe can stall for ever and cannot be read again, so
        it should go without `read_ahead`.
        """
        started: deque[Callable[[], Outcome]] = deque()
        try:
            for batch in _batches(items):
                started.append(self._processor.start(batch))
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


def _batches(items: Iterable[Mention | DeadLetter]) -> Iterator[list[Mention | DeadLetter]]:
    batch: list[Mention | DeadLetter] = []
    characters = 0
    for item in items:
        batch.append(item)
        characters += len(item.text if isinstance(item, Mention) else item.payload)
        if len(batch) >= BATCH_ITEMS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
