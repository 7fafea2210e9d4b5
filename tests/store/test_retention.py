import threading
from datetime import UTC, datetime, timedelta

import pytest

from moodwatch.dead_letter import DeadLetter
from moodwatch.settings import Settings
from moodwatch.signals.incidents import list_incidents
from moodwatch.signals.monitor import Monitor
from moodwatch.store import housekeeping
from moodwatch.store.database import Store
from moodwatch.store.housekeeping import Housekeeper
from moodwatch.stream.processor import Processor
from tests.pipeline import buckets, dead_letters, hour, running, stored, totals
from tests.signals.histories import NOW, outage, publish, settle
from tests.store.support import complaint, holds, moodwatch, save
from tests.support import wait_for

DAY = timedelta(days=1)


def keep(store, days, now):
    Housekeeper(store, days).step(now, threading.Event())


def texts(store):
    return {row.id: row.text for row in stored(store)}


def test_texts_stay_by_default(store):
    save(store, complaint(1, "zanzibar"))
    keep(store, Settings().keep_text_days, hour(0) + 9999 * DAY)
    assert texts(store) == {"1": "zanzibar"}


def test_old_texts_go_and_their_counts_outlive_replays_and_rescoring(store, scorer):
    old = [
        complaint("file", "zanzibar", from_file=True, url="https://example.com/zanzibar"),
        complaint("live", "zanzibar", fetched_at=hour(1)),
        complaint("undated", "zanzibar", created_at=None, fetched_at=hour(1)),
    ]
    save(store, *old, complaint("young", "It crashes, terrible", created_at=hour(30)))
    counts = totals(store), buckets(store).keys()
    keep(store, 30, hour(2) + 30 * DAY)
    assert texts(store) == {"file": "", "live": "", "undated": "", "young": "It crashes, terrible"}

    old[1].fetched_at = old[2].fetched_at = hour(2000)
    outcome = save(store, *old)
    assert (outcome.unchanged, outcome.refused) == (3, 0)
    assert sum(Processor(store, scorer).rescore()) == 1
    assert (totals(store), buckets(store).keys()) == counts
    assert not holds(store, "zanzibar")


def test_a_later_edit_of_an_expired_mention_is_stored(store):
    save(store, complaint(1))
    keep(store, 1, hour(48))
    assert save(store, complaint(1, "changed my mind", updated_at=hour(49)), complaint(1)).edited == 1
    assert (texts(store), totals(store)) == ({"1": "changed my mind"}, {"negative": 1})


def test_undated_rows_and_dead_letters_age_from_their_arrival(store):
    now = datetime.now(UTC)
    items = [complaint(1, "zanzibar", created_at=None, from_file=True)]
    letters = [DeadLetter(origin="a.csv:2", reason="the time is 'zanzibar'", payload="zanzibar")]
    save(store, *items, letters=letters)
    for days_later in (0, 6):
        keep(store, 7, now + days_later * DAY)
    assert (texts(store), dead_letters(store)[0].payload) == ({"1": "zanzibar"}, "zanzibar")
    keep(store, 7, now + 8 * DAY)
    save(store, *items, letters=letters)
    assert not holds(store, "zanzibar")


def test_an_incident_outlives_its_examples(store):
    publish(store, outage())
    settle(monitor := Monitor(store, Settings()))
    (before,) = list_incidents(store, Settings())
    keep(store, 1, NOW + 2 * DAY)
    settle(monitor)
    (after,) = list_incidents(store, Settings())
    assert before.evidence.examples
    assert (after.negative, after.evidence.examples, after.evidence.phrases) == (before.negative, [], [])


def test_a_deleted_text_leaves_the_files_without_being_asked(store):
    save(store, complaint(1, "zanzibar"))
    keep(store, None, hour(0))
    save(store, complaint(1, deleted=True))
    keep(store, None, hour(0.1))
    assert not holds(store, "zanzibar")


def test_the_file_is_rewritten_once_a_day_and_only_after_an_erasure(monkeypatch):
    compact, rewritten = housekeeping.compact, []
    monkeypatch.setattr(housekeeping, "compact", lambda store: (rewritten.append(hours), compact(store)))
    with Store("moodwatch.db") as store:
        for hours in (0, 25, 26, 50, 75):
            if hours == 26:
                save(store, complaint(1, deleted=True))
            keep(store, None, hour(hours))
    assert rewritten == [50]


def test_compact_applies_the_setting_at_once(store):
    save(store, complaint(1, "zanzibar"))
    assert "1 text older than 1 day" in moodwatch(store, "compact", MOODWATCH_KEEP_TEXT_DAYS="1").stdout
    assert not holds(store, "zanzibar")


@pytest.mark.postgres
def test_the_running_monitor_applies_the_setting(postgres_store, monkeypatch):
    save(postgres_store, complaint(1))
    monkeypatch.setenv("MOODWATCH_KEEP_TEXT_DAYS", "1")
    with running("serve", "--store", postgres_store.location) as (_, client):
        wait_for(lambda: texts(postgres_store) == {"1": ""})
        assert 'moodwatch_current_mentions{sentiment="negative"' in client.get("/metrics").text
