"""The text of `/metrics`, prepared ahead once there are so many series that a scrape would wait for it."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import Metric, Sample
from prometheus_client.registry import Collector

from moodwatch.errors import MoodwatchError

log = logging.getLogger(__name__)

# Anything quicker is made afresh for each scrape.
QUICK_SECONDS = 0.04
REFRESH_SECONDS = 10.0
# Past this a scrape makes its own, so that a store that has failed shows as a failed scrape.
OLDEST_SECONDS = 30.0
_UNSCRAPED_AFTER_SECONDS = 300.0
_SAMPLES_BETWEEN_PAUSES, _PAUSE_SECONDS = 50, 0.003


class _Made(NamedTuple):
    text: bytes
    at: float
    is_slow: bool


class _Unhurried(Collector):
    """Pauses often unless a scrape is waiting, or every page would wait for the interpreter's lock."""

    def __init__(self, registry: CollectorRegistry, is_awaited: threading.Event) -> None:
        self._registry = registry
        self._is_awaited = is_awaited

    def collect(self) -> Iterator[Metric]:
        for family in self._registry.collect():
            family.samples = self._paced(family.samples)  # type: ignore[assignment]  # They are only iterated.
            yield family

    def _paced(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        for number, sample in enumerate(samples, 1):
            if number % _SAMPLES_BETWEEN_PAUSES == 0:
                self._is_awaited.wait(_PAUSE_SECONDS)
            yield sample


class Exposition:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry
        self._made: _Made | None = None
        self._scraped_at = time.monotonic()
        self._lock = threading.Lock()
        self._is_awaited = threading.Event()

    def text(self) -> bytes:
        self._scraped_at = time.monotonic()
        if text := self._prepared():
            return text
        self._is_awaited.set()
        with self._lock:
            return self._prepared() or self._make(self._registry)

    def prepare(self) -> None:
        """Before serving, or the first scrape of a store with many series would wait for them."""
        self._make(self._registry)
        # The first time also compiles the queries, which must not make a small store count as slow.
        if self._prepared():
            self._make(self._registry)

    def keep_prepared(self, stop: threading.Event) -> None:
        while not stop.is_set():
            is_scraped = time.monotonic() - self._scraped_at < _UNSCRAPED_AFTER_SECONDS
            made = self._made
            if is_scraped and (
                made is None or (made.is_slow and time.monotonic() - made.at >= REFRESH_SECONDS)
            ):
                try:
                    with self._lock:
                        self._make(_Unhurried(self._registry, self._is_awaited))
                except MoodwatchError as error:
                    self._made = None
                    log.warning("cannot prepare the metrics: %s", error)
            stop.wait(REFRESH_SECONDS)

    def _prepared(self) -> bytes | None:
        made = self._made
        return made.text if made and made.is_slow and time.monotonic() - made.at < OLDEST_SECONDS else None

    def _make(self, collector: Collector) -> bytes:
        started = time.thread_time()
        text = generate_latest(collector)
        # In processor time, so that a moment's load on the machine does not make a small store's values late.
        self._made = _Made(text, time.monotonic(), time.thread_time() - started > QUICK_SECONDS)
        self._is_awaited.clear()
        return text
