"""Corrects sentiments, one at a time or from a spreadsheet."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from moodwatch.cli import options
from moodwatch.cli.file_options import file_options
from moodwatch.cli.stores import opened_store
from moodwatch.errors import MoodwatchError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from moodwatch.ingest.files import FileOptions, Row
    from moodwatch.store.database import Store

_COLUMNS = ("correction", "label")
_ROWS_PER_TRANSACTION = 500


@click.command()
@click.argument("mention_id", metavar="[ID]", required=False)
@click.argument("sentiment", metavar="[negative|neutral|positive|none]", required=False)
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False),
    help="An export from `moodwatch mentions`, with its correction column filled in.",
)
@options.config
@options.store
@file_options
def label(
    mention_id: str | None,
    sentiment: str | None,
    file: str | None,
    config: Path | None,
    store: str | None,
    file_options: "FileOptions",
) -> None:
    """Correct a mention's sentiment.

    A correction counts in place of the model's answer, outranks the stars in retraining, and lasts
    until the author changes the text. "none" takes it back. If several mentions have the ID, add
    --subject or --source.
    """
    from moodwatch.store.corrections import correct
    from moodwatch.store.search import Search

    if mention_id if file else not sentiment:
        raise click.UsageError("give either an ID and a sentiment, or --file")
    with opened_store(config, store=store) as (opened, _):
        if file:
            problems = list(_apply_file(opened, file, file_options))
        else:
            mention = Search(id=mention_id, subject=file_options.subject, source=file_options.source)
            with opened.writing() as connection:
                correct(connection, mention, sentiment or "")
            problems = [None]
    if not problems:
        raise MoodwatchError(f"no row of {file} has a value in a column named {' or '.join(_COLUMNS)}")
    for problem in filter(None, problems):
        click.echo(problem, err=True)
    click.echo(f"{problems.count(None):,} corrected")
    if any(problems):
        sys.exit(1)


def _apply_file(store: "Store", file: str, file_options: "FileOptions") -> Iterator[str | None]:
    """For each row that holds a correction, None or what is wrong with it."""
    from itertools import islice

    from moodwatch.ingest.files import Row, read_rows
    from moodwatch.store.corrections import CorrectionError

    # A row without an id gets the one that importing it gave.
    rows = enumerate(read_rows(file, file_options, make_ids=True), 1)
    while page := list(islice(rows, _ROWS_PER_TRANSACTION)):
        with store.writing() as connection:
            for number, row in page:
                if not isinstance(row, Row):
                    yield f"{row.origin}: {row.reason}"
                    continue
                try:
                    if _apply_row(connection, row):
                        yield None
                except CorrectionError as error:
                    yield f"{file}, row {number}: {error}"


def _apply_row(connection: "Connection", row: "Row") -> bool:
    from moodwatch.mention import Mention
    from moodwatch.store.corrections import correct
    from moodwatch.store.search import Search

    cells = {name.strip().lower(): str(cell or "").strip() for name, cell in row.columns.items()}
    if not (sentiment := next(filter(None, map(cells.get, _COLUMNS)), None)):
        return False
    # A missing column reads as the default, which must not narrow the search.
    place = {
        field: value
        for field in ("subject", "source")
        if (value := getattr(row.mention, field)) != getattr(Mention(text=""), field) or cells.get(field)
    }
    correct(connection, Search(id=row.mention.id, **place), sentiment, row.mention.text)
    return True
