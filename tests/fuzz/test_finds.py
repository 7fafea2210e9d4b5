"""Inputs that once broke a parser, and a seeded search near the seeds."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz import targets

HALF_AN_EMOJI = "\ud83d"


def framed(payload):
    return b")]}'\n\n" + json.dumps([["wrb.fr", "oCPfdb", json.dumps(payload, ensure_ascii=False)]]).encode()


def review(review_id="r-1", text="Fine"):
    return [review_id, None, 5, None, text, [1772323200, 0]]


@pytest.mark.parametrize(
    "reply",
    [
        framed([[review(text=HALF_AN_EMOJI)], None, []]),
        json.dumps([[review(HALF_AN_EMOJI)], None, []]).encode(),
        json.dumps([[review()], [None, HALF_AN_EMOJI], []]).encode(),
    ],
    ids=["in the frame", "in an id", "in the token"],
)
def test_half_an_emoji_in_a_play_reply(reply):
    targets.play(reply)


@pytest.mark.parametrize("field", ["text", "features", "unknown"])
@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_nesting_around_every_recursion_limit(field, opening, closing):
    for depth in (*range(100, 1_100, 15), 100_000):
        nested = opening * depth + b"1" + closing * depth
        targets.records(nested)
        targets.records(b'{"id": 1, "%s": %s}' % (field.encode(), nested))


@pytest.mark.parametrize(
    "record",
    [b'{"text": "a", "features": {"a": NaN}}', b'{"text": 5, "id": ["\\ud83d"], "source": ["\\ud83d"]}'],
)
def test_odd_values_in_a_record(record):
    targets.records(record)


@pytest.mark.parametrize("name", targets.SEEDS)
@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(data=st.data())
def test_a_damaged_seed(name, data):
    seed = data.draw(st.sampled_from(targets.SEEDS[name]))
    start = data.draw(st.integers(0, len(seed)))
    patch = data.draw(
        st.binary(max_size=3) | st.sampled_from([b"null", b"1e999", b"9" * 30, b"\\ud83d", b"{}"])
    )
    getattr(targets, name)(seed[:start] + patch + seed[start + data.draw(st.integers(0, 12)) :])
