"""The whole retraining loop as one command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moodwatch.cli import options
from moodwatch.cli.file_options import file_options
from moodwatch.cli.model import fail_on_bad_rows, needs_train_extra
from moodwatch.cli.models import follow_promotion
from moodwatch.cli.stores import opened_store

if TYPE_CHECKING:
    from moodwatch.ingest.files import FileOptions


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
# Jobs written for 0.1.0 pass this; it is now what always happens.
@click.option("--rescore", is_flag=True, hidden=True, expose_value=False)
@options.config
@options.store
@options.device
@options.as_json
@file_options
def retrain(
    files: tuple[Path, ...],
    as_json: bool,
    config: Path | None,
    file_options: "FileOptions",
    **flags: Any,
) -> None:
    """Fine-tune on your data; promote if it is better.

    Learns from the store's stars and corrections, and from any FILES with a label or rating in each
    row. Keeping the current model, for too little data or too small a gain, is not an error.
    """
    import msgspec

    from moodwatch.store.retrain_record import RetrainRecord

    with opened_store(config, create=bool(files), **flags) as (store, settings):
        with RetrainRecord(store) as record:
            with needs_train_extra():
                from moodwatch.export import retraining
                from moodwatch.training.datasets import read_sets
                from moodwatch.training.recipe import FINE_TUNING

            sets = read_sets(files, file_options)
            examples = {str(file.resolve()): data["train"] for file, data in zip(files, sets, strict=True)}
            result = retraining.retrain(store, examples, FINE_TUNING, settings.device)
            record.finish(result.outcome, result.message)
        click.echo(msgspec.json.encode(result) if as_json else result.message)
        if result.outcome == "promoted":
            follow_promotion(store, settings)
    fail_on_bad_rows(sets)
