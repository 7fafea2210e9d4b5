"""Counts a search's matches and puts them in order, a page at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from moodwatch.store.keys import with_ids
from moodwatch.store.loaded_index import LoadedIndex
from moodwatch.store.revision import COLUMNS, Revision
from moodwatch.store.scan import Scan
from moodwatch.store.schema import mentions
from moodwatch.store.search_fields import TopicFinder
from moodwatch.store.search_terms import Search, SearchError, as_filter

_ROWS_PER_QUERY = 1_000


class Place(NamedTuple):
    """A mention's place in a search's order. Unlike a page number, it holds while mentions come and go."""

    key: float
    number: int


class Matches(NamedTuple):
    total: int
    # How many come before `numbers`.
    skipped: int
    numbers: NDArray[np.int64]
    # The last one's place, if more follow.
    more_after: Place | None


def scan_for(
    connection: Connection, search: Search, topics: TopicFinder | None, loaded: LoadedIndex | None = None
) -> Scan:
    if search.topic and topics and search.topic not in topics.names:
        raise SearchError(f"there is no topic {search.topic!r}; use one of {', '.join(topics.names)}")
    if search.id is not None:
        return Scan(connection, topics, only=with_ids(connection, [search.id], search.source))
    return Scan(connection, topics if search.topic else None, loaded)


def match(scan: Scan, search: Search, after: Place | None = None) -> Matches:
    """Newest first, then the undated; but in the uncertain queue, the least certain first."""
    order = "certainty" if search.queue == "uncertain" else "time"
    found = scan.select(as_filter(search), "number", order)
    keys, numbers = found[order] * (-1.0 if order == "time" else 1.0), found["number"]
    total = len(keys)
    if after:
        later = (keys > after.key) | ((keys == after.key) & (numbers > after.number))
        keys, numbers = keys[later], numbers[later]
    first = _first(keys, numbers, len(keys) if search.limit is None else search.limit)
    last = Place(float(keys[first[-1]]), int(numbers[first[-1]])) if 0 < len(first) < len(keys) else None
    return Matches(total, total - len(keys), numbers[first], last)


def load_mentions(connection: Connection, numbers: NDArray[np.int64]) -> Iterator[Revision]:
    """In the order given, without any that has been deleted."""
    for start in range(0, len(numbers), _ROWS_PER_QUERY):
        part: Sequence[int] = numbers[start : start + _ROWS_PER_QUERY].tolist()
        rows = connection.execute(select(mentions.c.number, *COLUMNS).where(mentions.c.number.in_(part)))
        found = {row[0]: Revision._make(row[1:]) for row in rows.all()}
        yield from (found[number] for number in part if number in found)


def _first(keys: NDArray[Any], numbers: NDArray[np.int64], limit: int) -> NDArray[np.intp]:
    """The indexes of the lowest keys, in order, without sorting the rest."""
    near = (
        np.flatnonzero(keys <= np.partition(keys, limit)[limit])
        if limit < len(keys)
        else np.arange(len(keys))
    )
    return near[np.lexsort((numbers[near], keys[near]))[:limit]]
