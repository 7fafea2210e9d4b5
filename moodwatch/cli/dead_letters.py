"""What was set aside: list it, try it again, or drop it."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import click

from moodwatch.cli import options
from moodwatch.cli.stores import opened_store, pass_on
from moodwatch.errors import MoodwatchError

_REPORTED_LETTERS = 20


def _selection(command: Callable[..., None]) -> Callable[..., None]:
    origin = click.option("--origin", metavar="TEXT", help="Only those whose origin contains this.")
    reason = click.option("--reason", metavar="TEXT", help="Only those whose reason contains this.")
    return origin(reason(options.config(options.store(command))))


@click.group("dead-letters", invoke_without_command=True)
@_selection
@click.pass_context
def dead_letters(context: click.Context, /, **flags: Any) -> None:
    """List, replay and clear what was set aside."""
    pass_on(context, flags, list_letters)


@dead_letters.command("list")
@_selection
def list_letters(origin: str | None, reason: str | None, config: Path | None, store: str | None) -> None:
    """List what was set aside, and why.

    One JSON line each, oldest first, with `key`, `origin`, `reason` and `payload`.
    """
    import msgspec

    from moodwatch.mention import from_microseconds
    from moodwatch.store.dead_letters import list_dead_letters, matching

    with opened_store(config, store=store) as (opened, _), opened.reading() as connection:
        for letter in list_dead_letters(connection, matching(origin, reason)):
            fields = letter._asdict() | {"received_at": from_microseconds(letter.received_at)}
            sys.stdout.buffer.write(msgspec.json.encode(fields) + b"\n")


@dead_letters.command()
@click.argument("corrected", metavar="[FILE]", type=click.File("rb"), required=False)
@_selection
@options.model
@options.device
@options.as_json
def replay(
    corrected: BinaryIO | None,
    origin: str | None,
    reason: str | None,
    as_json: bool,
    config: Path | None,
    **flags: Any,
) -> None:
    """Try dead letters again, and remove those that go in.

    FILE is a listing whose payloads you have corrected, or - for standard input; only its letters are
    tried. Exits with 1 if any is still refused.
    """
    import json

    from moodwatch.store.dead_letters import list_keys, matching
    from moodwatch.stream import second_chance
    from moodwatch.stream.processor import Processor

    corrections = _corrections(corrected) if corrected else {}
    totals = {"replayed": 0, "refused": 0}
    with opened_store(config, **flags) as (store, settings):
        with store.reading() as connection:
            keys = list_keys(connection, matching(origin, reason))
        if corrected:
            keys = [key for key in keys if key in corrections]
            if skipped := len(corrections) - len(keys):
                click.echo(
                    f"Skipping {skipped:,} that the store does not have, or the filter leaves out.", err=True
                )
        for verdict in second_chance.replay(Processor.configured(store, settings), keys, corrections):
            totals["refused" if verdict.reason else "replayed"] += 1
            if verdict.reason and totals["refused"] <= _REPORTED_LETTERS:
                click.echo(f"{verdict.origin!r}: {verdict.reason!r}", err=True)
    click.echo(
        json.dumps(totals) if as_json else "{replayed:,} replayed, {refused:,} refused".format(**totals)
    )
    if totals["refused"]:
        sys.exit(1)


@dead_letters.command()
@_selection
@click.confirmation_option(prompt="Remove these dead letters for good?")
def clear(origin: str | None, reason: str | None, config: Path | None, store: str | None) -> None:
    """Remove dead letters without trying them again."""
    from moodwatch.store.dead_letters import matching, remove_dead_letters

    with opened_store(config, store=store) as (opened, _), opened.writing() as connection:
        removed = remove_dead_letters(connection, matching(origin, reason))
    click.echo(f"{removed:,} cleared")


def _corrections(file: BinaryIO) -> dict[str, bytes]:
    import msgspec

    class Line(msgspec.Struct):
        key: str
        # An object is easier to edit than JSON inside a string.
        payload: str | dict[str, Any]

    try:
        lines = msgspec.json.Decoder(Line).decode_lines(file.read())
    except (ValueError, RecursionError) as error:
        raise MoodwatchError(
            f"cannot read the corrections: {error}; each line needs `key` and `payload`"
        ) from error
    return {
        line.key: line.payload.encode()
        if isinstance(line.payload, str)
        else msgspec.json.encode(line.payload)
        for line in lines
    }
