"""What earlier releases wrote must open whole, and score the same."""

import json
import lzma
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from moodwatch import Scorer
from moodwatch.errors import MoodwatchError
from moodwatch.mention import Mention
from moodwatch.settings import Settings
from moodwatch.signals.incidents import list_incidents
from moodwatch.signals.monitor import Monitor
from moodwatch.store.backup import restore
from moodwatch.store.database import Store
from moodwatch.stream.processor import Processor
from tests.pipeline import hour, stored, totals
from tests.store.support import moodwatch

RELEASED = Path(__file__).parent / "released"
EXPECTED = json.loads((RELEASED / "expected.json").read_bytes())


@pytest.fixture
def old_file(tmp_path):
    file = tmp_path / "old.db"
    file.write_bytes(lzma.decompress((RELEASED / "store-0004.sqlite.xz").read_bytes()))
    return file


@pytest.fixture(
    params=["upgraded", "restored", pytest.param("moved to postgres", marks=pytest.mark.postgres)]
)
def old_store(request, old_file):
    location = str(old_file)
    if request.param != "upgraded":
        on_postgres = request.param != "restored"
        location = request.getfixturevalue("postgres_store").location if on_postgres else f"{old_file}.new"
        restore(old_file, location)
    with Store(location) as store:
        yield store


def test_an_upgrade_keeps_every_row_of_every_table(old_file):
    with closing(sqlite3.connect(old_file)) as old:
        tables = old.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        before = {}
        for (table,) in set(tables) - {("moodwatch_schema",)}:
            rows = old.execute(f"SELECT * FROM {table}")
            before[f"SELECT {', '.join(name for name, *_ in rows.description)} FROM {table}"] = set(rows)
    assert all(before.values())
    with Store(old_file) as store, store.reading() as connection:
        assert store.id == EXPECTED["store_id"]
        assert {query: set(map(tuple, connection.exec_driver_sql(query))) for query in before} == before


def test_its_mentions_are_exported_as_they_were(old_store):
    before = lzma.decompress((RELEASED / "mentions-0004.jsonl.xz").read_bytes()).splitlines()
    after = moodwatch(old_store, "mentions").stdout.splitlines()
    for old, new in zip(before, after, strict=True):
        assert json.loads(old).items() <= json.loads(new).items()


def test_it_carries_on_counting_each_mention_once(old_store):
    processor, counted = Processor.configured(old_store, Settings(device="cpu")), totals(old_store)
    assert processor.scorer.model_version == EXPECTED["model_version"]
    replay = [*(row.mention() for row in stored(old_store)), Mention(text="awful", id="deleted")]
    assert processor.process(replay).unchanged == len(replay)
    assert totals(old_store) == counted
    assert processor.process([Mention(text="a lovely menu", id="new")]).added == 1
    assert {row.id for row in stored(old_store, words="lovely", source="file")} == {"new", "undated"}


def test_its_incident_is_not_opened_again(old_store):
    Monitor(old_store, Settings()).step(hour(0.1))
    (incident,) = list_incidents(old_store, Settings(), with_evidence=False)
    assert EXPECTED["incidents"][0].items() <= msgspec.to_builtins(incident).items()


def test_a_model_of_format_1_has_the_same_version_and_scores():
    scorer = Scorer(RELEASED / "model-format-1", "cpu")
    assert scorer.model_version == EXPECTED["model_version"]
    for expected in EXPECTED["scores"]:
        (score,) = scorer.score([expected["text"]], expected["kind"])
        assert score.sentiment == expected["sentiment"]
        probabilities = [score.negative, score.neutral, score.positive]
        assert probabilities == pytest.approx(expected["probabilities"], abs=1e-4)


def test_a_model_from_a_newer_release_is_refused(tmp_path):
    manifest = shutil.copytree(RELEASED / "model-format-1", tmp_path / "model") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"format": 99}))
    with pytest.raises(MoodwatchError, match="format is 99, and this version of moodwatch reads"):
        Scorer(manifest.parent)
