import os
import uuid

import pytest

from moodwatch.settings import Settings
from moodwatch.store.database import Store
from tests.kafka_broker import kafka_broker
from tests.postgres_server import postgres_server
from tests.support import require_program


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith("MOODWATCH_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "moodwatch.db") as store:
        yield store


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def postgres_store(postgres):
    with postgres.database() as url, Store(url) as store:
        yield store


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def either_store(request, tmp_path):
    if request.param == "postgres":
        yield request.getfixturevalue("postgres_store")
    else:
        with Store(tmp_path / "moodwatch.db") as store:
            yield store


@pytest.fixture(scope="session")
def scorer():
    from moodwatch import Scorer

    return Scorer(device="cpu")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    require_program("java", "default-jre-headless (Java 17 or later)")
    require_program("mvn", "maven")
    with kafka_broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture(scope="session")
def broker(kafka):
    return kafka.address


@pytest.fixture
def kafka_settings(broker, store, monkeypatch):
    """Topics of the test's own, which child processes get through the environment."""
    name = uuid.uuid4().hex
    values = {
        "broker": broker,
        "store": store.location,
        "mentions_topic": f"{name}.mentions",
        "dead_letters_topic": f"{name}.dead-letters",
    }
    for setting, value in values.items():
        monkeypatch.setenv(f"MOODWATCH_{setting.upper()}", value)
    return Settings(**values)
