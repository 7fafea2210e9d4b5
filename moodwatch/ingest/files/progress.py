"""Shows how far a long read has come: a bar on a terminal, an occasional log line elsewhere."""

import logging
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

logger = logging.getLogger(__name__)

# So a pipe that only trickles shows nothing.
_ROWS_PER_UPDATE = 1000
_BAR_DELAY_SECONDS = 1.0
_LOG_INTERVAL_SECONDS = 15.0


class Progress(ExitStack):
    def __init__(self, name: str, fraction_read: Callable[[], float | None]) -> None:
        super().__init__()
        self._name = name
        self._fraction_read = fraction_read
        self._on_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (_BAR_DELAY_SECONDS if self._on_terminal else _LOG_INTERVAL_SECONDS)
        self._update_bar: Callable[[int, float | None], None] | None = None
        self._rows = 0

    def advance(self, rows: int) -> None:
        self._rows += rows
        if self._rows % _ROWS_PER_UPDATE >= rows or time.monotonic() < self._due:
            return
        fraction = self._fraction_read()
        if self._on_terminal:
            if self._update_bar is None:
                self._update_bar = _start_bar(self, self._name, has_total=fraction is not None)
            self._update_bar(self._rows, fraction)
        else:
            share = f", {fraction:.0%}" if fraction else ""
            logger.info("%s: %s rows read%s", self._name, f"{self._rows:,}", share)
            self._due = time.monotonic() + _LOG_INTERVAL_SECONDS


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
