import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.mention import Mention
from moodwatch.store.revision import SCORE_DETAILS
from moodwatch.stream import embedded
from moodwatch.stream.processor import Processor
from tests.pipeline import BAD, GOOD, hour, stored


@pytest.fixture
def store(either_store):
    return either_store


class Listening:
    """A real scorer that notes what it is asked."""

    def __init__(self, scorer, **overrides):
        self.texts, self.features, self._scorer = [], [], scorer
        vars(self).update(overrides)

    def __getattr__(self, name):
        return getattr(self._scorer, name)

    def start(self, texts, kinds, features):
        self.texts += texts
        self.features += features or []
        return self._scorer.start(texts, kinds)


def score_of(row):
    return [getattr(row, name) for name in ("predicted", *SCORE_DETAILS)]


def reviews(count):
    return [Mention(text=f"{GOOD} {n}", id=str(n), created_at=hour(0), from_file=True) for n in range(count)]


def test_a_replay_scores_only_what_changed_and_gives_the_same_rows(store, scorer):
    Processor(store, scorer).process(reviews(2_000))
    before = stored(store)
    edit = Mention(text=BAD, id="7", created_at=hour(1))
    as_post = Mention(text=f"{GOOD} 8", id="post", kind="post")
    listening = Listening(scorer)
    outcome = Processor(store, listening).process([*reviews(2_000), edit, as_post])
    assert listening.texts == [edit.text, as_post.text]
    assert (outcome.unchanged, outcome.edited, outcome.added) == (2_000, 1, 1)
    assert {row.id for row in set(stored(store)) - set(before)} == {"7", "post"}
    assert stored(store, id="7")[0].sentiment == "negative"


def test_an_edit_of_the_stars_alone_keeps_the_exact_score(store, scorer):
    processor = Processor(store, scorer)
    processor.process(reviews(2_000))
    before = {row.id: score_of(row) for row in stored(store)}
    edits = [Mention(text=each.text, id=each.id, rating=2, created_at=hour(1)) for each in reviews(2_000)]
    assert processor.process(edits).edited == 2_000
    assert {row.id: score_of(row) for row in stored(store)} == before


def test_another_models_scores_are_not_reused(store, scorer):
    Processor(store, scorer).process(reviews(2_000))
    listening = Listening(scorer, model_version="other")
    Processor(store, listening).process(reviews(2_000))
    assert len(listening.texts) == 2_000


def test_features_reach_a_model_that_takes_them_also_when_rescoring(store, scorer):
    first, second = (Listening(scorer, feature_names=("likes",), model_version=name) for name in "ab")
    Processor(store, first).process(
        [Mention(text=GOOD, id="1", features={"likes": 3}), Mention(text=BAD, id="2")]
    )
    assert sum(Processor(store, second).rescore()) == 2
    assert first.features == second.features == [{"likes": 3}, None]


def test_a_stream_is_written_in_its_own_order(store, scorer, monkeypatch):
    monkeypatch.setattr(embedded, "BATCH_ITEMS", 1)
    rows = [Mention(text=f"{GOOD} {n}", id="same", from_file=True) for n in range(20)]
    outcomes = list(embedded.EmbeddedRunner(Processor(store, scorer)).consume(rows))
    assert [outcome.refused for outcome in outcomes] == [0] + [1] * 19
    assert stored(store)[0].text == rows[0].text


def test_a_failed_write_ends_the_stream(store, scorer, monkeypatch):
    monkeypatch.setattr(embedded, "BATCH_ITEMS", 1)
    monkeypatch.setattr("moodwatch.stream.processor.write_batch", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        list(embedded.EmbeddedRunner(Processor(store, scorer)).consume(reviews(3)))


def test_a_stream_that_breaks_off_keeps_its_whole_batches(store, scorer, monkeypatch):
    def rows():
        yield from reviews(5)
        raise MoodwatchError("the archive is cut short")

    monkeypatch.setattr(embedded, "BATCH_ITEMS", 2)
    with pytest.raises(MoodwatchError, match="cut short"):
        list(embedded.EmbeddedRunner(Processor(store, scorer)).consume(rows()))
    assert len(stored(store)) == 4


def test_without_reading_ahead_a_batch_is_stored_before_more_is_asked_for(store, scorer, monkeypatch):
    def rows():
        yield from reviews(3)
        raise KeyboardInterrupt

    monkeypatch.setattr(embedded, "BATCH_ITEMS", 2)
    with pytest.raises(KeyboardInterrupt):
        list(embedded.EmbeddedRunner(Processor(store, scorer)).consume(rows(), read_ahead=False))
    assert len(stored(store)) == 2
