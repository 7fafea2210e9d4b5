import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.sources import build_sources
from tests.ingest.fakes.service import SECRET


@pytest.fixture(autouse=True)
def _surroundings(monkeypatch):
    monkeypatch.setenv("X_BEARER_TOKEN", SECRET)
    monkeypatch.setenv("NOT_A_KEY", SECRET)
    monkeypatch.setenv("TWO_LINES", f"{SECRET}\nmore")
    Path("reviews.csv").write_text("text\ngood\n")


@pytest.mark.parametrize(
    ("shorthand", "name", "subject", "source"),
    [
        ("play:com.a.b", "play:com.a.b", "com.a.b", "play"),
        (
            "play:https://example.invalid/store/apps/details?id=com.a.b&hl=de",
            "play:com.a.b",
            "com.a.b",
            "play",
        ),
        ("appstore:123", "appstore:123", "123", "appstore"),
        ("appstore:https://example.invalid/us/app/plantr/id123?l=en", "appstore:123", "123", "appstore"),
        ("x:Plantr lang:en", "x:Plantr lang:en", "Plantr lang:en", "x"),
        ("bluesky:Plantr, plantr app", "bluesky:Plantr,plantr app", "Plantr", "bluesky"),
        ("mastodon:#plantr", "mastodon:plantr", "plantr", "mastodon"),
        ("mastodon:plantr@example.invalid", "mastodon:plantr@example.invalid", "plantr", "mastodon"),
        ("file:reviews.csv", "file:reviews.csv", "default", "file"),
        ("./reviews.csv", "file:reviews.csv", "default", "file"),
    ],
)
def test_shorthands(shorthand, name, subject, source):
    [built] = build_sources([shorthand])
    assert (built.name, built.subject, built.source) == (name, subject, source)


def test_feeds_on_one_host_get_different_names_that_hide_their_urls():
    one, two = build_sources([f"rss:https://user:{SECRET}@example.invalid/{SECRET}?n={n}" for n in (1, 2)])
    assert one.name != two.name
    assert one.name.startswith("rss:example.invalid#")
    assert SECRET not in f"{one.name} {one.subject} {one!r} {one.fingerprint()}"


def test_each_language_and_country_is_a_source_of_its_own():
    tables = [
        {"type": "play", "app": "com.a.b", "languages": ["en", "de", "de"], "subject": "Plantr"},
        {"type": "appstore", "app": 123, "countries": ["US", "gb"], "subject": "Plantr"},
    ]
    sources = build_sources(tables)
    assert [source.name for source in sources] == [
        "play:com.a.b",
        "play:com.a.b:de",
        "appstore:123",
        "appstore:123:gb",
    ]
    assert {source.subject for source in sources} == {"Plantr"}


def test_a_tables_own_since_wins_and_may_be_a_date():
    flag = datetime(2026, 6, 1, tzinfo=UTC)
    own, other = build_sources(
        [{"type": "play", "app": "com.a.b", "since": date(2026, 1, 31)}, "appstore:1"], flag
    )
    assert (own.since, other.since) == (datetime(2026, 1, 31, tzinfo=UTC), flag)


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        (["missing.csv"], "'missing.csv' is neither a file nor a source"),
        (["file:missing.csv"], "there is no file missing.csv"),
        (["twitter:plantr"], "TYPE is one of play, "),
        ([f"https://example.invalid/?key={SECRET}"], "rss:URL"),
        ([f"rss:example.invalid/{SECRET}"], "starting with https://"),
        ([f"rss:https://example.invalid:{SECRET}/"], "starting with https://"),
        (["play:Spotify"], "'Spotify' is not a Google Play app id"),
        (["appstore:com.a.b"], "is a number"),
        (["mastodon:two words"], "not a hashtag"),
        (["bluesky:,"], "at least one word"),
        (["x:" + "a" * 500], "too long for X"),
        ([{"app": "com.a.b"}], "source 1 has no type"),
        ([{"type": "play"}], "missing required field `app`"),
        ([{"type": "play", "app": "com.a.b", "lang": "de"}], "unknown field `lang`"),
        ([{"type": "play", "app": "com.a.b", "interval_seconds": 0}], "interval_seconds"),
        ([{"type": "play", "app": "com.a.b", "since": "last week"}], "write a date"),
        ([{"type": "file", "path": "reviews.csv", "date_order": "dym"}], "date_order"),
        ([{"type": "x", "query": "a", "token": SECRET}], "unknown field `token`"),
        ([{"type": "x", "query": "a", "token_env": SECRET}], "token_env"),
        (
            [{"type": "x", "query": "a", "token_env": "UNSET_TOKEN"}],
            "set the environment variable UNSET_TOKEN",
        ),
        ([{"type": "x", "query": "a", "token_env": "TWO_LINES"}], "on one line"),
        ([{"type": "x", "query": "a", "token_file": SECRET}], "cannot read the file that token_file names"),
        (
            [{"type": "play-api", "app": "com.a.b", "key_env": "NOT_A_KEY"}],
            "not a service account's JSON key",
        ),
        (
            [{"type": "appstore-connect", "app": 1, "key_id": "", "key_env": "NOT_A_KEY"}],
            "set key_id and issuer_id",
        ),
        (
            [{"type": "appstore-connect", "app": 1, "key_id": "k", "issuer_id": "i", "key_env": "NOT_A_KEY"}],
            "not an ES256 private key",
        ),
        (["play:com.a.b", "play:com.a.b"], "two sources are named play:com.a.b"),
    ],
)
def test_a_mistake_is_named_without_quoting_a_secret(specs, message):
    with pytest.raises(MoodwatchError) as raised:
        build_sources(specs)
    assert message in str(raised.value)
    assert SECRET not in str(raised.value)


def test_only_the_used_sources_libraries_load_and_certificate_checks_stay_on():
    program = """
import ssl, sys
from moodwatch.ingest.sources import build_sources
assert "google_play_scraper" not in sys.modules
build_sources(["play:com.a.b"])
assert "google_play_scraper" in sys.modules
assert not {"feedparser", "jwt", "websockets"} & set(sys.modules)
assert ssl._create_default_https_context().verify_mode == ssl.CERT_REQUIRED
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
