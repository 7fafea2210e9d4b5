"""A store in one SQLite file."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.exc import DatabaseError, DBAPIError, OperationalError

from moodwatch.store.errors import StoreError

# SQLite's own wait cannot be interrupted, so it is short and the store repeats it.
_BUSY_SECONDS = 0.25

_PRAGMAS = (
    # Anything less lets a power cut drop commits whose Kafka offsets are already acknowledged.
    "synchronous=FULL",
    # A deleted text must not linger in free pages.
    "secure_delete=ON",
    "cache_size=-32768",
    # The commit that reaches this many pages copies them all, and the batches behind it wait for that.
    "wal_autocheckpoint=2000",
)


class SQLite:
    # The pragma starts the snapshot, which is the only step of a read that can find the file locked.
    begin_reading = ("BEGIN", "PRAGMA schema_version")
    begin_writing = ("BEGIN IMMEDIATE",)
    # A new file takes the page size. A large commit makes half the system calls that it would with 4 KB.
    set_up = ("PRAGMA page_size=8192", "PRAGMA journal_mode=WAL")

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path: Path | None = path
        self.name = self.location = str(path)
        if not create and not path.exists():
            raise StoreError(f"there is no store at {path}; name yours with --store")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot create the store {path}: {error}") from error
        self.engine = _engine(path)
        # A connection drops its page cache whenever another has written, so one does all the writing.
        self.writing_engine = _engine(path)

    def is_locked(self, error: DBAPIError) -> bool:
        return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY

    def trouble(self, error: DBAPIError) -> str | None:
        return str(error.orig) if type(error) in (DatabaseError, OperationalError) else None


def _engine(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
        # Error messages would otherwise copy review text into logs.
        hide_parameters=True,
        # Reusing the latest connection keeps one page cache warm instead of filling several.
        pool_use_lifo=True,
        max_overflow=-1,
    )
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    # SQLite's own lower() and LIKE know only ASCII.
    connection.create_function("casefold", 1, str.casefold, deterministic=True)
