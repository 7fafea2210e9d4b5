"""Times writing and data care on a full store, in both databases.

    python -m benchmarks.store STORE.db

STORE.db is a SQLite store, which is only read. PostgreSQL runs on loopback with its default settings.
"""

import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import select

from moodwatch.mention import to_microseconds
from moodwatch.store.backup import back_up, restore
from moodwatch.store.compaction import clear_forgotten
from moodwatch.store.database import Store
from moodwatch.store.forgetting import forget_mentions
from moodwatch.store.retention import expire_texts
from moodwatch.store.revision import COLUMNS, Revision
from moodwatch.store.writer import write_batch
from tests.postgres_server import postgres_server

BATCH_MENTIONS = 4_000
BATCHES = 10


@contextmanager
def timed(what: str, mentions: int | None = None) -> Iterator[None]:
    started, cpu = time.perf_counter(), time.process_time()
    yield
    seconds = time.perf_counter() - started
    rate = f", {mentions / seconds:,.0f} mentions/s" if mentions else ""
    print(f"  {what}: {seconds:.1f} s ({time.process_time() - cpu:.1f} s of own CPU){rate}", flush=True)


def measure(file: Path, location: str, folder: Path) -> None:
    with timed("restore"):
        print(f"  {restore(file, location):,} mentions")
    with Store(location) as store:
        with store.reading() as connection:
            rows = connection.execute(select(*COLUMNS).limit(BATCH_MENTIONS)).all()
        now = datetime.now(UTC)
        times = dict.fromkeys(("created_at", "revised_at"), to_microseconds(now))
        batches = [
            [Revision._make(row)._replace(id=str(uuid.uuid4()), **times) for row in rows]
            for _ in range(BATCHES)
        ]
        for what in ("write new mentions", "write them again"):
            with timed(what, len(rows) * BATCHES):
                for batch in batches:
                    with store.writing() as connection:
                        write_batch(connection, batch)
        with timed("backup"):
            back_up(store, folder / f"{store.id}.backup")
        with timed("forget one mention"):
            forget_mentions(store, [batches[0][0].id])
            clear_forgotten(store)
        with timed("look for old texts, finding none"):
            expire_texts(store, timedelta(days=36_500), now, threading.Event())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print("SQLite")
        measure(Path(sys.argv[1]), f"{name}/moodwatch.db", Path(name))
        with postgres_server(fsync="on") as server, server.database() as url:
            print("PostgreSQL")
            measure(Path(sys.argv[1]), url, Path(name))
