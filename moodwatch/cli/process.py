"""Puts together the roles that one process plays. Imports wait until a role needs them."""

import ctypes
import logging
import platform
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry
from starlette.routing import BaseRoute

from moodwatch.cli.services import Service, run_services
from moodwatch.errors import MoodwatchError
from moodwatch.ingest.sink import Sink, WatchedSink
from moodwatch.settings import Settings
from moodwatch.store.database import Store
from moodwatch.store.housekeeping import Housekeeper
from moodwatch.web.app import build_app
from moodwatch.web.guard import Guard
from moodwatch.web.health import StallCheck
from moodwatch.web.metrics.exposition import Exposition
from moodwatch.web.metrics.sources import SourceCollector
from moodwatch.web.server import Server

if TYPE_CHECKING:
    from moodwatch.ingest.poller import Poller
    from moodwatch.ingest.source import Source
    from moodwatch.scoring.scorer import Scorer
    from moodwatch.signals.monitor import Monitor
    from moodwatch.stream.faust_runner import FaustRunner
    from moodwatch.stream.processor import Processor
    from moodwatch.stream.rescoring import Rescorer

_M_ARENA_MAX = -8

log = logging.getLogger(__name__)


class Process(ExitStack):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        _share_heaps()
        self.settings = settings
        self.store = self.enter_context(Store(settings.store))
        self.housekeeper = Housekeeper(self.store, settings.keep_text_days)
        self.services: dict[str, Service] = {}
        self._registry = CollectorRegistry()
        self._exposition = Exposition(self._registry)
        self._routes: list[BaseRoute] = []
        self._stall_checks: list[StallCheck] = []
        self._worker: FaustRunner | None = None

    @cached_property
    def processor(self) -> "Processor":
        from moodwatch.stream.processor import Processor

        processor = Processor.configured(self.store, self.settings)
        log.info("scoring with model %s on %s", processor.scorer.model_version, processor.scorer.provider)
        self._registry.register(processor.metrics.registry)
        return processor

    @cached_property
    def rescorer(self) -> "Rescorer":
        from moodwatch.stream.rescoring import Rescorer

        return Rescorer(self.processor)

    @cached_property
    def sink(self) -> Sink:
        if self.settings.broker:
            from moodwatch.ingest.kafka_publisher import KafkaPublisher

            return self.enter_context(closing(KafkaPublisher(self.settings, self.store)))
        from moodwatch.stream.embedded import EmbeddedRunner

        return self._watched(EmbeddedRunner(self.processor))

    @cached_property
    def monitor(self) -> "Monitor":
        from moodwatch.signals.monitor import Monitor

        return Monitor(self.store, self.settings)

    def poller(self, sources: Sequence["Source"]) -> "Poller":
        from moodwatch.ingest.poller import Poller

        # A broker's outage stalls polling. It does not stall `serve`, which must stay up to raise the alarm.
        return Poller(sources, self._watched(self.sink) if self.settings.broker else self.sink, self.store)

    def add_worker(self) -> None:
        """Consume from Kafka. Without a broker the sink does the work, and only the model is loaded."""
        processor = self.processor
        self.services["rescoring"] = self.rescorer.run
        if self.settings.broker:
            from moodwatch.stream.faust_runner import FaustRunner

            self._worker = FaustRunner(processor, self.settings)
            self.services["worker"] = self._worker.run
            self._stall_checks.append(self._worker.stall)

    def add_source_metrics(self) -> None:
        self._registry.register(SourceCollector(self.store))

    def add_serving(self) -> None:
        """The store's metrics, the page, the API and the detector."""
        from moodwatch.signals.topics import Topics
        from moodwatch.web.api import api_routes
        from moodwatch.web.indexer import keep_indexed
        from moodwatch.web.intake import intake_route
        from moodwatch.web.metrics.mentions import MentionCollector
        from moodwatch.web.metrics.models import ModelCollector
        from moodwatch.web.metrics.signals import SignalCollector
        from moodwatch.web.pages import page_routes
        from moodwatch.web.score import score_route
        from moodwatch.web.views import Views

        self.add_source_metrics()
        self._registry.register(MentionCollector(self.store))
        self._registry.register(ModelCollector(self.store))
        self._registry.register(SignalCollector(self.store))
        views = Views(self.store, self.settings)
        self._routes += [
            intake_route(lambda: self.sink, self.store),
            score_route(lambda: self._current_scorer()),
            *api_routes(views),
            *page_routes(views),
        ]
        self.services["indexer"] = partial(keep_indexed, self.store, Topics(self.settings.topics))
        self.services["metrics"] = self._exposition.keep_prepared
        self.services["detector"] = self.monitor.run
        self.services["housekeeping"] = self.housekeeper.run

    def listen(self, port: int) -> str:
        """Call once the roles are added. Returns the address."""
        server = self.enter_context(closing(Server(self.settings.host, port)))
        if self._routes and not server.is_loopback and not self.settings.token:
            raise MoodwatchError(
                f"serving on {self.settings.host} would open review text to the network; "
                "set MOODWATCH_TOKEN to a long secret, or leave --host out"
            )
        app = build_app(self.store, self._exposition, self._routes, self._stall_checks)
        self.services["web"] = partial(server.run, Guard(app, self.settings, server.is_loopback))
        if self._routes:
            self._exposition.prepare()
            log.info("the page is at %s/", server.url)
        log.info("metrics are at %s/metrics", server.url)
        return server.url

    def wait_until_stored(self, stop: threading.Event) -> None:
        """Until all that was published is in the store."""
        while self._worker and self._worker.records_waiting() and not stop.wait(0.2):
            pass

    @cached_property
    def _current_scorer(self) -> Callable[[], "Scorer"]:
        """For the API, which must score even where Kafka's workers do all the rest."""
        from moodwatch.scoring.scorer import Scorer
        from moodwatch.stream.promoted import ModelFollower

        if not self.settings.model:
            return ModelFollower(self.store, self.settings.device).current
        pinned = Scorer(self.settings.model, self.settings.device)
        return lambda: pinned

    def _watched(self, sink: Sink) -> Sink:
        watched = WatchedSink(sink, self.settings.stall_seconds)
        self._stall_checks.append(watched.stall)
        return watched

    def run(self) -> None:
        def give_up_on_locks(stop: threading.Event) -> None:
            stop.wait()
            self.store.stop_waiting()

        run_services(self.services | {"store": give_up_on_locks})


def _share_heaps() -> None:
    """glibc gives each thread a heap, and each keeps growing with gaps that the others cannot use."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
