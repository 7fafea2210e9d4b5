"""What every network source must do, each against its own fake."""

import logging
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from moodwatch.errors import MoodwatchError
from tests.ingest.fakes.apple import FakeAppStore, FakeAppStoreConnect
from tests.ingest.fakes.google import FakePlay, FakePlayApi
from tests.ingest.fakes.jetstream import FakeJetstream
from tests.ingest.fakes.service import AUTHOR, HANG, SECRET, Answer
from tests.ingest.fakes.social import FakeMastodon, FakeRss, FakeX
from tests.ingest.harness import FAST, IMPATIENT, texts_of

FAKES = [
    FakePlay,
    FakePlayApi,
    FakeAppStore,
    FakeAppStoreConnect,
    FakeX,
    FakeJetstream,
    FakeMastodon,
    FakeRss,
]


def without(*fakes):
    return pytest.mark.parametrize("service", [fake for fake in FAKES if fake not in fakes], indirect=True)


@pytest.fixture(params=FAKES)
def service(request):
    with request.param() as service:
        yield service


def test_every_page_is_published_once_with_utc_times_and_no_author(ingest, service):
    service.add(11)
    service.add(text="Plantr <3 & “café” 🌱")

    assert ingest.once(service.spec())

    assert ingest.texts == texts_of(service)
    assert len({mention.id for mention in ingest.published}) == 12
    for mention in ingest.published:
        assert (mention.subject, mention.source) == (ingest.health.subject, ingest.health.source)
        assert mention.revised_at.tzinfo is UTC
        assert timedelta(0) <= mention.fetched_at - mention.revised_at < timedelta(minutes=2)
    assert AUTHOR not in repr(ingest.published)
    assert ingest.outcomes == {"success": 1}
    assert ingest.health.newest_mention_at == max(mention.revised_at for mention in ingest.published)


def test_nothing_to_read_is_a_successful_empty_poll(ingest, service):
    assert ingest.once(service.spec())

    assert ingest.outcomes == {"empty": 1}
    assert ingest.health.last_success_at


def test_a_restart_publishes_only_what_is_new(ingest, service):
    service.add(5)
    assert ingest.once(service.spec())
    assert ingest.once(service.spec())
    assert len(ingest.published) == 5

    service.add(2)
    assert ingest.once(service.spec())

    assert ingest.texts == texts_of(service)


def test_an_edit_is_published_under_the_same_id_and_outranks_the_original(ingest, service):
    entry = service.add(text="Plantr cannot sign in", stars=1)
    ingest.once(service.spec())
    service.edit(entry, "Plantr is working again", stars=5)
    ingest.once(service.spec())
    ingest.once(service.spec())

    before, after = ingest.published
    assert (after.id, after.text) == (before.id, "Plantr is working again")
    assert (after.revised_at, after.fetched_at) > (before.revised_at, before.fetched_at)
    assert (before.rating, after.rating) == ((1, 5) if after.kind == "review" else (None, None))


@pytest.mark.parametrize(
    "fault",
    [
        Answer(b""),
        Answer(b"<html><body>Sign in to this network</body></html>"),
        Answer(b'{"error": "try later"}'),
        Answer(status=429),
        Answer(status=503),
        HANG,
    ],
    ids=["blank", "html", "other-json", "429", "503", "hang"],
)
def test_a_bad_answer_fails_the_poll_and_loses_nothing(ingest, service, fault):
    service.add(2)
    service.fail(fault)

    waits = fault is HANG or isinstance(service, FakeJetstream)
    assert not ingest.once(service.spec(), limits=IMPATIENT if waits else FAST)

    assert ingest.outcomes == {"failed": 1}
    assert (ingest.health.last_success_at, ingest.health.consecutive_failures) == (None, 1)
    assert "127.0.0.1" in ingest.health.last_error or "X sent" in ingest.health.last_error

    service.heal()
    assert ingest.once(service.spec())
    assert ingest.texts == texts_of(service)
    assert (ingest.health.last_error, ingest.health.consecutive_failures) == (None, 0)


@without(FakeRss)
def test_a_failed_second_page_keeps_the_first_and_the_rest_come_later(ingest, service):
    service.add(12, version=None)
    service.fail(Answer(status=503), page=2)

    assert not ingest.once(service.spec())
    assert len(ingest.published) == 5
    assert ingest.outcomes == {"partial": 1}
    assert ingest.health.last_success_at is None

    service.heal()
    service.add(7)
    assert ingest.once(service.spec())
    assert ingest.texts == texts_of(service)


def test_a_failed_publish_moves_no_position(ingest, service):
    service.add(7)
    ingest.sink_error = ConnectionError("no broker")
    assert not ingest.once(service.spec())
    assert ingest.health.last_error == "cannot publish: no broker"

    ingest.sink_error = None
    assert ingest.once(service.spec())
    assert ingest.texts == texts_of(service)


def test_a_reply_over_the_size_limit_is_refused(ingest, service):
    service.add(text="Plantr " * 2_000)

    assert not ingest.once(service.spec(), limits=replace(FAST, max_reply_bytes=5_000))

    assert "limit" in ingest.health.last_error
    assert not ingest.published


def test_a_probe_publishes_nothing_and_moves_no_position(ingest, service):
    service.add(7)

    assert ingest.probe(service.spec())

    assert not ingest.published
    assert not ingest.feeds
    assert ingest.once(service.spec())
    assert ingest.texts == texts_of(service)


def test_no_secret_reaches_a_log_a_message_or_the_store(ingest, service, caplog):
    caplog.set_level(logging.DEBUG)
    service.add(2)
    ingest.once(service.spec())
    service.fail(Answer({"detail": f"bad token {SECRET}"}, 401))
    ingest.once(service.spec())

    with pytest.raises(MoodwatchError, match="401") as raised:
        ingest.probe(service.spec())

    assert "401" in caplog.text
    stored = b"".join(file.read_bytes() for file in ingest.store.path.parent.glob("moodwatch.db*"))
    for place in (caplog.text, str(raised.value), repr(ingest.published), stored.decode("latin-1")):
        assert SECRET not in place
        assert "PRIVATE KEY" not in place


@without(FakeJetstream)
def test_since_reaches_back_that_far_and_no_further(ingest, service):
    for days in (5, 3, 1):
        service.add(6, text=f"Plantr {days}", ago=timedelta(days=days))

    assert ingest.once(service.spec(), since=datetime.now(UTC) - timedelta(days=2))
    assert ingest.texts == ["Plantr 1"] * 6

    assert ingest.once(service.spec(), since=datetime.now(UTC) - timedelta(days=4))
    assert ingest.texts == ["Plantr 1"] * 6 + ["Plantr 3"] * 6


@without(FakeX, FakeJetstream)
def test_items_that_surface_a_day_late_are_counted_at_their_own_time(ingest, service):
    service.add(12)
    ingest.once(service.spec())
    late = service.add(30, text="Plantr lost my notes", stars=1, ago=timedelta(hours=25))

    assert ingest.once(service.spec())

    assert ingest.texts == texts_of(service)
    assert max(mention.revised_at for mention in ingest.published[12:]) == late.at
    assert all(
        mention.fetched_at - mention.revised_at > timedelta(hours=24) for mention in ingest.published[12:]
    )


@without(FakeX, FakeJetstream, FakeMastodon, FakeRss)
def test_a_review_keeps_its_version_or_has_none_and_a_bad_row_is_set_aside(ingest, service):
    service.add(text="versioned")
    service.add(text="bare", version=None)
    service.add(text="write to me at someone@example.org", stars="many")

    assert not ingest.once(service.spec())

    assert {mention.text: mention.version for mention in ingest.published} == {
        "versioned": "4.10",
        "bare": None,
    }
    [letter] = ingest.dead_letters
    assert "rating" in letter.reason
    assert "write to me at [email]" in letter.payload
    assert AUTHOR not in repr(letter)
    assert ingest.outcomes == {"success": 1}
