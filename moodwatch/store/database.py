"""Opens the store and hands out transactions."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Connection, create_engine, event, make_url, select
from sqlalchemy.exc import ArgumentError, DatabaseError, OperationalError

from moodwatch.errors import MoodwatchError
from moodwatch.store import migrations, schema

LOCK_TIMEOUT_SECONDS = 60

_PRAGMAS = (
    # Anything less lets a power cut drop commits whose Kafka offsets are already acknowledged.
    "synchronous=FULL",
    # A deleted text must not linger in free pages.
    "secure_delete=ON",
    "cache_size=-65536",
    "wal_autocheckpoint=20000",
)


class StoreError(MoodwatchError):
    """The database is missing, locked, full or damaged."""


class Store:
    """A migrated database, safe to share between threads."""

    def __init__(self, location: str | Path, *, create: bool = True) -> None:
        self.path = _sqlite_path(str(location))
        if not create and not self.path.exists():
            raise StoreError(f"there is no store at {self.path}; name yours with --store")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot create the store {self.path}: {error}") from error
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": LOCK_TIMEOUT_SECONDS, "isolation_level": None},
            # Error messages would otherwise copy review text into logs.
            hide_parameters=True,
            # Reusing the latest connection keeps one page cache warm instead of filling several.
            pool_use_lifo=True,
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite's own wait polls, so a busy writer thread could starve the others.
        self._write_lock = threading.Lock()
        with self.reading() as connection:
            is_current = migrations.is_current(connection)
        if not is_current:
            # The mode stays with the file, so it is set only once the file is known to be ours.
            with self._transaction("PRAGMA journal_mode=WAL"):
                pass
            with self.writing() as connection:
                migrations.upgrade(connection)
        with self.reading() as connection:
            self.id: str = connection.execute(select(schema.identity.c.store_id)).scalar_one()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent snapshot that never blocks writers."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """The only writer until the block ends; durable once it has. Do not nest."""
        with self._write_lock, self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except DatabaseError as error:
            if type(error) not in (DatabaseError, OperationalError):
                raise  # A broken constraint or query is a bug, and needs its traceback.
            raise StoreError(f"cannot use the store {self.path}: {error.orig}") from error


def _sqlite_path(location: str) -> Path:
    if location.endswith(":memory:"):
        raise StoreError("the store must be a file, since threads and processes share it")
    if "://" not in location:
        return Path(os.path.expanduser(location))  # noqa: PTH111 - Path's own raises on an unknown user
    try:
        url = make_url(location)
    except (ArgumentError, ValueError) as error:
        raise StoreError("the store is neither a file path nor a sqlite:///PATH URL") from error
    if url.get_backend_name() != "sqlite" or not url.database:
        raise StoreError(f"cannot open {url}: the store is SQLite, so give a file path or sqlite:///PATH")
    return Path(url.database)


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    # SQLite's own lower() and LIKE know only ASCII.
    connection.create_function("casefold", 1, str.casefold, deterministic=True)
