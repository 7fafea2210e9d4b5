import json

import pytest

from moodwatch.dead_letter import DeadLetter


def masked(payload):
    return DeadLetter(origin="here", reason="why", payload=payload).payload


def test_ids_times_and_links_stay_whole_while_the_text_is_masked():
    whole = {
        "id": 1764532198765432109,
        "created_at": 1772323200000,
        "updated_at": "2026-03-01 09:30:00+01:00",
        "version": "20260301123",
        "url": "https://social.example/@a@b.example/1764532198765432109",
        "features": {"followers": 1234567890},
    }
    payload = masked(json.dumps(whole | {"text": "call\n2025550143, hi\n@a.example"}))
    assert json.loads(payload) == whole | {"text": "call\n[phone], hi\n@a.example"}
    assert masked(payload) == payload


@pytest.mark.parametrize("field", ["text", "rating", "created_at", "version", "url", "features", "title"])
@pytest.mark.parametrize("value", ["me@example.com or +1 202 555 0143", {"me@example.com": [12025550143]}])
def test_contact_details_are_masked_wherever_they_land(field, value):
    payload = masked(json.dumps({field: value}))
    assert "example.com" not in payload
    assert "555" not in payload


def test_a_broken_line_keeps_its_id_and_time():
    line = '{"id": "1764532198765432109", "created_at": 1772323200, "text": "call %s'
    assert masked(line % "202 555 0143") == line % "[phone]"
