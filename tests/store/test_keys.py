import pytest

from moodwatch.store import keys
from moodwatch.store.database import Store
from tests.store.support import complaint, contents, save


@pytest.fixture
def store(tmp_path):
    """Only SQLite has these tables."""
    with Store(tmp_path / "moodwatch.db") as store:
        yield store


@pytest.mark.parametrize("batch_size", [1, 7, 64, 150])
def test_every_key_is_found_while_few_stay_recent(store, monkeypatch, batch_size):
    monkeypatch.setattr(keys, "_ROWS_PER_ROUND", 64)
    mentions = [complaint(number) for number in range(300)]
    for start in range(0, len(mentions), batch_size):
        save(store, *mentions[start : start + batch_size])
    assert save(store, *mentions).unchanged == len(mentions)
    tables = contents(store)
    assert len(tables["recent_key_hashes"]) < 64
    indexed = [number for name in ("older_key_hashes", "recent_key_hashes") for _, number in tables[name]]
    assert sorted(indexed) == list(range(1, len(mentions) + 1))
