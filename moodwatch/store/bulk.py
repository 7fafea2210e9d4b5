"""Inserts many rows with few statements."""

from collections.abc import Callable, Sequence
from itertools import chain

from sqlalchemy import Connection, Table, Text, cast, func, literal_column, select

from moodwatch.store.dialect import Insert, insert, is_postgres, postgres_json

# Adds what happens to a row whose key is taken. A named function, since it is part of a cache's key.
OnConflict = Callable[[Insert], Insert]

_ROWS_PER_STATEMENT = 250
_compiled: dict[tuple[object, ...], str] = {}


def insert_rows(
    connection: Connection,
    table: Table,
    columns: Sequence[str],
    rows: Sequence[tuple[object, ...]],
    on_conflict: OnConflict,
) -> None:
    """Each row has a value for each of `columns`, which are in the table's order. No two share a key.

    `executemany` gives up the interpreter's lock at every row, and beside a busy thread waits
    milliseconds to get it back. Tuples also spare SQLAlchemy's work on each value.
    """
    if not rows:
        return
    key = (connection.dialect.name, table, tuple(columns), on_conflict)
    if (sql := _compiled.get(key)) is None:
        sql = _compiled[key] = _compile(connection, table, columns, on_conflict)
    if is_postgres(connection):
        connection.exec_driver_sql(sql, {"rows": postgres_json(rows)})
        return
    one_row = f"({', '.join('?' * len(columns))})"
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        part = rows[start : start + _ROWS_PER_STATEMENT]
        many_rows = ", ".join([one_row] * len(part))
        connection.exec_driver_sql(sql.replace(one_row, many_rows), tuple(chain.from_iterable(part)))


def _compile(connection: Connection, table: Table, columns: Sequence[str], on_conflict: OnConflict) -> str:
    statement = insert(connection, table).inline()
    if not is_postgres(connection):
        return str(on_conflict(statement).compile(dialect=connection.dialect, column_keys=list(columns)))
    # All the rows travel as one JSON parameter, since the driver handles each parameter in Python.
    values = (
        cast(literal_column(f"item ->> {place}", Text), table.c[name].type)
        for place, name in enumerate(columns)
    )
    items = func.jsonb_array_elements(literal_column("ROWS")).alias("item")
    statement = statement.from_select(columns, select(*values).select_from(items))
    sql = str(on_conflict(statement).compile(dialect=connection.dialect))
    return sql.replace("(ROWS)", "(%(rows)s::jsonb)")
