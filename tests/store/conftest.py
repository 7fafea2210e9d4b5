import pytest


@pytest.fixture
def store(either_store):
    """Every test of this folder runs on both databases."""
    return either_store
