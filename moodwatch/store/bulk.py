"""Inserts many rows with few statements."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Boolean, Connection, Table, Text, cast, func, literal_column, select

from moodwatch.store.dialect import Insert, insert, is_postgres, postgres_json

# Adds what happens to a row whose key is taken. A named function, since it is part of a cache's key.
OnConflict = Callable[[Insert], Insert]

_MAX_ROWS_PER_STATEMENT = 256
_compiled: dict[tuple[object, ...], str] = {}


def insert_rows(
    connection: Connection,
    table: Table,
    columns: Sequence[str],
    rows: Sequence[tuple[object, ...]],
    on_conflict: OnConflict | None = None,
) -> None:
    """Each row has a value for each of `columns`."""
    if rows:
        insert_columns(
            connection, table, dict(zip(columns, zip(*rows, strict=True), strict=True)), on_conflict
        )


def insert_columns(
    connection: Connection,
    table: Table,
    columns: Mapping[str, Sequence[Any]],
    on_conflict: OnConflict | None = None,
) -> None:
    """The columns are in the table's order. No two rows share a key.

    `executemany` gives up the interpreter's lock at every row, and beside a busy thread waits
    milliseconds to get it back. Plain values also spare SQLAlchemy's work on each.
    """
    if not (rows := len(next(iter(columns.values())))):
        return
    key = (connection.dialect.name, table, tuple(columns), on_conflict)
    if (sql := _compiled.get(key)) is None:
        sql = _compiled[key] = _compile(connection, table, tuple(columns), on_conflict)
    if is_postgres(connection):
        connection.exec_driver_sql(sql, {"rows": postgres_json(list(zip(*columns.values(), strict=True)))})
        return
    head, tail = sql.split(f"VALUES ({', '.join('?' * len(columns))})")
    # None, True and False are the slowest values to bind.
    values = [
        bytes(each) if isinstance(table.c[name].type, Boolean) else each for name, each in columns.items()
    ]
    start = 0
    while left := rows - start:
        # Only powers of two, since preparing a statement of a new size costs as much as running it.
        size = min(_MAX_ROWS_PER_STATEMENT, 1 << left.bit_length() - 1)
        query, parameters = _as_query([column[start : start + size] for column in values])
        connection.exec_driver_sql(head + query + tail, parameters)
        start += size


def _as_query(columns: Sequence[Sequence[Any]]) -> tuple[str, tuple[object, ...]]:
    """A value that all the rows share is bound once."""
    rows = len(columns[0])
    shared, varying, selected = [], [columns[0]], ["column1"]
    for column in columns[1:]:
        if column[0] == column[-1] and column.count(column[0]) == rows:
            shared.append(column[0])
            selected.append("?")
        else:
            varying.append(column)
            selected.append(f"column{len(varying)}")
    values = ",".join([f"({','.join('?' * len(varying))})"] * rows)
    # Without a WHERE, ON CONFLICT would be read as part of a join.
    query = f"SELECT {','.join(selected)} FROM (VALUES {values}) WHERE true"
    parameters = shared + [None] * (len(varying) * rows)
    for place, column in enumerate(varying, len(shared)):
        parameters[place :: len(varying)] = column
    return query, tuple(parameters)


def _compile(
    connection: Connection, table: Table, columns: Sequence[str], on_conflict: OnConflict | None
) -> str:
    statement = insert(connection, table).inline()
    # A failure undoes the transaction anyway, so SQLite need not copy pages to undo the statement.
    statement = on_conflict(statement) if on_conflict else statement.prefix_with("OR FAIL", dialect="sqlite")
    if not is_postgres(connection):
        return str(statement.compile(dialect=connection.dialect, column_keys=list(columns)))
    # All the rows travel as one JSON parameter, since the driver handles each parameter in Python.
    values = (
        cast(literal_column(f"item ->> {place}", Text), table.c[name].type)
        for place, name in enumerate(columns)
    )
    items = func.jsonb_array_elements(literal_column("ROWS")).alias("item")
    statement = statement.from_select(columns, select(*values).select_from(items))
    sql = str(statement.compile(dialect=connection.dialect))
    return sql.replace("(ROWS)", "(%(rows)s::jsonb)")
