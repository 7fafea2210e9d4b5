"""`train`, `export` and `evaluate`: the offline loop."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moodwatch.cli import options
from moodwatch.cli.file_options import file_options
from moodwatch.errors import MoodwatchError

if TYPE_CHECKING:
    from moodwatch.ingest.files import FileOptions
    from moodwatch.scoring.bundle import Bundle
    from moodwatch.training.datasets import DataSet

_FOLDER = click.Path(file_okay=False, path_type=Path)
_RECIPE_FLAGS = {"encoder", "classes", "label_from", "bins"}
_data = click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))


@click.command()
@_data
@click.option("--out", type=_FOLDER, default="runs/latest", show_default=True, help="The run folder.")
@click.option(
    "--recipe",
    metavar="NAME",
    help="Train this system, not the default one: imdb-lstm, tfidf-positional-lstm, hierarchical-attention, "
    "stacked-attention, deep-multiclass-lstm or pooled-lstm.",
)
@click.option(
    "--encoder", metavar="ENCODER", help="A recipe's frozen encoder: a Hugging Face name or folder, or none."
)
@click.option("--classes", type=click.Choice([2, 3, 5]), help="How many classes a recipe learns.")
@click.option("--label-from", metavar="NAME", help="The column of a recipe's label, or of the number to bin.")
@click.option("--bins", metavar="N,N", help="The highest number of each class but the last, such as 50,75.")
@click.option(
    "--set", "changes", metavar="NAME=VALUE", multiple=True, help="Another setting of a recipe. Repeatable."
)
@click.option("--from", "start", metavar="MODEL", help='Fine-tune this model folder, or "shipped".')
@click.option(
    "--embeddings",
    metavar="ENCODER",
    help='Start from the embeddings of this Hugging Face name or folder, or "none".  '
    "[default: sentence-transformers/all-MiniLM-L6-v2]",
)
@click.option("--teacher", metavar="ENCODER", help="Fine-tune this Hugging Face encoder and distil it.")
@click.option(
    "--transformers-python",
    "--teacher-python",
    "python",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Python that has transformers.  [default: one is installed in the user's cache]",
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
    recipe: str | None,
    changes: tuple[str, ...],
    python: Path | None,
    device: str,
    file_options: "FileOptions",
    **flags: Any,
) -> None:
    """Train a model on labelled text. Run the same command again to resume.

    DATA is a file with a text and a label or rating in each row, a folder with train, dev and test
    files, or a folder of such folders.
    """
    settings = {name: value for name, value in flags.items() if value is not None}
    if recipe:
        sets = _train_recipe(data, out, recipe, settings | _pairs(changes), python, device, file_options)
    elif changes or file_options.features or settings.keys() & _RECIPE_FLAGS:
        raise click.UsageError(
            "--encoder, --classes, --label-from, --bins, --feature and --set need --recipe"
        )
    else:
        sets = _train_default(data, out, settings, python, device, file_options)
    click.echo(f"Trained. Next: moodwatch export {out} MODEL_FOLDER")
    fail_on_bad_rows(sets)


def _pairs(changes: Sequence[str]) -> dict[str, str]:
    if wrong := [change for change in changes if "=" not in change]:
        raise click.UsageError(f"--set {wrong[0]} must be NAME=VALUE, such as dropout=0.3")
    return {name.replace("-", "_"): value for name, _, value in (each.partition("=") for each in changes)}


def _train_default(
    data: Sequence[Path],
    out: Path,
    settings: dict[str, Any],
    python: Path | None,
    device: str,
    file_options: "FileOptions",
) -> list["DataSet"]:
    start = settings.pop("start", None)
    if start and settings.keys() & {"embeddings", "teacher", "hidden_size"}:
        raise click.UsageError(
            "--from keeps that model's shape: drop --embeddings, --teacher and --hidden-size"
        )
    with needs_train_extra():
        from msgspec.structs import replace

        from moodwatch.training import datasets, recipe, run

    chosen = recipe.FINE_TUNING if start else recipe.Recipe()
    if hidden_size := settings.pop("hidden_size", None):
        chosen = replace(chosen, shape=replace(chosen.shape, hidden_size=hidden_size))
    chosen = replace(chosen, **settings)
    if chosen.embeddings == "none":
        chosen = replace(chosen, embeddings=None)
    bundle = _read_model(start) if start else None
    sets = datasets.read_sets(data, file_options)
    run.train(sets, out, chosen, start=bundle, device=device, teacher_python=python)
    return sets


def _train_recipe(
    data: Sequence[Path],
    out: Path,
    name: str,
    changes: dict[str, Any],
    python: Path | None,
    device: str,
    file_options: "FileOptions",
) -> list["DataSet"]:
    if changes.keys() & {"start", "embeddings", "teacher"}:
        raise click.UsageError("a recipe trains from the beginning: drop --from, --embeddings and --teacher")
    with needs_train_extra():
        from moodwatch.training.recipes import catalogue, run

    settings = catalogue.configure(name, {"features": file_options.features} | changes)
    sets = run.read_training_sets(data, file_options, settings)
    run.train_recipe(sets, out, settings, device, python)
    return sets


@click.command()
@click.argument("run", type=_FOLDER)
@click.argument("out", type=_FOLDER)
def export(run: Path, out: Path) -> None:
    """Write a training RUN as the model folder OUT, if ONNX Runtime agrees with PyTorch."""
    with needs_train_extra():
        from moodwatch.export import exporter
        from moodwatch.training.trained import Trained

        trained = Trained.read(run)
    bundle, difference = exporter.export(trained)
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

    bundle, splits = _read_model(model), (split, "train") if baselines else (split,)
    if bundle.manifest.recipe:
        with needs_train_extra():
            from moodwatch.training.recipes.evaluation import evaluate_recipe, read_evaluation_sets

        sets = read_evaluation_sets(bundle, data, file_options, splits)
        reports = evaluate_recipe(bundle, device or "auto", sets, split, baselines)
    else:
        scorer = Scorer(bundle, device or "auto")
        sets = datasets.read_sets(data, file_options, splits)
        reports = evaluation.evaluate(scorer, sets, split, baselines)
    if as_json:
        click.echo(msgspec.json.encode(reports))
    else:
        report.print_reports(reports)
    if pictures:
        with writing(pictures):
            report.draw_reports(reports, bundle.manifest, pictures)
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
