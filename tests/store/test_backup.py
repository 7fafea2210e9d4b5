import itertools
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from moodwatch.settings import Settings
from moodwatch.signals.monitor import Monitor
from moodwatch.store import backup, models
from moodwatch.store.database import Store
from moodwatch.store.forgetting import forget_mentions
from tests.pipeline import buckets, stored, totals
from tests.signals.histories import outage, publish, settle
from tests.store.support import complaint, contents, moodwatch, save
from tests.support import wait_for

REBUILT = {"identity", "leases", "older_key_hashes", "recent_key_hashes", "search_blocks", "mentions"}


@pytest.fixture(params=["to a file", pytest.param("to postgres", marks=pytest.mark.postgres)])
def new_location(request):
    if request.param == "to a file":
        yield "new.db"
    else:
        with request.getfixturevalue("postgres").database(options="") as url:
            yield url


def kept(store):
    return {name: set(rows) for name, rows in contents(store).items() if name not in REBUILT}, stored(store)


def test_a_restored_store_is_whole_carries_on_and_reads_kafka_afresh(store, new_location):
    history = [
        *outage(),
        complaint("forgotten"),
        complaint("deleted", deleted=True),
        complaint("bad", rating=9),
    ]
    publish(store, history)
    forget_mentions(store, ["forgotten"])
    settle(Monitor(store, Settings()))
    with store.writing() as connection:
        models.add_model(connection, "v", {"weights": bytes(range(256))}, "note")
        models.promote(connection, "v")

    assert "1,060 mentions" in moodwatch(store, "backup", "a.backup").stdout
    written = Path("a.backup").read_bytes()
    assert stat.S_IMODE(Path("a.backup").stat().st_mode) == 0o600
    assert "1,060 mentions" in moodwatch(new_location, "restore", "a.backup").stdout
    assert [path.read_bytes() for path in Path().glob("*backup*")] == [written]

    with Store(new_location) as restored:
        assert kept(restored) == kept(store)
        assert restored.id != store.id
        publish(restored, [*history, complaint("new")])
        assert len(stored(restored)) == 1061
        with restored.writing() as connection:
            models.promote(connection, None)


def test_a_backup_taken_during_writes_is_of_one_instant(store):
    stop = threading.Event()

    def write():
        for batch in itertools.takewhile(lambda _: not stop.wait(0.005), itertools.count()):
            save(store, *(complaint(f"{batch}.{number}") for number in range(7)))

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            wait_for(lambda: totals(store))
            count = backup.back_up(store, Path("a.backup"))
            wait_for(lambda: totals(store)["negative"] > count)
        finally:
            stop.set()
        writer.result()
    with Store("a.backup") as copy:
        assert count % 7 == 0
        assert (
            len(stored(copy))
            == totals(copy)["negative"]
            == sum(row[0] for row in buckets(copy).values())
            == count
        )
        assert copy.id != store.id


def test_neither_command_replaces_anything(store):
    save(store, complaint(1))
    moodwatch(store, "backup", "a.backup")
    save(store, complaint(2))
    assert "exists" in moodwatch(store, "backup", "a.backup", exit_code=1).stderr
    assert "not empty" in moodwatch(store, "restore", "a.backup", exit_code=1).stderr
    assert len(stored(store)) == 2


def test_a_failed_backup_leaves_no_file(store, monkeypatch):
    assert "No such file" in moodwatch(store, "backup", "missing/a.backup", exit_code=1).stderr

    def no_room(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(backup.os, "fsync", no_room)
    assert "No space" in moodwatch(store, "backup", "a.backup", exit_code=1).stderr
    assert not list(Path().glob("*backup*"))


@pytest.mark.parametrize("length", [0, 50, 20_000])
def test_a_backup_that_was_cut_short_is_refused_before_a_store_is_made(length):
    with Store("moodwatch.db") as store:
        backup.back_up(store, Path("a.backup"))
    Path("cut.backup").write_bytes(Path("a.backup").read_bytes()[:length])
    assert "cut.backup" in moodwatch("new.db", "restore", "cut.backup", exit_code=1).stderr
    assert not Path("new.db").exists()
