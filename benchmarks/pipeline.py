"""Rate, latency and memory of the path into a store that already holds a million mentions."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from statistics import mean, median, median_low

import numpy as np

from benchmarks.consumers import TEXTBOOK, WORKER, Consumer, consuming, quix, singly
from benchmarks.figures import Figure, Target
from benchmarks.processes import MOODWATCH, Usage, megabytes, run, say
from benchmarks.workload import Workload, as_mentions, write_file
from moodwatch.mention import Mention
from moodwatch.records import envelopes
from moodwatch.scoring.scorer import Scorer
from moodwatch.stream.embedded import BATCH_ITEMS

MENTIONS = 300_000
ROUNDS = 5
# Fewer for the slower ways.
SINGLE_RECORDS = 100_000
TEXTBOOK_RECORDS = 4_000
LATENCY_SECONDS = 15
# The broker and the publisher share the worker's cores, and more frequent sends would mostly time them.
LATENCY_TICK_SECONDS = 0.05
MEMORY_MENTIONS = 10_000_000
MEMORY_STEPS = 100

SHARE_OF_SCORER = Target(50, 70)
PER_CPU_SECOND = "per CPU s"


def rates(workload: Workload, broker: str) -> Iterator[Figure]:
    """With repeated texts removed."""
    mentions = workload.arrivals(workload.distinct[: workload.size(MENTIONS)])
    figures = _beside_scorer(workload, broker, mentions, "", SHARE_OF_SCORER)
    yield from figures.values()
    worker = figures["Worker"]

    def measure(name: str, command: Sequence[object], records: list[bytes], count: int) -> Figure:
        return _rate(name, count, _digest(command, workload, broker, records, count))

    packed, singles = list(envelopes(mentions)), singly(mentions[: workload.size(SINGLE_RECORDS)])
    few = singles[: workload.size(TEXTBOOK_RECORDS)]
    yield (one_each := measure("Worker, one mention a record", WORKER, singles, len(singles)))
    yield (textbook := measure("Textbook agent", TEXTBOOK, few, len(few)))
    yield Figure("Worker, beside the textbook agent", worker.value / textbook.value, "x", Target(8, 15))
    yield Figure("The same, one mention a record", one_each.value / textbook.value, "x", Target(3, 5))

    envelopes_per_batch = max(1, round(BATCH_ITEMS * len(packed) / len(mentions)))
    yield (peer := measure("Quix Streams", quix(workload.cache, envelopes_per_batch), packed, len(mentions)))
    yield Figure("Worker, beside Quix Streams", worker.value / peer.value, "x")
    command = quix(workload.cache, BATCH_ITEMS)
    yield (peer := measure("Quix Streams, one mention a record", command, singles, len(singles)))
    yield Figure("Worker, beside Quix Streams, one mention a record", one_each.value / peer.value, "x")


def rates_with_repeats(workload: Workload, broker: str) -> Iterator[Figure]:
    """The scorer reads a repeated text once a batch, while the store writes each mention."""
    mentions = workload.arrivals(workload.with_repeats[: workload.size(MENTIONS)])
    yield from _beside_scorer(workload, broker, mentions, "With repeats: ", None).values()


def latency(workload: Workload, broker: str) -> Iterator[Figure]:
    for name, pack in (("envelopes", envelopes), ("one mention a record", singly)):
        with consuming(WORKER, workload, broker, one_each=pack is singly) as consumer:
            reviews = cycle(workload.distinct)
            backlog = workload.arrivals(list(islice(reviews, workload.size(SINGLE_RECORDS))))
            full_rate = len(backlog) / consumer.digest(list(pack(backlog)), len(backlog)).wall_seconds
            per_tick = max(1, round(full_rate / 2 * LATENCY_TICK_SECONDS))
            ticks = workload.size(round(LATENCY_SECONDS / LATENCY_TICK_SECONDS))
            mentions = workload.arrivals(list(islice(reviews, ticks * per_tick)))
            middle, p99 = np.percentile(_delays_seconds(consumer, mentions, per_tick, pack), [50, 99]) * 1000
        detail = f"median {middle:.0f} ms, at {per_tick / LATENCY_TICK_SECONDS:,.0f} a second"
        yield Figure(f"Publish to stored, p99, {name}", p99, "ms", Target(500, 100, at_most=True), detail)


def memory(workload: Workload, broker: str) -> Iterator[Figure]:
    """Every id is new, and a text comes again only after all the others."""
    per_step = workload.size(MEMORY_MENTIONS // MEMORY_STEPS)
    reviews, peaks = cycle(workload.distinct), []
    with consuming(WORKER, workload, broker) as consumer:
        first = consumer.stored()
        for step in range(MEMORY_STEPS):
            texts = islice(reviews, per_step)
            consumer.send(envelopes(as_mentions(texts, datetime.now(UTC), timedelta(0))))
            # A step behind, so that the worker always has a backlog.
            consumer.wait_until(first + (step + (step == MEMORY_STEPS - 1)) * per_step)
            if step % 10 == 9:
                peaks.append(megabytes(consumer.process, "VmHWM"))
                say(f"{consumer.stored() - first:,} mentions: peak {peaks[-1]:.0f} MB")
    name = f"Worker's peak memory over {per_step * MEMORY_STEPS:,} mentions"
    detail = f"after each tenth: {', '.join(f'{peak:.0f}' for peak in peaks)}"
    yield Figure(name, peaks[-1], "MB", Target(500, 300, at_most=True), detail)
    yield Figure(
        "The same, beside its peak at half way", peaks[-1] / peaks[4], "x", Target(1.1, at_most=True)
    )


def _beside_scorer(
    workload: Workload, broker: str, mentions: Sequence[Mention], prefix: str, target: Target | None
) -> dict[str, Figure]:
    """Medians of rounds. A shared host's speed drifts, so each run is set beside the scorer's around it."""
    packed, count = list(envelopes(mentions)), len(mentions)
    runs: dict[str, list[tuple[Usage, float]]] = {"`import` of CSV": [], "Worker": []}
    alone, on_all_cores = [_scorer_seconds(mentions, threads=1)], []

    def note(name: str, usage: Usage) -> None:
        alone.append(_scorer_seconds(mentions, threads=1))
        runs[name].append((usage, 100 * mean(alone[-2:]) / usage.cpu_seconds))

    for round_number in range(ROUNDS if target else 1):
        with workload.full_store() as store:
            file = write_file(store.with_name("reviews.csv"), mentions)
            # The whole process counts, its start-up too.
            command = (*MOODWATCH, "import", file, "--store", store, "--device", "cpu")
            note("`import` of CSV", run(*command))
            if round_number == 0:
                again = run(*command)
        note("Worker", _digest(WORKER, workload, broker, packed, count))
        on_all_cores.append(_scorer_seconds(mentions, threads=None))

    figures = {
        name: Figure(prefix + name, count / median(seconds), PER_CPU_SECOND, detail=_about(mentions))
        for name, seconds in (("`Scorer` alone", alone), ("`Scorer` alone, on all cores", on_all_cores))
    }
    for name, results in runs.items():
        usages, shares = zip(*results, strict=True)
        figures[name] = _rate(prefix + name, count, median_low(usages))
        detail = f"round by round: {', '.join(f'{share:.0f}' for share in shares)}"
        figures[f"{name} share"] = Figure(
            f"{prefix}{name}, beside `Scorer`", median(shares), "%", target, detail
        )
    return figures | {"again": _rate(f"{prefix}`import` of the same file again", count, again)}


def _scorer_seconds(mentions: Sequence[Mention], threads: int | None) -> float:
    scorer, texts = Scorer(device="cpu", threads=threads), [mention.text for mention in mentions]
    scorer.score(texts[:BATCH_ITEMS])
    began = time.process_time()
    for start in range(0, len(texts), BATCH_ITEMS):
        scorer.score(texts[start : start + BATCH_ITEMS])
    return time.process_time() - began


def _digest(
    command: Sequence[object], workload: Workload, broker: str, records: Sequence[bytes], mentions: int
) -> Usage:
    with consuming(command, workload, broker, one_each=len(records) == mentions) as consumer:
        return consumer.digest(records, mentions)


def _delays_seconds(
    consumer: Consumer,
    mentions: list[Mention],
    per_tick: int,
    pack: Callable[[list[Mention]], Iterable[bytes]],
) -> list[float]:
    """Counted from when each was due to be sent, so that a publisher that falls behind hides nothing."""
    ticks = [list(pack(mentions[start : start + per_tick])) for start in range(0, len(mentions), per_tick)]
    before, began = consumer.stored(), time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(consumer.wait_until, before + len(mentions), 0.01)
        for tick, records in enumerate(ticks):
            time.sleep(max(0, began + tick * LATENCY_TICK_SECONDS - time.monotonic()))
            consumer.send(records)
        times, counts = zip(*watching.result(), strict=True)
    due = {each.id: began + place // per_tick * LATENCY_TICK_SECONDS for place, each in enumerate(mentions)}
    rows = consumer.database.execute("SELECT number, id FROM mentions WHERE number > ?", (before,))
    return [times[bisect_left(counts, number)] - due[mention_id] for number, mention_id in rows]


def _rate(name: str, mentions: int, usage: Usage) -> Figure:
    detail = f"{mentions / usage.wall_seconds:,.0f} a second, {usage.peak_megabytes:.0f} MB"
    return Figure(name, mentions / usage.cpu_seconds, PER_CPU_SECOND, detail=detail)


def _about(mentions: Sequence[Mention]) -> str:
    texts = [mention.text for mention in mentions]
    mean_length = sum(map(len, texts)) / len(texts)
    return f"{len(texts):,} reviews, {len(set(texts)):,} distinct, mean {mean_length:.0f} characters"
