"""What only a server can do wrong."""

import random
import sys
import traceback
from pathlib import Path

import pytest

from moodwatch.store.database import Store, StoreError
from tests.pipeline import dead_letters, stored, totals
from tests.postgres_server import PASSWORD
from tests.store.support import complaint, moodwatch, save
from tests.support import free_port

pytestmark = pytest.mark.postgres


@pytest.fixture
def store(postgres_store):
    return postgres_store


def alter(postgres, store, setting):
    postgres.execute(f"ALTER DATABASE {store.name.rpartition('/')[2]} SET {setting}")
    store.close()


def test_commits_are_durable_and_see_the_last_writer_whatever_the_servers_defaults(postgres, store):
    alter(postgres, store, "synchronous_commit = off")
    alter(postgres, store, "default_transaction_isolation = 'repeatable read'")
    with store.writing() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
        assert connection.exec_driver_sql("SHOW transaction_isolation").scalar() == "read committed"


def test_a_crash_is_reported_loses_no_commit_and_is_recovered_from(postgres, store):
    save(store, complaint(1))

    def crash_in_a_transaction():
        with store.writing() as connection:
            connection.exec_driver_sql("DELETE FROM streams")
            postgres.stop()

    try:
        with pytest.raises(StoreError, match="cannot use the store"):
            crash_in_a_transaction()
        with pytest.raises(StoreError, match="refused"):
            stored(store)
    finally:
        postgres.start()
    save(store, complaint(2))
    assert totals(store) == {"negative": 2}


def test_a_writer_that_freezes_is_cut_off_and_others_carry_on(store, monkeypatch):
    monkeypatch.setattr("moodwatch.store.postgres.STALLED_WRITER_SECONDS", 1)

    def freeze():
        with Store(store.location) as frozen, frozen.writing():
            save(store, complaint(1))

    with pytest.raises(StoreError):
        freeze()
    assert len(stored(store)) == 1


def test_a_read_only_database_is_reported(postgres, store):
    alter(postgres, store, "default_transaction_read_only = on")
    with pytest.raises(StoreError, match="read-only"):
        save(store, complaint(1))


def test_a_key_too_long_to_index_is_set_aside_and_can_be_deleted(store):
    long_id = "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x9FFF), k=2000)))
    outcome = save(store, complaint(long_id), complaint("x" * 2000))
    assert (outcome.added, outcome.refused) == (1, 1)
    assert "2,600 bytes" in dead_letters(store)[0].reason
    save(store, complaint(long_id, deleted=True))
    assert dead_letters(store)[0].payload == ""


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://moodwatch:{password}x@{host}/postgres", "password authentication failed"),
        ("postgres://moodwatch@{host}/missing?password={password}", "does not exist"),
        ("postgresql://moodwatch:{password}@{closed}/postgres", "refused"),
        ("postgresql://moodwatch:{password}@{host}/postgres?no_such=option", "no_such"),
        ("postgresql://moodwatch:a@{password}@{host}/postgres", "%40"),
        ("postgresql://moodwatch:{password}/postgres", "cannot read"),
        ("postgresql:/moodwatch:{password}@{host}/postgres", "cannot read"),
        ("host=127.0.0.1 password={password}", "cannot read"),
    ],
)
def test_no_error_shows_the_password(postgres, url, message):
    url = url.format(password=PASSWORD, host=f"127.0.0.1:{postgres.port}", closed=f"127.0.0.1:{free_port()}")
    with pytest.raises(StoreError, match=message) as error:
        Store(url)
    assert PASSWORD not in "".join(traceback.format_exception(error.value))
    assert not list(Path().iterdir())


def test_check_names_the_store_without_its_password(store):
    output = moodwatch(store, "check").output
    assert "postgresql://moodwatch@127.0.0.1" in output
    assert PASSWORD not in output


def test_a_database_that_cannot_be_ours_is_refused_and_left_alone(postgres):
    with (
        postgres.database("TEMPLATE template0 ENCODING LATIN1") as url,
        pytest.raises(StoreError, match="UTF8"),
    ):
        Store(url)
    with postgres.database(options="") as url:
        with pytest.raises(StoreError, match="no store"):
            Store(url, create=False)
        postgres.execute("CREATE TABLE things (name text)", url.rpartition("/")[2])
        with pytest.raises(StoreError, match="another program"):
            Store(url)


def test_a_missing_driver_names_the_extra(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "moodwatch.store.postgres", None)
    with pytest.raises(StoreError, match="`postgres` extra"):
        Store(store.location)
