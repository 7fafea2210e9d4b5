import time
from datetime import timedelta

import pytest

from moodwatch.errors import MoodwatchError
from tests.ingest.fakes.apple import FakeAppStore, FakeAppStoreConnect
from tests.ingest.fakes.google import FakePlay, FakePlayApi, play_reply
from tests.ingest.harness import texts_of


@pytest.mark.parametrize(
    ("fake", "app"),
    [
        (FakePlay, "com.example.typo"),
        (FakePlayApi, "com.example.typo"),
        (FakeAppStore, 42),
        (FakeAppStoreConnect, 42),
    ],
)
def test_an_unknown_app_is_an_error_that_says_so(ingest, fake, app):
    with fake() as service:
        spec = service.spec() | {"app": app}
        assert not ingest.once(spec)
        assert f"no app {app}" in ingest.health.last_error
        with pytest.raises(MoodwatchError, match=f"no app {app}"):
            ingest.probe(spec)


@pytest.mark.parametrize("fake", [FakePlay, FakeAppStore, FakeAppStoreConnect])
def test_a_list_that_suddenly_empties_is_a_failure(ingest, fake):
    with fake() as service:
        service.add(3)
        ingest.once(service.spec())
        service.entries.clear()

        assert not ingest.once(service.spec())
    assert "suddenly empty" in ingest.health.last_error


@pytest.mark.parametrize("fake", [FakePlayApi, FakeAppStore, FakeAppStoreConnect])
def test_the_title_is_part_of_the_text(ingest, fake):
    with fake() as service:
        service.add(text="Broken\tIt closes at once.")
        ingest.once(service.spec())
    assert ingest.texts == ["Broken\nIt closes at once."]


def test_play_reviews_are_the_same_mentions_in_every_country_and_language(ingest, play):
    play.add(3)
    ingest.once(play.spec() | {"languages": ["en", "de"]}, play.spec() | {"country": "au", "name": "au"})

    assert {(request.query["hl"], request.query["gl"]) for request in play.requests} == {
        ("en", "us"),
        ("de", "us"),
        ("en", "au"),
    }
    assert len({(m.subject, m.source, m.id, m.text, m.lang, m.url) for m in ingest.published}) == 3


def test_plays_gateway_error_is_a_failure_but_a_review_that_quotes_it_is_not(ingest, play):
    play.add(text="It shows com.google.play.gateway.proto.PlayGatewayError and )]}'")
    play.fail(play_reply(None))
    assert not ingest.once(play.spec())
    assert ingest.outcomes == {"failed": 1}

    play.heal()
    assert ingest.once(play.spec())
    assert ingest.texts == texts_of(play)


def test_a_play_review_cut_inside_an_emoji_or_without_text_does_not_spoil_its_page(ingest, play):
    play.add(text="so good \ud83d")
    play.add(stars=1).text = None

    assert ingest.once(play.spec())
    assert ingest.texts == ["", "so good ?"]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs a settable time zone")
def test_play_times_do_not_depend_on_the_local_zone(ingest, play, monkeypatch):
    entry = play.add()
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XXX-9")
        time.tzset()
        ingest.once(play.spec())
    time.tzset()
    assert ingest.published[0].created_at == entry.at


def test_the_play_api_signs_in_once_and_names_a_refused_key(ingest):
    with FakePlayApi() as service:
        service.add(12)
        ingest.once(service.spec())
        assert [request.path for request in service.requests].count("/token") == 1

        service.accepts_key = False
        with pytest.raises(MoodwatchError, match="service account key was refused"):
            ingest.probe(service.spec())


@pytest.mark.parametrize(("reviews", "describes_app"), [(1, False), (2, False), (2, True), (0, True)])
def test_apples_feed_with_a_lone_entry_or_the_apps_own_entry(ingest, reviews, describes_app):
    with FakeAppStore() as service:
        service.describes_app = describes_app
        for _ in range(reviews):
            service.add()
        assert ingest.once(service.spec())
    assert ingest.texts == texts_of(service)


def test_apples_feed_is_read_to_its_tenth_page_and_a_gap_beyond_is_reported(ingest, caplog):
    with FakeAppStore() as service:
        service.add(ago=timedelta(days=1))
        ingest.once(service.spec())
        service.add(60)
        assert ingest.once(service.spec())
    assert len(ingest.published) == 1 + 10 * service.page_size
    assert "out of reach" in caplog.text


def test_connect_finds_each_reviews_version_in_the_versions_own_lists(ingest):
    with FakeAppStoreConnect() as service:
        for version in ["1.0"] * 7 + ["1.1", "2.0", None] * 6:
            service.add(version=version)
        assert ingest.once(service.spec())
    assert {m.text: m.version for m in ingest.published} == {e.text: e.version for e in service.entries}
    assert len({(request.path, request.query.get("cursor")) for request in service.requests}) == len(
        service.requests
    )


def test_connect_reads_reviews_with_a_key_that_may_not_list_versions(ingest):
    with FakeAppStoreConnect() as service:
        service.lists_versions = False
        service.add(2)
        assert ingest.once(service.spec())
    assert [mention.version for mention in ingest.published] == [None, None]


def test_connect_names_a_refused_key(ingest):
    with FakeAppStoreConnect() as service, pytest.raises(MoodwatchError, match="check key_id, issuer_id"):
        ingest.probe(service.spec() | {"key_id": "other"})


def test_both_routes_to_one_app_are_refused_since_they_would_count_twice(ingest):
    with (
        FakeAppStore() as feed,
        FakeAppStoreConnect() as connect,
        pytest.raises(MoodwatchError, match="twice"),
    ):
        ingest.once(feed.spec(), connect.spec())
