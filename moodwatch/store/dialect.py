"""The few things that queries must say differently to SQLite and PostgreSQL."""

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import msgspec
from sqlalchemy import ColumnElement, Connection, Table, any_, case, cast, func, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.types import JSON

from moodwatch.store.carrying import carried

# PostgreSQL's has the same methods.
Insert: TypeAlias = sqlite.Insert

# PostgreSQL refuses an index entry over 2,704 bytes, its own overhead included.
MAX_POSTGRES_KEY_BYTES = 2_600


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def insert(connection: Connection, table: Table) -> Insert:
    """An insert with `excluded`, `on_conflict_do_update` and `on_conflict_do_nothing`."""
    if is_postgres(connection):
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)  # type: ignore[return-value]
    return sqlite.insert(table)


def keep_first(statement: Insert) -> Insert:
    return statement.on_conflict_do_nothing()


def among(connection: Connection, column: ColumnElement[str], values: Collection[str]) -> ColumnElement[bool]:
    """`column IN values`, in one parameter: binding each on its own costs more than looking it up."""
    if is_postgres(connection):
        listed = func.json_array_elements_text(cast(carried(connection, postgres_json(list(values))), JSON))
        # As an array, so that the planner looks each one up rather than joining against the table.
        return column == any_(func.array(select(listed).scalar_subquery()))
    as_json = carried(connection, msgspec.json.encode(list(values)).decode())
    each = func.json_each(as_json).table_valued("value")
    return column.in_(select(each.c.value))


def least(old: ColumnElement[Any], new: ColumnElement[Any]) -> ColumnElement[Any]:
    """The smaller of the two, or the one that is not null."""
    return case((new < old, new), else_=func.coalesce(old, new))


def fits_index(connection: Connection, *key: str) -> bool:
    return not is_postgres(connection) or len(without_nul("".join(key)).encode()) <= MAX_POSTGRES_KEY_BYTES


def without_nul(text: str) -> str:
    """The text as PostgreSQL keeps it, which has no way to store the NUL character."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def postgres_json(values: Sequence[object]) -> str:
    """With strings changed as by `without_nul`."""
    encoded = msgspec.json.encode(values).decode()
    if "\\u0000" not in encoded:
        return encoded
    # Split at escaped backslashes, after which "u0000" is only text.
    return "\\\\".join(part.replace("\\u0000", without_nul("\0")) for part in encoded.split("\\\\"))
