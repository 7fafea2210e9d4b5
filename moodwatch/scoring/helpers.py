"""Threads that run the network while their caller gets on with the Python around it.

They need the interpreter's lock only between batches. Threads that also cleaned texts or wrote rows would
keep taking it from each other, which costs a tenth more CPU time and gains less.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TypeVar

T = TypeVar("T")


def start_jobs(jobs: Sequence[Callable[[], T]], helpers: int) -> Callable[[], list[T]]:
    """What it returns gives the results, in order, after doing itself the jobs that nobody has begun."""
    futures: list[Future[T]] = []
    # Once the main thread has ended, a pool takes no more.
    with suppress(RuntimeError):
        for job in jobs if helpers else ():
            futures.append(_pool(helpers, os.getpid()).submit(job))

    def finish() -> list[T]:
        last_first = reversed(range(len(jobs)))
        own = {
            place: jobs[place]() for place in last_first if place >= len(futures) or futures[place].cancel()
        }
        return [own[place] if place in own else futures[place].result() for place in range(len(jobs))]

    return finish


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads, "scoring")
