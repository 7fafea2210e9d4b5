"""A store in PostgreSQL, made to behave as one in SQLite does: snapshots to read, one writer at a time."""

from pathlib import Path
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import URL, create_engine, event
from sqlalchemy.exc import DBAPIError

from moodwatch.store.dialect import without_nul
from moodwatch.store.errors import StoreError

# "moodwatc" in ASCII. Advisory locks belong to one database.
WRITE_LOCK = 0x6D6F6F6477617463
# Shorter than the wait for the lock, so that the others outlast a writer that froze while holding it.
STALLED_WRITER_SECONDS = 40
# A writer that gives up loses its place in the queue, so this is long beside any batch.
QUEUE_SECONDS = 5

# The URL's own parameters override these.
_CONNECTION_DEFAULTS = {
    "application_name": "moodwatch",
    "connect_timeout": "10",
    # Without these, a server that vanished holds a query for a quarter of an hour or more.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}
# Starts of SQLSTATE codes: read-only, timed out, no such schema, no privilege, damaged.
_OWNERS_TROUBLES = ("25006", "25P03", "3F000", "42501", "XX")


class PostgreSQL:
    begin_reading = ("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",)
    set_up = ()
    path: Path | None = None

    def __init__(self, url: URL) -> None:
        self.location = url.render_as_string(hide_password=False)
        # Parameters go too, since a password can be one.
        self.name = str(URL.create("postgresql", url.username, None, url.host, url.port, url.database))
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg", query=_CONNECTION_DEFAULTS | dict(url.query)),
            connect_args={
                "client_encoding": "utf8",
                # The store starts its own transactions.
                "autocommit": True,
                # A prepared statement keeps the plan that suited the table when it was nearly empty.
                "prepare_threshold": None,
            },
            use_native_hstore=False,
            hide_parameters=True,
            # So that a restart of the server between two transactions fails neither.
            pool_pre_ping=True,
            pool_use_lifo=True,
            max_overflow=-1,
        )
        # Each setting ends with the transaction, so a connection pooler can hand the session to anyone.
        self.begin_writing = (
            # Under any stricter level the snapshot would date from before the wait for the lock.
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL idle_in_transaction_session_timeout = '{STALLED_WRITER_SECONDS}s';"
            # A crash must not drop commits whose Kafka offsets are already acknowledged.
            "SELECT set_config('synchronous_commit', 'on', true)"
            " WHERE current_setting('synchronous_commit') = 'off';"
            f"SET LOCAL lock_timeout = '{QUEUE_SECONDS}s';"
            f"SELECT pg_advisory_xact_lock({WRITE_LOCK});"
            "SET LOCAL lock_timeout = '60s'",
        )
        event.listen(self.engine, "connect", self._configure)
        self.writing_engine = self.engine

    def is_locked(self, error: DBAPIError) -> bool:
        return isinstance(error.orig, psycopg.errors.LockNotAvailable)

    def trouble(self, error: DBAPIError) -> str | None:
        cause = error.orig
        if not isinstance(cause, psycopg.Error):
            return None
        # Without a code, it came from the connection rather than from a statement.
        is_connection = cause.sqlstate is None and error.statement is None
        if not (
            is_connection
            or isinstance(cause, psycopg.OperationalError)
            or (cause.sqlstate or "").startswith(_OWNERS_TROUBLES)
        ):
            return None
        # The server's details can quote a row.
        return cause.diag.message_primary or str(cause).partition("\n")[0]

    def _configure(self, connection: psycopg.Connection[Any], _record: object) -> None:
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise StoreError(
                f"{self.name} has the encoding {encoding}, which cannot hold every text; "
                "make the database with `createdb --encoding=UTF8 --template=template0`"
            )
        connection.adapters.register_dumper(str, _TextDumper)
        connection.adapters.register_loader("numeric", _NumberLoader)


class _TextDumper(StrDumperUnknown):
    def dump(self, obj: str) -> Buffer | None:
        return super().dump(without_nul(obj))


class _NumberLoader(Loader):
    """A sum of integers comes as `numeric`, which would be a Decimal here and an int in SQLite."""

    def load(self, data: Buffer) -> int | float:
        digits = bytes(data)
        return float(digits) if b"." in digits else int(digits)
