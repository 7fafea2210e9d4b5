import json
import random

import pytest

from moodwatch.dead_letter import DeadLetter
from moodwatch.settings import Settings
from moodwatch.signals import detection
from moodwatch.signals.incidents import list_incidents
from moodwatch.signals.monitor import Monitor
from moodwatch.signals.topics import Topics
from moodwatch.store import forgetting, search_index
from moodwatch.store.forgetting import forget_subject
from moodwatch.store.incidents import add_notification
from moodwatch.store.search_blocks import BLOCK_MENTIONS
from tests.pipeline import buckets, dead_letters, hour, stored, totals
from tests.signals.histories import outage, publish, settle
from tests.store.support import complaint, contents, holds, moodwatch, save

SECRET = "zanzibar is where my neighbour lives,\nsince you ask"


def test_a_forgotten_mention_leaves_no_trace_and_does_not_return(store):
    secret = complaint("author-17", SECRET)
    letters = [
        DeadLetter.of(complaint("author-17", SECRET, rating=9), "rating is 'zanzibar'"),
        DeadLetter(origin="cut short", reason="not valid JSON", payload=json.dumps({"text": SECRET})[:-1]),
        DeadLetter(origin="other", reason="not valid JSON", payload="someone else's"),
    ]
    save(store, secret, *map(complaint, range(BLOCK_MENTIONS)), letters=letters)
    search_index.build_block(store, 0, Topics({}))
    assert "zanzibar" in repr(contents(store)["search_blocks"])

    assert "1 mention and 2 dead letters" in moodwatch(store, "forget", "author-17").stdout
    assert not holds(store, "zanzibar")
    assert (
        save(store, secret, complaint("author-17", SECRET, updated_at=hour(5)), letters=letters).unchanged
        == 2
    )
    assert not holds(store, "zanzibar")
    assert totals(store) == {"negative": BLOCK_MENTIONS}
    assert [counts[0] for counts in buckets(store).values()] == [BLOCK_MENTIONS]
    assert totals(store, "received_") == {"negative": BLOCK_MENTIONS + 1}
    assert [letter.payload for letter in dead_letters(store) if letter.payload] == ["someone else's"]


def test_no_copy_outlasts_the_moving_of_rows_between_pages(store):
    chance, ids = random.Random(1), list(map(str, range(4000)))
    save(store, *(complaint(id, f"zanzibar {'x' * int(chance.expovariate(1 / 120))}") for id in ids))
    save(store, *(complaint(f"kept {id}") for id in ids[:50]))
    chance.shuffle(ids)
    for start in range(0, 3200, 400):
        save(store, *(complaint(id, deleted=True) for id in ids[start : start + 400]))
    moodwatch(store, "forget", *ids[3200:])
    assert not holds(store, "zanzibar")
    assert len(stored(store)) == 50


def test_an_id_that_different_mentions_share_needs_a_subject_and_spares_the_other(store):
    mine, theirs = complaint(1, "mine", subject="a"), complaint(1, "theirs", subject="b")
    save(store, mine, theirs)
    assert "give --subject" in moodwatch(store, "forget", 1, exit_code=1).stderr
    moodwatch(store, "forget", 1, "--subject", "a")
    assert save(store, mine, complaint(1, "a third", subject="c")).added == 1
    assert {row.text for row in stored(store)} == {"theirs", "a third"}


def test_a_forgotten_dead_letter_stays_blank_wherever_it_comes_from_and_spares_another_subjects(store):
    mine, theirs = complaint(1, "zanzibar", subject="a"), complaint(1, "theirs", subject="b")
    save(store, letters=[DeadLetter.of(mention, "refused") for mention in (mine, theirs)])
    assert "0 mentions and 1 dead letter" in moodwatch(store, "forget", 1, "--subject", "a").stdout
    save(store, mine, letters=[DeadLetter.of(mine, "refused", "renamed.csv:2")])
    assert (holds(store, "zanzibar"), holds(store, "theirs")) == (False, True)


@pytest.mark.parametrize("letter_comes_first", [True, False])
def test_a_deletion_blanks_the_value_that_a_dead_letters_reason_quotes(store, letter_comes_first):
    letter = DeadLetter.of(complaint(1), "rating is 'zanzibar'")
    save(store, letters=[letter] * letter_comes_first)
    save(store, complaint(1, deleted=True))
    save(store, letters=[letter])
    assert "zanzibar" not in repr(contents(store))


def test_one_post_under_two_subjects_goes_from_both(store):
    save(store, complaint(1, subject="a"), complaint(1, subject="b"))
    assert "2 mentions" in moodwatch(store, "forget", 1).stdout


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["1", "mistyped"], 1, "no mention has the id 'mistyped'"),
        (["--subject", "a"], 1, "--yes"),
        (["--subject", "mistyped", "--yes"], 1, "no subject 'mistyped'"),
        (["--subject", "a", "--source", "file", "--yes"], 2, "--subject alone"),
        ([], 2, "give the IDs"),
    ],
)
def test_a_doubtful_request_erases_nothing(store, arguments, exit_code, message):
    save(store, complaint(1, subject="a"))
    assert message in moodwatch(store, "forget", *arguments, exit_code=exit_code).stderr
    assert len(stored(store)) == 1


def test_a_forgotten_subject_goes_from_every_table_and_others_stay(store, monkeypatch):
    monkeypatch.setattr(forgetting, "PAGE_ROWS", 400)
    history, monitor = outage(subject="Zanzibar"), Monitor(store, Settings())
    publish(
        store,
        [*history, complaint(history[0].id, source="play"), complaint("bad", subject="Zanzibar", rating=9)],
    )
    settle(monitor)
    with store.writing() as connection:
        add_notification(connection, 1, "opened")

    assert (
        "1,060 mentions and 1 dead letter"
        in moodwatch(store, "forget", "--subject", "Zanzibar", "--yes").stdout
    )
    publish(store, history)
    settle(monitor)
    assert not holds(store, "Zanzibar")
    assert not holds(store, "on startup")
    assert contents(store)["notifications"] == []
    assert [row.subject for row in stored(store)] == ["default"]


def test_the_detector_outlives_a_subject_forgotten_during_its_pass(store, monkeypatch):
    publish(store, outage())
    replay = detection.Detection._replay

    def forget_first(*arguments):
        forget_subject(store, "Plantr")
        replay(*arguments)

    monkeypatch.setattr(detection.Detection, "_replay", forget_first)
    settle(Monitor(store, Settings()))
    assert list_incidents(store, Settings()) == []
    assert "Plantr" not in repr(contents(store))
