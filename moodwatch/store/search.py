"""Finds current mentions, for the page, the API and the command line alike."""

import operator
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from moodwatch.errors import MoodwatchError
from moodwatch.mention import Sentiment, to_microseconds
from moodwatch.store.keys import with_ids
from moodwatch.store.revision import COLUMNS, Revision
from moodwatch.store.scan import Condition, Filter, Scan
from moodwatch.store.schema import TEXT_EXPIRED, mentions
from moodwatch.store.search_fields import UNDATED, TopicFinder
from moodwatch.store.search_words import split_words

Queue = Literal["uncertain", "disagreeing", "corrected"]

# A prediction with a lower probability is worth a person's look.
UNCERTAIN_BELOW = 0.6
MAX_WORDS = 32
_ROWS_PER_QUERY = 1_000
_COMPARED = ("subject", "source", "sentiment", "version", "rating", "bug_report", "feature_request")


class SearchError(MoodwatchError):
    pass


class Search(msgspec.Struct, kw_only=True, frozen=True):
    """Every condition that is given must hold."""

    words: str | None = None
    id: str | None = None
    subject: str | None = None
    source: str | None = None
    sentiment: Sentiment | None = None
    topic: str | None = None
    version: str | None = None
    rating: Annotated[int, msgspec.Meta(ge=1, le=5)] | None = None
    bug_report: bool | None = None
    feature_request: bool | None = None
    queue: Queue | None = None
    since: datetime | None = None
    until: datetime | None = None
    limit: int | None = None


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


def find_mentions(
    connection: Connection, search: Search, topics: TopicFinder | None = None
) -> Iterator[Revision]:
    """In the order of `match`. Only a search by topic needs `topics`."""
    return load_mentions(connection, match(scan_for(connection, search, topics), search).numbers)


def scan_for(connection: Connection, search: Search, topics: TopicFinder | None) -> Scan:
    only = None if search.id is None else with_ids(connection, [search.id], search.source)
    return Scan(connection, topics if search.topic else None, only)


def match(scan: Scan, search: Search, after: Place | None = None) -> Matches:
    """Newest first, then the undated; but in the uncertain queue, the least certain first."""
    order = "certainty" if search.queue == "uncertain" else "time"
    found = scan.select(as_filter(scan, search), "number", order)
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


def as_filter(scan: Scan, search: Search) -> Filter:
    # The longest is likely to be the rarest, and spares looking for the others.
    words = sorted(set(split_words(search.words or "")), key=len, reverse=True)
    if len(words) > MAX_WORDS:
        raise SearchError(f"the search has {len(words):,} words; use at most {MAX_WORDS}")
    if search.topic and search.topic not in scan.topics.names:
        raise SearchError(f"there is no topic {search.topic!r}; use one of {', '.join(scan.topics.names)}")
    return Filter(list(_conditions(search)), words, search.topic)


def _conditions(search: Search) -> Iterator[Condition]:
    for field in _COMPARED:
        if (value := getattr(search, field)) is not None:
            yield Condition(field, operator.eq, value if isinstance(value, str) else int(value))
    if search.queue == "uncertain":
        yield Condition("certainty", operator.lt, UNCERTAIN_BELOW)
    elif search.queue:
        yield Condition(search.queue, operator.eq, 1)
    if search.since:
        yield Condition("time", operator.ge, to_microseconds(search.since))
    if search.until:
        yield Condition("time", operator.gt, UNDATED)
        yield Condition("time", operator.lt, to_microseconds(search.until))


def _first(keys: NDArray[Any], numbers: NDArray[np.int64], limit: int) -> NDArray[np.intp]:
    """The indexes of the lowest keys, in order, without sorting the rest."""
    near = (
        np.flatnonzero(keys <= np.partition(keys, limit)[limit])
        if limit < len(keys)
        else np.arange(len(keys))
    )
    return near[np.lexsort((numbers[near], keys[near]))[:limit]]


def scored_by_others(connection: Connection, model: str, after: int, limit: int) -> dict[int, Revision]:
    """The next page of mentions that another model scored, by row number. An expired text keeps its score."""
    statement = (
        select(mentions.c.number, *COLUMNS)
        .where(mentions.c.number > after, mentions.c.model != model, ~TEXT_EXPIRED)
        .order_by(mentions.c.number)
        .limit(limit)
    )
    return {number: Revision(*row) for number, *row in connection.execute(statement)}


def labelled_mentions(connection: Connection, most_rated: int) -> Iterator[Revision]:
    """Every corrected mention, and the newest of the others that have stars."""
    is_corrected = mentions.c.correction.is_not(None)
    rated = (
        select(*COLUMNS)
        .where(~is_corrected, mentions.c.rating.is_not(None), mentions.c.predicted != "unscored")
        .order_by(mentions.c.revised_at.desc().nulls_last())
        .limit(most_rated)
    )
    for statement in (select(*COLUMNS).where(is_corrected), rated):
        yield from (Revision(*row) for row in connection.execute(statement))
