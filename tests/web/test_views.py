import csv
import io
import json
from datetime import timedelta

import pytest

from moodwatch.mention import Mention
from moodwatch.settings import Settings
from moodwatch.signals.monitor import Monitor
from moodwatch.store import sources
from moodwatch.web import views
from moodwatch.web.score import MAX_TEXTS
from tests.pipeline import BAD, GOOD, stored, totals
from tests.signals.histories import NOW, dated, phase, publish
from tests.store.support import moodwatch


@pytest.fixture
def store(either_store):
    return either_store


def subject(client, **query):
    return client.get("/api/overview", params=query).json()["subjects"][0]


def register_feed(store, *, polled_ago, error=None):
    feed, stale_after = "play:com.example.plantr", timedelta(minutes=15)
    timing = {"stale_after": stale_after, "now": NOW - polled_ago}
    with store.writing() as connection:
        names = {"subject": "Plantr", "source": "play", "fingerprint": ""}
        sources.register(connection, feed, **names, budget_microdollars=None, **timing)
        sources.record_poll(
            connection, feed, "failed" if error else "empty", error=error, retries=0, **timing
        )


def test_the_overview_shows_the_incident_its_release_and_its_topic(client, incident):
    plantr = subject(client, period="30d")
    line = plantr["timeline"]
    assert (plantr["status"], plantr["mentions"], plantr["negative"]) == ("incident", 1060, 142)
    assert line["baseline_share"] == pytest.approx(0.1, abs=0.02)
    assert line["negative_share"][0] is None
    assert line["negative_share"][-1] > 0.5
    assert [span["id"] for span in line["incidents"]] == [plantr["open_incidents"][0]["id"]]
    assert [mark["version"] for mark in line["releases"]] == ["4.10"]
    assert plantr["latest_release"]["verdict"] == "worse"
    assert plantr["topics"][0] == {"topic": "crashes", "negative": 42, "previous_negative": 0}
    linked = {"topic": "crashes", "sentiment": "negative", "since": line["starts_at"]}
    assert client.get("/api/mentions", params=linked).json()["total"] == 42


@pytest.mark.parametrize(
    ("feed", "last_mention_days", "status", "state"),
    [
        ({"polled_ago": timedelta(0)}, 0, "calm", "ok"),
        ({"polled_ago": timedelta(0)}, 3, "calm", "ok"),
        ({"polled_ago": timedelta(hours=2)}, 0, "source-down", "stale"),
        ({"polled_ago": timedelta(0), "error": "HTTP 403"}, 0, "source-down", "failing"),
        (None, 0, "calm", "ok"),
        (None, 3, "silent", "silent"),
    ],
)
def test_a_dead_source_never_looks_like_calm(client, store, feed, last_mention_days, status, state):
    publish(store, dated(phase(100, 0.1, fetched_at=NOW), end=NOW - timedelta(days=last_mention_days)))
    Monitor(store, Settings()).step()
    if feed:
        register_feed(store, **feed)
    plantr = subject(client)
    assert (plantr["status"], plantr["sources"][0]["state"]) == (status, state)
    assert ("Nothing is arriving" in client.get("/").text) == (status != "calm")


def test_an_imported_history_is_neither_calm_nor_a_dead_source(client, store):
    publish(store, dated(phase(100, 0.1, source="file", from_file=True), end=NOW - timedelta(days=90)))
    assert subject(client)["status"] == "imported"
    register_feed(store, polled_ago=timedelta(0))
    assert [source["state"] for source in subject(client)["sources"]] == ["ok", "imported"]
    assert "Nothing is arriving" not in client.get("/").text


def test_a_source_that_has_never_delivered_is_on_the_overview(client, store):
    register_feed(store, polled_ago=timedelta(0), error="no such app")
    assert "no such app" in client.get("/").text


def test_an_old_history_is_shown_whole_and_subjects_come_in_pages(client, store):
    for size in range(1, 8):
        publish(store, dated(phase(size, 0, subject=f"app {size}"), end=NOW - timedelta(days=400)))
    first, second = (client.get("/api/overview", params={"page": page}).json() for page in (1, 2))
    assert (first["period"], first["total_subjects"]) == ("all", 7)
    assert [one["mentions"] for one in first["subjects"] + second["subjects"]] == [7, 6, 5, 4, 3, 2, 1]


def test_acknowledging_is_stored(client, incident):
    assert "data-acknowledge" in client.get("/incidents/1").text
    assert client.post("/api/incidents/1/acknowledge").json()["acknowledged_at"]
    assert "data-acknowledge" not in client.get("/incidents/1").text
    assert client.post("/api/incidents/2/acknowledge").status_code == 404
    assert sum(client.get("/api/incidents/1/timeline").json()["negative"]) >= 42


def test_releases_have_the_commands_verdicts(client, store, incident):
    releases = client.get("/api/releases").json()
    assert [(one["version"], one["verdict"]) for one in releases["versions"]] == [
        ("4.10", "worse"),
        ("4.9", "too-few"),
    ]
    assert releases["selected"] == json.loads(
        moodwatch(store, "release", "Plantr", "--json", exit_code=3).stdout
    )
    assert client.get("/api/mentions/filters").json()["versions"] == ["4.10", "4.9"]


def test_the_api_its_export_and_the_command_find_the_same(client, store, incident, monkeypatch):
    monkeypatch.setattr(views, "_EXPORT_PART_MENTIONS", 7)
    filters = {"search": "CRASH", "topic": "crashes", "version": "4.10", "rating": 1, "since": "2d"}
    flags = [f"--{name}={value}" for name, value in filters.items()]
    for output in ("csv", "jsonl"):
        exported = client.get("/api/mentions/export", params={**filters, "format": output}).content
        printed = moodwatch(store, "mentions", *flags, "--format", output).stdout_bytes
        assert exported.decode("utf-8-sig") == printed.decode()
    first = client.get("/api/mentions", params=filters).json()
    second = client.get("/api/mentions", params={**filters, "after": first["next"]}).json()
    assert (first["total"], second["skipped"], second["next"]) == (42, 25, None)
    assert [one["id"] for one in first["mentions"] + second["mentions"]] == [
        json.loads(line)["id"] for line in printed.splitlines()
    ]


def test_a_downloaded_sheet_holds_no_formula_and_brings_corrections_back(client, store, tmp_path):
    publish(store, [Mention(text="=cmd|' /C calc'!A0 é", id="1", subject="+app", version="@1", rating=5)])
    sheet = client.get("/api/mentions/export").content.decode()
    (row,) = csv.DictReader(io.StringIO(sheet.removeprefix("\ufeff")))
    assert [row[name][:2] for name in ("text", "subject", "version")] == ["'=", "'+", "'@"]
    (tmp_path / "sheet.csv").write_bytes(sheet.replace(",true,,", ",true,negative,").encode())
    moodwatch(store, "label", "--file", tmp_path / "sheet.csv")
    assert totals(store) == {"negative": 1}


def test_a_correction_counts_and_can_be_taken_back(client, store):
    publish(store, [Mention(text="Oh great", id="1", subject=name, rating=5) for name in "ab"])

    def correct(**fields):
        return client.post(
            "/api/corrections", json={"id": "1", "subject": "a", "sentiment": "negative", **fields}
        )

    assert correct(text="Oh great").json()["correction"] == "negative"
    assert totals(store) == {"negative": 1, "positive": 1}
    assert correct(sentiment="none").json()["sentiment"] == "positive"
    refusals = [
        correct(text="An older text"),
        correct(subject=None),
        correct(id="2"),
        correct(sentiment="angry"),
    ]
    assert [reply.status_code for reply in refusals] == [409, 409, 404, 422]
    assert totals(store) == {"positive": 2}


def test_scoring_gives_the_librarys_answers_and_stores_nothing(client, store, scorer):
    reply = client.post("/api/score", json={"texts": [GOOD, BAD, ""], "kind": "post"}).json()
    assert [score["negative"] for score in reply["scores"]] == [
        score.negative for score in scorer.score([GOOD, BAD, ""], "post")
    ]
    (score,) = client.post("/api/score", json={"text": "The app is terrible", "explain": True}).json()[
        "scores"
    ]
    assert (score["sentiment"], score["words"][0]["word"]) == ("negative", "terrible")
    assert stored(store) == []
    bodies = [{}, {"text": 1}, {"text": "", "kind": "poem"}, {"texts": [""] * (MAX_TEXTS + 1)}]
    assert [client.post("/api/score", json=body).status_code for body in bodies] == [422, 422, 422, 413]
    assert client.post("/api/score", content=b'{"text": "\xff"}').status_code == 422
