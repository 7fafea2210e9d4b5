"""The batch function: decode, clean, score and store. Runners only move batches to it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from moodwatch.admission import admit
from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import Mention, to_microseconds
from moodwatch.records import decode
from moodwatch.scoring.judgement import judge
from moodwatch.store.database import Store
from moodwatch.store.revision import Revision
from moodwatch.store.writer import Outcome, write_batch
from moodwatch.stream.metrics import WorkerMetrics

if TYPE_CHECKING:
    from moodwatch.scoring.scorer import Scorer


class Record(NamedTuple):
    """A Kafka record. `place` is its topic, partition and offset."""

    value: bytes | None
    place: str
    timestamp: datetime


class Processor:
    """When a method returns, every item is durably a mention or a dead letter. Thread-safe."""

    def __init__(self, store: Store, scorer: "Scorer") -> None:
        self.store = store
        self.metrics = WorkerMetrics(scorer.model_version, scorer.provider)
        self._scorer = scorer

    def process_records(self, records: Sequence[Record]) -> Outcome:
        return self.process(item for record in records for item in _items(record))

    def process(self, items: Iterable[Mention | DeadLetter]) -> Outcome:
        with self.metrics.batch_duration.time():
            items = list(items)
            mentions, letters = admit(item for item in items if isinstance(item, Mention))
            letters += [item for item in items if isinstance(item, DeadLetter)]
            revisions = self._score([mention for mention in mentions if not mention.deleted])
            deleted = [mention for mention in mentions if mention.deleted]
            with self.store.writing() as connection:
                outcome = write_batch(connection, revisions, deleted, letters)
        self.metrics.mentions.inc(len(items) - outcome.refused)
        self.metrics.dead_letters.inc(outcome.refused)
        self.metrics.last_batch.set_to_current_time()
        return outcome

    def _score(self, mentions: Sequence[Mention]) -> list[Revision]:
        model = self._scorer.model_version
        return [
            Revision.of(
                mention,
                judgement.sentiment,
                judgement.from_stars,
                (judgement.score.negative, judgement.score.neutral, judgement.score.positive),
                model,
            )
            for mention, judgement in zip(mentions, judge(self._scorer, mentions), strict=True)
        ]


def _items(record: Record) -> Iterator[Mention | DeadLetter]:
    for number, item in enumerate(decode(record.value, record.place, record.timestamp), 1):
        if isinstance(item, Mention) and not item.id and not item.deleted:
            # The time keeps ids apart if the topic is ever recreated and offsets start again.
            item.id = f"{record.place}:{number}@{to_microseconds(record.timestamp) // 1000}"
        yield item
