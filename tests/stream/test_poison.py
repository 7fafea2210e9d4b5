"""Records that pass the decoder must not fail in either database, or a worker would exit at every start."""

import json
import random

from moodwatch.settings import Settings
from moodwatch.signals.monitor import Monitor
from moodwatch.stream.processor import Processor, Record
from moodwatch.web.metrics.mentions import MentionCollector
from tests.fuzz.targets import SEEDS
from tests.pipeline import BAD, dead_letters, hour, stored


def noise(characters):
    """Too random for a database to compress into an index entry."""
    return "".join(map(chr, random.Random(characters).choices(range(0x4E00, 0x9FFF), k=characters)))


ODD_FIELDS = [
    *({"id": noise(size), "deleted": gone} for size in (2_000, 50_000) for gone in (False, True)),
    {"id": noise(2_000), "rating": 9},
    {"subject": noise(600), "source": noise(600), "version": noise(600)},
    {"source": noise(50_000), "id": "1"},
    *({field: "a\0b"} for field in ("text", "id", "subject", "source", "version", "url", "rating")),
    {"source": "a\0b", "id": "2", "deleted": True},
    {"features": {"a\0b": 1e308}},
    {"created_at": "0001-01-01T00:00:00Z"},
    {"created_at": "9999-12-31T23:59:59Z", "updated_at": "2026-01-01T00:00:00Z"},
    {"fetched_at": "0001-01-01T00:00:00Z"},
    {"fetched_at": "9999-12-31T23:59:59Z", "created_at": "2026-01-01T00:00:00Z"},
    {"rating": 10**400},
]


def test_odd_records_are_stored_or_set_aside_once_and_can_be_read(either_store, scorer):
    values = [*SEEDS["records"], *(json.dumps({"text": BAD} | fields).encode() for fields in ODD_FIELDS)]
    records = [Record(value, f"topic:0:{offset}", hour(0)) for offset, value in enumerate(values)]
    processor = Processor(either_store, scorer)
    first = processor.start_records(records)()
    assert (len(stored(either_store)), len(dead_letters(either_store))) == (
        first.added - first.deleted,
        first.refused,
    )
    again = processor.start_records(records)()
    assert (again.added, again.edited, len(dead_letters(either_store))) == (0, 0, first.refused)
    Monitor(either_store, Settings()).step()
    assert all(row.mention() for row in stored(either_store))
    assert list(MentionCollector(either_store).collect())
