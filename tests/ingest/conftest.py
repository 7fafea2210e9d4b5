import os
import shutil
import ssl
from functools import cache
from unittest import mock

import pytest

from moodwatch.store.database import Store
from tests.ingest.fakes.google import FakePlay
from tests.ingest.harness import Ingest

_load_certificates_once = cache(ssl.create_default_context)


@pytest.fixture(scope="session")
def migrated_store(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("template") / "moodwatch.db") as store:
        return store.path


@pytest.fixture
def ingest(migrated_store, tmp_path, monkeypatch):
    # Loading them takes longer than a whole test.
    monkeypatch.setattr(ssl, "create_default_context", _load_certificates_once)
    # The fakes put their credentials in the environment.
    with (
        mock.patch.dict(os.environ, {"no_proxy": "127.0.0.1"}),
        Store(shutil.copy(migrated_store, tmp_path)) as store,
    ):
        os.environ.pop("X_BEARER_TOKEN", None)
        os.environ.pop("MASTODON_TOKEN", None)
        yield Ingest(store)


@pytest.fixture
def play():
    with FakePlay() as service:
        yield service
