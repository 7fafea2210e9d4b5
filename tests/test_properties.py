"""What holds for any input, searched with a fixed seed."""

from datetime import UTC, datetime, timedelta
from itertools import chain

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moodwatch.masking import mask
from moodwatch.mention import KINDS, Mention
from moodwatch.records import envelopes
from moodwatch.scoring.cleaning import clean
from moodwatch.store import schema
from moodwatch.stream.processor import Processor, Record
from moodwatch.web.metrics.mentions import MentionCollector
from tests.pipeline import BAD, GOOD, buckets, stored

seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))

NOW = datetime.now(UTC)
# One in each window of the gauges, clear of their edges.
times = st.sampled_from([NOW - timedelta(hours=hours) for hours in (0, 12, 100, 500)])
keys = {"subject": st.sampled_from("xy"), "source": st.sampled_from(["play", "x"])}
ids = st.sampled_from(["1", "2", "undated"])
TEXTS = (GOOD, BAD, "", "Приложение совсем не работает")

dated = st.builds(
    Mention,
    text=st.sampled_from(TEXTS),
    id=st.sampled_from("12"),
    rating=st.none() | st.sampled_from([1, 5]),
    created_at=times,
    updated_at=st.none() | times,
    fetched_at=times,
    **keys,
)


@st.composite
def undated(draw):
    """Each text is sent several times, and then edited into the next."""
    edit, repeat = draw(st.integers(0, len(TEXTS) - 1)), draw(st.integers(0, 3))
    fetched_at = NOW - timedelta(hours=50 * (4 * edit + repeat))
    return Mention(text=TEXTS[edit], id="undated", fetched_at=fetched_at, **draw(st.fixed_dictionaries(keys)))


deletions = st.builds(Mention, text=st.just(""), id=ids, source=keys["source"], deleted=st.just(True))


def result_of(processor, batches):
    store = processor.store
    with store.writing() as connection:
        for table in (schema.mentions, schema.deletions, schema.streams, schema.buckets):
            connection.execute(table.delete())
    for batch in batches:
        processor.start_records([Record(envelope, "here", NOW) for envelope in envelopes(batch)])()
    gauges = {
        (sample.name, *sample.labels.values()): sample.value
        for family in MentionCollector(store).collect()
        for sample in family.samples
        if family.type == "gauge" and sample.value
    }
    mentions = {row._replace(negative=0, neutral=0, positive=0) for row in stored(store)}
    counters = {(*key, n): value for key, row in buckets(store).items() for n, value in enumerate(row)}
    score = schema.BUCKET_COUNTERS.index("score_sum")
    return mentions, gauges | {
        k: v / schema.SCORE_UNITS if k[-1] == score else v for k, v in counters.items()
    }


@settings(seeded, max_examples=50)
@given(st.lists(dated | undated(), min_size=6, max_size=24), st.lists(deletions, max_size=2), st.data())
def test_any_order_and_repetition_gives_the_same_mentions_buckets_and_gauges(
    store, scorer, revisions, deleted, data
):
    events = revisions + deleted
    arrivals = data.draw(st.permutations(events + data.draw(st.lists(st.sampled_from(events), max_size=10))))
    size = data.draw(st.integers(1, 12))
    processor = Processor(store, scorer)
    mentions, figures = result_of(processor, [events])
    again = result_of(processor, [arrivals[start : start + size] for start in range(0, len(arrivals), size)])
    assert again == (mentions, pytest.approx(figures, abs=1e-4))


_PIECES = [
    "&#",
    "&amp;",
    "<a",
    ">",
    "http://",
    "@",
    "#",
    ":(",
    "\u200d",
    "\ud83d",
    "+1 ",
    "2025550143",
    "ﷺ",
    " ",
]
_WORDS = ["good", "not", "crashes", "LOVE", "😡", "but", "!", "обновление"]
texts = st.lists(st.text(st.characters(), max_size=4) | st.sampled_from(_PIECES + _WORDS), max_size=40).map(
    "".join
)


@settings(seeded, max_examples=300)
@given(texts)
def test_cleaning_and_masking_never_raise(text):
    cleaned = clean(mask(text))
    assert cleaned == cleaned.encode(errors="ignore").decode()


@settings(seeded, max_examples=50)
@given(st.lists(st.tuples(texts, st.sampled_from(KINDS)), min_size=2, max_size=12))
def test_batching_never_changes_a_score(scorer, rows):
    together = scorer.score(*map(list, zip(*rows, strict=True)))
    alone = list(chain.from_iterable(scorer.score([text], kind) for text, kind in rows))
    for one, other in zip(together, alone, strict=True):
        assert (one.sentiment, one.truncated) == (other.sentiment, other.truncated)
        probabilities = [(score.negative, score.neutral, score.positive) for score in (one, other)]
        assert probabilities[0] == pytest.approx(probabilities[1], abs=1e-5)
