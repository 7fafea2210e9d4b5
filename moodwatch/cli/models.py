"""The store's models: list, promote, roll back, and score history again."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moodwatch.cli import options
from moodwatch.cli.stores import opened_store, pass_on
from moodwatch.errors import MoodwatchError

if TYPE_CHECKING:
    from moodwatch.scoring.bundle import Bundle
    from moodwatch.settings import Settings
    from moodwatch.store.database import Store


@click.group(invoke_without_command=True)
@options.config
@options.store
@options.as_json
@click.pass_context
def models(context: click.Context, /, **flags: Any) -> None:
    """List, promote and roll back the store's models.

    Running workers pick up a change before their next batch, unless they pin a model with --model.
    The store is then rescored, so that the detector keeps its baseline.
    """
    pass_on(context, flags, list_models)


@models.command("list")
@options.config
@options.store
@options.as_json
def list_models(as_json: bool, **flags: Any) -> None:
    """List the models; * marks the promoted one."""
    import msgspec

    from moodwatch.mention import from_microseconds
    from moodwatch.store import models as stored
    from moodwatch.stream.promoted import stored_bundle

    with opened_store(**flags) as (store, _):
        shipped = stored_bundle(store, None).version
        with store.reading() as connection:
            promoted = stored.promotion_stack(connection)[0].version
            rows = stored.list_models(connection)
    listed: list[dict[str, Any]] = [
        {"version": shipped, "promoted": promoted is None, "added_at": None, "note": "shipped"},
        *(
            {
                "version": row.version,
                "promoted": row.version == promoted,
                "added_at": from_microseconds(row.added_at),
                "note": row.note,
            }
            for row in rows
        ),
    ]
    if as_json:
        click.echo(msgspec.json.encode(listed))
        return
    for model in listed:
        added = f"{model['added_at']:%Y-%m-%d %H:%M}" if model["added_at"] else ""
        click.echo(f"{'*' if model['promoted'] else ' '} {model['version']}  {added:16}  {model['note']}")


@models.command()
@click.argument("model")
@options.config
@options.store
def promote(model: str, **flags: Any) -> None:
    """Put MODEL into use: a listed version, a model folder, or "shipped"."""
    from moodwatch.store import models as stored
    from moodwatch.stream.promoted import stored_bundle, working_scorer

    with opened_store(create=Path(model).is_dir(), **flags) as (store, settings):
        bundle = _find(store, model)
        working_scorer(bundle, "cpu")
        is_shipped = bundle.version == stored_bundle(store, None).version
        with store.writing() as connection:
            if Path(model).is_dir() and not is_shipped:
                stored.add_model(connection, bundle.version, bundle.contents(), f"from the folder {model}")
            stored.promote(connection, None if is_shipped else bundle.version)
        click.echo(f"Promoted model {bundle.version}.")
        follow_promotion(store, settings)


@models.command()
@options.config
@options.store
def rollback(**flags: Any) -> None:
    """Return to the model before the last promotion."""
    from moodwatch.store.models import promotion_stack, roll_back

    with opened_store(**flags) as (store, settings):
        with store.writing() as connection:
            if not roll_back(connection):
                raise MoodwatchError("no model has been promoted, so there is nothing to roll back")
            version = promotion_stack(connection)[0].version
        click.echo(f"Rolled back to {f'model {version}' if version else 'the shipped model'}.")
        follow_promotion(store, settings)


@models.command()
@click.argument("model")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@options.config
@options.store
def save(model: str, folder: Path, **flags: Any) -> None:
    """Write MODEL, a listed version or "promoted", as a FOLDER for --model or evaluate."""
    from moodwatch.cli.model import writing

    with opened_store(**flags) as (store, _), writing(folder):
        bundle = _find(store, model)
        bundle.write(folder)
    click.echo(f"Wrote model {bundle.version} to {folder}.")


@click.command()
@options.config
@options.store
@options.model
@options.device
def rescore(config: Path | None, **flags: Any) -> None:
    """Score stored mentions again with the current model.

    Corrections stay. It is safe beside running workers, and carries on if run again after a stop.
    """

    with opened_store(config, **flags) as (store, settings):
        click.echo(_rescore_history(store, settings))


def follow_promotion(store: "Store", settings: "Settings") -> None:
    """The detector has no baseline under a model until that has scored the history."""
    if settings.model:
        click.echo(f"Workers that pin {settings.model} will not use it.", err=True)
    else:
        click.echo(_rescore_history(store, settings), err=True)


def _rescore_history(store: "Store", settings: "Settings") -> str:
    from rich.console import Console

    from moodwatch.stream.processor import Processor

    processor, count = Processor.configured(store, settings), 0
    with Console(stderr=True).status("Rescoring") as status:
        for rescored in processor.rescore():
            count += rescored
            status.update(f"Rescored {count:,}")
    return f"Rescored {count:,} mentions with model {processor.scorer.model_version}."


def _find(store: "Store", model: str) -> "Bundle":
    from moodwatch.scoring.bundle import Bundle
    from moodwatch.stream.promoted import promoted_bundle, stored_bundle

    if Path(model).is_dir():
        return Bundle.read(Path(model))
    if model == "promoted":
        return promoted_bundle(store)
    shipped = stored_bundle(store, None)
    return shipped if model in ("shipped", shipped.version) else stored_bundle(store, model)
