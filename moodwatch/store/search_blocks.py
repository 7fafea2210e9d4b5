"""The search index: for each block of mention numbers, its words, and every field as an array.

It is built in the background, so storing a mention costs nothing. A trigger drops a block when one of
its mentions changes or goes, in the same transaction: a stored block is never out of date, and holds
nothing of a deleted text. Readers scan the mentions of the blocks that are missing.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, Text, func, select

from moodwatch.store.dialect import is_postgres
from moodwatch.store.schema import mentions, metadata
from moodwatch.store.search_fields import TopicFinder

# The triggers have this number too. Larger blocks are quicker to search, and slower to build again.
BLOCK_MENTIONS = 2_048
# Random bytes, which tell a block from the one that was there before a change.
STAMP = "stamp"
# Without so few, pages are no slower to the eye.
_FEW_BLOCKS = 10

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


def stored_blocks(connection: Connection, topics: TopicFinder | None) -> dict[int, bytes]:
    """In order, each with its stamp. With `topics`, only those that were sorted into these."""
    query = select(blocks.c.block, blocks.c.content).where(blocks.c.part == STAMP).order_by(blocks.c.block)
    if topics:
        sorted_blocks = select(blocks.c.block).where(blocks.c.part == topics_part(topics))
        query = query.where(blocks.c.block.in_(sorted_blocks))
    return {row[0]: row[1] for row in connection.execute(query).all()}


def indexed_share(connection: Connection, topics: TopicFinder | None = None) -> float:
    return len(stored_blocks(connection, topics)) / max(full_blocks(connection), 1)


def is_behind(connection: Connection, stored: int) -> bool:
    return full_blocks(connection) - stored > _FEW_BLOCKS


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
