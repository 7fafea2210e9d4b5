"""Inserts many rows with few statements."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from sqlalchemy import Connection, Dialect
from sqlalchemy.dialects.sqlite import Insert

_ROWS_PER_STATEMENT = 250


def insert_rows(
    connection: Connection, statement: Insert, columns: Sequence[str], rows: Sequence[tuple[object, ...]]
) -> None:
    """Each row has a value for each of `columns`, which are in the table's order.

    `executemany` gives up the interpreter's lock at every row, and beside a busy thread waits
    milliseconds to get it back. Tuples also spare SQLAlchemy's work on each value.
    """
    sql = _compiled(statement, connection.dialect, tuple(columns))
    one_row = f"({', '.join('?' * len(columns))})"
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        part = rows[start : start + _ROWS_PER_STATEMENT]
        many_rows = ", ".join([one_row] * len(part))
        connection.exec_driver_sql(sql.replace(one_row, many_rows), tuple(chain.from_iterable(part)))


@lru_cache(maxsize=32)
def _compiled(statement: Insert, dialect: Dialect, columns: tuple[str, ...]) -> str:
    return str(statement.inline().compile(dialect=dialect, column_keys=list(columns)))
