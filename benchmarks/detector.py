"""Delay and false alarms of the incident detector, beside a plain CUSUM and a fixed threshold.

    python benchmarks/detector.py DATA_FOLDER [--parts replays,shuffles,simulated,apps,speed] [--seed 2027]

DATA_FOLDER holds `replay-*/events.jsonl.xz` and `apps-*/*.jsonl.xz`. Mentions are negative by their stars;
`replays` also runs the shipped model. `simulated` and `speed` need no data.
"""

import argparse
import json
import lzma
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from math import log
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from prometheus_client import generate_latest

from moodwatch import Score, Scorer
from moodwatch.mention import Mention, from_microseconds, star_sentiment, to_microseconds
from moodwatch.settings import Settings
from moodwatch.signals.detection import Detection, wall_clock
from moodwatch.signals.detector import DAY, HOUR, THRESHOLDS, Detector
from moodwatch.signals.incidents import list_incidents
from moodwatch.signals.monitor import Monitor
from moodwatch.signals.releases import judge_release
from moodwatch.store.database import Store
from moodwatch.store.revision import Revision
from moodwatch.store.revisions import Revisions
from moodwatch.store.writer import write_batch
from moodwatch.web.metrics.signals import SignalCollector

Times = NDArray[np.int64]
Flags = NDArray[np.bool_]
Method = Callable[[Times, Flags], list[int]]

ONSETS = {
    "replay-signal-2021-id": ["2021-01-15T21:55"],
    "replay-bimpli-2021-fr": ["2021-11-13", "2022-01-30"],
    "replay-junio-2021-2023": ["2021-07-25"],
    "replay-threads-2023": ["2023-07-06T12:00"],
}
SHUFFLES = 300
RUNS = 15


def moodwatch(times: Times, negative: Flags) -> list[int]:
    instants, firsts, counts = np.unique(times, return_index=True, return_counts=True)
    negatives = np.add.reduceat(negative.astype(int), firsts)
    detector = Detector(THRESHOLDS["normal"])
    ended = filter(None, map(detector.observe, instants.tolist(), counts.tolist(), negatives.tolist()))
    episodes = [*ended, *([detector.open.episode] if detector.open else [])]
    return [alarm.detected_at for episode in episodes for alarm in episode.alarms]


def plain_cusum(times: Times, negative: Flags) -> list[int]:
    """Odds ratios 3 and 8, threshold 9, and a baseline that fades over 1,000 mentions."""
    alarms, low, high, seen, seen_negative = [], 0.0, 0.0, 2.0, 1.0
    for index, is_negative in enumerate(negative.tolist()):
        if index >= 200:
            share = seen_negative / seen
            low = max(0, low + is_negative * log(3) - log(1 + 2 * share))
            high = max(0, high + is_negative * log(8) - log(1 + 7 * share))
            if max(low, high) >= 9:
                alarms.append(int(times[index]))
                low = high = 0
        seen, seen_negative = 0.999 * seen + 1, 0.999 * seen_negative + is_negative
    return alarms


def fixed_threshold(times: Times, negative: Flags) -> list[int]:
    """Fires at 40% negative over 24 hours with at least 5 mentions, and not again until it is under 30%."""
    alarms, firing, count = [], False, 0
    window: deque[tuple[int, bool]] = deque()
    for now, is_negative in zip(times.tolist(), negative.tolist(), strict=True):
        window.append((now, is_negative))
        count += is_negative
        while window[0][0] <= now - DAY:
            count -= window.popleft()[1]
        if not firing and len(window) >= 5 and count >= 0.4 * len(window):
            alarms.append(now)
            firing = True
        elif count < 0.3 * len(window):
            firing = False
    return alarms


METHODS: dict[str, Method] = {
    "moodwatch": moodwatch,
    "plain CUSUM": plain_cusum,
    "fixed 40%": fixed_threshold,
}


def microseconds(text: str) -> int:
    return to_microseconds(datetime.fromisoformat(text).replace(tzinfo=UTC))


def read(paths: Iterable[Path]) -> list[dict[str, Any]]:
    rows = [json.loads(line) for path in paths for line in lzma.decompress(path.read_bytes()).splitlines()]
    return sorted((row for row in rows if row.get("created_at")), key=lambda row: row["created_at"])


def series(rows: list[dict[str, Any]]) -> tuple[Times, Flags]:
    times = np.array([microseconds(row["created_at"]) for row in rows])
    return times, np.array([star_sentiment(row["rating"]) == "negative" for row in rows])


def replays(data: Path, rng: np.random.Generator) -> Iterator[list[object]]:
    yield ["First alarm after the onset", *METHODS, "moodwatch, from the model"]
    scorer = Scorer(device="cpu", threads=1)
    for name, onsets in ONSETS.items():
        rows = read([data / name / "events.jsonl.xz"])
        times, negative = series(rows)
        mentions = [Mention(text=row["text"], rating=row["rating"]) for row in rows]
        counted = Revisions.of(mentions, scorer.score([row["text"] for row in rows]), scorer.model_version)
        by_model = np.array([revision.sentiment == "negative" for revision in counted])
        alarms = [*(method(times, negative) for method in METHODS.values()), moodwatch(times, by_model)]
        for onset in onsets:
            firsts = [next((at for at in each if at >= microseconds(onset)), None) for each in alarms]
            yield [f"{name} {onset}", *(f"{from_microseconds(at):%F %R}" if at else "never" for at in firsts)]
        yield [f"{name}, alarms in all", *map(len, alarms)]


def shuffles(data: Path, rng: np.random.Generator) -> Iterator[list[object]]:
    yield ["False alarms, stars shuffled", "mentions", *METHODS]
    totals = np.zeros(1 + len(METHODS), int)
    for name in ONSETS:
        times, negative = series(read([data / name / "events.jsonl.xz"]))
        copies = [rng.permutation(negative) for _ in range(SHUFFLES)]
        alarms = [sum(len(method(times, copy)) for copy in copies) for method in METHODS.values()]
        totals += (row := [SHUFFLES * len(times), *alarms])
        yield [name, *row]
    yield ["all", *totals]
    yield ["mentions per false alarm", "", *(totals[0] // np.maximum(totals[1:], 1))]


def arrivals(rng: np.random.Generator, count: int, per_day: int) -> Times:
    return np.cumsum(rng.exponential(DAY / per_day, count)).astype(np.int64)


def simulated(data: Path, rng: np.random.Generator) -> Iterator[list[object]]:
    yield ["Median mentions until an alarm", *METHODS]
    for per_day in (5, 500, 50_000):
        for before, after in ((0.02, 0.10), (0.20, 0.30), (0.20, 0.40), (0.20, 0.70), (0.60, 0.80)):
            delays: dict[str, list[Any]] = defaultdict(list)
            for _ in range(RUNS):
                # At least a day of the usual share, which fills the fixed threshold's window.
                onset = max(2_000, per_day)
                times = arrivals(rng, onset + 3_000, per_day)
                negative = rng.random(len(times)) < np.where(np.arange(len(times)) < onset, before, after)
                for name, method in METHODS.items():
                    later = [at for at in method(times, negative) if at >= times[onset]]
                    delays[name].append(np.searchsorted(times, later[0]) - onset + 1 if later else np.inf)
            yield [
                f"{per_day} a day, {before:.0%} to {after:.0%}",
                *(f"{np.median(d):.0f}" for d in delays.values()),
            ]

    yield ["False alarms in 200,000 mentions", *METHODS]
    for per_day in (5, 500, 50_000):
        times = arrivals(rng, 200_000, per_day)
        shares: dict[str, Any] = {f"steady {share:.0%}": share for share in (0.02, 0.2, 0.6)}
        shares["daily cycle 16% to 24%"] = 0.2 + 0.04 * np.sin(2 * np.pi * times / DAY)
        shares["drift 10% to 40%"] = np.linspace(0.1, 0.4, len(times))
        for name, share in shares.items():
            negative = rng.random(len(times)) < share
            yield [f"{per_day} a day, {name}", *(len(method(times, negative)) for method in METHODS.values())]


def apps(data: Path, rng: np.random.Generator) -> Iterator[list[object]]:
    yield ["Alarms on other histories", "mentions", *METHODS]
    for folder in sorted(data.glob("apps-*")):
        by_subject = defaultdict(list)
        for row in read(folder.glob("*.jsonl.xz")):
            by_subject[row["subject"]].append(row)
        for subject, rows in by_subject.items():
            if len(rows) >= 5_000:
                yield [
                    f"{folder.name} {subject}",
                    len(rows),
                    *(len(m(*series(rows))) for m in METHODS.values()),
                ]


def speed(data: Path, rng: np.random.Generator) -> Iterator[list[object]]:
    """A million mentions of one subject over 20 days, the last twelve hours of them an incident."""
    now = to_microseconds(wall_clock())
    times = np.sort(rng.integers(now - 20 * DAY, now, 1_000_000)).tolist()
    chances = rng.random(len(times)).tolist()

    def revision(number: int, at: int, is_negative: bool) -> Revision:
        text = (
            f"It crashes when I open list {number % 977}, and support is slow"
            if is_negative
            else "Works well"
        )
        version = f"4.{20 - (now - at) // DAY}"
        mention = Mention(text=text, id=f"{number:07}", created_at=from_microseconds(at), version=version)
        score = Score("negative" if is_negative else "positive", None, None, None)
        return next(iter(Revisions.of([mention], [score], "made-up")))

    def timed(name: str, work: Callable[[], object]) -> list[object]:
        started = time.process_time()
        work()
        return [name, round(1000 * (time.process_time() - started))]

    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "speed.db")) as store:

        def write(revisions: list[Revision]) -> None:
            with store.writing() as connection:
                write_batch(connection, revisions)

        for start in range(0, len(times), 10_000):
            shares = {n: 0.5 if times[n] > now - 12 * HOUR else 0.2 for n in range(start, start + 10_000)}
            write([revision(n, times[n], chances[n] < share) for n, share in shares.items()])
        yield ["With a million mentions", "CPU ms"]
        detection = Detection(store, THRESHOLDS["normal"])
        yield timed("detect from nothing", lambda: detection.run_pass(now, wall_clock))
        write([revision(len(times), now, True)])
        yield timed("detect after one new mention", lambda: detection.run_pass(now, wall_clock))
        write([revision(len(times) + 1, now - DAY, True)])
        yield timed("detect after one that is a day late", lambda: detection.run_pass(now, wall_clock))
        detection.release()
        monitor = Monitor(store, Settings())
        yield timed("topic and version gauges", monitor.step)
        yield timed("a pass with nothing new", monitor.step)
        yield timed("scrape", lambda: generate_latest(SignalCollector(store)))
        yield timed("an incident's evidence", lambda: list_incidents(store, Settings(), limit=1))
        yield timed("a release verdict", lambda: judge_release(store, Settings(), "default"))


PARTS = {part.__name__: part for part in (replays, shuffles, simulated, apps, speed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", default=",".join(PARTS))
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    for part in arguments.parts.split(","):
        for row in PARTS[part](arguments.data, np.random.default_rng(arguments.seed)):
            print("|", " | ".join(map(str, row)), "|", flush=True)
        print()


if __name__ == "__main__":
    main()
