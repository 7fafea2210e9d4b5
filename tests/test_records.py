import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwatch.admission import MAX_TEXT_CHARACTERS, admit
from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import Mention
from moodwatch.records import ENVELOPE_BYTES, decode, envelopes
from tests.pipeline import hour


def decoded(record):
    return list(
        decode(record if record is None or isinstance(record, bytes) else record.encode(), "here", hour(9))
    )


def test_envelopes_close_at_the_limit_and_round_trip():
    mentions = [
        Mention(text="é\n" * 300, id=str(n), created_at=hour(1), fetched_at=hour(2), rating=4)
        for n in range(900)
    ]
    records = list(envelopes(mentions))
    assert len(records) == 3
    assert max(map(len, records)) <= ENVELOPE_BYTES
    assert [mention for record in records for mention in decoded(record)] == mentions


def test_the_largest_acceptable_mention_fits_a_default_kafka_record():
    (mention,), _ = admit([Mention(text="\x01" * MAX_TEXT_CHARACTERS, id="\x01" * 2000, url="\x01" * 8000)])
    assert len(next(envelopes([mention]))) < 1_000_000


@pytest.mark.parametrize(
    "record",
    [
        '{"text": "a"}\r\n\r\n{"text": "b"}',
        '[{"text": "a"}, {"text": "b"}]',
        json.dumps([{"text": "a"}, {"text": "b"}], indent=2),
        '\ufeff{"text": "a", "subject": null}\n{"text": "b", "unknown": [1]}\n',
    ],
)
def test_usual_layouts_are_read(record):
    assert [mention.text for mention in decoded(record)] == ["a", "b"]


def test_other_producers_spellings_are_read():
    (mention,) = decoded('{"text": "cut \\ud83d", "id": 7, "version": 4.10, "rating": "5", "source": null}')
    assert (mention.text, mention.id, mention.version, mention.rating) == ("cut ?", "7", "4.10", 5)
    assert mention.source == "file"


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-01T00:00:00Z",
        "2026-03-01T01:00:00+01:00",
        "2026-03-01 00:00",
        "2026-03-01",
        1772323200,
        1772323200000,
        1772323200.0,
    ],
)
def test_times_come_out_in_utc(time):
    (mention,) = decoded(json.dumps({"text": "a", "created_at": time}))
    assert mention.created_at.isoformat() == hour(0).isoformat()


def test_an_unset_update_time_and_half_a_character_in_a_feature_are_harmless():
    times = {"created_at": "2026-03-01", "updated_at": "0001-01-01T00:00:00Z"}
    (mention,) = decoded(json.dumps({"text": None, "rating": 4, "features": {"\ud83d": 1}} | times))
    assert (mention.text, mention.revised_at, mention.features) == ("", hour(0), {"?": 1})


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (None, "no mention"),
        (b" \n", "no mention"),
        (b"\xff\xfe", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"42", "not a JSON object"),
        (b'{"body": "a", "rating": 4}', "no text field; it has: body, rating"),
        (b'{"text": 5}', "$.text"),
        (b'{"text": "a", "kind": "tweet"}', "$.kind"),
        (b'{"text": "a", "created_at": "last week"}', "created_at is 'last week'"),
        (b'{"text": "a", "created_at": "0001-01-01T00:00:00+05:00"}', "range"),
    ],
)
def test_bad_records_say_why(record, reason):
    (letter,) = decoded(record)
    assert reason in letter.reason


def test_a_dead_letter_keeps_no_author_or_contact_details():
    (letter,) = decoded('{"text": "call\\n2025550143", "id": 3, "author": "someone", "rating": "many"}')
    assert json.loads(letter.payload) == {"text": "call\n[phone]", "id": "3", "rating": "many"}
    assert letter.id == "3"


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.binary()
    | st.dictionaries(st.sampled_from(Mention.__struct_fields__), json_values, max_size=3).map(
        lambda fields: json.dumps({"text": "a"} | fields)
    )
)
def test_any_record_gives_mentions_or_dead_letters(record):
    items = decoded(record)
    assert items
    assert all(isinstance(item, Mention | DeadLetter) for item in items)


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        (
            '{"user": {"name": "Some \\"One"}, "text": "a \'b\': \'c\'",',
            '{"user": {"name": ""}, "text": "a \'b\': \'c\'",',
        ),
        ("{'author': 'Some One', 'id': '7', 'text': 'slow'}", "{'author': '', 'id': '7', 'text': 'slow'}"),
        ('{"text": "slow", "userName": "Some O', '{"text": "slow", "userName": "'),
    ],
)
def test_a_broken_line_keeps_its_own_fields_and_no_author(line, kept):
    (letter,) = decode(line.encode(), "origin", hour(0))
    assert letter.payload == kept
