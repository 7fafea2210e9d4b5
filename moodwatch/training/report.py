"""Shows an evaluation as tables and pictures."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Column, Table

from moodwatch.scoring.bundle import Manifest
from moodwatch.training.evaluation import MODEL, VADER, SetReport
from moodwatch.training.metrics import ClassScores, Estimate


def print_reports(reports: Sequence[SetReport]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    # A pipe has no width to keep within.
    console.width = console.width if console.is_terminal else 200
    for report in reports:
        console.print(
            f"{_printable(report.name)}: {report.rows:,} rows, {report.unscored:.2%} turned away",
            style="bold",
        )
        for language, share in report.unscored_by_language.items():
            console.print(f"  {_printable(language)}: {share:.1%}")
        if report.methods:
            table = _table(
                "Method",
                "Accuracy",
                "Macro recall",
                "Negative or positive",
                "Weighted F1",
                "Calibration error",
            )
            for method, metrics in report.methods.items():
                estimates = (metrics.accuracy, metrics.macro_recall, metrics.binary_accuracy)
                calibration = "" if method == VADER else f"{metrics.calibration_error:.3f}"
                table.add_row(
                    method, *map(_with_interval, estimates), f"{100 * metrics.weighted_f1:.1f}", calibration
                )
            console.print(table, _class_table(report.methods[MODEL].classes))
        for topic, methods in report.topics.items():
            console.print(_class_table({f"{topic}, {method}": scores for method, scores in methods.items()}))


def draw_reports(reports: Sequence[SetReport], manifest: Manifest, folder: Path) -> None:
    """A confusion matrix for each set, and the curves of the run that trained the model."""
    folder.mkdir(parents=True, exist_ok=True)
    for report in reports:
        if report.methods:
            _confusion_figure(report).savefig(folder / f"confusion-{report.name}.png")
    if epochs := msgspec.convert(manifest.training.get("epochs", []), list[dict[str, float]]):
        _curves_figure(epochs).savefig(folder / "training-curves.png")


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _table(first: str, *numbers: str) -> Table:
    return Table(first, *(Column(name, justify="right") for name in numbers), box=box.SIMPLE_HEAD)


def _class_table(classes: dict[str, ClassScores]) -> Table:
    table = _table("Class", "Precision", "Recall", "F1", "Rows")
    for name, each in classes.items():
        table.add_row(
            _printable(name),
            *(f"{100 * v:.1f}" for v in (each.precision, each.recall, each.f1)),
            f"{each.rows:,}",
        )
    return table


def _with_interval(estimate: Estimate | None) -> str:
    return (
        f"{100 * estimate.value:.1f} ({100 * estimate.low:.1f}-{100 * estimate.high:.1f})" if estimate else ""
    )


def _confusion_figure(report: SetReport) -> Figure:
    counts = np.array(report.methods[MODEL].confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = Figure(figsize=(4.8, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        cell = f"{counts[row, column]:,}\n{share:.0%}"
        axes.text(column, row, cell, ha="center", va="center", color="white" if share > 0.5 else "black")
    names = list(report.methods[MODEL].classes)
    axes.set_xticks(range(len(names)), names, parse_math=False, rotation=20 if len(names) > 3 else 0)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="Predicted", ylabel="Label")
    axes.set_title(report.name, parse_math=False)
    return figure


def _curves_figure(epochs: list[dict[str, float]]) -> Figure:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    numbers = range(1, len(epochs) + 1)
    panels = (("train_loss", "dev_loss"), ("dev_accuracy",))
    for axes, names in zip(figure.subplots(1, 2), panels, strict=True):
        for name in names:
            axes.plot(numbers, [epoch[name] for epoch in epochs], marker="o", label=name.replace("_", " "))
        axes.set(xlabel="Epoch", xticks=numbers)
        axes.legend()
    return figure
