"""Times whole commands: on one line, at their usual size, and at ten times that."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace

from benchmarks.figures import Figure, Target
from benchmarks.processes import MOODWATCH, run, serving
from benchmarks.workload import STORED_MENTIONS, SUBJECTS, Workload, write_file
from moodwatch.mention import Mention

FILE_ROWS = 10_000
TRAINING_ROWS = 2_000
FORMATS = ("csv", "tsv", "json", "jsonl", "jsonl.gz", "parquet", "xlsx", "txt")
NO_FASTER_THAN_INPUT = Target(10, at_most=True)
# `release` gives its verdict as its exit status.
_FINE_STATUSES = (0, 3, 4)
_READ = "import sys, moodwatch.ingest.files as files; sum(1 for _ in files.read_mentions(sys.argv[1]))"


def start_up(workload: Workload) -> Iterator[Figure]:
    with workload.folder() as folder:
        (line := folder / "line.txt").write_text("It crashes whenever I open it.\n")
        for name, arguments, target in (
            ("`score` on one line", ["score", line], Target(1, 0.5, at_most=True)),
            ("`--help`", ["--help"], Target(0.3, 0.15, at_most=True)),
        ):
            seconds = statistics.median(run(*MOODWATCH, *arguments).wall_seconds for _ in range(9))
            yield Figure(f"{name}, whole process", seconds, "s", target, "median of 9")


def growth(workload: Workload) -> Iterator[Figure]:
    with workload.folder() as folder:
        sizes = _tenfold(workload.size(FILE_ROWS))
        histories = {size: list(workload.history(size)) for size in sizes}
        for format in FORMATS:
            # Without ids, which is the reader's hardest case.
            files = {
                size: write_file(folder / f"{size}.{format}", (replace(row, id="") for row in history))
                for size, history in histories.items()
            }
            yield _grown(f"reading {format}", {n: [sys.executable, "-c", _READ, files[n]] for n in sizes})

        files = {size: write_file(folder / f"{size}.csv", history) for size, history in histories.items()}
        stores = {size: folder / f"{size}.db" for size in sizes}
        yield _command("score", {size: [files[size]] for size in sizes})
        yield _command("import", {size: [files[size], "--store", stores[size]] for size in sizes})
        yield _command("backtest", {size: [files[size]] for size in sizes})
        yield from _on_stores(workload, sizes[1], stores[sizes[1]])
        yield _training(workload, folder)


def _on_stores(workload: Workload, small_size: int, small_store: Path) -> Iterator[Figure]:
    with workload.full_store() as full_store:
        stores = {small_size: small_store, workload.size(STORED_MENTIONS): full_store}
        for name, *arguments in (["mentions"], ["release", SUBJECTS[0]], ["incidents"]):
            yield _command(name, {size: [*arguments, "--store", store] for size, store in stores.items()})
        with serving(full_store) as client:
            texts = cycle(review.text for review in workload.distinct)

            def post(count: int) -> None:
                body = [{"text": text} for text in islice(texts, count)]
                client.post("/api/mentions", json=body).raise_for_status()

            yield _request("`GET /metrics`", lambda: client.get("/metrics").raise_for_status())
            yield _request("`POST /api/mentions`, one", lambda: post(1))
            yield _request("`POST /api/mentions`, 1,000", lambda: post(1_000))


def _training(workload: Workload, folder: Path) -> Figure:
    arguments: dict[int, list[object]] = {}
    for size in _tenfold(max(200, workload.size(TRAINING_ROWS))):
        rows = (Mention(text=review.text, rating=review.rating) for review in workload.distinct[:size])
        file = write_file(folder / f"labels-{size}.csv", rows)
        arguments[size] = [
            file,
            "--from",
            "shipped",
            "--epochs",
            2,
            "--device",
            "cpu",
            "--out",
            folder / f"{size}",
        ]
    # One thread, since PyTorch's idle threads spin, which would count as work.
    train = ["env", "OMP_NUM_THREADS=1", *MOODWATCH, "train"]
    return _grown("`train`", {size: [*train, *each] for size, each in arguments.items()})


def _tenfold(size: int) -> list[int]:
    return [size, 10 * size]


def _command(name: str, arguments: dict[int, list[object]]) -> Figure:
    return _grown(f"`{name}`", {size: [*MOODWATCH, name, *each] for size, each in arguments.items()})


def _grown(name: str, commands: dict[int, Sequence[object]]) -> Figure:
    usages = {size: run(*command, statuses=_FINE_STATUSES) for size, command in commands.items()}
    (few, small), (many, large) = usages.items()
    each = (large.cpu_seconds - small.cpu_seconds) / (many - few) * 1e6
    sizes = (
        f"{n:,} in {usage.wall_seconds:.2f} s, {usage.peak_megabytes:.0f} MB" for n, usage in usages.items()
    )
    detail = f"{'; '.join(sizes)}; {each:,.0f} CPU µs for each further row"
    return Figure(
        f"Ten times the rows: {name}",
        large.cpu_seconds / small.cpu_seconds,
        "x",
        NO_FASTER_THAN_INPUT,
        detail,
    )


def _request(name: str, send: Callable[[], object]) -> Figure:
    durations = []
    for _ in range(21):
        began = time.monotonic()
        send()
        durations.append(time.monotonic() - began)
    return Figure(name, 1000 * statistics.median(durations), "ms", detail="median of 21, on the full store")
