"""Opens the store and hands out transactions."""

import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol, Self

from sqlalchemy import URL, Connection, Engine, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from moodwatch.store import migrations, schema
from moodwatch.store.carrying import carrying
from moodwatch.store.errors import StoreError as StoreError
from moodwatch.store.sqlite import SQLite

LOCK_TIMEOUT_SECONDS = 60
# Long enough for another worker's batch, short enough to exit within ten seconds.
_STOPPING_SECONDS = 3

_FORMS = "a file path, sqlite:///PATH or postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
# Taken for a path, a mistyped URL or a list of libpq keywords would become a new file named after a password.
_MEANT_FOR_A_SERVER = re.compile(r".*(://|password=)|\s*(postgres(ql)?:|(host|dbname|user)=)", re.IGNORECASE)


class Database(Protocol):
    """What differs between SQLite and PostgreSQL in opening a store and starting a transaction."""

    engine: Engine
    writing_engine: Engine
    path: Path | None
    name: str
    location: str

    @property
    def begin_reading(self) -> Sequence[str]: ...
    @property
    def begin_writing(self) -> Sequence[str]: ...
    @property
    def set_up(self) -> Sequence[str]:
        """Run outside a transaction, before migrations."""

    def is_locked(self, error: DBAPIError) -> bool:
        """Whether waiting longer could help."""

    def trouble(self, error: DBAPIError) -> str | None:
        """What to tell the store's owner, or None for a bug, which needs its traceback."""


class Store:
    """A migrated database, safe to share between threads and processes."""

    def __init__(self, location: str | Path, *, create: bool = True) -> None:
        self._database = _database_at(str(location), create)
        # The SQLite file, if it is one.
        self.path = self._database.path
        # For messages: it holds no password.
        self.name = self._database.name
        # For opening the store again. Never show it.
        self.location = self._database.location
        # SQLite's own wait polls, so a busy writer thread could starve the others.
        self._write_lock = threading.Lock()
        self._impatient = threading.Event()
        try:
            self._migrate(create)
            with self.reading() as connection:
                self.id: str = connection.execute(select(schema.identity.c.store_id)).scalar_one()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent snapshot that never blocks writers."""
        with self._transaction(self._database.begin_reading) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """The only writer, of any process, until the block ends; durable once it has. Do not nest."""
        begin, engine = self._database.begin_writing, self._database.writing_engine
        with self._write_lock, self._transaction(begin, engine) as connection:
            yield connection

    @contextmanager
    def maintaining(self, *statements: str) -> Iterator[Connection]:
        """Outside any transaction, as VACUUM needs. `statements` run first, and wait for locks."""
        with self._write_lock, self._transaction(statements) as connection:
            yield connection

    def stop_waiting(self) -> None:
        """From now on a locked store fails within seconds, so that a process that is told to stop can."""
        self._impatient.set()

    def close(self) -> None:
        self._database.engine.dispose()
        self._database.writing_engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _migrate(self, create: bool) -> None:
        with self.reading() as connection:
            is_current = migrations.is_current(connection, self.name)
            if not create and migrations.is_empty(connection):
                raise StoreError(f"there is no store at {self.name}; name yours with --store")
        if is_current and not create:
            return
        # SQLite's journal mode stays with the file, so it is set only once the file is known to be ours.
        with self._transaction(self._database.set_up):
            pass
        if is_current:
            return
        with self.writing() as connection:
            # Another process may have got the lock first.
            if not migrations.is_current(connection, self.name):
                migrations.upgrade(connection)

    @contextmanager
    def _transaction(self, begin: Sequence[str], engine: Engine | None = None) -> Iterator[Connection]:
        try:
            with ExitStack() as transaction:
                connection = self._begin(engine or self._database.engine, begin, transaction)
                yield transaction.enter_context(carrying(connection))
        except DBAPIError as error:
            if (trouble := self._database.trouble(error)) is None:
                raise
            raise StoreError(f"cannot use the store {self.name}: {trouble}") from error

    def _begin(self, engine: Engine, statements: Sequence[str], transaction: ExitStack) -> Connection:
        started = time.monotonic()
        while True:
            try:
                with ExitStack() as attempt:
                    connection = attempt.enter_context(engine.begin())
                    for statement in statements:
                        connection.exec_driver_sql(statement).close()
                    transaction.push(attempt.pop_all())
                    return connection
            except DBAPIError as error:
                if not self._database.is_locked(error):
                    raise
                waited = time.monotonic() - started
                if waited > (_STOPPING_SECONDS if self._impatient.is_set() else LOCK_TIMEOUT_SECONDS):
                    raise StoreError(
                        f"cannot use the store {self.name}: another process has kept it locked "
                        f"for {waited:.0f} s; let that one finish or stop it"
                    ) from error
                # SQLite does not wait at all where waiting could deadlock.
                time.sleep(0.001)


def _database_at(location: str, create: bool) -> Database:
    if location.endswith(":memory:"):
        raise StoreError("the store must be a file, since threads and processes share it")
    if not _MEANT_FOR_A_SERVER.match(location):
        # Path's own raises on an unknown user.
        return SQLite(Path(os.path.expanduser(location)), create=create)  # noqa: PTH111
    url = _parsed(location)
    if url.get_backend_name() == "sqlite" and url.database:
        return SQLite(Path(url.database), create=create)
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise StoreError(f"the store is SQLite or PostgreSQL, so give {_FORMS}")
    try:
        from moodwatch.store.postgres import PostgreSQL
    except ImportError as error:
        raise StoreError(
            "PostgreSQL needs the `postgres` extra, or: pip install 'psycopg[binary]'"
        ) from error
    return PostgreSQL(url)


def _parsed(location: str) -> URL:
    """No message quotes the URL: when it is malformed, any part of it may be the password."""
    if location.count("@") > 1 and not location.startswith("sqlite"):
        raise StoreError("the store's URL has more than one @; write those in a user or password as %40")
    try:
        return make_url(location)
    except (ArgumentError, ValueError):
        raise StoreError(f"cannot read the store's URL; give {_FORMS}") from None
