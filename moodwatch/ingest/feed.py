"""Polls one source, under its lease, and records how each poll went."""

import logging
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.budget import Budget
from moodwatch.ingest.delivery import DeliveryError, deliver
from moodwatch.ingest.http import Http, Limits, SourceError
from moodwatch.ingest.sink import Sink
from moodwatch.ingest.source import Page, Poll, Source
from moodwatch.store import sources as stored
from moodwatch.store.database import Store, StoreError
from moodwatch.store.leases import Lease

logger = logging.getLogger(__name__)

MAX_BACKOFF_SECONDS = 15 * 60
_MAX_LOCAL_BACKOFF_SECONDS = 60
# Long past any overlap. A forgotten revision is only published again, and the store counts it once.
REMEMBER_REVISIONS = timedelta(days=30)
_MAX_MESSAGE_CHARACTERS = 600


class _InterruptedError(Exception):
    """The process is stopping, or another one has taken the source over."""


@dataclass
class _Tally:
    items: int = 0
    rejected: int = 0
    unfinished: bool = False


class Feed:
    """A source at work. Only its own thread calls `follow` or `read_to_end`."""

    def __init__(
        self,
        source: Source,
        sink: Sink,
        store: Store,
        *,
        limits: Limits,
        lease: Lease,
        clock: Callable[[], datetime],
        stop: threading.Event,
    ) -> None:
        self.source = source
        self.lease = lease
        self.has_lease = False
        self.succeeded = False
        self._sink = sink
        self._store = store
        self._clock = clock
        self._stop = stop
        self._http = Http(limits, stop)
        self._budget = Budget(store, source.source, source.budget_dollars(), clock)
        self._failures = 0
        self._pruned_at: datetime | None = None

    def register(self, connection: Connection) -> None:
        stored.register(
            connection,
            self.source.name,
            subject=self.source.subject,
            source=self.source.source,
            fingerprint=self.source.fingerprint(),
            budget_microdollars=self._budget.microdollars,
            stale_after=self.source.stale_after,
            now=self._clock(),
        )

    def follow(self) -> None:
        while self._wait_for_lease():
            with suppress(_InterruptedError):
                tally, error = self._poll(following=True)
                self._stop.wait(self._pause_seconds(tally, error))
        self._http.close()

    def read_to_end(self) -> None:
        rejected = 0
        with suppress(_InterruptedError):
            while self._wait_for_lease():
                tally, error = self._poll(following=False)
                rejected += tally.rejected
                if error or not tally.unfinished:
                    self.succeeded = not error and not rejected
                    break
        self._http.close()

    def _wait_for_lease(self) -> bool:
        while not self.has_lease and not self._stop.wait(0.05):
            pass
        return not self._stop.is_set()

    def _poll(self, *, following: bool) -> tuple[_Tally, Exception | None]:
        tally = _Tally()
        try:
            with self._store.reading() as connection:
                saved = stored.load_position(connection, self.source.name)
            poll = Poll(
                http=self._http,
                budget=self._budget,
                clock=self._clock,
                saved_position=saved,
                following=following,
            )
            for page in self.source.poll(poll):
                tally.rejected += self._deliver(page, tally, following)
                tally.items += len(page.items)
                tally.unfinished = page.unfinished
                if page.checkpoint:
                    self._record(tally, None)
                    tally = _Tally()
                # Stopping must not start one more paid request.
                if self._stop.is_set():
                    raise _InterruptedError
            if tally.rejected and tally.rejected == tally.items:
                raise SourceError("none of the new rows could be read; the dead letters say why")
            self._record(tally, None)
        except Exception as error:
            self._record_failure(tally, error)
            return tally, error
        return tally, None

    def _deliver(self, page: Page, tally: _Tally, following: bool) -> int:
        """Hold the page through an outage of the sink or store: fetching it again could cost money."""
        while self.has_lease and not self._stop.is_set():
            try:
                return deliver(self.source, page, self._sink, self._store, self._clock(), self._require_lease)
            except (DeliveryError, StoreError) as error:
                if not following:
                    raise
                self._record_failure(tally, error)
                self._stop.wait(self._pause_seconds(tally, error))
        raise _InterruptedError

    def _record_failure(self, tally: _Tally, error: Exception) -> None:
        if isinstance(error, _InterruptedError) or self._stop.is_set():
            raise _InterruptedError from None
        self._failures += 1
        message = safe_message(self.source, error)
        logger.warning("%s: %s", self.source.name, message)
        if not isinstance(error, MoodwatchError):
            # Without the exception's own text, which could hold a secret.
            logger.warning("%s", "".join(traceback.format_tb(error.__traceback__)))
        # If the store is what failed, the log line and the coming staleness are the record.
        with suppress(Exception):
            self._record(tally, message)

    def _record(self, tally: _Tally, error: str | None) -> None:
        now, name = self._clock(), self.source.name
        outcome: stored.Outcome
        if error:
            outcome = "partial" if tally.items > tally.rejected else "failed"
        else:
            outcome = "success" if tally.items else "empty"
        with self._store.writing() as connection:
            self._require_lease(connection)
            stored.record_poll(
                connection,
                name,
                outcome,
                error=error,
                retries=self._http.retries,
                stale_after=self.source.stale_after,
                now=now,
            )
            due = self._pruned_at is None or now - self._pruned_at > timedelta(days=1)
            # After an empty poll, as of a feed that has not changed, unseen items may still be listed.
            if due and outcome == "success" and not self.source.reports_deletions:
                stored.prune_revisions(connection, name, now - REMEMBER_REVISIONS)
                self._pruned_at = now
        self._http.retries = 0
        if self._failures and not error:
            logger.info("%s: working again", name)
            self._failures = 0

    def _require_lease(self, connection: Connection) -> None:
        # A request that outlived the poller must not take back the lease that it released.
        if not self.has_lease or not self.lease.hold(connection):
            self.has_lease = False
            raise _InterruptedError

    def _pause_seconds(self, tally: _Tally, error: Exception | None) -> float:
        interval = self.source.interval_seconds
        if error is None:
            return 0 if tally.unfinished else interval
        backoff: float = self._http.limits.backoff_seconds * 2 ** min(self._failures - 1, 20)
        if isinstance(error, SourceError):
            shortest = error.retry_after_seconds if error.transient else interval
            return max(shortest, min(backoff, max(interval, MAX_BACKOFF_SECONDS)))
        # The sink or store is down, or a file is missing: no remote service needs sparing for long.
        return min(backoff, _MAX_LOCAL_BACKOFF_SECONDS)


def safe_message(source: Source, error: Exception) -> str:
    """One printable line without the source's secrets."""
    message = str(error) if isinstance(error, MoodwatchError) else f"{type(error).__name__}: {error}"
    for secret in sorted(source.secrets(), key=len, reverse=True):
        message = message.replace(secret, "[secret]")
    line = "".join(character if character.isprintable() else " " for character in message)
    return line[:_MAX_MESSAGE_CHARACTERS]
