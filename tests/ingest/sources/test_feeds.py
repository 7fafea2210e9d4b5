"""RSS, Atom and Mastodon, which all carry HTML."""

import html
from datetime import UTC, datetime, timedelta

import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.sources.html_text import html_text
from tests.ingest.fakes.service import AUTHOR, SECRET, Answer
from tests.ingest.fakes.social import FakeMastodon, FakeRss


@pytest.fixture
def feed():
    with FakeRss() as service:
        yield service


def rss(*items):
    body = "".join(f"<item>{item}</item>" for item in items)
    return f'<rss version="2.0"><channel>{body}</channel></rss>'.encode()


@pytest.mark.parametrize(
    ("fragment", "text"),
    [
        ('<p>Down <a href="/t">#<span>plantr</span></a></p><p>a<br>b</p>', "Down #plantr\na\nb"),
        ("1 &lt; 2 &amp;amp; I <3 it", "1 < 2 &amp; I <3 it"),
        ("<style>p {}</style><script>x()</script><!-- note -->kept", "kept"),
        ('<p title="a > b">one\ntwo</p>', "one two"),
        ("kept <![odd", "kept"),
    ],
)
def test_html_becomes_text(fragment, text):
    assert html_text(fragment) == text


def test_an_unchanged_feed_is_not_downloaded_again(ingest, feed):
    feed.add(2)
    ingest.once(feed.spec())
    ingest.once(feed.spec())

    assert feed.requests[1].headers["If-None-Match"]
    assert ingest.outcomes == {"success": 1, "empty": 1}


def test_a_search_feeds_loose_matches_are_dropped(ingest, feed):
    feed.add(text="Ten plants for a dark room")
    feed.add(text="Plantr lost my notes")
    ingest.once(f"rss:{feed.url}/newest?q=Plantr")

    assert ingest.texts == ["Plantr lost my notes"]


def test_a_reddit_entry_loses_its_byline_and_keeps_its_first_date(ingest, feed):
    content = f"""<div><p>Sync fails.</p></div> &#32; submitted by &#32;
    <a href="/u"> /u/{AUTHOR} </a> &#32; to
    &#32; <a href="/r"> r/plantr </a> <br/>
    <span><a href="/l">[link]</a></span> &#32; <a href="/c">[comments]</a>"""
    atom = f"""<feed xmlns="http://www.w3.org/2005/Atom"><entry><author><name>/u/{AUTHOR}</name></author>
    <id>t3_abc</id><link href="https://example.invalid/r/plantr/abc"/><title>Broken &lt;again&gt;</title>
    <published>2026-03-01T10:00:00+02:00</published><updated>2026-03-05T10:00:00Z</updated>
    <content type="html">{html.escape(content)}</content></entry></feed>"""
    feed.fail(Answer(atom.encode()))
    ingest.once(feed.spec())

    [mention] = ingest.published
    assert mention.text == "Broken <again>\nSync fails."
    assert mention.revised_at == datetime(2026, 3, 1, 8, tzinfo=UTC)
    assert mention.url == "https://example.invalid/r/plantr/abc"


def test_entries_without_ids_or_dates_count_once_from_when_they_were_first_seen(ingest, feed):
    feed.fail(Answer(rss("<title>R & D</title>", "<title>b</title><link>javascript:alert(1)</link>")))
    assert ingest.once(feed.spec())
    assert ingest.once(feed.spec())

    assert ingest.texts == ["R & D", "b"]
    assert all(m.created_at == m.fetched_at and m.url is None for m in ingest.published)


def test_two_feeds_that_both_number_from_one_do_not_collide(ingest, feed):
    feed.fail(Answer(rss('<guid isPermaLink="false">1</guid><title>a</title>')))
    ingest.once(f"rss:{feed.url}/one", f"rss:{feed.url}/two")

    assert len({mention.id for mention in ingest.published}) == 2


def test_a_feed_that_breaks_off_is_partial_and_its_half_entry_waits(ingest, feed):
    whole = rss(
        "<guid>a</guid><title>first</title>",
        "<guid>b</guid><title>second</title><description>long</description>",
    )
    feed.fail(Answer(whole[: whole.index(b"long")], headers={"ETag": '"1"'}))
    assert not ingest.once(feed.spec())
    assert (ingest.outcomes, ingest.texts) == ({"partial": 1}, ["first"])

    feed.fail(Answer(whole))
    assert ingest.once(feed.spec())
    assert ingest.texts == ["first", "second\nlong"]
    assert "If-None-Match" not in feed.requests[-1].headers


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entity_declarations_are_refused(ingest, feed, encoding):
    document = '<!DOCTYPE rss [\n<!ENTITY a "aaaa">\n]>\n' + rss("<title>&a;&a;</title>").decode()
    feed.fail(Answer(document.encode(encoding)))

    with pytest.raises(MoodwatchError, match="declares XML entities"):
        ingest.probe(feed.spec())


def test_a_reply_that_names_a_local_file_is_not_opened(ingest, feed, tmp_path):
    (tmp_path / "local.xml").write_bytes(rss("<title>private</title>"))
    feed.fail(Answer(str(tmp_path / "local.xml").encode()))

    assert not ingest.once(feed.spec())
    assert not ingest.published


def test_a_private_url_can_come_from_the_environment_and_is_removed_from_entries(ingest, feed, monkeypatch):
    monkeypatch.setenv("FEED_URL", f"{feed.url}/r/GalaxyS24Ultra?token={SECRET}")
    feed.add(text=f"GalaxyS24Ultra: unsubscribe at /off?token={SECRET}")
    ingest.once({"type": "rss", "url_env": "FEED_URL"})

    assert ingest.texts == ["GalaxyS24Ultra: unsubscribe at /off?token=[secret]"]


def test_a_mastodon_post_has_one_id_on_every_server(ingest):
    with FakeMastodon() as one, FakeMastodon() as two:
        one.add()
        two.add()
        ingest.once(one.spec(), two.spec())

    assert len(ingest.published) == 2
    assert len({(mention.subject, mention.id) for mention in ingest.published}) == 1


def test_mastodon_says_when_it_wants_a_token_or_does_not_know_the_tag(ingest):
    with FakeMastodon() as server:
        with pytest.raises(MoodwatchError, match="set token_env or token_file"):
            ingest.probe(server.spec() | {"token_env": None})
        with pytest.raises(MoodwatchError, match="does not know #typo"):
            ingest.probe(server.spec() | {"tag": "typo"})


def test_a_feed_that_was_unchanged_for_weeks_does_not_publish_its_old_entries_again(ingest, feed):
    feed.add(3)
    ingest.once(feed.spec())
    ingest.clock_lead = timedelta(days=40)
    ingest.once(feed.spec())
    feed.add()
    ingest.once(feed.spec())
    assert len(ingest.published) == 4
