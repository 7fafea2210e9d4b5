"""Options that several commands share. Each is None unless given, so that settings can fill it."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

config = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="MOODWATCH_CONFIG",
    help="Settings file.  [default: ./moodwatch.toml]",
)
store = click.option("--store", metavar="PATH_OR_URL", help="The store.  [default: moodwatch.db]")
model = click.option("--model", metavar="DIR", help="A model folder.  [default: the shipped model]")
device = click.option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), help="Where to score.  [default: auto]"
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
        units = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
        try:
            if span := re.fullmatch(r"(\d+)([mhdw])", value):
                return datetime.now(UTC) - timedelta(**{units[span[2]]: int(span[1])})
            time = datetime.fromisoformat(value)
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is neither a date such as 2026-03-31 nor a span such as 12h or 30d")
