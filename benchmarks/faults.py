"""Random faults over a long run on real Kafka and PostgreSQL. Fails if anything is lost or counted twice.

    python -m benchmarks.faults

Starts its own broker and database, `ingest`, two workers and `serve`, and restarts whatever exits.
Linux only; needs what the tests need.
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from kafka.errors import KafkaError

from benchmarks.processes import MOODWATCH, require
from moodwatch.ingest.kafka_topics import ensure_topics
from moodwatch.ingest.source import shorten
from moodwatch.settings import Settings
from moodwatch.store.database import Store, StoreError
from moodwatch.stream.lag import LagWatcher
from moodwatch.stream.metrics import WorkerMetrics
from tests.faults.roles import Role
from tests.faults.story import Detector, contents, count, damage, rows_published, write_story
from tests.kafka_broker import kafka_broker
from tests.postgres_server import postgres_server
from tests.support import wait_for

# A file source reads a file again from its start whenever it grows, so the input is spread over several.
FILES = 12
# A part that is stored before its fault can strike is spent without one.
PARTS_PER_FAULT = 1.3
PATIENCE_SECONDS = 1_800


class Cluster(ExitStack):
    def start(self, folder: Path, chance: random.Random) -> None:
        self.folder, self.chance = folder, chance
        self.kafka = self.enter_context(kafka_broker(folder))
        self.postgres = self.enter_context(postgres_server())
        self.store = self.enter_context(Store(self.enter_context(self.postgres.database())))
        self.files = [folder / f"part-{number}.jsonl" for number in range(FILES)]
        self.imported_file = folder / "imported.jsonl"
        for file in self.files:
            file.touch()
        settings = Settings(broker=self.kafka.address)
        ensure_topics(settings)
        self.lag = LagWatcher(settings, f"moodwatch-{self.store.id}", WorkerMetrics())
        self.enter_context(closing(self.lag))
        self.ingest, self.serve = self.role("ingest", "ingest", *self.files), self.role("serve", "serve")
        self.workers = [self.role(f"worker-{number}", "worker") for number in range(2)]
        self.visitor: Role | None = None
        self.unasked_exits: Counter[str] = Counter()
        self.stop_seconds: list[float] = []

    def role(self, name: str, *arguments: object) -> Role:
        environment = {"MOODWATCH_STORE": self.store.location, "MOODWATCH_BROKER": self.kafka.address}
        role = Role([*MOODWATCH, *arguments], self.folder / f"{name}.log", environment).start()
        self.callback(role.kill)
        return role

    def wait_for(self, condition: Callable[[], object]) -> None:
        def supervised() -> object:
            for role in (self.ingest, self.serve, *self.workers):
                if not role.is_running:
                    self.unasked_exits[role.log.stem] += 1
                    role.start()
            time.sleep(0.1)
            with suppress(StoreError, KafkaError):
                return condition()
            return False

        wait_for(supervised, PATIENCE_SECONDS)

    def faults(self) -> dict[str, Callable[[], object]]:
        def worker() -> Role:
            return self.chance.choice(self.workers)

        return {
            "SIGKILL of a worker": lambda: self.kill(worker()),
            "SIGKILL of both workers": lambda: self.kill(*self.workers),
            "SIGKILL of ingest": lambda: self.kill(self.ingest),
            "SIGKILL of serve": lambda: self.kill(self.serve),
            "SIGKILL of import": self.kill_import,
            "SIGTERM of a worker": lambda: self.terminate(worker()).start(),
            "SIGTERM of ingest": lambda: self.terminate(self.ingest).start(),
            "a worker joins or leaves": self.join_or_leave,
            "a worker freezes past its session": lambda: self.freeze(worker()),
            "the broker is killed": partial(self.outage, self.kafka.killed),
            "the database crashes": partial(self.outage, self.postgres.stopped),
            "the database is locked": partial(self.outage, self.store.writing),
        }

    def kill(self, *roles: Role) -> None:
        for role in roles:
            role.kill()
            role.start()

    def terminate(self, role: Role) -> Role:
        self.stop_seconds.append(role.terminate()[1])
        return role

    def kill_import(self) -> None:
        before, role = count(self.store, "file"), self.role("import", "import", self.imported_file)
        self.wait_for(lambda: count(self.store, "file") > before or not role.is_running)
        time.sleep(self.chance.uniform(0, 0.5))
        role.kill()

    def join_or_leave(self) -> None:
        if self.visitor:
            self.terminate(self.visitor)
        self.visitor = None if self.visitor else self.role("visitor", "worker")

    def freeze(self, role: Role) -> None:
        role.process.send_signal(signal.SIGSTOP)
        time.sleep(13)
        role.process.send_signal(signal.SIGCONT)

    def outage(self, context: Callable[[], AbstractContextManager[object]]) -> None:
        with context():
            time.sleep(self.chance.uniform(1, 5))


def strike(cluster: Cluster, numbers: range, mentions: int, faults: int) -> int:
    """Feed the input in parts, with a fault during each. Returns how many mentions should stay."""
    kinds = cluster.faults()
    pending = list(islice(cycle(kinds), faults))
    cluster.chance.shuffle(pending)
    size, fed = -(-len(numbers) // round(faults * PARTS_PER_FAULT)), 0
    for start, file in zip(range(0, len(numbers), size), cycle(cluster.files)):
        cluster.wait_for(lambda: count(cluster.store) >= fed - size // 2)  # noqa: B023
        fed += write_story(file, numbers[start : start + size], mentions)[0]
        if pending:
            cluster.wait_for(lambda: cluster.lag.measure() or count(cluster.store) >= fed)  # noqa: B023
            time.sleep(cluster.chance.uniform(0, size / 20_000))
            if (waiting := fed - count(cluster.store)) > 0:
                print(
                    f"{faults - len(pending) + 1:3}  {waiting:7,} of {fed:9,} waiting: {pending[-1]}",
                    flush=True,
                )
                kinds[pending.pop()]()
    require(not pending, f"the input ran out with {len(pending)} faults to go")
    return fed


def run(folder: Path, mentions: int, faults: int, seed: int) -> None:
    streamed, imported = range(mentions * 9 // 10), range(mentions * 9 // 10, mentions)
    began, whole = time.monotonic(), folder / "whole.jsonl"
    expected_counts = [
        write_story(whole, numbers[start : start + 50_000], mentions, source)
        for numbers, source in ((streamed, "play"), (imported, "file"))
        for start in range(0, len(numbers), 50_000)
    ]
    with Cluster() as cluster, Store(folder / "undisturbed.db") as undisturbed:
        cluster.start(folder, random.Random(seed))
        write_story(cluster.imported_file, imported, mentions, "file")
        reference = cluster.role("undisturbed", "import", whole, "--store", undisturbed.location)
        fed = strike(cluster, streamed, mentions, faults)
        last_import = cluster.role("import", "import", cluster.imported_file)
        cluster.wait_for(lambda: not (last_import.is_running or reference.is_running))
        # A loss must end in the report, not in a wait for what never comes.
        cluster.wait_for(lambda: all_published(cluster))
        cluster.wait_for(lambda: not cluster.lag.measure())
        print(f"{fed:,} streamed; exits that no fault asked for: {dict(cluster.unasked_exits) or 0}")
        cluster.terminate(cluster.serve)
        for store in (undisturbed, cluster.store):
            Detector(store).catch_up()
        expected, actual = contents(undisturbed), contents(cluster.store)
    figures = (len(expected.mentions), expected.dead_letters.total())
    require(figures == tuple(map(sum, zip(*expected_counts, strict=True))), "the undisturbed run is wrong")
    harm = damage(actual, expected)
    print(
        f"{mentions:,} mentions, {faults} faults, {time.monotonic() - began:.0f} s: {len(actual.mentions):,} "
        f"current, {actual.dead_letters.total():,} dead letters, {len(actual.paged_incidents)} incidents; "
        f"slowest exit on SIGTERM {max(cluster.stop_seconds):.1f} s"
    )
    print(", ".join(f"{name} {figure}" for name, figure in harm.items()))
    require(not any(harm.values()), "the store differs from that of the undisturbed run")


def all_published(cluster: Cluster) -> bool:
    return all(
        rows_published(cluster.store, shorten(f"file:{file}")) == file.read_bytes().count(b"\n")
        for file in cluster.files
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mentions", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to leave the logs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if arguments.keep:
            arguments.keep.mkdir(parents=True)
        run(arguments.keep or Path(temporary), arguments.mentions, arguments.faults, arguments.seed)


if __name__ == "__main__":
    main()
