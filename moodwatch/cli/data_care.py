"""Erasing what the store holds, and keeping it safe."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moodwatch.cli import options
from moodwatch.cli.stores import opened_store
from moodwatch.errors import MoodwatchError

if TYPE_CHECKING:
    from moodwatch.store.database import Store


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--subject", help="The mentions' app or brand. With no ID, erase all of it.")
@click.option("--source", help="The mentions' source.")
@click.option("--yes", is_flag=True, help="Erase a whole subject without asking.")
@options.config
@options.store
def forget(
    ids: tuple[str, ...],
    subject: str | None,
    source: str | None,
    yes: bool,
    config: Path | None,
    **flags: Any,
) -> None:
    """Erase mentions, or a whole subject, for good.

    They leave the counts, the search, incidents and dead letters, and no replay or import brings
    them back. Backups and Kafka's own topics are not changed.
    """
    from moodwatch.store.compaction import clear_forgotten
    from moodwatch.store.database import StoreError
    from moodwatch.store.forgetting import forget_mentions, forget_subject, watching_feeds

    if not ids and (subject is None or source is not None):
        raise click.UsageError("give the IDs of mentions, or --subject alone to erase a whole subject")
    with opened_store(config, **flags) as (store, _):
        if ids or subject is None:
            erased = forget_mentions(store, ids, subject, source)
        else:
            if not yes:
                _confirm(store, subject)
            erased = forget_subject(store, subject)
            with store.reading() as connection:
                for feed in watching_feeds(connection, subject):
                    click.echo(f"Remove {feed!r} from your sources, or it will bring new mentions.", err=True)
        click.echo(
            f"Erased {_some(erased.mentions, 'mention')} and {_some(erased.dead_letters, 'dead letter')}."
        )
        try:
            clear_forgotten(store)
        except StoreError as error:
            raise MoodwatchError(
                f"traces may remain in the store's files: {error}. Then run `moodwatch compact`"
            ) from error


@click.command()
@options.config
@options.store
def compact(config: Path | None, **flags: Any) -> None:
    """Rewrite the store without traces of erased text.

    First erases any text that is older than the setting keep_text_days. Workers wait meanwhile, and
    the disk needs room for two more copies of the store.
    """
    import threading
    from datetime import UTC, datetime, timedelta

    from moodwatch.store import compaction
    from moodwatch.store.retention import expire_texts

    with opened_store(config, **flags) as (store, settings):
        if days := settings.keep_text_days:
            count = expire_texts(store, timedelta(days=days), datetime.now(UTC), threading.Event())
            click.echo(f"Erased {_some(count, 'text')} older than {_some(days, 'day')}.")
        compaction.compact(store)
    click.echo(f"Compacted {store.name}.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.config
@options.store
def backup(file: Path, config: Path | None, **flags: Any) -> None:
    """Copy the store to a new FILE, even while it runs.

    The copy is of one instant. It is a SQLite file, whichever database the store is in.
    """
    from moodwatch.store.backup import back_up

    with opened_store(config, **flags) as (store, _):
        click.echo(f"Backed up {_some(back_up(store, file), 'mention')} to {file}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.config
@options.store
def restore(file: Path, config: Path | None, **flags: Any) -> None:
    """Fill a new store from a backup FILE.

    FILE can also be a SQLite store, to move it to PostgreSQL. Start the monitor afterwards: its
    workers read from Kafka whatever came after the backup.
    """
    from moodwatch.settings import load_settings
    from moodwatch.store import backup

    settings = load_settings(config, **flags)
    click.echo(f"Restored {_some(backup.restore(file, settings.store), 'mention')} from {file}.")
    if settings.consumer_group:
        click.echo(
            f"Change or remove consumer_group before you start workers: {settings.consumer_group!r} "
            "has already read what came after the backup, and would skip it.",
            err=True,
        )


def _confirm(store: "Store", subject: str) -> None:
    if not sys.stdin.isatty():
        raise MoodwatchError(f"this would erase the whole subject {subject!r}; add --yes if you mean that")
    click.confirm(f"Erase every mention and incident of {subject!r} in {store.name}?", abort=True, err=True)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
