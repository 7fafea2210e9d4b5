"""Rate, latency and memory of the path into a store that already holds a million mentions."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice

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
# Fewer for the slower ways.
SINGLE_RECORDS = 100_000
TEXTBOOK_RECORDS = 4_000
LATENCY_SECONDS = 15
# The broker and the publisher share the worker's cores, and more frequent sends would mostly time them.
LATENCY_TICK_SECONDS = 0.05
MEMORY_MENTIONS = 10_000_000
MEMORY_STEPS = 100
MEMORY_TEXTS_PER_STEP = 1_000

SHARE_OF_SCORER = Target(50, 70)
PER_CPU_SECOND = "per CPU s"


def rates(workload: Workload, broker: str) -> Iterator[Figure]:
    """With repeated texts removed."""
    mentions = workload.arrivals(workload.distinct[: workload.size(MENTIONS)])
    scorer_rate = _scorer_rate(mentions)
    yield Figure("`Scorer` alone", scorer_rate, PER_CPU_SECOND, detail=_about(mentions))
    yield from _imports(workload, mentions, scorer_rate, "", SHARE_OF_SCORER)

    def measure(name: str, command: Sequence[object], records: list[bytes], count: int) -> Figure:
        with consuming(command, workload, broker) as consumer:
            return _rate(name, count, consumer.digest(records, count))

    packed, singles = list(envelopes(mentions)), singly(mentions[: workload.size(SINGLE_RECORDS)])
    few = singles[: workload.size(TEXTBOOK_RECORDS)]
    yield (worker := measure("Worker", WORKER, packed, len(mentions)))
    yield Figure("Worker, beside `Scorer`", 100 * worker.value / scorer_rate, "%", SHARE_OF_SCORER)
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
    scorer_rate = _scorer_rate(mentions)
    yield Figure("With repeats: `Scorer` alone", scorer_rate, PER_CPU_SECOND, detail=_about(mentions))
    yield from islice(_imports(workload, mentions, scorer_rate, "With repeats: ", None), 2)
    with consuming(WORKER, workload, broker) as consumer:
        usage = consumer.digest(list(envelopes(mentions)), len(mentions))
    yield (worker := _rate("With repeats: worker", len(mentions), usage))
    yield Figure("With repeats: worker, beside `Scorer`", 100 * worker.value / scorer_rate, "%")


def latency(workload: Workload, broker: str) -> Iterator[Figure]:
    for name, pack in (("envelopes", envelopes), ("one mention a record", singly)):
        with consuming(WORKER, workload, broker) as consumer:
            reviews = cycle(workload.distinct)
            backlog = workload.arrivals(list(islice(reviews, workload.size(SINGLE_RECORDS))))
            full_rate = len(backlog) / consumer.digest(list(pack(backlog)), len(backlog)).wall_seconds
            per_tick = max(1, round(full_rate / 2 * LATENCY_TICK_SECONDS))
            ticks = workload.size(round(LATENCY_SECONDS / LATENCY_TICK_SECONDS))
            mentions = workload.arrivals(list(islice(reviews, ticks * per_tick)))
            median, p99 = np.percentile(_delays_seconds(consumer, mentions, per_tick, pack), [50, 99]) * 1000
        detail = f"median {median:.0f} ms, at {per_tick / LATENCY_TICK_SECONDS:,.0f} a second"
        yield Figure(f"Publish to stored, p99, {name}", p99, "ms", Target(500, 100, at_most=True), detail)


def memory(workload: Workload, broker: str) -> Iterator[Figure]:
    """Every id is new, but each step repeats a thousand texts, which spares most of the scoring."""
    per_step = workload.size(MEMORY_MENTIONS // MEMORY_STEPS)
    reviews, peaks = cycle(workload.distinct), []
    with consuming(WORKER, workload, broker) as consumer:
        first = consumer.stored()
        for step in range(MEMORY_STEPS):
            texts = islice(cycle(islice(reviews, MEMORY_TEXTS_PER_STEP)), per_step)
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


def _scorer_rate(mentions: Sequence[Mention]) -> float:
    scorer, texts = Scorer(device="cpu", threads=1), [mention.text for mention in mentions]
    scorer.score(texts[:100])
    began = time.process_time()
    for start in range(0, len(texts), BATCH_ITEMS):
        scorer.score(texts[start : start + BATCH_ITEMS])
    return len(texts) / (time.process_time() - began)


def _imports(
    workload: Workload, mentions: Sequence[Mention], scorer_rate: float, prefix: str, target: Target | None
) -> Iterator[Figure]:
    """The whole process counts, its start-up too."""
    with workload.full_store() as store:
        file = write_file(store.with_name("reviews.csv"), mentions)
        command = (*MOODWATCH, "import", file, "--store", store, "--device", "cpu")
        yield (first := _rate(f"{prefix}`import` of CSV", len(mentions), run(*command)))
        yield Figure(f"{prefix}`import`, beside `Scorer`", 100 * first.value / scorer_rate, "%", target)
        yield _rate(f"{prefix}`import` of the same file again", len(mentions), run(*command))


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
