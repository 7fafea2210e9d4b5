"""What was set aside."""

from pathlib import Path

import click

from moodwatch.cli import options


@click.command("dead-letters")
@options.config
@options.store
def dead_letters(config: Path | None, store: str | None) -> None:
    """List what was set aside, and why.

    One JSON line each, oldest first, with `origin`, `reason` and `payload`.
    """
    import msgspec

    from moodwatch.settings import load_settings
    from moodwatch.store.database import Store
    from moodwatch.store.dead_letters import list_dead_letters

    location = load_settings(config, store=store).store
    with Store(location, create=False) as opened, opened.reading() as connection:
        for letter in list_dead_letters(connection):
            click.echo(msgspec.json.encode(letter))
