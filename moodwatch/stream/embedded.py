"""The runner without a broker: batches go straight to the batch function."""

from collections.abc import Iterable, Iterator, Sequence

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
        for _ in self.consume(mentions):
            pass

    def consume(self, items: Iterable[Mention | DeadLetter]) -> Iterator[Outcome]:
        """Process a stream of any length in flat memory, yielding as each batch is stored."""
        batch: list[Mention | DeadLetter] = []
        characters = 0
        for item in items:
            batch.append(item)
            characters += len(item.text if isinstance(item, Mention) else item.payload)
            if len(batch) >= BATCH_ITEMS or characters >= BATCH_CHARACTERS:
                yield self._processor.process(batch)
                batch, characters = [], 0
        if batch:
            yield self._processor.process(batch)
