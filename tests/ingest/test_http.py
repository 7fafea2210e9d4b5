import gzip
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from moodwatch.ingest.http import Http, SourceError, retry_after_seconds
from tests.ingest.fakes.service import SECRET, Answer
from tests.ingest.fakes.social import FakeRss
from tests.ingest.harness import FAST, IMPATIENT

pytestmark = pytest.mark.usefixtures("ingest")


class Pauses(threading.Event):
    def __init__(self):
        super().__init__()
        self.seconds = []

    def wait(self, timeout=None):
        self.seconds.append(timeout)
        return False


def fetch(answer, limits=FAST, stop=None, **options):
    with FakeRss() as server, closing(Http(limits, stop or Pauses())) as http:
        server.fail(answer)
        return http.request(f"{server.url}/{SECRET}", **options)


@pytest.mark.parametrize(
    ("answer", "pauses"),
    [
        (Answer(status=503), [1, 2]),
        (Answer(status=429, headers={"Retry-After": "7"}), [7, 7]),
        (Answer(status=429, headers={"Retry-After": "600"}), []),
        (Answer(status=403), []),
    ],
)
def test_only_passing_faults_are_retried_and_never_sooner_than_asked(answer, pauses):
    stop = Pauses()
    with pytest.raises(SourceError, match=str(answer.status)):
        fetch(answer, replace(FAST, retry_seconds=1), stop)
    assert stop.seconds == pauses


@pytest.mark.parametrize(
    ("header", "spell"),
    [
        ("retry-after", lambda time: "600"),
        ("retry-after", lambda time: format_datetime(time, usegmt=True)),
        ("x-rate-limit-reset", lambda time: str(int(time.timestamp()))),
        ("x-ratelimit-reset", lambda time: time.isoformat().replace("+00:00", "Z")),
    ],
)
def test_each_spelling_of_a_pause_is_read(header, spell):
    value = spell(datetime.now(UTC) + timedelta(seconds=600))
    assert retry_after_seconds(429, {header: value}) == pytest.approx(600, abs=30)


@pytest.mark.parametrize(("value", "seconds"), [("soon", 0), ("-5", 0), ("nan", 0), ("inf", 21_600), ("", 0)])
def test_a_senseless_pause_is_bounded(value, seconds):
    assert retry_after_seconds(429, {"retry-after": value}) == seconds


def test_a_trickle_of_bytes_times_out():
    def trickle():
        while True:
            yield b" "
            time.sleep(0.01)

    with pytest.raises(SourceError, match="did not answer within"):
        fetch(Answer(trickle()), IMPATIENT)


def test_the_size_limit_applies_after_decompression_and_to_redirects():
    limits, packed = replace(FAST, max_reply_bytes=100_000), gzip.compress(bytes(1_000_000))
    with pytest.raises(SourceError, match="limit of 100,000 bytes"):
        fetch(Answer(packed, headers={"Content-Encoding": "gzip"}), limits)
    with pytest.raises(SourceError, match="not asked for"):
        fetch(Answer(gzip.compress(packed), headers={"Content-Encoding": "gzip, gzip"}), limits)
    with pytest.raises(SourceError, match="limit of 100,000 bytes"):
        fetch(Answer(bytes(200_000), 302, {"Location": "/moved"}), limits)


def test_a_body_shorter_than_promised_is_a_failure():
    with pytest.raises(SourceError, match="connection"):
        fetch(Answer(b"[]", headers={"Content-Length": "500"}))


def test_a_redirect_is_followed_without_the_token_and_a_loop_ends():
    with FakeRss() as other:
        reply = fetch(Answer(status=301, headers={"Location": other.url}), headers={"Authorization": SECRET})
    assert reply.body.startswith(b"<rss")
    assert "Authorization" not in other.requests[0].headers

    with pytest.raises(SourceError, match="302"):
        fetch(Answer(status=302, headers={"Location": "/again"}))
