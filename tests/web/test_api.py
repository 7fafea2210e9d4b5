import json
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from prometheus_client import CollectorRegistry
from starlette.testclient import TestClient

from moodwatch.ingest.kafka_topics import BrokerError
from moodwatch.records import MAX_RECORD_BYTES
from moodwatch.settings import Settings
from moodwatch.stream.embedded import EmbeddedRunner
from moodwatch.stream.processor import Processor
from moodwatch.web.app import build_app
from moodwatch.web.guard import Guard
from moodwatch.web.intake import intake_route
from moodwatch.web.metrics.exposition import Exposition
from moodwatch.web.metrics.mentions import MentionCollector
from tests.pipeline import BAD, GOOD, metric, stored


@pytest.fixture
def connect(store, scorer):
    def connect(is_loopback=True, sink=lambda: EmbeddedRunner(Processor(store, scorer)), **settings):
        registry = CollectorRegistry()
        registry.register(MentionCollector(store))
        app = build_app(store, Exposition(registry), [intake_route(sink, store)])
        return TestClient(Guard(app, replace(Settings(), **settings), is_loopback), "http://localhost:8400")

    return connect


def post(client, body=None, **options):
    return client.post("/api/mentions", json=body or {"text": GOOD}, **options)


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


def test_success_means_stored(connect, store):
    reply = post(connect(), [{"text": GOOD}, {"text": BAD, "id": 7}]).json()
    assert (reply["accepted"], reply["ids"][1]) == (2, "7")
    assert {row.id for row in stored(store)} == set(reply["ids"])


def test_a_retry_with_an_idempotency_key_adds_nothing(connect, store):
    client, key = connect(), {"Idempotency-Key": "abc"}
    assert post(client, headers=key).json() == post(client, headers=key).json()
    assert len(stored(store)) == 1
    post(client), post(client), post(client, {"text": BAD}, headers=key)
    assert len(stored(store)) == 4


def test_a_bad_item_refuses_the_request_and_is_named(connect, store):
    lines = [{"text": GOOD}, {"text": GOOD, "rating": 11}, {"deleted": True}, {"body": GOOD}]
    reply = connect().post("/api/mentions", content="\n".join(map(json.dumps, lines)))
    assert reply.status_code == 422
    assert [problem["item"] for problem in reply.json()["problems"]] == [2, 3, 4]
    assert stored(store) == []


def test_an_oversized_body_is_refused(connect):
    assert connect().post("/api/mentions", content=b" " * (MAX_RECORD_BYTES + 1)).status_code == 413


def test_a_sink_that_fails_is_never_a_success(connect):
    def unreachable():
        raise BrokerError("cannot reach Kafka")

    reply = post(connect(sink=unreachable))
    assert (reply.status_code, reply.json()) == (503, {"error": "cannot reach Kafka"})


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.test:8400"}, 403),
        ({"Origin": "http://localhost:8400"}, 200),
        ({"Host": "[::1]:8400"}, 200),
        ({"Host": "mood.test", "Origin": "https://mood.test"}, 200),
    ],
)
def test_other_websites_are_kept_out(connect, headers, status):
    assert post(connect(public_url="https://mood.test"), headers=headers).status_code == status


def test_the_token_guards_all_but_metrics_and_health(connect):
    client = connect(is_loopback=False, token="s3cret")
    assert post(client).status_code == post(client, headers={"Authorization": "Bearer no"}).status_code == 401
    assert post(client, headers={"Authorization": "Bearer s3cret"}).is_success
    assert post(client, auth=("anyone", "s3cret")).is_success
    assert all(
        client.get(path, headers={"Host": "serve:8400"}).is_success for path in ("/metrics", "/healthz")
    )


def test_windows_follow_event_time_and_known_series_start_at_zero(connect):
    client = connect()
    post(
        client,
        [
            {"text": GOOD},
            {"text": BAD, "created_at": ago(hours=25)},
            {"text": "", "rating": 1, "created_at": ago(days=10)},
        ],
    )
    page = client.get("/metrics").text
    windows = ("1h", "24h", "7d", "30d")
    assert [metric(page, "moodwatch_window_mentions", window=w) for w in windows] == [1, 1, 2, 3]
    assert metric(page, "moodwatch_mentions_total", sentiment="neutral") == 0
    assert metric(page, "moodwatch_window_mean_score", window="1h") > 0.7
    assert abs(metric(page, "moodwatch_window_mean_score", window="30d")) < 0.2
    assert metric(page, "moodwatch_window_unreadable_ratio", window="30d") == pytest.approx(1 / 3)


def test_the_counter_never_falls_and_labels_stay_text(connect):
    client, subject = connect(), 'a"} 1\nfake_metric{b="\\'
    post(client, {"text": BAD, "id": "1", "subject": subject})
    post(client, {"id": "1", "deleted": True})
    page = client.get("/metrics").text
    assert metric(page, "moodwatch_mentions_total", subject=subject) == 1
    assert metric(page, "moodwatch_current_mentions") == 0
    assert metric(page, "moodwatch_window_mean_score") is metric(page, "fake_metric") is None
