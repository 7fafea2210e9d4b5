import random
import threading
from datetime import timedelta

import pytest
from msgspec.structs import replace

from moodwatch.mention import Mention, to_microseconds
from moodwatch.settings import Settings
from moodwatch.signals import detection
from moodwatch.signals.backtest import find_alerts
from moodwatch.signals.findings import decode_finding
from moodwatch.signals.incidents import acknowledge, list_incidents
from moodwatch.signals.lifecycle import is_paging
from moodwatch.signals.monitor import Monitor
from moodwatch.signals.replay import replay
from moodwatch.store.database import Store
from moodwatch.store.incidents import find_incidents
from tests.signals.histories import CRASHES, NOW, after, dated, outage, phase, publish, settle
from tests.support import wait_for

SETTINGS = Settings()
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def monitor(store):
    return Monitor(store, SETTINGS)


def rows(store):
    with store.reading() as connection:
        return find_incidents(connection)


def paging(store, now=NOW):
    return [
        row.id for row in rows(store) if is_paging(row, decode_finding(row.finding), to_microseconds(now))
    ]


def pages(store):
    return [row.pages for row in rows(store)]


def test_reviews_that_arrive_a_day_late_page_once(store, monitor):
    publish(store, outage(end=NOW - 25 * HOUR))
    settle(monitor)
    settle(monitor, NOW + HOUR)
    assert (paging(store), pages(store)) == ([1], [1])


def test_prompt_mentions_page_in_the_pass_that_finds_them(store, monitor):
    publish(store, dated(phase(1000, 0.1), end=NOW - HOUR))
    settle(monitor, NOW - HOUR)
    publish(store, dated(phase(40, 0.9), step=timedelta(seconds=15)))
    monitor.step(NOW)
    assert paging(store) == [1]


@pytest.mark.parametrize(("age", "resolution"), [(8 * DAY, None), (40 * DAY, "expired")])
def test_an_old_history_is_recorded_and_pages_nobody(store, monitor, age, resolution):
    publish(store, outage(end=NOW - age))
    settle(monitor)
    assert pages(store) == [0]
    assert list_incidents(store, SETTINGS)[0].resolution == resolution


@pytest.mark.parametrize(
    "order",
    [
        lambda mention: mention.created_at,
        lambda mention: -mention.created_at.timestamp(),
        lambda mention: (mention.rating, mention.created_at),
        lambda mention: (-mention.rating, mention.created_at),
        lambda mention: (int(mention.id[1:]) % 12, mention.created_at),
    ],
    ids=["oldest first", "newest first", "one star first", "five stars first", "twelve partitions"],
)
def test_a_backfill_of_an_incident_that_is_over_never_pages(store, monitor, order):
    history = sorted(dated(phase(600, 0.1), phase(60, 0.7), phase(300, 0.1)), key=order)
    for number, start in enumerate(range(0, len(history), 80)):
        publish(store, history[start : start + 80])
        monitor.step(NOW + timedelta(seconds=5 * number))
    settle(monitor, NOW + HOUR)
    assert pages(store) == [0]
    assert list_incidents(store, SETTINGS)[0].resolution == "recovered"


def test_an_incident_that_vanishes_when_the_gaps_fill_leaves_no_trace(store, monitor):
    history = dated(phase(1500, 0.1))
    late = [mention for mention in history[-300:] if mention.rating == 5]
    publish(store, history[:-300] + [mention for mention in history[-300:] if mention.rating == 1])
    monitor.step(NOW)
    assert pages(store) == [0]
    publish(store, late)
    settle(monitor, NOW + timedelta(seconds=5))
    assert rows(store) == []


def test_a_feed_that_is_always_late_still_pages(store, monitor):
    publish(store, outage(end=NOW - DAY))
    for minute in range(17):
        now = NOW + timedelta(minutes=minute)
        publish(store, dated(phase(1, 1), end=now - DAY))
        monitor.step(now)
    assert paging(store) == [1]


def test_a_restart_a_replay_and_a_second_monitor_repeat_nothing(store, monitor):
    history = outage()
    publish(store, history)
    settle(monitor)
    publish(store, history)
    settle(Monitor(store, SETTINGS), NOW + timedelta(seconds=21))
    settle(Monitor(store, SETTINGS), NOW + HOUR)
    assert (paging(store), pages(store)) == ([1], [1])


def test_only_the_lease_holder_detects(store, monitor):
    monitor.step(NOW)
    publish(store, outage())
    other = Monitor(store, SETTINGS)
    other.step(NOW)
    assert rows(store) == []
    monitor.close()
    other.step(NOW)
    assert len(rows(store)) == 1


def test_a_crash_in_the_middle_of_a_pass_loses_nothing(store, monitor, monkeypatch):
    publish(store, outage())
    with monkeypatch.context() as patch:
        patch.setattr(detection, "replay", None)
        with pytest.raises(TypeError):
            monitor.step(NOW)
    settle(Monitor(store, SETTINGS), NOW + HOUR)
    assert paging(store) == [1]


def test_a_monitor_that_stalls_and_wakes_does_not_undo_its_successors_work(store, monitor, monkeypatch):
    history = outage()
    publish(store, history[:-60])

    def stalling(*arguments):
        monkeypatch.setattr(detection, "replay", replay)
        result = replay(*arguments)
        publish(store, history[-60:])
        successor = Monitor(store, SETTINGS)
        successor.step(NOW + HOUR)
        successor.close()
        return result

    monkeypatch.setattr(detection, "replay", stalling)
    monitor.step(NOW)
    assert len(rows(store)) == 1


def test_late_mentions_that_move_the_alarm_keep_the_incident(store, monitor):
    history = outage()
    publish(store, history[:-60] + history[-30:])
    settle(monitor)
    (before,) = list_incidents(store, SETTINGS)
    publish(store, history[-60:-30])
    settle(monitor, NOW + HOUR)
    (now,) = list_incidents(store, SETTINGS)
    assert now.detected_at < before.detected_at
    assert (now.id, pages(store)) == (before.id, [1])


def test_acknowledging_silences_until_a_further_rise(store, monitor):
    publish(store, dated(phase(1000, 0.1), phase(200, 0.4), end=NOW - 10 * HOUR))
    settle(monitor, NOW - 10 * HOUR)
    acknowledge(store, 1)
    settle(monitor, NOW - 9 * HOUR)
    assert paging(store) == []
    publish(store, dated(phase(50, 1)))
    settle(monitor)
    assert (paging(store), pages(store)) == ([1], [2])


def test_a_paged_incident_whose_mentions_are_deleted_is_withdrawn(store, monitor):
    history = outage()
    publish(store, history)
    settle(monitor)
    publish(store, [Mention(text="", source="play", id=one.id, deleted=True) for one in history[-60:]])
    settle(monitor, NOW + HOUR)
    assert paging(store) == []
    assert list_incidents(store, SETTINGS)[0].resolution == "withdrawn"


def test_a_change_in_the_mix_of_sources_is_no_incident(store, monitor):
    publish(store, dated(phase(2000, 0.1)))
    publish(store, dated(phase(100, 0.6, source="x"), end=NOW - DAY))
    publish(store, dated(phase(3000, 0.6, source="x"), step=timedelta(seconds=10)))
    settle(monitor)
    assert rows(store) == []


def test_a_change_of_model_is_no_incident_and_the_new_model_can_alert(store, monitor):
    history = dated(phase(1000, 0.1), phase(400, 0.45), phase(40, 1))
    publish(store, history[:1000], model="old")
    publish(store, history[1000:1400], model="new")
    settle(monitor)
    assert rows(store) == []
    publish(store, history[1400:], model="new")
    settle(monitor, NOW + HOUR)
    assert list_incidents(store, SETTINGS)[0].baseline_share == pytest.approx(0.45, abs=0.02)


def test_an_incident_ends_when_its_model_is_replaced(store, monitor):
    publish(store, outage(end=NOW - 2 * DAY), model="old")
    publish(store, dated(phase(200, 0.1)), model="new")
    settle(monitor)
    assert list_incidents(store, SETTINGS)[0].resolution == "model-changed"


def test_trouble_on_two_sources_is_one_incident_and_two_subjects_are_two(store, monitor):
    publish(store, outage() + outage(end=NOW - HOUR, source="x") + outage(subject="Other"))
    settle(monitor)
    (incident,) = list_incidents(store, SETTINGS, subject="Plantr")
    assert [part.source for part in incident.sources] == ["play", "x"]
    assert pages(store) == [1, 1]


@pytest.mark.parametrize("rising", [["play"], ["x"], ["play", "x"]])
def test_a_further_rise_pages_once_whichever_sources_show_it(store, monitor, rising):
    minute, start = timedelta(minutes=1), NOW - 2 * HOUR
    for source, end in (("play", start - HOUR), ("x", start)):
        publish(
            store,
            dated(phase(1000, 0.1, source=source), phase(200, 0.4, source=source), end=end, step=minute),
        )
    settle(monitor, start)
    acknowledge(store, 1)
    for source in rising:
        publish(store, after(start, phase(50, 1, source=source), step=minute))
    settle(monitor)
    assert (paging(store), pages(store)) == ([1], [2])


def test_thin_sources_alert_sooner_as_one_source(store, monitor):
    history = dated(phase(1000, 0.1), phase(12, 1))
    spread = [replace(one, source=f"site{n // 3 % 4}") for n, one in enumerate(history)]
    publish(store, spread + [replace(one, subject="Pooled") for one in history])
    settle(monitor)
    assert [row.subject for row in rows(store)] == ["Pooled"]


def test_undated_and_unscored_mentions_play_no_part(store, monitor):
    unrated = [replace(mention, rating=None) for mention in dated(phase(300, 1))]
    publish(store, dated(phase(500, 0.1)) + phase(300, 1, from_file=True) + unrated)
    settle(monitor)
    assert rows(store) == []


def test_a_new_sensitivity_applies_to_the_stored_history(store):
    publish(store, dated(phase(1000, 0.1), phase(6, 1)))
    settle(Monitor(store, Settings(sensitivity="low")))
    assert rows(store) == []
    settle(Monitor(store, Settings(sensitivity="high")), NOW + HOUR)
    assert paging(store) == [1]


def test_run_works_until_stopped_and_frees_the_lease(store, monitor):
    stop = threading.Event()
    thread = threading.Thread(target=monitor.run, args=(stop, 0.01))
    thread.start()
    publish(store, outage())
    wait_for(lambda: rows(store))
    stop.set()
    thread.join()
    publish(store, outage(subject="Other"))
    Monitor(store, SETTINGS).step()
    assert len(rows(store)) == 2


@pytest.mark.parametrize("seed", range(2))
def test_shuffled_batches_with_restarts_end_with_the_backtests_incidents(store, tmp_path, seed):
    rng = random.Random(seed)
    phases = [(1500, 0.1), (80, 0.7), (1200, 0.1), (300, 0.4), (80, 0.95), (900, 0.1), (60, 0.8)]
    history = dated(*(phase(*one, CRASHES) for one in phases))
    history += after(
        history[2000].created_at, *(phase(*one, source="x") for one in [(800, 0.3), (100, 0.9), (200, 0.3)])
    )
    for mention in history:
        mention.created_at = mention.created_at.replace(minute=0, second=0)
    history += [
        replace(one, rating=1, updated_at=one.created_at + HOUR) for one in rng.sample(history[:3000], 30)
    ]
    history += [replace(one, deleted=True) for one in rng.sample(history, 30)] + rng.sample(history, 200)
    with Store(tmp_path / "whole.db") as whole:
        publish(whole, history)
        with whole.reading() as connection:
            alerts = find_alerts(connection, SETTINGS).alerts

    # Roughly in order, so that passes resume from checkpoints, with some mentions far out of place.
    history.sort(key=lambda one: one.revised_at + rng.expovariate(1) ** 4 * HOUR)
    for start in range(0, len(history), 150):
        publish(store, history[start : start + 150])
        monitor = Monitor(store, SETTINGS)
        monitor.step(NOW)
        monitor.close()

    def essence(incident):
        return incident.rises, incident.resolved_at, incident.resolution, incident.sources

    live = list_incidents(store, SETTINGS, with_evidence=False)[::-1]
    assert [essence(one) for one in live] == [essence(alert) for alert in alerts if not alert.rise]
    assert len(live) == 3
    assert any(alert.rise for alert in alerts)
