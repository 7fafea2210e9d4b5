"""The text of `/metrics`, prepared ahead once there are so many series that a scrape would wait for it."""

import logging
import threading
import time
from typing import NamedTuple

from prometheus_client import CollectorRegistry, generate_latest

from moodwatch.errors import MoodwatchError

log = logging.getLogger(__name__)

# Anything quicker is made afresh for each scrape.
QUICK_SECONDS = 0.04
REFRESH_SECONDS = 10.0
# Past this a scrape makes its own, so that a store that has failed shows as a failed scrape.
OLDEST_SECONDS = 30.0
_UNSCRAPED_AFTER_SECONDS = 300.0


class _Made(NamedTuple):
    text: bytes
    at: float
    is_slow: bool


class Exposition:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry
        self._made: _Made | None = None
        self._scraped_at = time.monotonic()
        self._lock = threading.Lock()

    def text(self) -> bytes:
        self._scraped_at = time.monotonic()
        if text := self._prepared():
            return text
        with self._lock:
            return self._prepared() or self._make()

    def keep_prepared(self, stop: threading.Event) -> None:
        while not stop.is_set():
            is_scraped = time.monotonic() - self._scraped_at < _UNSCRAPED_AFTER_SECONDS
            if is_scraped and (self._made is None or self._made.is_slow):
                try:
                    with self._lock:
                        self._make()
                except MoodwatchError as error:
                    self._made = None
                    log.warning("cannot prepare the metrics: %s", error)
            stop.wait(REFRESH_SECONDS)

    def _prepared(self) -> bytes | None:
        made = self._made
        return made.text if made and made.is_slow and time.monotonic() - made.at < OLDEST_SECONDS else None

    def _make(self) -> bytes:
        started = time.thread_time()
        text = generate_latest(self._registry)
        # In processor time, so that a moment's load on the machine does not make a small store's values late.
        self._made = _Made(text, time.monotonic(), time.thread_time() - started > QUICK_SECONDS)
        return text
