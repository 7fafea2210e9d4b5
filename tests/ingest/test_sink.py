from types import SimpleNamespace

import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.sink import WatchedSink


@pytest.fixture
def world():
    world = SimpleNamespace(now=0, publish=None)
    world.sink = WatchedSink(world, stall_seconds=10, clock=lambda: world.now)
    return world


def test_a_batch_that_hangs_is_a_stall_until_it_ends(world):
    def hang(mentions):
        for world.now in (1_009, 1_011):
            seen.append(world.sink.stall())

    seen, world.now, world.publish = [], 1_000, hang
    assert world.sink.stall() is None
    world.sink.publish([])
    assert [bool(stall) for stall in seen] == [False, True]
    assert world.sink.stall() is None


def test_failures_are_a_stall_only_while_someone_retries(world):
    def fail(mentions):
        raise MoodwatchError("down")

    world.publish = fail
    for world.now in (0, 6, 12):
        with pytest.raises(MoodwatchError):
            world.sink.publish([])
    assert "for 12 seconds" in world.sink.stall()
    world.now = 30
    assert world.sink.stall() is None
