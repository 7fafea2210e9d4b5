"""A backup is a SQLite store in one file, whichever database it came from, and restores into either."""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, LargeBinary, MetaData, Table, delete, func, inspect, select, update

from moodwatch.store.bulk import insert_rows
from moodwatch.store.database import Store, StoreError
from moodwatch.store.dialect import is_postgres
from moodwatch.store.keys import Keys, index_newest
from moodwatch.store.schema import identity, leases, mentions

_PAGE_ROWS = 2_000
# Each database has its own of the first two. Leases end with their processes, and indexes are built again.
_NOT_COPIED = {
    "moodwatch_schema",
    "identity",
    "leases",
    "older_key_hashes",
    "recent_key_hashes",
    "search_blocks",
}
# A store with rows in any of these holds something that a restore would destroy.
_WORTH_KEEPING = ("streams", "dead_letters", "deletions", "forgotten", "models", "spending")


def back_up(store: Store, file: Path) -> int:
    """Write the store as it is at one instant, without holding up writers. Returns how many mentions.

    The file appears whole or not at all, and only its owner can read it.
    """
    if file.exists():
        raise StoreError(f"{file} exists, and a backup replaces nothing; name a new file")
    with _reporting(f"cannot write the backup {file}"):
        with TemporaryDirectory(prefix=".moodwatch-backup-", dir=file.parent) as folder:
            draft = Path(folder, "moodwatch.db")
            if store.path:
                _snapshot(store.path, draft)
            with Store(draft) as copy, copy.writing() as target:
                if not store.path:
                    with store.reading() as source:
                        _copy(source, target)
                count = _make_new(target)
            with closing(sqlite3.connect(draft)) as connection:
                # Or reading it would need two more files beside it.
                connection.execute("PRAGMA journal_mode=DELETE")
            draft.chmod(0o600)
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.rename(file)
        return count


def restore(file: Path, location: str) -> int:
    """Fill a new or empty store from a backup, or from any SQLite store. All or nothing.

    Returns how many mentions. The file is only read.
    """
    with _reporting(f"cannot restore {file}"), TemporaryDirectory(prefix="moodwatch-restore-") as folder:
        # Opening a store brings its schema up to date, so this opens a copy.
        _snapshot(file, draft := Path(folder, "moodwatch.db"))
        try:
            backup = Store(draft, create=False)
        except StoreError as error:
            raise StoreError(str(error).replace(str(draft), str(file))) from error
        with backup, Store(location) as store:
            with backup.writing() as source, store.writing() as target:
                _require_empty(target, store.name)
                if not store.path:
                    _copy(source, target)
                    return _make_new(target)
                count = _make_new(source)
            backup.close()
            # Page by page, which is far faster than row by row.
            with closing(sqlite3.connect(draft)) as pages, closing(sqlite3.connect(store.path)) as new:
                (size,) = new.execute("PRAGMA page_size").fetchone()
                # Earlier releases made smaller pages, and SQLite cannot copy between two sizes.
                if pages.execute("PRAGMA page_size").fetchone() != (size,):
                    pages.executescript(f"PRAGMA journal_mode=DELETE; PRAGMA page_size={size}; VACUUM")
                pages.backup(new)
            return count


def _require_empty(connection: Connection, store: str) -> None:
    tables = _tables(connection)
    if any(connection.execute(select(tables[name]).limit(1)).first() for name in _WORTH_KEEPING):
        raise StoreError(
            f"{store} is not empty, and a restore replaces nothing; name a new file or database with --store"
        )


@contextmanager
def _reporting(failure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"{failure}: {getattr(error, 'strerror', None) or error}") from error


def _snapshot(file: Path, copy: Path) -> None:
    """With what is still in the write-ahead log, and without free pages."""
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as connection:
        connection.execute("VACUUM INTO ?", (str(copy.resolve()),))


def _make_new(connection: Connection) -> int:
    """Give a copy an id of its own, and return how many mentions it has.

    The id names the consumer group. Under the old one, Kafka would skip all that came after the backup.
    """
    connection.execute(update(identity).values(store_id=uuid.uuid4().hex))
    connection.execute(delete(leases))
    return connection.execute(select(func.count()).select_from(mentions)).scalar_one()


def _tables(connection: Connection) -> dict[str, Table]:
    """As the database has them, so that none is missed."""
    found = MetaData()
    found.reflect(connection, only=lambda name, _: name not in _NOT_COPIED)
    return dict(found.tables)


def _copy(source: Connection, target: Connection) -> None:
    # A PostgreSQL database can hold other tables besides ours, and the SQLite side does not.
    in_both = set(inspect(source).get_table_names())
    for table in (table for name, table in _tables(target).items() if name in in_both):
        target.execute(delete(table))
        if table.name == mentions.name:
            _copy_mentions(source, target)
            continue
        has_files = any(isinstance(column.type, LargeBinary) for column in table.c)
        rows = source.execute(select(table).execution_options(yield_per=1 if has_files else _PAGE_ROWS))
        for page in rows.partitions():
            if has_files:
                target.execute(table.insert(), [row._asdict() for row in page])
            else:
                insert_rows(target, table, table.c.keys(), list(map(tuple, page)))
        if is_postgres(target) and (key := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, key.name)
            target.execute(select(func.setval(sequence, func.max(key))))


def _copy_mentions(source: Connection, target: Connection) -> None:
    """They get new numbers, in the same order."""
    _, *columns = mentions.c
    query = select(*columns).order_by(mentions.c.number).execution_options(yield_per=_PAGE_ROWS)
    for page in source.execute(query).partitions():
        insert_rows(target, mentions, [column.name for column in columns], list(map(tuple, page)))
        index_newest(target, Keys.of(page))
