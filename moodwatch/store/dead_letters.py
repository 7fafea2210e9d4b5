"""Keeps, lists and removes input that could not become a mention."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Row, Table, delete, func, select, true

from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import to_microseconds
from moodwatch.store.dialect import among, insert
from moodwatch.store.erased import BLANK_LETTER, forgotten_letters
from moodwatch.store.schema import dead_letters, deletions, metadata

removals = Table("dead_letter_removals", metadata, Column("letters", BigInteger, nullable=False))


def letter_key(letter: DeadLetter) -> str:
    return hashlib.blake2b(f"{letter.origin}\n{letter.payload}".encode(), digest_size=16).hexdigest()


def add_dead_letters(connection: Connection, letters: Sequence[DeadLetter]) -> None:
    """Adding the same letter again changes nothing, and one about a deleted mention keeps no text."""
    received_at = to_microseconds(datetime.now(UTC))
    forgotten = forgotten_letters(connection, letters)
    rows = [
        {
            "key": letter_key(letter),
            "received_at": received_at,
            "origin": letter.origin,
            "reason": letter.reason,
            "payload": letter.payload,
            "source": letter.source,
            "id": letter.id,
        }
        | (BLANK_LETTER if letter in forgotten or _is_deleted(connection, letter) else {})
        for letter in letters
    ]
    if rows:
        connection.execute(insert(connection, dead_letters).on_conflict_do_nothing(), rows)


def count_dead_letters(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(dead_letters)).scalar_one()


def count_ever_set_aside(connection: Connection) -> int:
    removed = connection.execute(select(func.sum(removals.c.letters))).scalar_one()
    return count_dead_letters(connection) + (removed or 0)


def matching(origin: str | None = None, reason: str | None = None) -> ColumnElement[bool]:
    """Letters whose origin and reason contain these, in any letter case."""
    condition: ColumnElement[bool] = true()
    for column, part in ((dead_letters.c.origin, origin), (dead_letters.c.reason, reason)):
        if part is not None:
            condition &= column.icontains(part, autoescape=True)
    return condition


def with_keys(connection: Connection, keys: list[str]) -> ColumnElement[bool]:
    return among(connection, dead_letters.c.key, keys)


def list_dead_letters(connection: Connection, which: ColumnElement[bool] | None = None) -> Iterator[Row[Any]]:
    """Oldest first."""
    query = select(dead_letters).where(matching() if which is None else which)
    yield from connection.execute(query.order_by(dead_letters.c.received_at).execution_options(yield_per=100))


def list_keys(connection: Connection, which: ColumnElement[bool]) -> Sequence[str]:
    return connection.scalars(
        select(dead_letters.c.key).where(which).order_by(dead_letters.c.received_at)
    ).all()


def remove_dead_letters(connection: Connection, which: ColumnElement[bool]) -> int:
    if removed := connection.execute(delete(dead_letters).where(which)).rowcount:
        connection.execute(removals.insert().values(letters=removed))
    return removed


def _is_deleted(connection: Connection, letter: DeadLetter) -> bool:
    if letter.id is None:
        return False
    its_deletion = select(deletions).where(deletions.c.source == letter.source, deletions.c.id == letter.id)
    return connection.execute(its_deletion).first() is not None
