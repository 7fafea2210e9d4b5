"""Runs every source in a thread of its own, and keeps their leases."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.budget import Budget
from moodwatch.ingest.feed import Feed, safe_message
from moodwatch.ingest.http import Http, Limits
from moodwatch.ingest.sink import Sink
from moodwatch.ingest.source import Poll, Source
from moodwatch.store import sources as stored
from moodwatch.store.database import Store, StoreError
from moodwatch.store.leases import Lease

logger = logging.getLogger(__name__)

# How long a source rests after its process is killed.
LEASE_SECONDS = 12
# Time for a page that is being published to be saved too. A request that hangs is left behind.
_SHUTDOWN_SECONDS = 2
_DEFAULT_LIMITS = Limits()
_PROBE_LIMITS = Limits(attempts=1, timeout_seconds=10)


def _now() -> datetime:
    return datetime.now(UTC)


class Poller:
    def __init__(
        self,
        sources: Sequence[Source],
        sink: Sink,
        store: Store,
        *,
        limits: Limits = _DEFAULT_LIMITS,
        clock: Callable[[], datetime] = _now,
        lease_seconds: float = LEASE_SECONDS,
    ) -> None:
        self._sources = sources
        self._sink = sink
        self._store = store
        self._limits = limits
        self._clock = clock
        self._lease_seconds = lease_seconds

    def run(self, stop: threading.Event) -> None:
        """Poll until `stop` is set, whatever fails meanwhile."""
        self._supervise(Feed.follow, stop, roster=uuid.uuid4().hex)

    def run_once(self, stop: threading.Event | None = None) -> bool:
        """Poll each source to its end. True if all succeeded and no row was rejected."""
        feeds = self._supervise(Feed.read_to_end, stop or threading.Event(), roster=None)
        return all(feed.succeeded for feed in feeds)

    def _supervise(
        self, work: Callable[[Feed], None], stop: threading.Event, roster: str | None
    ) -> list[Feed]:
        halt = threading.Event()
        feeds = [self._feed(source, halt) for source in self._sources]
        threads = {
            feed: threading.Thread(target=work, args=(feed,), name=feed.source.name, daemon=True)
            for feed in feeds
        }
        started, renew_at, is_first = time.monotonic(), 0.0, True
        try:
            for thread in threads.values():
                thread.start()
            while True:
                working = [feed for feed, thread in threads.items() if thread.is_alive()]
                if not working and roster is None:
                    break
                if time.monotonic() >= renew_at:
                    renew_at = time.monotonic() + self._lease_seconds / 4
                    is_first = not self._renew(working, roster, is_first) and is_first
                waited_out = time.monotonic() - started > 1.5 * self._lease_seconds
                if roster is None and waited_out and not any(feed.has_lease for feed in working):
                    for feed in working:
                        logger.error("%s: not polled, since another process holds it", feed.source.name)
                    break
                if stop.wait(0.2 if roster else 0.01):
                    break
        finally:
            halt.set()
            deadline = time.monotonic() + _SHUTDOWN_SECONDS
            for thread in filter(threading.Thread.is_alive, threads.values()):
                thread.join(max(0, deadline - time.monotonic()))
            with suppress(StoreError), self._store.writing() as connection:
                for feed in feeds:
                    feed.has_lease = False
                    feed.lease.release(connection)
        return feeds

    def _feed(self, source: Source, stop: threading.Event) -> Feed:
        lease = Lease(f"source {source.name}", timedelta(seconds=self._lease_seconds))
        return Feed(
            source, self._sink, self._store, limits=self._limits, lease=lease, clock=self._clock, stop=stop
        )

    def _renew(self, feeds: list[Feed], roster: str | None, is_first: bool) -> bool:
        """Extend the leases, take any that are free, and tell the store what is configured."""
        names = [feed.source.name for feed in feeds]
        try:
            with self._store.writing() as connection:
                held = {feed: feed.lease.hold(connection) for feed in feeds}
                for feed in feeds:
                    if held[feed] and not feed.has_lease:
                        feed.register(connection)
                    elif not held[feed] and (is_first or feed.has_lease):
                        logger.info("%s: another process holds it; waiting for its turn", feed.source.name)
                if roster:
                    if is_first:
                        stored.retire_replaced(connection, names)
                    stored.claim(connection, names, roster, self._clock())
        except Exception as error:
            if roster is None:
                raise
            logger.warning("%s; trying again", error)
            return False
        for feed in feeds:
            feed.has_lease = held[feed]
        return True


def probe(source: Source, store: Store, *, limits: Limits = _PROBE_LIMITS) -> str:
    """Try a source with one cheap request, publishing nothing and moving no position."""
    budget = Budget(store, source.source, source.budget_dollars(), _now)
    with closing(Http(limits, threading.Event())) as http:
        try:
            return source.probe(Poll(http=http, budget=budget, clock=_now))
        except Exception as error:
            raise MoodwatchError(safe_message(source, error)) from None
