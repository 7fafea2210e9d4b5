"""Into the store from a file, and out of it again."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moodwatch.cli import options
from moodwatch.cli.devices import with_device_for
from moodwatch.cli.file_options import file_options
from moodwatch.cli.stores import opened_store

if TYPE_CHECKING:
    from moodwatch.dead_letter import DeadLetter
    from moodwatch.ingest.files import FileOptions
    from moodwatch.mention import Mention
    from moodwatch.stream.processor import Processor

# A pipe that is only catching its breath should still fill whole batches.
_PIPE_PATIENCE_SECONDS = 1.0


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@file_options
@options.config
@options.store
@options.model
@options.device
@options.as_json
def import_file(
    file: str, file_options: "FileOptions", as_json: bool, config: Path | None, **flags: Any
) -> None:
    """Score a file's rows into the store.

    Importing the same rows again adds nothing. Bad rows are reported and kept as dead letters while
    the rest go in, and the exit status is then 1.
    """
    import json

    from moodwatch.settings import load_settings
    from moodwatch.store.database import Store
    from moodwatch.stream.processor import Processor

    settings = with_device_for(file, load_settings(config, **flags))
    with Store(settings.store) as store:
        totals = load_file(Processor.configured(store, settings), file, file_options)
    summary = ", ".join(f"{count:,} {name}" for name, count in totals.items() if count or name == "added")
    click.echo(json.dumps(totals) if as_json else summary)
    if totals["refused"]:
        sys.exit(1)


def load_file(processor: "Processor", file: str, file_options: "FileOptions") -> dict[str, int]:
    """Put a file through the pipeline, reporting bad rows. Returns how many rows met each fate."""
    from datetime import UTC, datetime

    from moodwatch.admission import refusal
    from moodwatch.ingest.files import read_mentions
    from moodwatch.stream.embedded import EmbeddedRunner

    file_options = file_options.for_features(processor.scorer.feature_names)
    began_at, runner = datetime.now(UTC), EmbeddedRunner(processor)
    totals = dict.fromkeys(("added", "edited", "deleted", "unchanged", "refused"), 0)

    def refuse(mention: "Mention") -> str | None:
        # A pipe can stay open for days, but only a row that would be refused is worth a look at the clock.
        return refusal(mention, began_at) and refusal(mention, datetime.now(UTC))

    def load(rows: Iterable["Mention | DeadLetter"]) -> None:
        for outcome in runner.consume(rows, read_ahead=Path(file).is_file(), vetted=True):
            for letter in outcome.dead_letters:
                click.echo(f"{letter.origin}: {letter.reason}", err=True)
            for name in totals:
                totals[name] += getattr(outcome, name)

    load(
        read_mentions(
            file,
            file_options,
            progress=True,
            refuse=refuse,
            on_wait=load,
            patience_seconds=_PIPE_PATIENCE_SECONDS,
        )
    )
    return totals


@click.command()
@click.option("--search", "words", metavar="WORDS", help="Texts that contain all of these, in any case.")
@click.option("--subject", help="Only this app or brand.")
@click.option("--source", help="Only this source.")
@click.option("--sentiment", type=click.Choice(["negative", "neutral", "positive", "unscored"]))
@click.option("--topic", help="Only this topic, such as crashes or login.")
@click.option("--version", help="Only this version.")
@click.option("--rating", type=click.IntRange(1, 5), help="Only so many stars.")
@click.option("--bug-reports", "bug_report", flag_value=True, default=None, help="Only bug reports.")
@click.option(
    "--feature-requests", "feature_request", flag_value=True, default=None, help="Only feature requests."
)
@click.option(
    "--queue",
    type=click.Choice(["uncertain", "disagreeing", "corrected"]),
    help="Those the model is least sure of, those that go against their stars, or those a person judged.",
)
@click.option("--since", type=options.Moment(), help="From this date, or from so long ago, such as 7d.")
@click.option("--until", type=options.Moment(), help="Before this time.")
@click.option("--limit", type=click.IntRange(0, 2**62), metavar="N", help="At most so many.")
@click.option(
    "--format", "output_format", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True
)
@options.config
@options.store
def mentions(output_format: str, config: Path | None, store: str | None, **filters: Any) -> None:
    """Search and export current mentions, newest first."""
    from moodwatch.signals.topics import Topics
    from moodwatch.store.exporting import write_csv, write_json_lines
    from moodwatch.store.search import Search, find_mentions

    write = write_csv if output_format == "csv" else write_json_lines
    with opened_store(config, store=store) as (opened, settings), opened.reading() as connection:
        write(find_mentions(connection, Search(**filters), Topics(settings.topics)), sys.stdout.buffer)
