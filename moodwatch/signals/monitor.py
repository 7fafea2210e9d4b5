"""Keeps incidents, pages and gauges in step with the store."""

import logging
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec

from moodwatch.mention import to_microseconds
from moodwatch.settings import Settings
from moodwatch.signals.detection import Clock, Detection, LeaseHeldElsewhereError, wall_clock
from moodwatch.signals.detector import THRESHOLDS
from moodwatch.signals.lifecycle import announce
from moodwatch.signals.notifier import Notifier
from moodwatch.signals.summaries import MAX_SUBJECTS, RECENT, summarise
from moodwatch.signals.topics import Topics
from moodwatch.store.database import Store, StoreError
from moodwatch.store.detectors import record_run, save_summaries
from moodwatch.store.history import busiest_subjects
from moodwatch.store.incidents import add_notification

log = logging.getLogger(__name__)

# Windows move even when nothing arrives.
_SUMMARY_LIFETIME = timedelta(minutes=1)
# Summaries that take long are redone less often, so that they use a twentieth of a core at most.
_SUMMARY_REST_FACTOR = 20
_QUICK_SUMMARY_SECONDS = 0.25
# Well within the lease.
_LONGEST_REST_SECONDS = 20.0
_SHUTDOWN_SECONDS = 5.0


class Monitor:
    """Any number may share a store: the one that holds the lease does the work."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._detection = Detection(store, THRESHOLDS[settings.sensitivity])
        self._topics = Topics(settings.topics)
        self._notifies = bool(settings.notify)
        self._notifier = Notifier(store, settings)
        self._unsummarised: set[str] = set()
        self._summaries_expire_at = self._summaries_rest_until = datetime.min.replace(tzinfo=UTC)

    def run(self, stop: threading.Event, interval_seconds: float = 5.0) -> None:
        try:
            while not stop.is_set():
                started = time.thread_time()
                try:
                    self.step()
                except StoreError as error:
                    log.warning("the detector will try again: %s", error)
                # During a large import every pass is long, and must leave the writer room.
                stop.wait(max(interval_seconds, min(time.thread_time() - started, _LONGEST_REST_SECONDS)))
        finally:
            self.close()

    def step(self, now: datetime | None = None) -> None:
        """One pass. Notifications go out on threads of their own."""
        clock: Clock = (lambda: now) if now else wall_clock
        # The whole pass is judged as of its start: a long replay is not a quiet spell.
        started_at = to_microseconds(clock())
        with suppress(LeaseHeldElsewhereError):
            self._unsummarised |= self._detection.run_pass(started_at, clock)
            with self._detection.writing(clock) as connection:
                for incident_id, event in announce(connection, started_at):
                    log.info("incident %d %s", incident_id, event)
                    if self._notifies:
                        add_notification(connection, incident_id, event)
                record_run(connection, to_microseconds(clock()))
            self._notifier.send_due(clock())
            self._summarise(clock)

    def close(self) -> None:
        """Give messages on their way a moment to arrive, then let another process take over at once."""
        self._notifier.wait(_SHUTDOWN_SECONDS)
        self._detection.release()

    def _summarise(self, clock: Clock) -> None:
        now = clock()
        expired = now >= self._summaries_expire_at
        if now < self._summaries_rest_until or not (expired or self._unsummarised):
            return
        started = time.thread_time()
        with self._store.reading() as connection:
            shown = busiest_subjects(connection, to_microseconds(now) - RECENT, MAX_SUBJECTS)
            due = [subject for subject in shown if expired or subject in self._unsummarised]
            summaries = summarise(connection, due, self._topics, to_microseconds(now))
        fresh = {subject: msgspec.json.encode(summary).decode() for subject, summary in summaries.items()}
        seconds = time.thread_time() - started
        with self._detection.writing(clock) as connection:
            save_summaries(connection, fresh, keep=shown)
        self._unsummarised.clear()
        if expired:
            self._summaries_expire_at = now + _SUMMARY_LIFETIME
        if seconds > _QUICK_SUMMARY_SECONDS:
            self._summaries_rest_until = now + timedelta(seconds=_SUMMARY_REST_FACTOR * seconds)
