from datetime import UTC, datetime, timedelta

import pytest

from moodwatch.ingest.sources.keywords import Keywords
from tests.ingest.fakes.jetstream import DID, FakeJetstream
from tests.support import wait_for


@pytest.fixture
def stream():
    with FakeJetstream() as service:
        yield service


def deleted(ingest):
    return [mention.id for mention in ingest.published if mention.deleted]


@pytest.mark.parametrize(
    ("keyword", "text", "matches"),
    [
        ("Plantr", "my plants died", False),
        ("Plantr", "plantroom, implantr, plantr2", False),
        ("Plantr", "PLANTR’s sync", True),
        ("Plantr", "#plantr", True),
        ("Plantr", "Plantr™ again", True),
        ("Plantr", "Ｐｌａｎｔｒ", True),
        ("Plantr", "今日Plantrが落ちた", True),
        ("Plantr", "Plantr giveaway!", False),
        ("plantr app", "the Plantr\napp", True),
        ("C++", "I like c++.", True),
        ("a.b", "axb", False),
        ("café", "cafés", False),
        ("X", "x", True),
        ("X", "fax", False),
    ],
)
def test_keywords_match_whole_words_and_exclusions_win(keyword, text, matches):
    assert Keywords([keyword], ["giveaway"]).match(text) is matches


def test_the_stream_stays_open_and_each_window_counts_as_a_poll(ingest, stream):
    with ingest.running(stream.spec() | {"exclude": ["giveaway"]}):
        wait_for(lambda: ingest.outcomes.get("empty", 0) >= 2)
        for text in ("Plantr giveaway", "my plants", "Plantr is down"):
            stream.add(text=text)
        wait_for(lambda: ingest.outcomes.get("success"))

    assert ingest.texts == ["Plantr is down"]
    assert len(stream.requests) == 1


def test_only_deletions_of_published_posts_are_forwarded_even_after_a_change_of_keywords(ingest, stream):
    stream.add(2)
    ingest.once(stream.spec())
    stream.commit("delete", 1)
    stream.commit("delete", 99)
    ingest.once(stream.spec() | {"keywords": ["Plantr app"]})

    assert deleted(ingest) == [f"{DID}/1"]


def test_a_deleted_account_takes_its_posts_and_no_others(ingest, stream):
    stream.add(2)
    stream.add(did=f"{DID}b")
    ingest.once(stream.spec())
    stream.emit(DID, kind="account", account={"active": False, "status": "deleted"})
    stream.emit(f"{DID}b", kind="account", account={"active": True})
    ingest.once(stream.spec())

    assert deleted(ingest) == [f"{DID}/1", f"{DID}/2"]


def test_a_post_deleted_within_its_window_is_never_published(ingest, stream):
    stream.add()
    stream.commit("delete", 1)
    ingest.once(stream.spec() | {"interval_seconds": 0.5})

    assert [(mention.text, mention.deleted) for mention in ingest.published] == [("", True)]


def test_odd_events_are_passed_over(ingest, stream):
    stream.emit(DID, kind="identity", identity={"handle": "someone.invalid"})
    stream.emit(DID, kind="commit", commit={"operation": "create", "rkey": "7", "record": {"text": 5}})
    stream.emit(DID, kind="commit", commit="?")
    stream.add()

    assert ingest.once(stream.spec())
    assert len(ingest.published) == 1


def test_the_cursor_starts_an_hour_back_then_resumes_and_never_exceeds_the_replay(ingest, stream, caplog):
    ingest.once(stream.spec())
    ingest.once(stream.spec())
    ingest.once(stream.spec(), since=datetime.now(UTC) - timedelta(days=9))

    now = datetime.now(UTC).timestamp()
    assert [round((now - int(query["cursor"]) / 1e6) / 3600) for query in stream.requests] == [1, 0, 36]
    assert "out of reach" in caplog.text
