"""Shows how far a long read has come: a bar on a terminal, an occasional log line elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack

from moodwatch.ingest.files.records import Record

logger = logging.getLogger(__name__)

_ROWS_PER_UPDATE = 1000
_BAR_DELAY_SECONDS = 1.0
_LOG_INTERVAL_SECONDS = 15.0


def with_progress(
    records: Iterator[Record], name: str, fraction_read: Callable[[], float | None]
) -> Generator[Record, None, None]:
    on_terminal = sys.stderr.isatty()
    due = time.monotonic() + (_BAR_DELAY_SECONDS if on_terminal else _LOG_INTERVAL_SECONDS)
    update_bar = None
    with ExitStack() as stack:
        for rows, record in enumerate(records, 1):
            yield record
            if rows % _ROWS_PER_UPDATE or time.monotonic() < due:
                continue
            fraction = fraction_read()
            if on_terminal:
                update_bar = update_bar or _start_bar(stack, name, has_total=fraction is not None)
                update_bar(rows, fraction)
            else:
                logger.info("%s: %s rows read%s", name, f"{rows:,}", f", {fraction:.0%}" if fraction else "")
                due = time.monotonic() + _LOG_INTERVAL_SECONDS


def _start_bar(stack: ExitStack, name: str, *, has_total: bool) -> Callable[[int, float | None], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(name, total=1 if has_total else None)
    stack.enter_context(bar)
    return lambda rows, fraction: bar.update(task, completed=fraction, description=f"{name}: {rows:,} rows")
