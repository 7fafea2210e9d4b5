"""Clears erased text out of the database's files, where it can outlast its row."""

import time

from sqlalchemy import func, select, update

from moodwatch.store.database import LOCK_TIMEOUT_SECONDS, Store, StoreError
from moodwatch.store.erased import upkeep
from moodwatch.store.schema import deletions

_TABLES_WITH_TEXT = "mentions, dead_letters, search_blocks"


def compact(store: Store) -> None:
    """Rewrite the store, which holds up writers meanwhile, and in PostgreSQL readers too.

    SQLite zeroes what it deletes, but not the copies that it left behind in moving rows between pages.
    """
    with store.reading() as connection:
        deleted = connection.scalar(select(func.count()).select_from(deletions))
    with store.maintaining("VACUUM" if store.path else f"VACUUM FULL {_TABLES_WITH_TEXT}"):
        pass
    with store.writing() as connection:
        connection.execute(update(upkeep).values(deletions=deleted))
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while not empty_log(store):
        if time.monotonic() > deadline:
            raise StoreError(
                f"another process is still reading {store.name} as it was; let it finish or stop it"
            )
        time.sleep(0.1)


def clear_forgotten(store: Store) -> None:
    """As `compact`, except that PostgreSQL, whose stores are large and shared, only frees the old rows."""
    if store.path:
        compact(store)
    else:
        with store.maintaining(f"VACUUM {_TABLES_WITH_TEXT}"):
            pass


def empty_log(store: Store) -> bool:
    """SQLite's write-ahead log holds pages as they were. False if a reader or writer still needs it."""
    if not store.path:
        return True
    with store.maintaining() as connection:
        is_busy, *_ = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
    return not is_busy
