"""`train`, `export` and `evaluate`: the offline loop."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from moodwatch.cli import options
from moodwatch.cli.file_options import file_options
from moodwatch.errors import MoodwatchError

if TYPE_CHECKING:
    from moodwatch.ingest.files import FileOptions
    from moodwatch.scoring.bundle import Bundle
    from moodwatch.training.datasets import DataSet

_FOLDER = click.Path(file_okay=False, path_type=Path)
_data = click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))


@click.command()
@_data
@click.option("--out", type=_FOLDER, default="runs/latest", show_default=True, help="The run folder.")
@click.option("--from", "start", metavar="MODEL", help='Fine-tune this model folder, or "shipped".')
@click.option(
    "--embeddings",
    metavar="ENCODER",
    help='Start from the embeddings of this Hugging Face name or folder, or "none".  '
    "[default: sentence-transformers/all-MiniLM-L6-v2]",
)
@click.option("--teacher", metavar="ENCODER", help="Fine-tune this Hugging Face encoder and distil it.")
@click.option(
    "--teacher-python",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Python that has transformers.  [default: one is installed in the run folder]",
)
@click.option("--hidden-size", type=click.IntRange(1, 2048), help="LSTM units in each direction.")
@click.option("--epochs", type=click.IntRange(1), help="The most passes; it stops once dev loss stalls.")
@click.option("--learning-rate", type=click.FloatRange(0, 1, min_open=True), help="The peak learning rate.")
@click.option("--seed", type=click.IntRange(0, 2**32), help="[default: 0]")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True)
@file_options
def train(
    data: tuple[Path, ...],
    out: Path,
    start: str | None,
    teacher_python: Path | None,
    hidden_size: int | None,
    device: str,
    file_options: "FileOptions",
    **settings: object,
) -> None:
    """Train a model on labelled text. Run the same command again to resume.

    DATA is a file with a text and a label or rating in each row, a folder with train, dev and test
    files, or a folder of such folders.
    """
    if start and (settings["embeddings"] or settings["teacher"] or hidden_size):
        raise click.UsageError(
            "--from keeps that model's shape: drop --embeddings, --teacher and --hidden-size"
        )
    with needs_train_extra():
        from msgspec.structs import replace

        from moodwatch.training import datasets, recipe, run

    chosen = recipe.FINE_TUNING if start else recipe.Recipe()
    chosen = replace(chosen, **{name: value for name, value in settings.items() if value is not None})
    if chosen.embeddings == "none":
        chosen = replace(chosen, embeddings=None)
    if hidden_size:
        chosen = replace(chosen, shape=replace(chosen.shape, hidden_size=hidden_size))
    bundle = _read_model(start) if start else None
    sets = datasets.read_sets(data, file_options)
    run.train(sets, out, chosen, start=bundle, device=device, teacher_python=teacher_python)
    click.echo(f"Trained. Next: moodwatch export {out} MODEL_FOLDER")
    fail_on_bad_rows(sets)


@click.command()
@click.argument("run", type=_FOLDER)
@click.argument("out", type=_FOLDER)
def export(run: Path, out: Path) -> None:
    """Write a training RUN as the model folder OUT, if ONNX Runtime agrees with PyTorch."""
    with needs_train_extra():
        from moodwatch.export import exporter
        from moodwatch.training.trained import Trained

    bundle, difference = exporter.export(Trained.read(run))
    with writing(out):
        bundle.write(out)
    click.echo(f"Wrote model {bundle.version} to {out}; it differs from PyTorch by at most {difference:.1e}.")


@click.command()
@click.argument("model")
@_data
@click.option("--split", type=click.Choice(["test", "dev"]), default="test", show_default=True)
@click.option("--pictures", type=_FOLDER, help="Draw confusion matrices and training curves in this folder.")
@click.option(
    "--baselines/--no-baselines", default=True, help="Compare with VADER and TF-IDF.  [default: on]"
)
@options.device
@options.as_json
@file_options
def evaluate(
    model: str,
    data: tuple[Path, ...],
    split: str,
    pictures: Path | None,
    baselines: bool,
    device: str | None,
    as_json: bool,
    file_options: "FileOptions",
) -> None:
    """Score MODEL, a model folder or "shipped", on labelled text.

    DATA is as for train. The TF-IDF baselines need a train split to learn from.
    """
    with needs_train_extra():
        import msgspec

        from moodwatch.scoring.scorer import Scorer
        from moodwatch.training import datasets, evaluation, report

    scorer = Scorer(_read_model(model), device or "auto")
    sets = datasets.read_sets(data, file_options, (split, "train") if baselines else (split,))
    reports = evaluation.evaluate(scorer, sets, split, baselines)
    if as_json:
        click.echo(msgspec.json.encode(reports))
    else:
        report.print_reports(reports)
    if pictures:
        with writing(pictures):
            report.draw_reports(reports, scorer.manifest, pictures)
    fail_on_bad_rows(sets)


def _read_model(name: str) -> "Bundle":
    from moodwatch.scoring.bundle import SHIPPED_MODEL, Bundle

    return Bundle.read(SHIPPED_MODEL if name == "shipped" else Path(name))


def fail_on_bad_rows(sets: Sequence["DataSet"]) -> None:
    if count := sum(data.bad_rows for data in sets):
        raise MoodwatchError(f"{count:,} bad rows were left out; the first of them are listed above")


@contextmanager
def needs_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MoodwatchError(
            f"this command needs {error.name}: in moodwatch's source folder, run pip install '.[train]'"
        ) from error


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MoodwatchError(f"cannot write to {folder}: {error}") from error
