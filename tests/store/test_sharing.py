"""Several processes on one store. Each `Store` here has its own connections and locks, as a process would."""

import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from moodwatch.dead_letter import DeadLetter
from moodwatch.store import database, models, retrain_record, sources
from moodwatch.store.aggregates import counts_since
from moodwatch.store.database import Store, StoreError
from moodwatch.store.history import streams_of
from moodwatch.store.retrain_record import RetrainRecord
from tests.pipeline import MOODWATCH, buckets, dead_letters, hour, stored, totals
from tests.store.support import complaint, save
from tests.support import wait_for


def test_workers_that_race_over_the_same_mentions_count_each_once(store):
    chance = random.Random(0)
    items = [
        complaint(n, f"edit {edit}", subject="ab"[n % 2], updated_at=hour(edit), fetched_at=hour(9))
        for n in range(60)
        for edit in range(3)
    ] + [complaint(n, deleted=True) for n in range(10)]

    def work(order):
        with Store(store.location) as own:
            for start in range(0, len(order), 19):
                save(own, *order[start : start + 19])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, [chance.sample(items, len(items)) for _ in range(6)]))
    assert sorted((int(row.id), row.text) for row in stored(store)) == [(n, "edit 2") for n in range(10, 60)]
    assert totals(store) == {"negative": 50}
    assert [counts[0] for counts in buckets(store).values()] == [25, 25]


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def test_processes_that_start_together_make_one_store(kind, request):
    program = (
        "import sys; from moodwatch.store.database import Store; print(flush=True); print(Store(input()).id)"
    )

    def start_together(location):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        processes = [subprocess.Popen([MOODWATCH[0], "-c", program], **pipes) for _ in range(3)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            print(location, file=process.stdin, flush=True)
        assert len({process.communicate()[0] for process in processes}) == 1
        assert [process.returncode for process in processes] == [0, 0, 0]

    if kind == "sqlite":
        start_together("new.db")
    else:
        with request.getfixturevalue("postgres").database(options="") as url:
            start_together(url)


def test_a_read_is_a_snapshot_and_holds_up_no_writer(store):
    with store.reading() as connection:
        assert streams_of(connection) == []
        save(store, complaint(1))
        assert streams_of(connection) == []


def test_a_locked_store_is_reported_and_then_works_again(store, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_SECONDS", 0)
    if not store.path:
        monkeypatch.setattr("moodwatch.store.postgres.QUEUE_SECONDS", 0.2)
    with Store(store.location) as other:
        with store.writing(), pytest.raises(StoreError, match="kept it locked"):
            save(other, complaint(1))
        assert save(other, complaint(1)).added == 1


def test_ctrl_c_ends_an_import_that_waits_for_the_lock(store):
    Path("a.csv").write_text("text\nIt crashes\n")
    # Says when it starts to wait.
    program = (
        "from moodwatch.store.database import Store; from moodwatch.cli import main; writing = Store.writing;"
        "Store.writing = lambda store: print(flush=True) or writing(store); main()"
    )
    with store.writing():
        command = [MOODWATCH[0], "-c", program, "import", "a.csv", "--store", store.location]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(database.LOCK_TIMEOUT_SECONDS / 2) == 1


def test_texts_are_ordered_by_code_point_and_sums_are_integers(store):
    subjects = ["B", "Z", "_x", "a", "é"]
    save(store, *(complaint(1, subject=subject) for subject in reversed(subjects)))
    with store.writing() as connection:
        assert [stream.subject for stream in streams_of(connection)] == subjects
        assert type(counts_since(connection, hour(0))["a", "file"]["score_sum"]) is int
        options = {
            "fingerprint": "",
            "budget_microdollars": None,
            "stale_after": timedelta(0),
            "now": hour(0),
        }
        sources.register(connection, "feed", subject="a", source="s", **options)
        sources.save_revisions(
            connection, "feed", dict.fromkeys(["ab/1", "ab/😀", "AB/2", "ab0"], 1), hour(0)
        )
        assert sources.published_ids(connection, "s", [], ["ab/"]) == {"ab/1", "ab/😀"}


def test_nul_characters_are_stored_and_their_replay_changes_nothing(store):
    mention = complaint(1, "a\0b \\u0000 \\\0", subject="c\0", source="d\0", version="\0", from_file=True)
    letters = [DeadLetter(origin="\0", reason="\0", payload="\0", source="\0", id="\0")]
    assert save(store, mention, letters=letters).added == 1
    assert save(store, mention, letters=letters).unchanged == 1
    assert stored(store)[0].text == (mention.text if store.path else mention.text.replace("\0", "\ufffd"))
    assert len(dead_letters(store)) == 1
    assert save(store, complaint(1, source="d\0", deleted=True)).deleted == 1


def test_a_retraining_counts_as_failed_only_once_it_stops_renewing_its_record(store, monkeypatch):
    monkeypatch.setattr(retrain_record, "PRESUMED_DEAD_AFTER", timedelta(seconds=1.5))

    def last():
        with store.reading() as connection:
            return models.last_retrain(connection)

    with RetrainRecord(store) as record:
        time.sleep(1.7)
        assert last() is None
        record.finish("not-better", "kept")
    killed = RetrainRecord(store)
    monkeypatch.setattr(killed._renewer, "start", lambda: None)
    killed.__enter__()
    assert last().outcome == "not-better"
    wait_for(lambda: last().outcome == "failed")
