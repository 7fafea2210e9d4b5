import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from moodwatch.store.database import StoreError
from moodwatch.store.leases import Lease
from moodwatch.store.sources import feed_revisions
from tests.ingest.fakes.google import APP, FakePlay
from tests.ingest.fakes.service import HANG, Answer
from tests.ingest.fakes.social import FakeRss
from tests.ingest.harness import texts_of
from tests.support import wait_for


def often(service, **settings):
    return service.spec() | {"interval_seconds": 0.02} | settings


def test_a_hung_source_holds_up_neither_the_others_nor_the_stop(ingest, play, monkeypatch):
    monkeypatch.setattr("moodwatch.ingest.poller._SHUTDOWN_SECONDS", 0.2)
    with FakeRss() as hung:
        hung.fail(HANG)
        with ingest.running(often(hung, name="hung"), often(play)):
            wait_for(lambda: hung.requests)
            play.add(3)
            wait_for(lambda: len(ingest.published) == 3)
        assert ingest.feeds["hung"].last_attempt_at is None


def test_a_failing_sink_is_retried_until_it_takes_everything(ingest, play):
    play.add(7)
    ingest.sink_error = RuntimeError("broker is down")
    with ingest.running(often(play)):
        wait_for(lambda: ingest.outcomes.get("failed", 0) >= 2)
        ingest.sink_error = None
        wait_for(lambda: ingest.health.last_success_at)
    assert ingest.texts == texts_of(play)


def test_a_store_that_fails_at_the_start_and_after_a_publish_loses_nothing(ingest, play, monkeypatch):
    play.add(7)
    writing, failures = ingest.store.writing, []

    @contextmanager
    def unreliable():
        if not failures or (ingest.published and len(failures) < 6):
            failures.append(1)
            raise StoreError("disk is full")
        with writing() as connection:
            yield connection

    monkeypatch.setattr(ingest.store, "writing", unreliable)
    with ingest.running(often(play), lease_seconds=0.4):
        wait_for(lambda: ingest.outcomes.get("success"))

    assert sorted(set(ingest.texts)) == texts_of(play)
    # The page whose position could not be saved went out again.
    assert len(ingest.texts) > 7


def test_a_second_process_stands_by_and_takes_over(ingest, play):
    play.add(2)
    standby = threading.Event()
    thread = threading.Thread(target=ingest.poller([often(play)], lease_seconds=0.2).run, args=(standby,))
    try:
        with ingest.running(play.spec()):
            wait_for(lambda: ingest.outcomes)
            thread.start()
            assert not ingest.once(play.spec(), lease_seconds=0.2)
            assert len(play.requests) == 1
        play.add(1)
        wait_for(lambda: len(ingest.published) == 3)
    finally:
        standby.set()
        thread.join()
    assert ingest.texts == texts_of(play)


def test_a_single_run_waits_out_the_lease_of_a_killed_process(ingest, play):
    play.add(2)
    with ingest.store.writing() as connection:
        Lease(f"source play:{APP}", timedelta(seconds=0.3)).hold(connection)

    assert ingest.once(play.spec(), lease_seconds=1)
    assert ingest.texts == texts_of(play)


def test_a_process_that_lost_its_lease_saves_nothing(ingest, play, monkeypatch):
    play.add(7)

    def publish_while_another_takes_over(mentions):
        with ingest.store.writing() as connection:
            Lease(f"source play:{APP}").hold(connection, datetime.now(UTC) + timedelta(hours=1))

    monkeypatch.setattr(ingest, "publish", publish_while_another_takes_over)

    assert not ingest.once(play.spec())
    assert len(play.requests) == 1
    assert ingest.health.newest_mention_at is None


def test_a_brief_fault_is_retried_within_the_poll_and_counted(ingest, play):
    play.add(7)
    play.fail(Answer(status=503), page=2, times=2)

    assert ingest.once(play.spec())

    assert ingest.texts == texts_of(play)
    assert (ingest.outcomes, ingest.health.errors) == ({"success": 1}, 2)


def test_a_long_retry_after_is_waited_out_between_polls(ingest, play):
    play.fail(Answer(status=429, headers={"Retry-After": "3600"}))
    with FakePlay() as other, ingest.running(often(play), often(other, name="other", subject="other")):
        wait_for(lambda: ingest.outcomes.get("failed") and ingest.outcomes.get("empty", 0) >= 10)
    assert len(play.requests) == 1


def test_a_new_subject_reads_the_baseline_again(ingest, play):
    play.add(7, ago=timedelta(days=10))
    play.add(7)
    ingest.once(play.spec())
    ingest.once(play.spec() | {"subject": "Plantr"})

    assert [mention.subject for mention in ingest.published] == [APP] * 14 + ["Plantr"] * 14


def test_revisions_are_remembered_only_while_they_are_still_listed(ingest, play):
    play.add(4)
    ingest.once(play.spec())
    del play.entries[:2]
    for days in (20, 40, 60):
        ingest.clock_lead = timedelta(days=days)
        ingest.once(play.spec())

    assert len(ingest.published) == 4
    with ingest.store.reading() as connection:
        assert connection.scalar(select(func.count()).select_from(feed_revisions)) == 2


class TestWhichFeedsAreWatched:
    @staticmethod
    def start(ingest, service, *names):
        """Run a process until each of its feeds has been polled, then leave it dead."""
        before = {name: health.last_attempt_at for name, health in ingest.feeds.items()}
        with ingest.running(*(service.spec() | {"name": name} for name in names)):
            wait_for(
                lambda: all(
                    n in ingest.feeds and ingest.feeds[n].last_attempt_at != before.get(n) for n in names
                )
            )
        return set(ingest.feeds)

    def test_a_feed_removed_from_the_configuration_is_dropped(self, ingest, play):
        assert self.start(ingest, play, "a", "b") == {"a", "b"}
        assert self.start(ingest, play, "a") == {"a"}
        assert self.start(ingest, play, "corrected") == {"corrected"}

    def test_another_processs_restart_does_not_hide_a_dead_one_for_a_week(self, ingest, play):
        with ingest.running(play.spec() | {"name": "dead"}, lease_seconds=0.2):
            wait_for(lambda: ingest.outcomes)
            self.start(ingest, play, "alive")
            wait_for(lambda: "dead" in ingest.feeds)

        assert self.start(ingest, play, "alive") == {"alive", "dead"}
        ingest.clock_lead = timedelta(days=8)
        assert self.start(ingest, play, "alive") == {"alive"}

    def test_a_single_run_drops_nothing_and_leaves_nothing_to_alert_on(self, ingest, play):
        self.start(ingest, play, "monitor")
        ingest.once(play.spec() | {"name": "one-off"})

        assert set(ingest.feeds) == {"monitor", "one-off"}
        assert self.start(ingest, play, "monitor") == {"monitor"}

    def test_restarting_does_not_postpone_staleness(self, ingest, play):
        play.fail(Answer(status=403))
        self.start(ingest, play, "a")
        stale_at = ingest.health.stale_at
        ingest.clock_lead = timedelta(hours=1)
        self.start(ingest, play, "a")

        assert ingest.health.stale_at == stale_at < ingest.now()
