"""Real reviews, dressed as a store would deliver them, and a store that already holds many."""

import csv
import gzip
import json
import os
import random
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchmarks.processes import require, say
from moodwatch.ingest.files import read_mentions
from moodwatch.mention import Mention, from_microseconds
from moodwatch.scoring.bundle import SHIPPED_MODEL, Bundle
from moodwatch.scoring.scorer import Scorer
from moodwatch.store.database import Store
from moodwatch.stream.embedded import EmbeddedRunner
from moodwatch.stream.processor import Processor

REVIEW_SETS = ("play-top20", "play-top20-extra")
STORED_MENTIONS = 1_000_000
# Made-up names. One subject is much the largest, as in most stores.
SUBJECTS = ["Trailpost"] * 14 + ["Pocketbank"] * 3 + ["Chatter"] * 2 + ["Snapmap"]
HISTORY = timedelta(days=365)
# The store ends this long ago, which leaves the time since for what is added to it.
RECENT = timedelta(days=7)
_VERSION_SECONDS = 15 * 86_400


class Review(msgspec.Struct, gc=False):
    text: str
    rating: float | None = None


class Workload:
    """`scale` multiplies every size. What is slow to make is kept in `cache`."""

    def __init__(self, data: Path, cache: Path, scale: float) -> None:
        self.data, self.cache, self.scale = data, cache, scale
        cache.mkdir(parents=True, exist_ok=True)

    def size(self, full_size: int) -> int:
        return max(20, round(full_size * self.scale))

    @cached_property
    def with_repeats(self) -> list[Review]:
        """As often as people wrote them, so "good" is there thousands of times."""
        saved = self.cache / "reviews.json"
        if not saved.exists():
            files = sorted(file for name in REVIEW_SETS for file in (self.data / name).glob("*.jsonl*"))
            require(files, f"{self.data} has no {' or '.join(REVIEW_SETS)} folder of JSON Lines")
            rows = (row for file in files for row in read_mentions(file) if isinstance(row, Mention))
            reviews = [Review(row.text, row.rating) for row in rows if row.text and row.rating]
            random.Random(0).shuffle(reviews)
            saved.write_bytes(msgspec.json.encode(reviews))
        return msgspec.json.decode(saved.read_bytes(), type=list[Review])

    @cached_property
    def distinct(self) -> list[Review]:
        reviews = list({review.text: review for review in self.with_repeats}.values())
        # Common texts come early in any order that keeps the first of each.
        random.Random(0).shuffle(reviews)
        return reviews

    def history(self, count: int) -> Iterator[Mention]:
        end = datetime.now(UTC) - RECENT
        return as_mentions(islice(cycle(self.with_repeats), count), end - HISTORY, HISTORY / count)

    def arrivals(self, reviews: Sequence[Review]) -> list[Mention]:
        """Later than all that the full store holds."""
        with closing(sqlite3.connect(self._full_store)) as database:
            [(latest,)] = database.execute("SELECT revised_at FROM mentions ORDER BY number DESC LIMIT 1")
        return list(as_mentions(reviews, from_microseconds(latest), RECENT / len(reviews)))

    @contextmanager
    def folder(self) -> Iterator[Path]:
        # Beside the cache, since the system's temporary folder may be in memory.
        with TemporaryDirectory(dir=self.cache, prefix="temporary-") as name:
            yield Path(name).resolve()

    @contextmanager
    def full_store(self) -> Iterator[Path]:
        """A copy to write to."""
        with self.folder() as folder:
            copy = shutil.copyfile(self._full_store, folder / "moodwatch.db")
            # Or the first commit would pay for writing the copy.
            with copy.open("rb") as file:
                os.fsync(file.fileno())
            yield copy

    @cached_property
    def _full_store(self) -> Path:
        count = self.size(STORED_MENTIONS)
        # For one model, since a worker would score another's mentions again.
        path = self.cache / f"store-{count}-{Bundle.read(SHIPPED_MODEL).version}.db"
        if not path.exists():
            say(f"filling a store with {count:,} mentions, once")
            with self.folder() as folder:
                with Store(folder / "new.db") as store:
                    for _ in EmbeddedRunner(Processor(store, Scorer())).consume(self.history(count)):
                        pass
                (folder / "new.db").rename(path)
        # Migrates one that an earlier run left.
        Store(path).close()
        return path


def as_mentions(reviews: Iterable[Review], start: datetime, step: timedelta) -> Iterator[Mention]:
    """In time order, with random ids as long as Google Play's."""
    chance, first, step_seconds = random.Random(), start.timestamp(), step.total_seconds()
    for number, review in enumerate(reviews, 1):
        seconds = int(first + number * step_seconds)
        yield Mention(
            text=review.text,
            id=chance.randbytes(18).hex(),
            subject=chance.choice(SUBJECTS),
            source="play",
            created_at=datetime.fromtimestamp(seconds, UTC),
            rating=int(review.rating or 3),
            version=f"5.{seconds // _VERSION_SECONDS}.0",
            lang="en",
        )


def write_file(path: Path, mentions: Iterable[Mention]) -> Path:
    """In the format that the name says."""
    rows = msgspec.to_builtins(list(mentions))
    header = list(rows[0])
    if path.suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".xlsx":
        import xlsxwriter

        # Like Excel, and unlike openpyxl, it keeps the texts in one table for the whole workbook.
        with xlsxwriter.Workbook(path, {"strings_to_formulas": False, "strings_to_urls": False}) as workbook:
            sheet = workbook.add_worksheet()
            for number, cells in enumerate([header, *(row.values() for row in rows)]):
                sheet.write_row(number, 0, cells)
    else:
        with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="", encoding="utf-8") as file:
            if path.suffix in (".csv", ".tsv"):
                table = csv.DictWriter(file, header, delimiter="," if path.suffix == ".csv" else "\t")
                table.writeheader()
                table.writerows(rows)
            elif path.suffix == ".json":
                file.write(json.dumps(rows))
            elif path.suffix == ".txt":
                file.writelines(" ".join(row["text"].split()) + "\n" for row in rows)
            else:
                file.writelines(json.dumps(row) + "\n" for row in rows)
    return path
