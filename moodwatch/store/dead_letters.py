"""Keeps and lists input that could not become a mention."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, func, select

from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import to_microseconds
from moodwatch.store.dialect import insert
from moodwatch.store.schema import dead_letters, deletions


def add_dead_letters(connection: Connection, letters: Sequence[DeadLetter]) -> None:
    """Adding the same letter again changes nothing, and one about a deleted mention keeps no text."""
    received_at = to_microseconds(datetime.now(UTC))
    rows = [
        {
            "key": hashlib.blake2b(f"{letter.origin}\n{letter.payload}".encode(), digest_size=16).hexdigest(),
            "received_at": received_at,
            "origin": letter.origin,
            "reason": letter.reason,
            "payload": "" if _is_deleted(connection, letter) else letter.payload,
            "source": letter.source,
            "id": letter.id,
        }
        for letter in letters
    ]
    if rows:
        connection.execute(insert(connection, dead_letters).on_conflict_do_nothing(), rows)


def count_dead_letters(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(dead_letters)).scalar_one()


def list_dead_letters(connection: Connection) -> Iterator[DeadLetter]:
    columns = [dead_letters.c[field] for field in DeadLetter.__struct_fields__]
    oldest_first = select(*columns).order_by(dead_letters.c.received_at)
    for row in connection.execute(oldest_first.execution_options(yield_per=1_000)):
        yield DeadLetter(**row._asdict())


def _is_deleted(connection: Connection, letter: DeadLetter) -> bool:
    if letter.id is None:
        return False
    its_deletion = select(deletions).where(deletions.c.source == letter.source, deletions.c.id == letter.id)
    return connection.execute(its_deletion).first() is not None
