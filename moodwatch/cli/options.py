"""Options that several commands share. Each is None unless given, so that settings can fill it."""

from datetime import datetime
from pathlib import Path

import click

config = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="MOODWATCH_CONFIG",
    help="Settings file.  [default: ./moodwatch.toml]",
)
store = click.option("--store", metavar="PATH_OR_URL", help="The store.  [default: moodwatch.db]")
model = click.option(
    "--model", metavar="DIR", help="A model folder.  [default: the store's, or the shipped one]"
)
device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda", "cuda-fp16"]),
    help="Where to score.  [default: auto]",
)
broker = click.option("--broker", metavar="HOST:PORT", help="Kafka bootstrap servers, separated by commas.")
host = click.option("--host", help="Address to listen on.  [default: 127.0.0.1]")
port = click.option("--port", type=click.IntRange(0, 65535), help="Port to listen on; 0 picks a free one.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
sources = click.argument(
    "sources",
    metavar="[SOURCE]...",
    nargs=-1,
    callback=lambda _context, _parameter, given: list(given) or None,
)


class Moment(click.ParamType):
    """An ISO 8601 date or time, UTC unless it says otherwise, or a span back from now."""

    name = "time"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        from moodwatch.mention import parse_moment

        try:
            return parse_moment(value)
        except ValueError as error:
            self.fail(str(error))
