import csv
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from moodwatch.demo.story import story
from tests.pipeline import hour, running
from tests.support import require_program, wait_for

pytestmark = pytest.mark.browser

PATIENCE_MILLISECONDS = 90_000
expect.set_options(timeout=PATIENCE_MILLISECONDS)


@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium", "chromium")
    only_loopback = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=only_loopback)


@pytest.fixture(scope="module")
def demo(browser):
    with running("demo", "--stay") as (_, client):
        wait_for(lambda: client.get("/api/mentions").json()["total"] == len(story(hour(0))))
        wait_for(lambda: client.get("/api/incidents").json())
        yield client


@pytest.fixture
def page(browser, demo):
    with browser.new_context(base_url=str(demo.base_url)) as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "console", lambda message: "Content Security Policy" in message.text and errors.append(message)
        )
        yield page
    assert errors == []


def test_from_the_overview_to_the_incident_and_acknowledging_it(page, demo):
    page.goto("/")
    page.locator(".plot").press("ArrowLeft")
    expect(page.locator("output")).to_contain_text("UTC: ")
    page.get_by_role("link", name="See incident").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("People turned against Trailpost")
    expect(page.locator(".figures")).to_contain_text("5.2.0")
    expect(page.locator(".plot canvas")).to_be_visible()
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".badge")).to_have_text("Acknowledged")
    assert demo.get("/api/incidents").json()[0]["acknowledged_at"]
    page.get_by_role("link", name="Compare releases").click()
    expect(page.get_by_role("row", name="5.2.0")).to_contain_text("Worse")


def test_a_search_lives_in_the_address_and_exports_what_it_shows(page):
    page.goto("/mentions")
    page.keyboard.press("/")
    page.keyboard.type("CRASHES launch\n")
    page.wait_for_url("**/mentions?search=CRASHES+launch")
    page.get_by_role("combobox", name="Stars").click()
    page.get_by_role("combobox", name="Stars").select_option("1")
    page.wait_for_url("**/mentions?search=CRASHES+launch&rating=1")
    expect(page.locator(".mention mark.negative").first).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as sheet:
        rows = list(csv.DictReader(sheet))
    expect(page.locator("#total")).to_have_text(f"{len(rows)} mentions")
    assert all("crashes on launch" in row["text"].lower() and row["rating"] == "1" for row in rows)


def test_corrections_by_click_and_by_key(page, demo):
    def corrections():
        return sorted(
            one["correction"] for one in demo.get("/api/mentions?queue=corrected").json()["mentions"]
        )

    page.goto("/mentions?queue=uncertain")
    first, second = page.locator(".mention").nth(0), page.locator(".mention").nth(1)
    first.get_by_role("button", name="Positive").click()
    expect(first.get_by_text("Set by a person")).to_be_visible()
    page.keyboard.type("j1")
    expect(second.get_by_text("Set by a person")).to_be_visible()
    expect(second.get_by_role("button", pressed=True)).to_have_text("Negative")
    assert corrections() == ["negative", "positive"]
    page.keyboard.type("k0")
    expect(second.get_by_text("Set by a person")).to_be_hidden()
    assert corrections() == ["positive"]


def test_the_overview_updates_itself_and_says_when_it_cannot(page, demo):
    page.clock.install()
    page.goto("/")
    markup = "<img src=x onerror=alert(1)> Terrible"
    demo.post("/api/mentions", json={"subject": markup, "text": markup}).raise_for_status()
    page.clock.fast_forward(60_000)
    expect(page.get_by_role("heading", name=markup)).to_be_visible()
    page.context.set_offline(True)
    page.clock.fast_forward(60_000)
    expect(page.get_by_role("alert")).to_contain_text("stopped updating")
    page.context.set_offline(False)
    page.get_by_role("link", name="Read its mentions").last.click()
    expect(page.locator(".mention mark").first).to_be_visible()
    expect(page.locator(".mention .text")).to_have_text(markup)


def test_every_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ("/", "/incidents", "/incidents/1", "/releases", "/mentions"):
        page.goto(path)
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360, path


def test_another_website_can_neither_read_nor_correct(page, demo, tmp_path):
    (tmp_path / "index.html").write_text("<title>Another website</title>")
    (mention,) = demo.get("/api/mentions?search=wonderful&limit=1").json()["mentions"]
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    read = page.evaluate(
        """async ([api, id]) => {
            const body = JSON.stringify({ id, sentiment: "negative" });
            await fetch(`${api}/corrections`, { method: "POST", mode: "no-cors", body }).catch(() => {});
            return fetch(`${api}/mentions`).then((reply) => reply.text(), () => null);
        }""",
        [str(demo.base_url.join("/api")), mention["id"]],
    )
    assert read is None
    assert demo.get(f"/api/mentions?id={mention['id']}").json()["mentions"][0]["correction"] is None
