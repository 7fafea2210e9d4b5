import json
import socket
import subprocess
from pathlib import Path

import pytest

from tests.pipeline import BAD, GOOD, MOODWATCH, metric, running, totals
from tests.support import free_port, wait_for


def moodwatch(*arguments):
    return subprocess.run([*MOODWATCH, *arguments], capture_output=True, text=True, timeout=240)


@pytest.fixture
def reviews():
    Path("reviews.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in (GOOD, GOOD, BAD)))
    return "reviews.jsonl"


def scrape(client, name, **labels):
    return metric(client.get("/metrics").text, name, **labels)


def test_run_turns_a_source_and_posts_into_metrics_and_stops_cleanly(reviews):
    with running("run", reviews, "--device", "cpu") as (process, client):
        assert client.post("/api/mentions", json={"text": BAD}).is_success
        wait_for(lambda: scrape(client, "moodwatch_source_last_success_timestamp_seconds"))
        assert scrape(client, "moodwatch_mentions_total", sentiment="negative") == 2
        assert scrape(client, "moodwatch_worker_mentions_total") == 4
        assert scrape(client, "moodwatch_worker_dead_letters_total") == 0
        assert scrape(client, "moodwatch_worker_model_info", provider="CPUExecutionProvider") == 1
        assert client.get("/").headers["content-type"].startswith("text/html")
        process.terminate()
        assert process.wait(60) == 0


@pytest.mark.kafka
def test_the_three_roles_work_together(kafka_settings, reviews):
    assert moodwatch("ingest", reviews, "--once").returncode == 0
    with running("serve") as (_, serve):
        assert serve.post("/api/mentions", json={"text": BAD}).is_success
        assert scrape(serve, "moodwatch_mentions_total") is None
        with running("worker") as (_, worker):
            wait_for(lambda: scrape(serve, "moodwatch_mentions_total") == 4)
            assert scrape(worker, "moodwatch_mentions_total") is None
    assert not list(Path().glob("*-data"))


@pytest.mark.kafka
def test_run_once_with_a_broker_waits_until_all_is_stored(kafka_settings, reviews, store):
    result = moodwatch("run", reviews, "--once")
    assert result.returncode == 0, result.stderr
    assert totals(store) == {"negative": 1, "positive": 2}


@pytest.mark.parametrize("through_kafka", [False, pytest.param(True, marks=pytest.mark.kafka)])
def test_the_demo_finds_the_bad_release_and_leaves_the_users_store_alone(request, through_kafka):
    Path("moodwatch.toml").write_text('store = "mine.db"')
    result = moodwatch("demo", *(["--broker", request.getfixturevalue("broker")] if through_kafka else []))
    assert result.returncode == 0, result.stderr
    for expected in ("model-written", "Incident 1 on Trailpost (open)", "Versions: 5.2.0", "crashes"):
        assert expected in result.stdout
    assert [path.name for path in Path().iterdir()] == ["moodwatch.toml"]


def test_an_incidents_link_shows_its_evidence():
    with running("demo", "--stay") as (_, client):
        (incident,) = wait_for(lambda: client.get("/api/incidents").json())
        page = client.get(f"/incidents/{incident['id']}")
        assert page.headers["content-type"].startswith("text/plain")
        assert "Examples:" in page.text
        assert len(client.get(f"/api/incidents/{incident['id']}").json()["evidence"]["examples"]) == 3
        assert client.get(f"/incidents/{10**30}").status_code == 404


def test_a_taken_port_a_missing_broker_and_a_missing_token_are_plain_errors():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        results = {
            "choose another with --port": moodwatch("serve", "--port", str(taken.getsockname()[1])),
            "--broker HOST:PORT": moodwatch("worker"),
            "MOODWATCH_TOKEN": moodwatch("serve", "--host", "0.0.0.0", "--port", "0"),
        }
    for advice, result in results.items():
        assert result.returncode == 1
        assert advice in result.stderr
        assert "Traceback" not in result.stderr


def test_check_reports_each_part(reviews):
    assert moodwatch("check", reviews).returncode == 0
    result = moodwatch(
        "check", reviews, "nowhere:x", "--model", "missing", "--broker", f"127.0.0.1:{free_port()}", "--json"
    )
    assert result.returncode == 1
    failed = {finding["part"] for finding in json.loads(result.stdout) if not finding["ok"]}
    assert failed == {"model", "broker", "source 2"}
