"""What holds whichever runner moves the batches."""

from datetime import UTC, datetime, timedelta

import pytest

from moodwatch.admission import MAX_TEXT_CHARACTERS
from moodwatch.mention import Mention, to_microseconds
from moodwatch.stream.embedded import EmbeddedRunner
from tests.pipeline import BAD, GOOD, buckets, dead_letters, hour, stored, totals
from tests.stream.conftest import faust_worker


@pytest.fixture(params=["embedded", pytest.param("faust", marks=pytest.mark.kafka)])
def deliver(request, processor):
    if request.param == "embedded":
        yield lambda *mentions: EmbeddedRunner(processor).publish(mentions)
        return
    publisher = request.getfixturevalue("publisher")
    with faust_worker(processor, request.getfixturevalue("kafka_settings")) as settle:
        yield lambda *mentions: (publisher.publish(mentions), settle())


def live(text, mention_id, at=0, **fields):
    return Mention(text=text, id=mention_id, created_at=hour(at), fetched_at=hour(50), **fields)


def test_every_field_is_stored_and_repeats_count_once(deliver, store, scorer):
    full = live(
        BAD,
        "1",
        subject="App",
        source="play",
        rating=1,
        version="4.10",
        lang="en",
        url="https://a.test/1",
        features={"votes": 3.0},
    )
    deliver(full, full, live(GOOD, "2", kind="post"))
    deliver(full)
    (row,) = stored(store, subject="App")
    assert row.mention().features == {"votes": 3.0}
    assert (row.version, row.rating, row.lang, row.url, row.model) == (
        "4.10",
        1,
        "en",
        full.url,
        scorer.model_version,
    )
    assert row.negative == pytest.approx(scorer.score([BAD])[0].negative, abs=1e-4)
    assert totals(store) == totals(store, "received_") == {"negative": 1, "positive": 1}


def test_an_edit_is_rescored_and_moves_while_intake_stays(deliver, store):
    original = live(GOOD, "1")
    deliver(original)
    deliver(live(BAD, "1", updated_at=hour(5)), original)
    assert [row.text for row in stored(store)] == [BAD]
    assert (totals(store), totals(store, "received_")) == ({"negative": 1}, {"positive": 1})
    assert [starts_at for _, _, starts_at in buckets(store)] == [to_microseconds(hour(5))]


def test_a_deletion_covers_every_subject_and_dead_letter_and_survives_a_replay(deliver, store):
    earlier = [live(BAD, "1", subject="a"), live(BAD, "1", subject="b"), live(BAD, "1", rating=9)]
    deliver(*earlier, live(GOOD, "1", source="other"))
    deliver(Mention(text="", id="1", deleted=True))
    deliver(*earlier, live(BAD, "1", updated_at=hour(9)))
    assert [row.source for row in stored(store)] == ["other"]
    assert (totals(store), totals(store, "received_")) == ({"positive": 1}, {"negative": 2, "positive": 1})
    assert [letter.payload for letter in dead_letters(store)] == [""]


def test_refused_mentions_are_kept_with_a_reason_while_the_rest_go_on(deliver, store):
    future = Mention(text=BAD, id="3", created_at=datetime.now(UTC) + timedelta(days=3))
    deliver(live(GOOD, "1"), live("a" * 20 * MAX_TEXT_CHARACTERS, "2"), future, live(BAD, "4"))
    assert {row.id for row in stored(store)} == {"1", "4"}
    reasons = {letter.id: letter.reason for letter in dead_letters(store)}
    assert "limit is 100,000" in reasons["2"]
    assert "future" in reasons["3"]


def test_a_file_row_that_reuses_an_id_is_reported_not_overwritten(deliver, store):
    deliver(Mention(text=GOOD, id="1", from_file=True))
    deliver(Mention(text=BAD, id="1", from_file=True))
    assert [(row.text, row.revised_at) for row in stored(store)] == [(GOOD, None)]
    (letter,) = dead_letters(store)
    assert "already stored with other text" in letter.reason


def test_unreadable_text_takes_its_stars_and_contact_details_are_masked(deliver, store):
    russian = "Приложение совсем не работает после обновления"
    deliver(
        live(russian, "1", rating=1), live("", "2", rating=5), live(russian, "3"), live("a@example.com", "4")
    )
    rows = {row.id: row for row in stored(store)}
    assert [(rows[n].sentiment, rows[n].from_stars) for n in "123"] == [
        ("negative", True),
        ("positive", True),
        ("unscored", False),
    ]
    assert rows["4"].text == "[email]"
