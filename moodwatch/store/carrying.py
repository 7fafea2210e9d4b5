"""Large parameters that are freed as their transaction ends.

SQLAlchemy leaves a statement's parameters in reference cycles. Each is a few objects, so a batch's ids would
pile up for hundreds of batches before the garbage collector saw a reason to run.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import BindParameter, Connection, Text, bindparam

_values: dict[Connection, list[str]] = {}


@contextmanager
def carrying(connection: Connection) -> Iterator[Connection]:
    _values[connection] = []
    try:
        yield connection
    finally:
        _values.pop(connection).clear()


def carried(connection: Connection, value: str, name: str | None = None) -> BindParameter[str]:
    """Only for a connection that a `Store` opened, and only good until its transaction ends."""
    values = _values[connection]
    place = len(values)
    values.append(value)
    return bindparam(name, type_=Text, callable_=lambda: values[place])
