import gzip
from types import SimpleNamespace

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from moodwatch.store import writer
from moodwatch.stream.embedded import EmbeddedRunner
from moodwatch.stream.processor import Processor
from moodwatch.web import intake
from tests.pipeline import GOOD, dead_letters, stored


def poster(sink, store):
    client = TestClient(Starlette(routes=[intake.intake_route(lambda: sink, store)]))
    return lambda **options: client.post("/api/mentions", **options)


def about(*subjects):
    return [{"text": GOOD, "id": subject, "subject": subject} for subject in subjects]


@pytest.mark.parametrize("is_stored_at_once", [True, False], ids=["embedded", "still in Kafka"])
def test_a_subject_past_the_limit_is_refused_to_the_sender(store, scorer, monkeypatch, is_stored_at_once):
    monkeypatch.setattr(writer, "MAX_STREAMS", 2)
    in_kafka, runner = [], EmbeddedRunner(Processor(store, scorer))
    post = poster(runner if is_stored_at_once else SimpleNamespace(publish=in_kafka.extend), store)
    assert post(json=about("a")).is_success
    refusal = post(json=about("a", "b", "c"))
    assert (refusal.status_code, [problem["item"] for problem in refusal.json()["problems"]]) == (422, [3])
    assert [post(json=about(subject)).status_code for subject in "cba"] == [200, 422, 200]
    runner.publish(in_kafka)
    assert (sorted(row.subject for row in stored(store)), dead_letters(store)) == (["a", "c"], [])


def test_a_compressed_body_is_refused_unread(store):
    reply = poster(None, store)(content=gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"})
    assert reply.status_code == 415


def test_bodies_in_hand_are_bounded_and_give_their_room_back(store, monkeypatch):
    monkeypatch.setattr(intake, "MAX_BYTES_IN_HAND", 100)
    post = poster(SimpleNamespace(publish=len), store)
    assert [post(json=about(*names)).status_code for names in ("abc", "a", "a")] == [503, 200, 200]
