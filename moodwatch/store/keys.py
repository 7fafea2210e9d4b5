"""Finds mentions by source and id.

Stores give random ids, so each new mention changes a page of the key index that no other in its batch
does, and writing those pages was most of SQLite's work. There, `key_hashes` stands in for the index. It is
a fifth of the size, and a batch goes through it in sorted order. PostgreSQL has an ordinary unique index.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Protocol
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, bindparam, false, func, or_, select, text

from moodwatch.mention import whole_characters
from moodwatch.store.dialect import among, is_postgres
from moodwatch.store.schema import mentions, streams

# A hash of 30 bits and a row's place in its batch are sorted as one integer.
_PLACE_BITS = 32
_MAY_MATCH = text(
    "mentions.number IN "
    "(SELECT number FROM json_each(:hashes) CROSS JOIN key_hashes ON key_hashes.hash = json_each.value)"
)
_LAST_NUMBER = select(func.max(mentions.c.number))
# An entry outlives its mention, and SQLite can give the number out again.
_ADD = text(
    f"INSERT OR IGNORE INTO key_hashes SELECT value >> {_PLACE_BITS}, :first + value % (1 << {_PLACE_BITS}) "
    "FROM json_each(:entries)"
)


class Keyed(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def id(self) -> str: ...


def ids_by_source(items: Iterable[Keyed]) -> dict[str, list[str]]:
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for item in items:
        ids[item.source].append(item.id)
    return ids


def with_ids(connection: Connection, ids: Collection[str], source: str | None = None) -> ColumnElement[bool]:
    """The mentions that have one of these ids, on any subject, and on any source unless one is given."""
    ids = [whole_characters(each) for each in ids]
    sources = connection.scalars(select(streams.c.source).distinct()) if source is None else [source]
    query = select(mentions.c.number).where(
        candidates(connection, dict.fromkeys(sources, ids)),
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


def candidates(connection: Connection, ids: Mapping[str, Collection[str]]) -> ColumnElement[bool]:
    """Every mention with one of these ids of each source, and now and then one that only shares a hash."""
    if is_postgres(connection):
        each = ((mentions.c.source == name) & among(connection, mentions.c.id, ids[name]) for name in ids)
        return or_(false(), *each)
    hashes = np.concatenate([_hashes(repeat(name), ids[name]) for name in ids] or [_hashes([], [])])
    return _MAY_MATCH.bindparams(hashes=_sorted_json(hashes))  # type: ignore[return-value]


def index_newest(connection: Connection, added: Sequence[Keyed]) -> None:
    """Make findable the rows that were just inserted, in this order."""
    if is_postgres(connection) or not added:
        return
    first = connection.execute(_LAST_NUMBER).scalar_one() - len(added) + 1
    hashes = _hashes(map(attrgetter("source"), added), map(attrgetter("id"), added))
    entries = hashes << _PLACE_BITS | np.arange(len(added))
    connection.execute(_ADD, {"first": first, "entries": _sorted_json(entries)})


def _hashes(sources: Iterable[str], ids: Iterable[str]) -> NDArray[np.int64]:
    """Of 30 bits, which SQLite keeps in four bytes."""
    seeds = map(crc32, map(str.encode, sources))
    return np.fromiter(map(crc32, map(str.encode, ids), seeds), np.int64) >> 2


def _sorted_json(numbers: NDArray[np.int64]) -> str:
    return msgspec.json.encode(np.sort(numbers).tolist()).decode()
