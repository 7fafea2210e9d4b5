"""What the running monitor does to the store in the background. Any number may share a store."""

import logging
import threading
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select, update

from moodwatch.mention import from_microseconds, to_microseconds
from moodwatch.store.compaction import compact, empty_log
from moodwatch.store.database import Store, StoreError
from moodwatch.store.erased import upkeep
from moodwatch.store.retention import expire_texts
from moodwatch.store.schema import deletions

log = logging.getLogger(__name__)

_STEP_SECONDS = 60
# Looking for old texts reads every row.
_EXPIRE_EVERY = timedelta(hours=1)
_COMPACT_EVERY = timedelta(days=1)
# Rewriting more could hold up writers for longer than they wait.
MAX_COMPACTED_BYTES = 2**30


class Housekeeper:
    def __init__(self, store: Store, keep_text_days: int | None) -> None:
        self._store = store
        self._keep_text_days = keep_text_days
        self._expired_at = datetime.min.replace(tzinfo=UTC)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self.step(datetime.now(UTC), stop)
            except StoreError as error:
                log.warning("housekeeping will try again: %s", error)
            stop.wait(_STEP_SECONDS)

    def step(self, now: datetime, stop: threading.Event) -> None:
        if self._keep_text_days and now - self._expired_at >= _EXPIRE_EVERY:
            if count := expire_texts(self._store, timedelta(days=self._keep_text_days), now, stop):
                log.info("erased %s texts older than %d days", f"{count:,}", self._keep_text_days)
            self._expired_at = now
        if stop.is_set() or not self._store.path:
            return
        empty_log(self._store)
        if self._store.path.stat().st_size <= MAX_COMPACTED_BYTES and self._claim_compaction(now):
            compact(self._store)

    def _claim_compaction(self, now: datetime) -> bool:
        """Once a day, even if it fails, and only if something may have been erased."""
        with self._store.reading() as connection:
            last = connection.execute(select(upkeep)).one()
            if last.compacted_at and now - from_microseconds(last.compacted_at) < _COMPACT_EVERY:
                return False
            deleted = connection.scalar(select(func.count()).select_from(deletions))
        with self._store.writing() as connection:
            claim = update(upkeep).where(upkeep.c.compacted_at == last.compacted_at)
            is_ours = connection.execute(claim.values(compacted_at=to_microseconds(now))).rowcount > 0
        # The first call only starts the clock.
        return bool(is_ours and last.compacted_at and (self._keep_text_days or deleted != last.deletions))
