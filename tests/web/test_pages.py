from datetime import UTC, datetime
from html.parser import HTMLParser
from urllib.parse import urljoin

import pytest

from moodwatch.mention import Mention
from moodwatch.settings import Settings
from moodwatch.signals.monitor import Monitor
from moodwatch.store import search_blocks
from tests.signals.histories import outage, publish, settle

PAGES = ("/", "/incidents", "/releases", "/mentions")
MARKUP = "\"'><script>alert(1)</script><img src=x onerror=alert(1)>"


def elements(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


def links(html):
    return {values[name] for _, values in elements(html) for name in ("href", "src") if name in values}


@pytest.mark.parametrize("path", PAGES)
def test_an_empty_store_says_what_to_do_next(client, path):
    assert "moodwatch run play:" in client.get(path).text


def test_every_link_works_and_stays_under_a_proxys_path(client, incident):
    proxy = "https://proxy.test/team"
    targets = {
        urljoin(proxy + path, link)
        for path in (*PAGES, "/incidents/1")
        for link in links(client.get(path).text)
        if not link.startswith("https://example.com/")
    }
    assert len(targets) > 30
    for target in targets:
        assert target.startswith(f"{proxy}/")
        assert client.get(target.removeprefix(proxy)).status_code == 200, target


def test_a_phrase_links_to_its_mentions_whichever_apostrophe_they_use(client, store):
    mentions = outage()
    for mention in mentions:
        if mention.rating == 1:
            mention.text = f"can’t upload, {mention.id}"
    publish(store, mentions)
    settle(Monitor(store, Settings()))
    (link,) = (link for link in links(client.get("/incidents/1").text) if "upload" in link)
    assert "can’t upload" in client.get(link.removeprefix("..")).text


def test_the_page_says_while_it_is_indexing(client, store, incident, monkeypatch):
    assert "Indexing" not in client.get("/").text
    monkeypatch.setattr(search_blocks, "BLOCK_MENTIONS", 10)
    assert "Indexing mentions: 0% done" in client.get("/").text


def test_a_version_of_thousands_of_digits_is_only_unknown(client, incident):
    assert client.get("/api/releases", params={"version": "9" * 5_000}).json()["selected"]["mentions"] == 0


def test_what_people_wrote_stays_text(client, store):
    mentions = outage(subject=MARKUP, source=MARKUP, url="javascript:alert(1)")
    for mention in mentions:
        mention.text += MARKUP
        mention.version += MARKUP
    publish(store, mentions)
    settle(Monitor(store, Settings()))
    for path in (
        *PAGES,
        "/incidents/1",
        f"/mentions?search={MARKUP}&version={MARKUP}",
        f"/?subject=a{MARKUP}",
    ):
        page = client.get(path).text
        assert "&lt;script&gt;" in page, path
        assert all("src" in values for tag, values in elements(page) if tag == "script"), path
        assert not any("onerror" in values for _, values in elements(page)), path
        assert not any(link.startswith("javascript") for link in links(page)), path


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"version": "beta", "rating": 3.5},
        {"created_at": datetime(1, 1, 2, tzinfo=UTC), "rating": 1, "version": "1"},
        {"created_at": datetime.now(UTC), "text": ""},
    ],
)
def test_every_page_copes_with_one_odd_mention(client, store, fields):
    publish(store, [Mention(**{"text": "hm", "id": "1", "from_file": True, **fields})])
    for path in (*PAGES, "/?period=24h", "/?page=9", "/releases?version=9&page=3", "/mentions?since=7d"):
        assert client.get(path).status_code == 200, path


@pytest.mark.parametrize(
    ("path", "status", "advice"),
    [
        ("mentions?rating=9", 400, "rating"),
        ("mentions?since=yesterday", 400, "such as 2026-03-31"),
        ("mentions?topic=weather", 400, "use one of crashes"),
        ("mentions?after=nan_1", 400, "after"),
        ("mentions?limit=5000", 400, "1000"),
        ("releases?subject=nobody", 404, "no subject"),
        (f"incidents/{10**30}", 404, "no incident"),
    ],
)
def test_a_bad_address_names_its_fault(client, path, status, advice):
    page, api = client.get(f"/{path}"), client.get(f"/api/{path}")
    assert page.status_code == api.status_code == status
    assert "<h1>" in page.text
    assert advice in page.text
    assert advice in api.json()["error"]


def test_the_api_refuses_a_misspelt_filter_that_the_page_ignores(client):
    assert "no parameter 'sentimnt'" in client.get("/api/mentions/export?sentimnt=negative").json()["error"]
    assert client.get("/mentions?utm_source=chat").status_code == 200


def test_a_program_still_gets_an_incident_as_text(client, incident):
    assert client.get("/incidents/1", headers={"Accept": "*/*"}).text.startswith("Incident 1 on Plantr")


def test_off_loopback_every_page_and_call_needs_the_token(visit):
    client = visit(is_loopback=False, token="s3cret")
    for path in (*PAGES, "/api/overview", "/api/mentions", "/api/mentions/export"):
        assert client.get(path).status_code == 401
        assert client.get(path, auth=("", "s3cret")).status_code == 200
    for path in ("/api/score", "/api/corrections", "/api/incidents/1/acknowledge"):
        assert client.post(path).status_code == 401


@pytest.mark.parametrize(
    ("path", "site", "destination", "status"),
    [
        ("/mentions", "cross-site", "document", 200),
        ("/mentions", "cross-site", "iframe", 403),
        ("/mentions", "same-site", "image", 403),
        ("/api/mentions", "cross-site", "script", 403),
        ("/api/mentions/export", "cross-site", "document", 403),
        ("/api/mentions/export", "same-origin", "document", 200),
    ],
)
def test_another_website_can_link_to_a_page_and_no_more(client, path, site, destination, status):
    reply = client.get(path, headers={"Sec-Fetch-Site": site, "Sec-Fetch-Dest": destination})
    assert reply.status_code == status
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert reply.headers["Cache-Control"] == "no-store"
