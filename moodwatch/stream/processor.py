"""The batch function: decode, clean, score and store. Runners only move batches to it."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from tokenizers import set_max_threads

from moodwatch.admission import admit
from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import Kind, Mention, to_microseconds
from moodwatch.records import decode
from moodwatch.scoring.score import Pending, Score
from moodwatch.scoring.scorer import Scorer
from moodwatch.settings import Settings
from moodwatch.store.database import Store
from moodwatch.store.detectors import mark_all_backfilled
from moodwatch.store.replays import stored_scores
from moodwatch.store.revision import Revision
from moodwatch.store.revisions import Revisions
from moodwatch.store.search import scored_by_others
from moodwatch.store.writer import Outcome, rewrite, write_batch
from moodwatch.stream.metrics import WorkerMetrics
from moodwatch.stream.promoted import ModelFollower

_RESCORE_PAGE_ROWS = 4_000
# Enough of each batch for a share, without tokenising everything twice.
_TOKEN_SAMPLE_TEXTS = 20
# A replay comes as a backlog. For a smaller batch, asking the store would add to every live one's delay.
_LEAST_REPLAY_MENTIONS = 2_000


class Record(NamedTuple):
    """A Kafka record. `place` is its topic, partition and offset."""

    value: bytes | None
    place: str
    timestamp: datetime


class Processor:
    """Once there is an Outcome, every item is durably a mention or a dead letter. Thread-safe."""

    def __init__(self, store: Store, scorer: Scorer, follower: ModelFollower | None = None) -> None:
        # The scorer shares out its own work, and the tokenizer's threads would only compete with it.
        set_max_threads(1)
        self.store = store
        self.metrics = WorkerMetrics()
        self.last_stored_model: str | None = None
        self._follower = follower
        self._use(scorer)

    @classmethod
    def configured(cls, store: Store, settings: Settings) -> "Processor":
        """With the model that the settings pin, or else whichever is promoted at each batch."""
        if settings.model:
            return cls(store, Scorer(settings.model, settings.device))
        follower = ModelFollower(store, settings.device)
        return cls(store, follower.current(), follower)

    def start_records(self, records: Sequence[Record]) -> Callable[[], Outcome]:
        items: list[Mention | DeadLetter] = []
        for record in records:
            items += _items(record)
        return self.start(items)

    def process(self, items: Sequence[Mention | DeadLetter]) -> Outcome:
        return self.start(items)()

    def start(self, items: Sequence[Mention | DeadLetter], *, vetted: bool = False) -> Callable[[], Outcome]:
        """Begins the scoring, which other cores carry on. Nothing is written until the result is called.

        `vetted` is as for `admit`.
        """
        began_at = time.monotonic()
        mentions, letters = admit([item for item in items if isinstance(item, Mention)], vetted=vetted)
        if len(mentions) + len(letters) < len(items):
            letters += [item for item in items if isinstance(item, DeadLetter)]
        if deletions := [mention for mention in mentions if mention.deleted]:
            mentions = [mention for mention in mentions if not mention.deleted]
        revisions = self._start_revisions(mentions)
        return lambda: self._write(revisions(), deletions, letters, began_at)

    def _write(
        self, revisions: Revisions, deletions: list[Mention], letters: list[DeadLetter], began_at: float
    ) -> Outcome:
        with self.store.writing() as connection:
            outcome = write_batch(connection, revisions, deletions, letters)
        if revisions:
            self.last_stored_model = revisions.columns["model"][0]
        self.metrics.batch_duration.observe(time.monotonic() - began_at)
        self.metrics.mentions.inc(len(revisions) + len(deletions) + len(letters) - outcome.refused)
        self.metrics.dead_letters.inc(outcome.refused)
        self.metrics.last_batch.set_to_current_time()
        return outcome

    def rescore(self) -> Iterator[int]:
        """Score again whatever another model scored, yielding each page's count. Corrections stay."""
        scorer, after = self.scorer, 0
        while True:
            # After a promotion or rollback meanwhile, carrying on would undo that one's rescoring.
            if (current := self._current_scorer()) is not scorer:
                scorer, after = current, 0
            with self.store.reading() as connection:
                page = scored_by_others(connection, scorer.model_version, after, _RESCORE_PAGE_ROWS)
            if not page:
                return
            yield self._rescore_page(scorer, list(page.values()))
            after = max(page)

    def _rescore_page(self, scorer: Scorer, page: list[Revision]) -> int:
        results = _start_scores(scorer, [row.mention() for row in page])()
        scores = dict(zip((row[:3] for row in page), results, strict=True))
        with self.store.writing() as connection:
            # Half a history under each model can make or unmake an incident, so paging waits for the rest.
            mark_all_backfilled(connection, to_microseconds(datetime.now(UTC)))
            return rewrite(connection, page, lambda row: row.rescored(scores[row[:3]], scorer.model_version))

    def _start_revisions(self, mentions: Sequence[Mention]) -> Callable[[], Revisions]:
        scorer = self._current_scorer()
        known = self._stored_scores(scorer, mentions)
        unknown = [each for each in mentions if (each.text, each.kind) not in known] if known else mentions
        pending = _start_scores(scorer, unknown)

        def finish() -> Revisions:
            scores = pending()
            if known:
                fresh = iter(scores)
                scores = [known.get((each.text, each.kind)) or next(fresh) for each in mentions]
            revisions = Revisions.of(mentions, scores, scorer.model_version)
            self._count_unknown_tokens(scorer, revisions)
            return revisions

        return finish

    def _count_unknown_tokens(self, scorer: Scorer, revisions: Revisions) -> None:
        step = len(revisions) // _TOKEN_SAMPLE_TEXTS + 1
        sampled = zip(revisions.columns["text"][::step], revisions.columns["predicted"][::step], strict=True)
        if texts := [text for text, predicted in sampled if predicted != "unscored"]:
            unknown, total = scorer.count_unknown_tokens(texts)
            self.metrics.unknown_tokens.inc(unknown)
            self.metrics.sampled_tokens.inc(total)

    def _stored_scores(self, scorer: Scorer, mentions: Sequence[Mention]) -> dict[tuple[str, Kind], Score]:
        """What this model already said of a replayed batch, by text and kind."""
        if len(mentions) < _LEAST_REPLAY_MENTIONS or scorer.feature_names:
            return {}
        with self.store.reading() as connection:
            rows = stored_scores(connection, mentions, scorer.model_version)
        return {(text, kind): Score(*score) for text, kind, *score in rows}

    def _current_scorer(self) -> Scorer:
        scorer = self._follower.current() if self._follower else self.scorer
        self._use(scorer)
        return scorer

    def _use(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.metrics.model.info({"model": scorer.model_version, "provider": scorer.provider})
        self.metrics.model_refused.set(bool(self._follower and self._follower.refusal))


def _start_scores(scorer: Scorer, mentions: Sequence[Mention]) -> Pending:
    texts, kinds = [mention.text for mention in mentions], [mention.kind for mention in mentions]
    features = [mention.features for mention in mentions] if scorer.feature_names else None
    return scorer.start(texts, kinds, features)


def _items(record: Record) -> list[Mention | DeadLetter]:
    items = list(decode(record.value, record.place, record.timestamp))
    for number, item in enumerate(items, 1):
        if not item.id and isinstance(item, Mention) and not item.deleted:
            # The time keeps ids apart if the topic is ever recreated and offsets start again.
            item.id = f"{record.place}:{number}@{to_microseconds(record.timestamp) // 1000}"
    return items
