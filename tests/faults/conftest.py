import random
import sys
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from moodwatch.admission import refusal
from moodwatch.ingest.files import read_mentions
from moodwatch.ingest.kafka_publisher import KafkaPublisher
from moodwatch.mention import Mention
from moodwatch.records import decode
from moodwatch.store.database import Store
from moodwatch.stream.embedded import EmbeddedRunner
from moodwatch.stream.lag import LagWatcher
from moodwatch.stream.metrics import WorkerMetrics
from moodwatch.stream.processor import Processor
from tests.faults.roles import Role
from tests.faults.story import Contents, Detector, contents, count, damage, write_story
from tests.support import wait_for

MENTIONS = 7_000
ENVELOPE_MENTIONS = 100
USUAL_PACE_SECONDS = 0.15


class Undisturbed(NamedTuple):
    file: Path
    items: list
    current_mentions: int
    contents: Contents


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, scorer):
    folder = tmp_path_factory.mktemp("story")
    current, set_aside = write_story(file := folder / "story.jsonl", range(MENTIONS), MENTIONS)
    items = list(read_mentions(file, refuse=partial(refusal, now=datetime.now(UTC))))
    with Store(folder / "undisturbed.db") as store:
        list(EmbeddedRunner(Processor(store, scorer)).consume(items))
        Detector(store).catch_up()
        expected = contents(store)
    assert (len(expected.mentions), expected.dead_letters.total()) == (current, set_aside)
    assert [subject for subject, _ in expected.paged_incidents] == ["Plantr"]
    return Undisturbed(file, items, current, expected)


class Rig:
    """The processes of one test, with the story as their work."""

    def __init__(self, store, undisturbed, folder, seed):
        self.store, self.story = store, undisturbed
        self.detector = Detector(store)
        self.roles = []
        self._folder, self._chance = folder, random.Random(seed)
        self.pace(USUAL_PACE_SECONDS)

    def pace(self, pace):
        (self._folder / "next pace").write_text(str(pace))
        (self._folder / "next pace").replace(self._folder / "pace")

    def start(self, *arguments, module="tests.faults.paced", **settings):
        environment = {f"MOODWATCH_{name.upper()}": str(value) for name, value in settings.items()}
        environment |= {"PACE_FILE": str(self._folder / "pace"), "MOODWATCH_STORE": self.store.location}
        log = self._folder / f"{len(self.roles)} {arguments[0]}.log"
        self.roles.append(Role([sys.executable, "-m", module, *arguments], log, environment).start())
        return self.roles[-1]

    def wait_for(self, condition):
        """Fails at once if the latest process has ended."""

        def checked():
            result = condition()
            assert result or self.roles[-1].is_running, "it has exited"
            return result

        return wait_for(checked, 180)

    def wait_for_a_random_moment(self, done=None):
        """Some batches on, anywhere in a batch."""
        done = done or partial(count, self.store)
        target = done() + self._chance.randint(200, 800)
        self.wait_for(lambda: done() >= target)
        time.sleep(self._chance.uniform(0, USUAL_PACE_SECONDS))

    def assert_work_remains(self):
        assert 0 < count(self.store) < self.story.current_mentions - ENVELOPE_MENTIONS

    def assert_unharmed(self, more_dead_letters=()):
        self.detector.catch_up()
        expected = self.story.contents
        actual = contents(self.store)
        for letter in more_dead_letters:
            actual.dead_letters[letter.id, letter.reason] -= 1
        harm = damage(actual, expected)
        assert not any(harm.values()), harm


class KafkaRig(Rig):
    def connect(self, settings):
        self.settings = settings
        self.publisher = KafkaPublisher(settings, self.store)
        self.lag = LagWatcher(settings, f"moodwatch-{self.store.id}", WorkerMetrics())

    def publish_story(self):
        mentions = [
            item if isinstance(item, Mention) else next(decode(item.payload.encode(), "", datetime.now(UTC)))
            for item in self.story.items
        ]
        for start in range(0, len(mentions), ENVELOPE_MENTIONS):
            self.publisher.publish(mentions[start : start + ENVELOPE_MENTIONS])

    def finish(self):
        """At full speed, until every record is committed."""
        self.pace(0)
        self.wait_for(
            lambda: count(self.store) >= self.story.current_mentions // 2 and not self.lag.measure()
        )


@pytest.fixture
def rig(request, store, undisturbed, tmp_path):
    if request.node.get_closest_marker("postgres"):
        store = request.getfixturevalue("postgres_store")
    uses_kafka = request.node.get_closest_marker("kafka")
    rig = (KafkaRig if uses_kafka else Rig)(store, undisturbed, tmp_path, seed=request.node.name)
    if uses_kafka:
        rig.connect(request.getfixturevalue("kafka_settings"))
    yield rig
    for role in rig.roles:
        role.kill()
        print(role.log.name, role.log.read_text(), sep="\n")
    if uses_kafka:
        rig.publisher.close()
        rig.lag.close()
