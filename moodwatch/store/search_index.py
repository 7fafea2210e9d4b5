"""The search index: for each block of mention numbers, its words, and every field as an array.

It is built in the background, so storing a mention costs nothing. A trigger drops a block when one of
its mentions changes or goes, in the same transaction: a stored block is never out of date, and holds
nothing of a deleted text. Readers scan the mentions of the blocks that are missing.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Row, Table, Text, func, select

from moodwatch.store.database import Store
from moodwatch.store.dialect import is_postgres
from moodwatch.store.schema import mentions, metadata
from moodwatch.store.search_fields import FIELDS, NAME, TOPIC_BITS, TopicFinder, topic_bits
from moodwatch.store.search_words import pack_words

# The triggers have this number too. Larger blocks are quicker to search, and slower to build again.
BLOCK_MENTIONS = 2_048

blocks = Table(
    "search_blocks",
    metadata,
    Column("block", BigInteger, primary_key=True),
    Column("part", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)


def topics_part(topics: TopicFinder) -> str:
    return f"topics {topics.fingerprint}"


def names_part(field: str) -> str:
    return f"{field} names"


def stored_blocks(connection: Connection, topics: TopicFinder | None) -> list[int]:
    """In order. With `topics`, only those that were sorted into these."""
    part = topics_part(topics) if topics else "present"
    return list(connection.scalars(select(blocks.c.block).where(blocks.c.part == part).order_by("block")))


def read_parts(
    connection: Connection, parts: Collection[str], among: Collection[int]
) -> Iterator[tuple[int, str, bytes]]:
    """In the order of blocks, and a few at a time, since a large store's words are too many to hold."""
    if not parts or not (wanted := set(among)):
        return
    query = select(blocks).where(blocks.c.part.in_(parts), blocks.c.block.between(min(wanted), max(wanted)))
    query = query.order_by(blocks.c.block).execution_options(yield_per=64)
    with _small_cache(connection), connection.execute(query) as result:
        yield from (row for rows in result.partitions() for row in rows if row[0] in wanted)


@contextmanager
def _small_cache(connection: Connection) -> Iterator[None]:
    """Growing SQLite's cache to hold these pages takes longer than reading them again each time."""
    if is_postgres(connection):
        yield
        return
    usual = connection.exec_driver_sql("PRAGMA cache_size").scalar_one()
    connection.exec_driver_sql("PRAGMA cache_size=500")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA cache_size={usual}")


def full_blocks(connection: Connection) -> int:
    """How many blocks new mentions can no longer join."""
    return (connection.scalar(select(func.max(mentions.c.number))) or 0) // BLOCK_MENTIONS


def missing_blocks(store: Store, topics: TopicFinder) -> list[int]:
    """The newest first, since that is where most people look."""
    with store.reading() as connection:
        return sorted(set(range(full_blocks(connection))) - set(stored_blocks(connection, topics)))[::-1]


def build_block(store: Store, block: int, topics: TopicFinder) -> None:
    """Stores nothing if one of its mentions changes meanwhile."""
    with store.reading() as connection:
        rows = _rows(connection, block)
    parts = dict(_packed(rows, topics))
    with store.writing() as connection:
        if block >= full_blocks(connection) or _rows(connection, block) != rows:
            return
        stored = set(connection.scalars(select(blocks.c.part).where(blocks.c.block == block)))
        if new := [{"block": block, "part": part, "content": parts[part]} for part in parts.keys() - stored]:
            connection.execute(blocks.insert(), new)


def _rows(connection: Connection, block: int) -> Sequence[Row[*tuple[Any, ...]]]:
    first = block * BLOCK_MENTIONS
    query = select(mentions.c.number, mentions.c.text, *(field.expression for field in FIELDS.values()))
    in_block = mentions.c.number.between(first, first + BLOCK_MENTIONS - 1)
    return connection.execute(query.where(in_block).order_by(mentions.c.number)).all()


def _packed(rows: Sequence[Sequence[Any]], topics: TopicFinder) -> Iterator[tuple[str, bytes]]:
    numbers, texts, *columns = ([row[index] for row in rows] for index in range(2 + len(FIELDS)))
    slots: NDArray[np.int64] = np.array(numbers, np.int64) % BLOCK_MENTIONS

    def by_slot(values: list[Any], dtype: str) -> bytes:
        array = np.zeros(BLOCK_MENTIONS, dtype)
        array[slots] = values
        return array.tobytes()

    for (name, field), values in zip(FIELDS.items(), columns, strict=True):
        if field.dtype == NAME:
            codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
            yield names_part(name), msgspec.json.encode(list(codes) or [""])
            values = [codes[value] for value in values]
        yield name, by_slot(values, field.dtype)
    yield topics_part(topics), by_slot([topic_bits(topics, text) for text in texts], TOPIC_BITS)
    yield "words", pack_words(slots.tolist(), texts)
