"""Times every page, the hardest searches and /metrics on a large store.

python -m benchmarks.pages STORE [--deal one|many]

STORE is a file of a million real reviews, which is left as it is. Its copy gets an incident on its largest
subject. `--deal` first deals its mentions out again: to one subject that holds nearly everything, or to as
many pairs of subject and source as a store takes. The exit status is 1 if a request is too slow.
"""

import argparse
import random
import shutil
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import httpx

from benchmarks.processes import require, serving
from moodwatch.mention import to_microseconds
from moodwatch.settings import Settings
from moodwatch.signals.detection import catch_up
from moodwatch.signals.overview import ranked_subjects
from moodwatch.signals.topics import Topics
from moodwatch.store.database import Store
from moodwatch.store.matching import match
from moodwatch.store.revision import Revision
from moodwatch.store.scan import Scan
from moodwatch.store.search import Search, find_mentions
from moodwatch.store.search_index import build_block, missing_blocks
from moodwatch.store.writer import write_batch
from moodwatch.web.queries import cursor

PAGE_LIMIT_MS, METRICS_LIMIT_MS = 300, 100
INCIDENT_MENTIONS = 5_000
REPEATS = 3
# How long a history, and who gets each mention.
DEALS: dict[str, tuple[timedelta, Callable[[random.Random], tuple[str, str]]]] = {
    "one": (
        timedelta(days=365),
        lambda chance: (f"app-{chance.choices(range(5), (96, 1, 1, 1, 1))[0]}", "play"),
    ),
    "many": (
        timedelta(days=30),
        lambda chance: (f"app-{chance.randrange(500)}", chance.choice(("play", "x"))),
    ),
}
# Each group has a server of its own, so its first request is that server's first page.
REQUESTS = (
    {"Overview": "/", "Overview, all time": "/?period=all", "Incidents": "/incidents"},
    {"Incident": "/incidents/{incident}"},
    {"`/metrics`": "/metrics"},
    {
        "Releases": "/releases?subject={subject}",
        "An old release": "/releases?subject={subject}&version={version}",
    },
    {
        "Commonest word": "/mentions?search=the",
        "Rare word": "/mentions?search=kangaroo",
        "One letter": "/mentions?search=e",
        "Four common words": "/mentions?search=the+app+is+not",
        "A sentence": "/mentions?search=cannot+log+in+after+update",
        "A word and every filter": "/mentions?search=app&subject={subject}&source=play&sentiment=negative"
        "&topic=login&version={version}&rating=1&since=900d&until=1d",
        "Filters that match nothing": "/mentions?search=the&topic=ads&version={version}&rating=3&since=1m",
        "Mentions, first page": "/mentions",
        "Mentions, last page": "/mentions?after={deep}",
        "Least certain": "/mentions?queue=uncertain",
        "Against their stars": "/mentions?queue=disagreeing",
    },
)


def write(store: Store, revisions: Iterator[Revision]) -> None:
    while batch := list(islice(revisions, 20_000)):
        with store.writing() as connection:
            write_batch(connection, batch)


def moved(revision: Revision, id: str, when: int) -> Revision:
    return revision._replace(id=id, created_at=when, updated_at=None, revised_at=when)


def dealt(source: Store, deal: str) -> Iterator[Revision]:
    """In time order up to now, over 100 versions that overlap."""
    chance, (history, stream) = random.Random(0), DEALS[deal]
    end, length = to_microseconds(datetime.now(UTC)), history // timedelta(microseconds=1)
    with source.reading() as connection:
        total = match(Scan(connection), Search(limit=0)).total
        for number, revision in enumerate(find_mentions(connection, Search())):
            subject, source_name = stream(chance)
            version = max(100 * number // total - int(chance.expovariate(0.3)), 0)
            revision = revision._replace(subject=subject, source=source_name, version=f"1.{version}")
            yield moved(revision, str(number), end - length * (total - number) // total)


def prepare(store: Store) -> dict[str, object]:
    """Adds the incident and builds the index. Returns what the requests need to know."""
    now = datetime.now(UTC)
    with store.reading() as connection:
        subject = ranked_subjects(connection, [], now)[0]
        complaints = Search(sentiment="negative", limit=INCIDENT_MENTIONS)
        angry = [one._replace(subject=subject) for one in find_mentions(connection, complaints)]
    end = to_microseconds(now)
    write(store, (moved(one, f"angry-{age}", end - age * 1_000_000) for age, one in enumerate(angry)))
    catch_up(store, Settings())
    began, topics = time.process_time(), Topics({})
    for block in missing_blocks(store, topics):
        build_block(store, block, topics)
    seconds = time.process_time() - began
    with store.reading() as connection:
        total = match(Scan(connection), Search(limit=0)).total
        deep = match(Scan(connection), Search(limit=total - 25)).more_after
        old = Search(subject=subject, until=now - timedelta(days=20), limit=100)
        ((version, _),) = Counter(one.version for one in find_mentions(connection, old)).most_common(1)
    print(f"{total:,} mentions, indexed in {seconds:.0f} s of CPU.\n")
    return {"subject": subject, "version": version, "deep": cursor(deep)}


def milliseconds(client: httpx.Client, path: str) -> float:
    began = time.monotonic()
    client.get(path, headers={"Accept": "text/html"}).raise_for_status()
    return 1000 * (time.monotonic() - began)


def measure(path: Path, known: dict[str, object]) -> None:
    print("| Request | First | Median of the next three |\n|---|---|---|")
    slow = []
    for group in REQUESTS:
        with serving(path) as client:
            incidents = client.get("/api/incidents", params={"subject": known["subject"]}).json()
            require(incidents, "the detector found no incident")
            for name, template in group.items():
                request = template.format(incident=incidents[0]["id"], **known)
                first, *later = (milliseconds(client, request) for _ in range(1 + REPEATS))
                median = statistics.median(later)
                print(f"| {name} | {first:.0f} ms | {median:.0f} ms |", flush=True)
                if max(first, median) >= (METRICS_LIMIT_MS if request == "/metrics" else PAGE_LIMIT_MS):
                    slow.append(name)
    require(not slow, f"too slow: {', '.join(slow)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--deal", choices=DEALS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(arguments.store, Path(folder, "copy.db")))
        if arguments.deal:
            with Store(path) as source, Store(path := Path(folder, "dealt.db")) as store:
                write(store, dealt(source, arguments.deal))
        with Store(path) as store:
            known = prepare(store)
        measure(path, known)


if __name__ == "__main__":
    main()
