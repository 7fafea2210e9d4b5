"""One pass of the detector over whatever has changed in the store, under the lease."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import Connection, Row

from moodwatch.mention import to_microseconds
from moodwatch.settings import Settings
from moodwatch.signals.detector import MINUTE, THRESHOLDS
from moodwatch.signals.lifecycle import record_findings
from moodwatch.signals.replay import decode_history, replay
from moodwatch.store import detectors
from moodwatch.store.database import Store
from moodwatch.store.history import count_all, count_since
from moodwatch.store.incidents import active_incidents
from moodwatch.store.leases import Lease

# A mention older than this on arrival is part of a backfill, or of a feed that runs late.
_PROMPT_ARRIVAL = 15 * MINUTE
_RENEWAL = timedelta(seconds=10)

Clock = Callable[[], datetime]


class LeaseHeldElsewhereError(Exception):
    """Another process is the detector now; leave the work to it."""


class Detection:
    def __init__(self, store: Store, threshold: float) -> None:
        self._store = store
        self._threshold = threshold
        self._lease = Lease("detector")
        self._held_at = wall_clock()

    @contextmanager
    def writing(self, clock: Clock) -> Iterator[Connection]:
        with self._store.writing() as connection:
            self._held_at = clock()
            if not self._lease.hold(connection, self._held_at):
                raise LeaseHeldElsewhereError
            yield connection

    def release(self) -> None:
        with self._store.writing() as connection:
            self._lease.release(connection)

    def run_pass(self, now: int, clock: Clock) -> set[str]:
        """Bring detectors and incidents up to date. Returns the subjects whose mentions had changed."""
        stale: defaultdict[str, list[Row[Any]]] = defaultdict(list)
        with self.writing(clock) as connection:
            for row in detectors.claim_changes(connection, self._threshold):
                stale[row.subject].append(row)
            # Time alone can end an incident.
            for subject in {row.subject for row in active_incidents(connection)} - stale.keys():
                record_findings(connection, subject, now)
        for subject, rows in stale.items():
            self._replay(subject, rows, now, clock)
        return set(stale)

    def _replay(self, subject: str, rows: Sequence[Row[Any]], now: int, clock: Clock) -> None:
        results = []
        with self._store.reading() as connection:
            for row in rows:
                stream, stale = detectors.Stream(subject, row.source), decode_history(row.history)
                result = replay(
                    connection, stream, self._threshold, stale, row.stale_from, lambda: self._renew(clock)
                )
                mentions = count_all(connection, stream)
                # More arrivals than the last minutes hold: some of them must be old.
                is_backfill = mentions - row.mentions > count_since(connection, stream, now - _PROMPT_ARRIVAL)
                values = {
                    "history": msgspec.json.encode(result.history).decode(),
                    "baseline_share": result.history.baseline_share,
                    "threshold": self._threshold,
                    "mentions": mentions,
                    "backfilled_at": now if is_backfill else row.backfilled_at,
                }
                results.append((stream, row.claims, values, result))
        with self.writing(clock) as connection:
            for stream, claims, values, result in results:
                if detectors.save_detector(connection, stream, claims, **values):
                    detectors.replace_checkpoints(
                        connection, stream, result.resumed_after, result.checkpoints
                    )
            record_findings(connection, subject, now)

    def _renew(self, clock: Clock) -> None:
        """Or two processes could take a long replay from each other for ever."""
        if clock() - self._held_at > _RENEWAL:
            with self.writing(clock):
                pass


def wall_clock() -> datetime:
    return datetime.now(UTC)


def catch_up(store: Store, settings: Settings) -> None:
    """Find the incidents in mentions that no monitor has seen, as after an import. It pages nobody."""
    with store.reading() as connection:
        if not detectors.has_unseen_changes(connection):
            return
        # A reader's settings must not retune a monitor that is only restarting.
        threshold = detectors.last_threshold(connection) or THRESHOLDS[settings.sensitivity]
    detection = Detection(store, threshold)
    try:
        with suppress(LeaseHeldElsewhereError):
            detection.run_pass(to_microseconds(wall_clock()), wall_clock)
    finally:
        detection.release()
