"""Brings history over to a worker's model, since the detector has no baseline under a new one."""

import logging
import threading
from contextlib import suppress

from moodwatch.store.database import StoreError
from moodwatch.store.leases import Lease
from moodwatch.store.search import scored_by_others
from moodwatch.stream.processor import Processor

log = logging.getLogger(__name__)

_STEP_SECONDS = 2


class Rescorer:
    """Goes through the store once for each model, so that workers on different models do not fight.

    It waits for that model's first batch: a process that only shows a store leaves its scores alone.
    """

    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self._lease = Lease("rescoring")
        self._finished_model: str | None = None
        self._lock = threading.Lock()

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(_STEP_SECONDS):
            self.step(stop)

    def step(self, stop: threading.Event) -> None:
        with self._lock:
            if (model := self._processor.last_stored_model) == self._finished_model:
                return
            try:
                if self._rescore(stop):
                    self._finished_model = model
            except StoreError as error:
                log.warning("rescoring will try again: %s", error)
            # An old text on which the model fails must not stop the scoring of new ones.
            except Exception:
                log.exception("cannot rescore the store with model %s", model)
                self._finished_model = model

    def _rescore(self, stop: threading.Event) -> bool:
        """False if it was stopped, or it is another worker's turn."""
        # Mostly there is nothing to do, and the lease would mean two waits behind every busy writer.
        with self._processor.store.reading() as connection:
            if not scored_by_others(connection, self._processor.scorer.model_version, 0, 1):
                return True
        if not self._has_turn():
            return False
        count = 0
        try:
            for rescored in self._processor.rescore():
                count += rescored
                if stop.is_set() or not self._has_turn():
                    return False
        finally:
            with suppress(StoreError), self._processor.store.writing() as connection:
                self._lease.release(connection)
        if count:
            log.info("rescored %s mentions that another model had scored", f"{count:,}")
        return True

    def _has_turn(self) -> bool:
        with self._processor.store.writing() as connection:
            return self._lease.hold(connection)
