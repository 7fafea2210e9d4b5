import threading

import pytest
from prometheus_client import CollectorRegistry, Gauge

from moodwatch.web.metrics import exposition
from moodwatch.web.metrics.exposition import Exposition
from tests.support import wait_for


@pytest.fixture
def level():
    registry = CollectorRegistry()
    return Gauge("level", "", registry=registry), Exposition(registry)


def test_few_series_are_read_at_each_scrape(level, monkeypatch):
    monkeypatch.setattr(exposition, "QUICK_SECONDS", 60)
    gauge, metrics = level
    metrics.text()
    gauge.set(1)
    assert b"level 1.0" in metrics.text()


def test_many_series_are_prepared_ahead_but_never_served_old(level, monkeypatch):
    monkeypatch.setattr(exposition, "QUICK_SECONDS", -1)
    monkeypatch.setattr(exposition, "REFRESH_SECONDS", 0.01)
    monkeypatch.setattr(exposition, "OLDEST_SECONDS", 3600)
    gauge, metrics = level
    metrics.text()
    gauge.set(1)
    assert b"level 0.0" in metrics.text()

    stop = threading.Event()
    (preparing := threading.Thread(target=metrics.keep_prepared, args=(stop,), daemon=True)).start()
    wait_for(lambda: b"level 1.0" in metrics.text())
    stop.set()
    preparing.join()

    gauge.set(2)
    monkeypatch.setattr(exposition, "OLDEST_SECONDS", 0)
    assert b"level 2.0" in metrics.text()
