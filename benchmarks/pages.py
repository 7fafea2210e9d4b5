"""Times every page, the hardest searches and /metrics with a million mentions stored. Linux only.

python benchmarks/pages.py STORE [--mentions 1000000] [--keep FOLDER]

STORE is any store of real reviews, such as `moodwatch import` makes. Its texts and scores are dealt
into two stores of the shapes that are hardest to serve. The exit status is 1 if a request is too slow.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

import httpx
from processes import require, serving

from moodwatch.mention import to_microseconds
from moodwatch.settings import Settings
from moodwatch.signals.detection import catch_up
from moodwatch.signals.topics import Topics
from moodwatch.store.database import Store
from moodwatch.store.revision import Revision
from moodwatch.store.scan import Scan
from moodwatch.store.search import Search, find_mentions, match
from moodwatch.store.search_index import build_block, missing_blocks
from moodwatch.store.writer import write_batch
from moodwatch.web.queries import cursor

PAGE_LIMIT_MS, METRICS_LIMIT_MS = 300, 100
SAMPLE_MENTIONS = 200_000
INCIDENT_MENTIONS = 5_000
REPEATS = 5
HISTORIES = {"one": timedelta(days=365), "many": timedelta(days=30)}
STREAMS: dict[str, Callable[[random.Random], tuple[str, str]]] = {
    # One subject holds nearly everything.
    "one": lambda chance: ("app-0" if chance.random() < 0.97 else f"app-{chance.randint(1, 4)}", "play"),
    # As many pairs of subject and source as a store takes.
    "many": lambda chance: (f"app-{chance.randrange(500)}", chance.choice(("play", "appstore"))),
}
REQUESTS = {
    "Overview": "/",
    "Overview, all time": "/?period=all",
    "Incidents": "/incidents",
    "Incident": "/incidents/{incident}",
    "Releases": "/releases?subject=app-0",
    "Releases, an old version": "/releases?subject=app-0&version=1.3&page=2",
    "Mentions": "/mentions",
    "Commonest word": "/mentions?search=the",
    "One letter": "/mentions?search=e",
    "Four common words": "/mentions?search=the+app+is+not",
    "Rare word": "/mentions?search=kangaroo",
    "Common word and every filter": (
        "/mentions?search=app&subject=app-0&source=play&sentiment=negative&topic=login&version=1.50"
        "&rating=1&since=300d&until=1d"
    ),
    "Filters that match nothing": "/mentions?search=the&sentiment=unscored&rating=3&topic=ads&version=1.7&since=1d",
    "Last page but one": "/mentions?after={deep}",
    "Least certain": "/mentions?queue=uncertain",
    "Against their stars": "/mentions?queue=disagreeing",
    "`/metrics`": "/metrics",
}


def dealt(sample: list[Revision], shape: str, total: int) -> Iterator[Revision]:
    """In time order up to now, over 100 overlapping versions, and ending in an incident on app-0."""
    chance = random.Random(0)
    end, length = to_microseconds(datetime.now(UTC)), HISTORIES[shape] // timedelta(microseconds=1)
    complaints = [revision for revision in sample if revision.sentiment == "negative"]
    for number, revision in enumerate(islice(cycle(sample), total)):
        subject, source = STREAMS[shape](chance)
        if number >= total - INCIDENT_MENTIONS:
            subject, revision = "app-0", chance.choice(complaints) if chance.random() < 0.7 else revision
        when = end - length * (total - number) // total
        version = max(100 * number // total - int(chance.expovariate(0.3)), 0)
        yield revision._replace(
            id=f"{chance.getrandbits(128):032x}",
            subject=subject,
            source=source,
            version=f"1.{version}",
            created_at=when,
            updated_at=None,
            revised_at=when,
        )


def build(path: Path, source: Path, shape: str, total: int) -> None:
    with Store(source, create=False) as store, store.reading() as connection:
        sample = list(find_mentions(connection, Search(limit=SAMPLE_MENTIONS)))
    random.Random(0).shuffle(sample)
    revisions, topics = dealt(sample, shape, total), Topics({})
    with Store(path) as store:
        while batch := list(islice(revisions, 20_000)):
            with store.writing() as connection:
                write_batch(connection, batch)
        catch_up(store, Settings())
        began = time.process_time()
        for block in missing_blocks(store, topics):
            build_block(store, block, topics)
        print(f"{shape}: indexing took {time.process_time() - began:.0f} s of CPU", file=sys.stderr)


def milliseconds(client: httpx.Client, path: str) -> float:
    began = time.monotonic()
    client.get(path, headers={"Accept": "text/html"}).raise_for_status()
    return 1000 * (time.monotonic() - began)


def measure(path: Path) -> dict[str, list[float]]:
    """Each request's first time comes from a server that has answered no page before."""
    with Store(path) as store, store.reading() as connection:
        everything = match(Scan(connection), Search()).total
        deep = match(Scan(connection), Search(limit=everything - 50)).more_after
    times = {}
    for name, template in REQUESTS.items():
        with serving(path) as client:
            incidents = client.get("/api/incidents?subject=app-0").json()
            require(incidents, "the detector found no incident")
            request = template.format(incident=incidents[0]["id"], deep=cursor(deep))
            times[name] = [milliseconds(client, request) for _ in range(1 + REPEATS)]
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--mentions", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="build the stores here, or use those already here")
    arguments = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for shape in STREAMS:
            path = (arguments.keep or Path(folder)) / f"{shape}.db"
            if not path.exists():
                build(path, arguments.store, shape, arguments.mentions)
            results.append(measure(path))
    print("| Milliseconds: first, then median | One large subject | 1,000 pairs |\n|---|---|---|")
    slow = []
    for name in REQUESTS:
        pairs = [(times[name][0], statistics.median(times[name][1:])) for times in results]
        print(f"| {name} | {' | '.join(f'{first:.0f}, {median:.0f}' for first, median in pairs)} |")
        if max(map(max, pairs)) >= (METRICS_LIMIT_MS if "metrics" in name else PAGE_LIMIT_MS):
            slow.append(name)
    require(not slow, f"too slow: {', '.join(slow)}")


if __name__ == "__main__":
    main()
