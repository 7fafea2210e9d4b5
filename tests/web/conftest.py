import pytest
from prometheus_client import CollectorRegistry
from starlette.testclient import TestClient

from moodwatch.settings import Settings
from moodwatch.signals.monitor import Monitor
from moodwatch.web.api import api_routes
from moodwatch.web.app import build_app
from moodwatch.web.guard import Guard
from moodwatch.web.metrics.exposition import Exposition
from moodwatch.web.pages import page_routes
from moodwatch.web.score import score_route
from moodwatch.web.views import Views
from tests.signals.histories import outage, publish, settle


@pytest.fixture
def visit(store, scorer):
    """Makes a client that asks as a browser does."""

    def visit(is_loopback=True, **settings):
        settings = Settings(**settings)
        views = Views(store, settings)
        routes = [score_route(lambda: scorer), *api_routes(views), *page_routes(views)]
        app = build_app(store, Exposition(CollectorRegistry()), routes)
        return TestClient(
            Guard(app, settings, is_loopback), "http://localhost:8400", headers={"Accept": "text/html"}
        )

    return visit


@pytest.fixture
def client(visit):
    return visit()


@pytest.fixture
def incident(store):
    publish(store, outage())
    settle(Monitor(store, Settings()))
