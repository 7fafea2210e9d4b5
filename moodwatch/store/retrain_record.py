"""Records how a retraining ends, even if it is killed: nobody reads a scheduled job's output."""

import threading
from contextlib import suppress
from datetime import timedelta
from typing import Self

from moodwatch.store.database import Store, StoreError
from moodwatch.store.models import RetrainOutcome, record_retrain

PRESUMED_DEAD_AFTER = timedelta(minutes=5)
_RENEWALS = 10


class RetrainRecord:
    """Starts as a failure dated a little ahead, which is put off for as long as the process lives."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._number: int | None = None
        self._finished = threading.Event()
        self._renewer = threading.Thread(target=self._renew, name="retrain record", daemon=True)

    def __enter__(self) -> Self:
        self._put_off()
        self._renewer.start()
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if error and not self._finished.is_set():
            self.finish("failed", str(error) or "it was stopped")

    def finish(self, outcome: RetrainOutcome, message: str) -> None:
        self._finished.set()
        self._renewer.join()
        self._write(outcome, message, timedelta(0))

    def _renew(self) -> None:
        while not self._finished.wait(PRESUMED_DEAD_AFTER.total_seconds() / _RENEWALS):
            with suppress(StoreError):
                self._put_off()

    def _put_off(self) -> None:
        self._write("failed", "it was killed, perhaps for want of memory", PRESUMED_DEAD_AFTER)

    def _write(self, outcome: RetrainOutcome, message: str, counts_after: timedelta) -> None:
        with self._store.writing() as connection:
            number = record_retrain(
                connection, outcome, message, replacing=self._number, counts_after=counts_after
            )
        self._number = number
