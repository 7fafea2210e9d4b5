"""Finds mentions by source and id.

Stores give random ids, so each new mention changes a page of the key index that no other in its batch
does, and writing those pages was most of SQLite's work. There, tables of hashes stand in for the index. They
are a fifth of the size, and a batch goes through them in sorted order. New hashes gather in a table of some
fifty pages, and each batch moves one range of them to the rest, so a small batch changes few pages of either.
PostgreSQL has an ordinary unique index.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Protocol
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, bindparam, false, func, or_, select, text

from moodwatch.mention import whole_characters
from moodwatch.store.carrying import carried
from moodwatch.store.dialect import among, is_postgres
from moodwatch.store.schema import mentions, older_key_hashes, recent_key_hashes, streams

# SQLite keeps such a number in four bytes.
_HASH_BITS = 30
# A hash and a row's place in its batch are sorted as one integer.
_PLACE_BITS = 32
# The ranges that are moved follow the row numbers, and go round all hashes once in so many rows.
_ROWS_PER_ROUND = 32_768
_OLDER, _RECENT = older_key_hashes.name, recent_key_hashes.name
_FIND = "SELECT number FROM json_each(:hashes) CROSS JOIN {} ON hash = json_each.value"
_MAY_MATCH = text(f"mentions.number IN ({_FIND.format(_OLDER)} UNION ALL {_FIND.format(_RECENT)})")
_LAST_NUMBER = select(func.max(mentions.c.number))
# An entry outlives its mention, and SQLite can give the number out again.
_ADD = {
    table: text(
        f"INSERT OR IGNORE INTO {table} SELECT value >> {_PLACE_BITS}, :first + value % (1 << {_PLACE_BITS}) "
        "FROM json_each(:entries)"
    )
    for table in (_OLDER, _RECENT)
}
_MOVE = (
    f"INSERT OR IGNORE INTO {_OLDER} SELECT * FROM {_RECENT} WHERE hash >= ? AND hash < ?",
    f"DELETE FROM {_RECENT} WHERE hash >= ? AND hash < ?",
)


class Keyed(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def id(self) -> str: ...


class Keys:
    """The source and id of each of some mentions."""

    def __init__(self, sources: Sequence[str], ids: Sequence[str]) -> None:
        self.sources, self.ids = sources, ids

    @classmethod
    def of(cls, items: Sequence[Keyed]) -> "Keys":
        return cls([item.source for item in items], [item.id for item in items])

    @cached_property
    def by_source(self) -> dict[str, list[str]]:
        ids: defaultdict[str, list[str]] = defaultdict(list)
        for source, mention_id in zip(self.sources, self.ids, strict=True):
            ids[source].append(mention_id)
        return ids

    @cached_property
    def hashes(self) -> NDArray[np.int64]:
        seeds = {source: crc32(source.encode()) for source in set(self.sources)}
        hashes = map(crc32, map(str.encode, self.ids), map(seeds.__getitem__, self.sources))
        return np.fromiter(hashes, np.int64) >> 32 - _HASH_BITS


def with_ids(connection: Connection, ids: Collection[str], source: str | None = None) -> ColumnElement[bool]:
    """The mentions that have one of these ids, on any subject, and on any source unless one is given."""
    ids = [whole_characters(each) for each in ids]
    sources = connection.scalars(select(streams.c.source).distinct()).all() if source is None else [source]
    query = select(mentions.c.number).where(
        candidates(connection, Keys([name for name in sources for _ in ids], ids * len(sources))),
        # As a test of each candidate: on the bare columns, the planner might look for an index of its own.
        among(connection, mentions.c.id.concat(""), ids),
        *([] if source is None else [mentions.c.source.concat("") == source]),
    )
    numbers = connection.scalars(query).all()
    return mentions.c.number.in_(bindparam(None, numbers, expanding=True, literal_execute=True))


def is_stored(connection: Connection, item: Keyed) -> bool:
    """On any subject."""
    found = select(mentions.c.number).where(with_ids(connection, [item.id], item.source))
    return connection.execute(found).first() is not None


def candidates(connection: Connection, keys: Keys) -> ColumnElement[bool]:
    """Every mention with one of these keys, and now and then one that only shares a hash."""
    if is_postgres(connection):
        ids = keys.by_source
        each = ((mentions.c.source == name) & among(connection, mentions.c.id, ids[name]) for name in ids)
        return or_(false(), *each)
    hashes = carried(connection, _sorted_json(keys.hashes), "hashes")
    return _MAY_MATCH.bindparams(hashes)  # type: ignore[return-value]


def index_newest(connection: Connection, added: Keys) -> None:
    """Make findable the rows that were just inserted, in this order."""
    if is_postgres(connection) or not added.ids:
        return
    hashes, count = added.hashes, len(added.ids)
    first = connection.execute(_LAST_NUMBER).scalar_one() - count + 1
    entries = hashes << _PLACE_BITS | np.arange(count)
    is_due = np.zeros(count, np.bool_)
    for low, high in _due_ranges(first, count):
        is_due |= (low <= hashes) & (hashes < high)
        for statement in _MOVE:
            connection.exec_driver_sql(statement, (low, high))
    for table, chosen in ((_OLDER, entries[is_due]), (_RECENT, entries[~is_due])):
        if len(chosen):
            connection.execute(_ADD[table], {"first": first, "entries": _sorted_json(chosen)})


def _due_ranges(first: int, count: int) -> list[tuple[int, int]]:
    """The hashes whose turn comes with these row numbers. There are two ranges where a round ends."""
    width, end = (1 << _HASH_BITS) // _ROWS_PER_ROUND, 1 << _HASH_BITS
    low = first % _ROWS_PER_ROUND * width
    high = low + count * width
    return [(low, high)] if high <= end else [(low, end), (0, high - end)]


def _sorted_json(numbers: NDArray[np.int64]) -> str:
    return msgspec.json.encode(np.sort(numbers).tolist()).decode()
