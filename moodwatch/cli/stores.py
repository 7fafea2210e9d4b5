"""For commands that work on a store that is already there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from moodwatch.settings import Settings
    from moodwatch.store.database import Store


@contextmanager
def opened_store(
    config: Path | None, *, create: bool = False, **flags: Any
) -> Iterator[tuple["Store", "Settings"]]:
    """Unless `create` is set, a mistyped path is an error rather than a new, empty store."""
    from moodwatch.settings import load_settings
    from moodwatch.store.database import Store

    settings = load_settings(config, **flags)
    with Store(settings.store, create=create) as store:
        yield store, settings


def pass_on(context: click.Context, flags: dict[str, Any], default: click.Command) -> None:
    """Give a group's flags to its subcommand, or `--store A clear` would clear another store."""
    given = {name: value for name, value in flags.items() if value is not None}
    if context.invoked_subcommand is None:
        context.invoke(default, **given)
    else:
        context.default_map = {context.invoked_subcommand: given}
