import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import moodwatch.signals.monitor
import moodwatch.store.models
import moodwatch.store.sources  # noqa: F401 - these add their tables to the metadata
from moodwatch.errors import MoodwatchError
from moodwatch.store import schema
from moodwatch.store.database import Store
from moodwatch.store.leases import Lease
from moodwatch.store.revision import Revision
from tests.pipeline import hour


def test_migrations_build_the_schema_that_the_code_uses(store):
    with store.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "moodwatch_schema"})
        differences = compare_metadata(context, schema.metadata)
    # SQLite has a table in place of the first, and PostgreSQL its own form of the others.
    indexes = {"mentions_by_key"} if store.path else {"mentions_by_time", "dead_letters_by_mention"}
    assert [change for change in differences if getattr(change[1], "name", None) not in indexes] == []


def test_a_revision_has_the_tables_column_order():
    assert Revision._fields == tuple(schema.mentions.c.keys())[1:-1]


def test_a_store_keeps_its_id_by_path_or_url(store, tmp_path):
    with (
        Store(f"sqlite:///{store.path}" if store.path else store.location) as same,
        Store(tmp_path / "new folder/100%.db") as other,
    ):
        assert same.id == store.id != other.id


def test_commits_to_a_file_are_durable():
    with Store("moodwatch.db") as store, store.writing() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_store_from_a_newer_release_is_refused(store):
    with store.writing() as connection:
        connection.exec_driver_sql("UPDATE moodwatch_schema SET version_num = '9999'")
    with pytest.raises(MoodwatchError, match="newer moodwatch"):
        Store(store.location)


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "reviews.csv").write_text("text\n" * 500)
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE things (name)")
    for name, message in [("reviews.csv", "not a database"), ("other.db", "another program")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(MoodwatchError, match=message):
            Store(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_an_unsupported_url_is_refused_without_showing_its_password():
    with pytest.raises(MoodwatchError, match="SQLite") as error:
        Store("mysql://user:hunter2@localhost/db")
    assert "hunter2" not in str(error.value)


def test_a_lease_has_one_owner_until_it_expires_or_is_released(store):
    first, second = (Lease("job", timedelta(hours=2)) for _ in range(2))
    with store.writing() as connection:
        assert first.hold(connection, hour(0))
        assert not second.hold(connection, hour(1))
        assert second.hold(connection, hour(3))
        first.release(connection)
        assert not first.hold(connection, hour(4))
        second.release(connection)
        assert first.hold(connection, hour(4))
