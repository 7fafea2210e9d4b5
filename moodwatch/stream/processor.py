"""The batch function: decode, clean, score and store. Runners only move batches to it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from moodwatch.admission import admit
from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import Mention, to_microseconds
from moodwatch.records import decode
from moodwatch.scoring.scorer import Score, Scorer
from moodwatch.settings import Settings
from moodwatch.store.database import Store
from moodwatch.store.revision import Revision
from moodwatch.store.search import scored_by_others
from moodwatch.store.writer import Outcome, rewrite, write_batch
from moodwatch.stream.metrics import WorkerMetrics
from moodwatch.stream.promoted import ModelFollower

_RESCORE_PAGE_ROWS = 4_000
# Enough of each batch for a share, without tokenising everything twice.
_TOKEN_SAMPLE_TEXTS = 50


class Record(NamedTuple):
    """A Kafka record. `place` is its topic, partition and offset."""

    value: bytes | None
    place: str
    timestamp: datetime


class Processor:
    """When a method returns, every item is durably a mention or a dead letter. Thread-safe."""

    def __init__(self, store: Store, scorer: Scorer, follower: ModelFollower | None = None) -> None:
        self.store = store
        self.metrics = WorkerMetrics()
        self._follower = follower
        self._use(scorer)

    @classmethod
    def configured(cls, store: Store, settings: Settings) -> "Processor":
        """With the model that the settings pin, or else whichever is promoted at each batch."""
        if settings.model:
            return cls(store, Scorer(settings.model, settings.device))
        follower = ModelFollower(store, settings.device)
        return cls(store, follower.current(), follower)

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

    def rescore(self) -> Iterator[int]:
        """Score again whatever another model scored, yielding each page's count. Corrections stay."""
        scorer, after = self.scorer, 0
        while True:
            with self.store.reading() as connection:
                page = scored_by_others(connection, scorer.model_version, after, _RESCORE_PAGE_ROWS)
            if not page:
                return
            yield self._rescore_page(scorer, list(page.values()))
            after = max(page)

    def _rescore_page(self, scorer: Scorer, page: list[Revision]) -> int:
        scores = dict(zip((row[:3] for row in page), _scores(scorer, page), strict=True))
        with self.store.writing() as connection:
            return rewrite(connection, page, lambda row: row.rescored(scores[row[:3]], scorer.model_version))

    def _score(self, mentions: Sequence[Mention]) -> list[Revision]:
        scorer = self._follower.current() if self._follower else self.scorer
        self._use(scorer)
        revisions = [
            Revision.of(mention, score, scorer.model_version)
            for mention, score in zip(mentions, _scores(scorer, mentions), strict=True)
        ]
        sampled = revisions[:: len(revisions) // _TOKEN_SAMPLE_TEXTS + 1]
        if texts := [revision.text for revision in sampled if revision.predicted != "unscored"]:
            unknown, total = scorer.count_unknown_tokens(texts)
            self.metrics.unknown_tokens.inc(unknown)
            self.metrics.sampled_tokens.inc(total)
        return revisions

    def _use(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.metrics.model.info({"model": scorer.model_version, "provider": scorer.provider})
        self.metrics.model_refused.set(bool(self._follower and self._follower.refusal))


def _scores(scorer: Scorer, mentions: Sequence[Mention | Revision]) -> list[Score]:
    return scorer.score([mention.text for mention in mentions], [mention.kind for mention in mentions])


def _items(record: Record) -> Iterator[Mention | DeadLetter]:
    for number, item in enumerate(decode(record.value, record.place, record.timestamp), 1):
        if isinstance(item, Mention) and not item.id and not item.deleted:
            # The time keeps ids apart if the topic is ever recreated and offsets start again.
            item.id = f"{record.place}:{number}@{to_microseconds(record.timestamp) // 1000}"
        yield item
