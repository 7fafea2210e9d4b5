"""The runner without a broker: batches go straight to the batch function."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import Mention
from moodwatch.store.writer import Outcome
from moodwatch.stream.processor import Processor

BATCH_ITEMS = 4_000
BATCH_CHARACTERS = 4_000_000


class EmbeddedRunner:
    def __init__(self, processor: Processor) -> None:
        self._processor = processor

    def publish(self, mentions: Sequence[Mention]) -> None:
        for batch in _batches(mentions):
            self._processor.process(batch)

    def consume(self, items: Iterable[Mention | DeadLetter]) -> Iterator[Outcome]:
        """Process a stream of any length in flat memory, reading each batch while the last is scored."""
        with ThreadPoolExecutor(1) as pool:
            in_hand: Future[Outcome] | None = None
            for batch in _batches(items):
                if in_hand:
                    yield in_hand.result()
                in_hand = pool.submit(self._processor.process, batch)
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
