"""Times the command line and HTTP on small and large inputs made from a file of real reviews.

python benchmarks/interfaces.py REVIEWS_FILE [--rows 1000000]
"""

import argparse
import csv
import random
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

from processes import finish, serving, start

from moodwatch.ingest.files import read_mentions
from moodwatch.mention import Mention

HISTORY = timedelta(days=90)


def write_reviews(file: Path, reviews: list[Mention], rows: int) -> Path:
    """In time order up to now, with random ids as stores give."""
    began = datetime.now(UTC) - HISTORY
    with file.open("w", newline="", encoding="utf-8") as output:
        writer = csv.writer(output)
        writer.writerow(("id", "text", "rating", "version", "created_at"))
        for number, review in enumerate(islice(cycle(reviews), rows)):
            created_at = (began + HISTORY * (number / rows)).isoformat()
            writer.writerow(
                (uuid.uuid4(), review.text, review.rating, f"4.{12 * number // rows}", created_at)
            )
    return file


def command(name: str, *arguments: object) -> None:
    began = time.monotonic()
    usage = finish(start(*arguments))
    print(f"| {name} | {time.monotonic() - began:.2f} s | {usage.peak_megabytes:.0f} MB |", flush=True)


def request(name: str, send: Callable[[int], object], times: int) -> None:
    durations = []
    for number in range(times):
        began = time.monotonic()
        send(number)
        durations.append(time.monotonic() - began)
    print(f"| {name} | {1000 * statistics.median(durations):.0f} ms | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    reviews = [row for row in read_mentions(arguments.file) if isinstance(row, Mention)]
    # A steady stream, whatever the file's own order.
    random.Random(0).shuffle(reviews)
    with tempfile.TemporaryDirectory() as name:
        folder, tenth = Path(name), arguments.rows // 10
        files = {
            rows: write_reviews(folder / f"{rows}.csv", reviews, rows) for rows in (1, tenth, arguments.rows)
        }
        command("`--help`", "--help")
        for rows in (1, tenth):
            command(f"`score`, rows: {rows:,}", "score", files[rows])
        for rows, file in files.items():
            store = folder / f"{rows}.db"
            command(f"`import`, rows: {rows:,}", "import", file, "--store", store)
        command("`mentions`, all of that store", "mentions", "--store", store)
        command("`mentions --search`, no match", "mentions", "--search", "zzzzqq", "--store", store)
        command("`incidents`, detecting from nothing", "incidents", "--store", store)
        command("`release`", "release", "default", "--store", store)
        with serving(store) as client:

            def post(first: int, count: int) -> None:
                body = [{"text": review.text} for review in islice(cycle(reviews), first, first + count)]
                client.post("/api/mentions", json=body).raise_for_status()

            request("`GET /metrics`", lambda _: client.get("/metrics").raise_for_status(), 51)
            request("`POST /api/mentions`, one", lambda number: post(number, 1), 201)
            request("`POST /api/mentions`, 1,000", lambda number: post(1000 * number, 1000), 21)


if __name__ == "__main__":
    main()
