"""Runs real pollers against a real store, with a sink that only remembers."""

import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from moodwatch.ingest.http import Limits
from moodwatch.ingest.poller import Poller, probe
from moodwatch.ingest.sources import build_sources
from moodwatch.store.dead_letters import list_dead_letters
from moodwatch.store.sources import source_health

FAST = Limits(timeout_seconds=20, retry_seconds=0.001, backoff_seconds=0.01)
IMPATIENT = replace(FAST, timeout_seconds=0.15, attempts=1)


class Ingest:
    """Each `once` or `running` builds its sources and poller afresh, as a restart would."""

    def __init__(self, store):
        self.store = store
        self.batches = []
        self.sink_error = None
        self.clock_lead = timedelta(0)

    def publish(self, mentions):
        if self.sink_error:
            raise self.sink_error
        self.batches.append(list(mentions))

    def now(self):
        return datetime.now(UTC) + self.clock_lead

    def poller(self, specs, since=None, limits=FAST, **options):
        return Poller(build_sources(specs, since), self, self.store, limits=limits, clock=self.now, **options)

    def once(self, *specs, **options):
        return self.poller(specs, **options).run_once()

    def probe(self, spec):
        return probe(build_sources([spec])[0], self.store)

    @contextmanager
    def running(self, *specs, **options):
        stop = threading.Event()
        thread = threading.Thread(target=self.poller(specs, **options).run, args=(stop,))
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(15)
        assert not thread.is_alive()

    @property
    def published(self):
        return [mention for batch in self.batches for mention in batch]

    @property
    def texts(self):
        return sorted(mention.text for mention in self.published)

    @property
    def feeds(self):
        with self.store.reading() as connection:
            return {health.feed: health for health in source_health(connection, self.now())}

    @property
    def health(self):
        [health] = self.feeds.values()
        return health

    @property
    def outcomes(self):
        return {outcome: n for health in self.feeds.values() for outcome, n in health.polls.items() if n}

    @property
    def dead_letters(self):
        with self.store.reading() as connection:
            return list(list_dead_letters(connection))


def texts_of(service):
    return sorted(entry.text for entry in service.entries)
