"""Draws a backtest: negative share over time, with incidents shaded and alarms marked."""

# Matplotlib's date helpers have no annotations.
# mypy: allow-untyped-calls

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sqlalchemy import Connection

from moodwatch.errors import MoodwatchError
from moodwatch.signals.backtest import Alert
from moodwatch.signals.text import for_terminal
from moodwatch.signals.timeline import trailing_shares
from moodwatch.store.history import bucket_counts, busiest_subjects

_MAX_SUBJECTS = 8
_LINE, _INCIDENT = "#0072b2", "#d55e00"


def plot_backtest(connection: Connection, alerts: Sequence[Alert], path: Path) -> None:
    """One panel a subject, those with incidents first. The file's ending chooses its format."""
    candidates = [*(alert.subject for alert in alerts), *busiest_subjects(connection, 0, _MAX_SUBJECTS)]
    subjects = list(dict.fromkeys(candidates))[:_MAX_SUBJECTS]
    figure = Figure(figsize=(11, 3.5 * len(subjects)), layout="constrained")
    for subject, axes in zip(subjects, figure.subplots(len(subjects), squeeze=False)[:, 0], strict=True):
        axes.set_title(for_terminal(subject), loc="left", parse_math=False)
        if counts := bucket_counts(connection, subject):
            _draw(axes, counts, [alert for alert in alerts if alert.subject == subject])
    try:
        figure.savefig(path, dpi=130)
    except OSError as error:
        raise MoodwatchError(f"cannot write the plot to {path}: {error}") from error


def _draw(axes: Axes, counts: Sequence[tuple[int, int, int]], alerts: Sequence[Alert]) -> None:
    starts, mentions, negative = np.array([tuple(row) for row in counts]).T
    times = date2num(starts.astype("datetime64[us]"))
    # A window of mentions, not of time, is as steady on a quiet day as on a busy one.
    window = int(np.clip(mentions.sum() // 200, 40, 1_000))
    shares = trailing_shares(mentions, negative, window)
    steady = mentions.cumsum() >= min(window, mentions.sum())
    axes.plot(times[steady], shares[steady], color=_LINE, linewidth=1, label=f"last {window} mentions")
    for index, alert in enumerate(alerts):
        # Matplotlib leaves labels that begin with an underscore out of the legend.
        hide = "_" if index else ""
        axes.axvline(date2num(alert.detected_at), color=_INCIDENT, linewidth=1, label=f"{hide}alarm")
        if not alert.rise:
            span = date2num(alert.started_at), date2num(alert.resolved_at) if alert.resolved_at else times[-1]
            axes.axvspan(*span, color=_INCIDENT, alpha=0.15, linewidth=0, label=f"{hide}incident")
            axes.hlines(
                alert.baseline_share, *span, colors="black", linestyles="dotted", label=f"{hide}baseline"
            )
    axes.set(ylim=(0, 1), ylabel="Negative share")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_locator(locator := AutoDateLocator())
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False)
