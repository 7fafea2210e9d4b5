"""The flags of every command that reads a file."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click


def _columns(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"{pair!r} must be FIELD=NAME, such as rating=Stars")
    return {field: name for field, _, name in (pair.partition("=") for pair in pairs)}


def _not_blank(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    if name is not None and not name.strip():
        raise click.BadParameter("it cannot be empty")
    return name and name.strip()


_FLAGS = [
    click.option("--subject", metavar="NAME", callback=_not_blank, help="The app or brand of every row."),
    click.option("--source", metavar="NAME", callback=_not_blank, help="The source of every row."),
    click.option("--kind", type=click.Choice(["review", "post"]), help="The kind of every row."),
    click.option("--text-column", metavar="NAME", help="The column that holds the text."),
    click.option(
        "--column",
        "columns",
        metavar="FIELD=NAME",
        multiple=True,
        callback=_columns,
        help="The column of another field, such as created_at=Posted; FIELD= ignores one. Repeatable.",
    ),
    click.option(
        "--feature",
        "features",
        metavar="NAME",
        multiple=True,
        help="A column of numbers, for a model that takes them. Repeatable.",
    ),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read dates like 01/02/2024."
    ),
    click.option("--timezone", metavar="ZONE", help="The zone of times that have none.  [default: UTC]"),
    click.option("--encoding", metavar="NAME", help="For a file with no byte-order mark.  [default: utf-8]"),
    click.option(
        "--input-format",
        type=click.Choice(["csv", "tsv", "json", "jsonl", "xlsx", "parquet", "lines"]),
        help="[default: from the file's name or first line]",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several."),
]


def file_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags to a command, which receives them as one argument, `file_options: FileOptions`."""

    @wraps(command)
    def with_file_options(
        *arguments: Any, text_column: str | None, input_format: str | None, **flags: Any
    ) -> Any:
        from moodwatch.ingest.files import FileOptions

        given = {name: flags.pop(name) for name in FileOptions.__struct_fields__ if name != "format"}
        given["format"] = input_format
        if text_column:
            given["columns"]["text"] = text_column
        options = FileOptions(**{name: value for name, value in given.items() if value is not None})
        return command(*arguments, file_options=options, **flags)

    decorated: Callable[..., Any] = with_file_options
    for flag in reversed(_FLAGS):
        decorated = flag(decorated)
    return decorated
