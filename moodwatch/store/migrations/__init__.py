"""Brings a store up to this release's schema. Files in `versions/` are named `NNNN_what.py`."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from moodwatch.store.errors import StoreError

_FOLDER = Path(__file__).parent


def is_empty(connection: Connection) -> bool:
    return not inspect(connection).get_table_names()


def is_current(connection: Connection, store: str) -> bool:
    """Answers without Alembic, whose import would slow the start of every command."""
    tables = inspect(connection).get_table_names()
    if not tables:
        return False
    if "moodwatch_schema" not in tables:
        raise StoreError(f"{store} is another program's database; name a new or empty one with --store")
    revision = connection.exec_driver_sql("SELECT version_num FROM moodwatch_schema").scalar_one()
    known = sorted(path.name[:4] for path in _FOLDER.glob("versions/[0-9]*.py"))
    if revision not in known:
        raise StoreError(f"{store} has schema {revision}, from a newer moodwatch; upgrade to open it")
    return bool(revision == known[-1])


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
