"""Measures moodwatch beside its peers, and prints each figure against its targets. Linux only.

    python -m benchmarks.run DATA [PART...]

DATA is the folder of public data sets. With no PART, it runs them all. The first run downloads the
peers and fills a store; both are kept. The exit status is 1 if a part fails or a must is missed.
"""

import argparse
import compileall
import json
import os
import re
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import moodwatch
from benchmarks import commands, pipeline
from benchmarks.figures import Figure, Target, row, table
from benchmarks.processes import require, say
from benchmarks.workload import Workload
from tests.kafka_broker import kafka_broker

PARTS = ("scoring", "start-up", "growth", "pages", "rates", "repeats", "latency", "memory")


def scoring(workload: Workload) -> Iterator[Figure]:
    plot = workload.cache / "accuracy-against-speed.png"
    command = _module("scoring", workload.data, "--peers", workload.cache / "distilbert", "--plot", plot)
    output = subprocess.check_output(command, text=True)
    print(output, flush=True)
    rates = {}
    for name, digits in re.findall(r"^\| (.+?) \| ([\d,]+) \|", output, re.MULTILINE):
        rates[name] = int(digits.replace(",", ""))
        yield Figure(f"Reviews and tweets: {name}", rates[name], pipeline.PER_CPU_SECOND)
    for peer, target in (("DistilBERT", Target(130, 200)), ("VADER", Target(0.7, 1)), ("TF-IDF", None)):
        rate = next(rate for name, rate in rates.items() if name.startswith(peer))
        yield Figure(f"`Scorer`, beside {peer}", rates["Scorer"] / rate, "x", target)


def pages(workload: Workload) -> Iterator[Figure]:
    """It prints a table of its own, and fails if a page is too slow."""
    with workload.full_store() as store:
        subprocess.run(_module("pages", store), check=True)
    return iter(())


def _module(name: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes; 0.02 is a rehearsal")
    parser.add_argument("--cache", type=Path, default=Path("runs/bench"), help="default: %(default)s")
    parser.add_argument("--json", type=Path, help="default: a new file in the cache")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PARTS)}")
    require(arguments.data.is_dir(), f"{arguments.data} is not a folder")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    # So that the broker and the workers are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # As installing does, or under PYTHONDONTWRITEBYTECODE every start would compile the package.
    compileall.compile_dir(Path(moodwatch.__file__).parent, quiet=1)
    workload = Workload(arguments.data, arguments.cache, arguments.scale)
    results = arguments.json or workload.cache / time.strftime("results-%Y%m%d-%H%M%S.json")
    figures: list[tuple[str, Figure]] = []
    failed: list[str] = []
    report = {"scale": arguments.scale, "cores": os.cpu_count(), "load_before": os.getloadavg()[0]}
    with ExitStack() as stack:

        @cache
        def broker() -> str:
            return stack.enter_context(kafka_broker(stack.enter_context(workload.folder()))).address

        parts: dict[str, Callable[[], Iterator[Figure]]] = {
            "scoring": lambda: scoring(workload),
            "start-up": lambda: commands.start_up(workload),
            "growth": lambda: commands.growth(workload),
            "pages": lambda: pages(workload),
            "rates": lambda: pipeline.rates(workload, broker()),
            "repeats": lambda: pipeline.rates_with_repeats(workload, broker()),
            "latency": lambda: pipeline.latency(workload, broker()),
            "memory": lambda: pipeline.memory(workload, broker()),
        }
        for part in arguments.parts or PARTS:
            say(f"part: {part}")
            try:
                for figure in parts[part]():
                    say(row(figure))
                    figures.append((part, figure))
            # One part's failure must not cost the others' figures.
            except (Exception, SystemExit):
                traceback.print_exc()
                failed.append(part)
            entries = [{"part": part, **figure.as_json()} for part, figure in figures]
            results.write_text(json.dumps(report | {"failed": failed, "figures": entries}, indent=1))

    print(f"\n{table(figure for _, figure in figures)}\n\nAlso in {results}")
    require(not failed, f"these parts did not finish: {', '.join(failed)}")
    require(all(figure.verdict != "MISSED" for _, figure in figures), "a must was missed")


if __name__ == "__main__":
    main()
