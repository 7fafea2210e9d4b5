import gc
import tracemalloc
from collections import Counter
from itertools import permutations

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import update

from moodwatch import Score
from moodwatch.mention import Mention, to_microseconds
from moodwatch.store import keys, schema, writer
from moodwatch.store.aggregates import stream_totals
from tests.pipeline import buckets, hour, stored, totals
from tests.store.support import revision_of

PROBABILITIES = {"negative": (0.7, 0.2, 0.1), "positive": (0.1, 0.3, 0.6)}


def write(store, *mentions):
    """A mention's text here is its sentiment."""
    revisions = [
        revision_of(m, Score(m.text, *PROBABILITIES[m.text]), "test") for m in mentions if not m.deleted
    ]
    with store.writing() as connection:
        return writer.write_batch(connection, revisions, [m for m in mentions if m.deleted])


ids = st.sampled_from(["007", "7", 'é"\\\n😀'])
times = st.integers(0, 2).map(hour)
revisions = st.builds(
    Mention,
    text=st.sampled_from(list(PROBABILITIES)),
    id=ids,
    subject=st.sampled_from("xy"),
    created_at=times,
    updated_at=st.none() | times,
    fetched_at=times,
)
deletions = st.builds(Mention, text=st.just(""), id=ids, deleted=st.just(True))


def outcome_of(store, batches):
    with store.writing() as connection:
        for table in (schema.mentions, schema.deletions, schema.streams, schema.buckets):
            connection.execute(table.delete())
    for batch in batches:
        write(store, *batch)
    assert totals(store) == Counter(row.sentiment for row in stored(store))
    return set(stored(store)), buckets(store)


@settings(
    derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
@given(st.lists(revisions, min_size=4, max_size=14), st.lists(deletions, max_size=1), st.randoms())
def test_any_order_batching_and_repetition_gives_the_same_store(store, edits, deleted, chance):
    shuffled = (edits + deleted) * 2
    chance.shuffle(shuffled)
    batches = [shuffled[start : start + 3] for start in range(0, len(shuffled), 3)]
    assert outcome_of(store, batches) == outcome_of(store, [edits + deleted])


def test_of_two_revisions_with_one_time_the_later_fetch_wins(store):
    for text, fetched in [("negative", 1), ("negative", 3), ("positive", 2)]:
        write(store, Mention(text=text, id="1", created_at=hour(0), fetched_at=hour(fetched)))
    assert totals(store) == {"negative": 1}


def test_sending_a_mention_again_without_a_time_does_not_move_it(store):
    write(store, Mention(text="negative", id="dated", created_at=hour(0), fetched_at=hour(1)))
    for fetched in (2, 9):
        write(
            store,
            *(Mention(text="negative", id=name, fetched_at=hour(fetched)) for name in ("dated", "undated")),
        )
    assert {row.id: row.mention().created_at for row in stored(store)} == {
        "dated": hour(0),
        "undated": hour(2),
    }
    write(store, Mention(text="positive", id="undated", fetched_at=hour(10)))
    assert stored(store, id="undated")[0].revised_at == to_microseconds(hour(10))


def test_undated_rows_are_counted_but_stay_out_of_buckets(store):
    write(store, Mention(text="negative", id="1", from_file=True))
    assert (totals(store), buckets(store)) == ({"negative": 1}, {})


def test_an_edit_marks_the_stream_changed_from_where_the_mention_was(store):
    write(store, Mention(text="positive", id="1", created_at=hour(2)))
    with store.writing() as connection:
        connection.execute(update(schema.streams).values(changed_from=None))
    write(store, Mention(text="negative", id="1", created_at=hour(2), updated_at=hour(7)))
    write(store, Mention(text="negative", id="2", created_at=hour(5)))
    with store.reading() as connection:
        assert stream_totals(connection)[0].changed_from == to_microseconds(hour(2))


def test_subjects_past_the_limit_are_set_aside(store, monkeypatch):
    monkeypatch.setattr(writer, "MAX_STREAMS", 2)
    outcome = write(store, *(Mention(text="negative", id=str(n), subject=s) for n, s in enumerate("abca")))
    assert (outcome.added, outcome.refused) == (3, 1)
    assert "limit" in outcome.dead_letters[0].reason
    write(store, Mention(text="", id="1", deleted=True))
    assert write(store, Mention(text="negative", id="2", subject="c")).added == 1


def test_a_failure_leaves_nothing_of_the_batch(store, monkeypatch):
    monkeypatch.setattr(writer.AggregateChanges, "write", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write(store, Mention(text="negative", id="1"))
    assert stored(store) == []


@pytest.mark.parametrize("fetches", list(permutations([1, 2, 3])))
def test_an_undated_repeat_sits_at_its_first_fetch_in_any_order(store, fetches):
    for fetched in fetches:
        write(store, Mention(text="negative", id="1", fetched_at=hour(fetched)))
    [row] = stored(store)
    assert (row.revised_at, row.fetched_at) == (to_microseconds(hour(1)), to_microseconds(hour(3)))
    assert [start for *_, start in buckets(store)] == [row.revised_at]


def test_ids_that_share_a_hash_stay_apart(store, monkeypatch):
    monkeypatch.setattr(keys, "crc32", lambda *_: 7)
    mentions = [Mention(text="negative", id=n, source=s, created_at=hour(0)) for n in "12" for s in "ab"]
    assert [write(store, mention).added for mention in mentions * 2] == [1] * 4 + [0] * 4
    edit = write(store, Mention(text="positive", id="1", source="b", created_at=hour(1)))
    assert [(row.source, row.id) for row in edit.current] == [("b", "1")]
    assert write(store, Mention(text="", id="2", source="a", deleted=True)).deleted == 1
    assert {(row.source, row.id): row.text for row in stored(store)} == {
        ("a", "1"): "negative",
        ("b", "1"): "positive",
        ("b", "2"): "negative",
    }
    assert [row.source for row in stored(store, id="2")] == ["b"]


def test_a_row_number_that_is_given_out_again_finds_only_its_new_mention(store):
    write(store, Mention(text="negative", id="gone"))
    write(store, Mention(text="", id="gone", deleted=True))
    write(store, Mention(text="positive", id="new"))
    assert write(store, Mention(text="", id="gone", deleted=True)).deleted == 0
    assert (stored(store, id="gone"), len(stored(store, id="new"))) == ([], 1)


def test_the_outcome_holds_what_is_now_stored_for_the_batch(store):
    write(
        store, Mention(text="positive", id="newer", created_at=hour(5)), Mention(text="positive", id="other")
    )
    outcome = write(
        store,
        *(Mention(text="negative", id=name, created_at=hour(1)) for name in ("newer", "fresh", "gone")),
        Mention(text="", id="gone", deleted=True),
    )
    assert {row.id: row.text for row in outcome.current} == {"newer": "positive", "fresh": "negative"}
    assert [mention.id for mention in outcome.deletions] == ["gone"]


def test_a_large_batch_keeps_every_value_whether_or_not_rows_share_it(store):
    rows = [
        revision_of(
            Mention(text="x", id=str(n), version="4.10" if n % 300 else None, rating=3 if n == 400 else None),
            Score("negative", 0.5, 0.25, n / 4096, bug_report=n % 7 == 0, truncated=True),
            "test",
        )
        for n in range(777)
    ]
    for added in (777, 0):
        with store.writing() as connection:
            assert writer.write_batch(connection, rows).added == added
    assert stored(store) == rows


def test_new_repeated_and_edited_mentions_of_one_batch_are_each_counted_as_such(store):
    write(store, Mention(text="positive", id="old", created_at=hour(0)))
    outcome = write(
        store,
        *(
            Mention(text=text, id=id, subject=subject, created_at=hour(at))
            for text, id, subject, at in [
                ("negative", "new", "default", 1),
                ("negative", "twice", "default", 1),
                ("negative", "old", "default", 2),
                ("negative", "old", "other", 2),
                ("positive", "twice", "default", 3),
                ("negative", "new", "default", 1),
                ("positive", "last", "default", 3),
            ]
        ),
    )
    assert (outcome.added, outcome.edited, outcome.unchanged) == (4, 2, 1)
    assert sorted((row.subject, row.id, row.text) for row in stored(store)) == [
        ("default", "last", "positive"),
        ("default", "new", "negative"),
        ("default", "old", "negative"),
        ("default", "twice", "positive"),
        ("other", "old", "negative"),
    ]
    assert totals(store) == Counter(negative=3, positive=2)


def test_a_batch_is_freed_without_the_garbage_collector(store):
    def write_batch_of(number):
        write(store, *(Mention(text="negative", id=f"{number}-{n:0100}") for n in range(1000)))

    # From now on, each batch's ids are also looked for among the deletions.
    write(store, Mention(text="", id="gone", deleted=True))
    write_batch_of("first")
    gc.disable()
    tracemalloc.start()
    try:
        for number in range(20):
            write_batch_of(number)
        kept_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    ids_bytes = 20 * 1000 * 100
    assert kept_bytes < ids_bytes / 2
