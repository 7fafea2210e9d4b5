"""Finds mentions by source and id.

Stores give random ids, so each new mention changes a page of the key index that no other in its batch
does, and writing those pages was most of SQLite's work. There, `key_hashes` stands in for the index. It is
a fifth of the size, and a batch goes through it in sorted order. PostgreSQL has an ordinary unique index.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol
from zlib import crc32

import msgspec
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


def candidates(connection: Connection, ids: Mapping[str, Collection[str]]) -> ColumnElement[bool]:
    """Every mention with one of these ids of each source, and now and then one that only shares a hash."""
    if is_postgres(connection):
        each = ((mentions.c.source == name) & among(connection, mentions.c.id, ids[name]) for name in ids)
        return or_(false(), *each)
    hashes = []
    for source, its_ids in ids.items():
        seed = crc32(source.encode())
        hashes += [_hash(seed, mention_id) for mention_id in its_ids]
    hashes.sort()
    return _MAY_MATCH.bindparams(hashes=msgspec.json.encode(hashes).decode())  # type: ignore[return-value]


def index_newest(connection: Connection, added: Sequence[Keyed]) -> None:
    """Make findable the rows that were just inserted, in this order."""
    if is_postgres(connection) or not added:
        return
    first = connection.execute(_LAST_NUMBER).scalar_one() - len(added) + 1
    entries = [
        _hash(crc32(row.source.encode()), row.id) << _PLACE_BITS | place for place, row in enumerate(added)
    ]
    entries.sort()
    connection.execute(_ADD, {"first": first, "entries": msgspec.json.encode(entries).decode()})


def _hash(source_seed: int, mention_id: str) -> int:
    # Python sorts integers of up to 30 bits fastest, and SQLite keeps them in four bytes.
    return crc32(mention_id.encode(), source_seed) >> 2
