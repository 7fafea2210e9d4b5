import os

import pytest

from moodwatch.store.database import Store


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
