"""The runner without a broker: batches go straight to the batch function."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import Mention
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

    def consume(self, items: Iterable[Mention | DeadLetter]) -> Iterator[Outcome]:
        """Process a stream of any length in flat memory, scoring each batch while the last is written."""
        with ThreadPoolExecutor(1) as pool, self._processor.store.interruptible():
            in_hand: Future[Outcome] | None = None
            for batch in _batches(items):
                scored = self._processor.score(batch)
                batch.clear()
                if in_hand:
                    yield in_hand.result()
                in_hand = pool.submit(self._processor.write, scored)
            if in_hand:
                yield in_hand.result()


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
