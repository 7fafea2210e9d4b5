"""Reads mentions back in event time, for the detector, evidence and release verdicts."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Integer, cast, func, select

from moodwatch.mention import SENTIMENTS, Sentiment
from moodwatch.store.detectors import Stream
from moodwatch.store.schema import TEXT_EXPIRED, buckets, mentions, streams

# A complaint names its trouble early, and this bounds the work on any one text.
EXCERPT_CHARACTERS = 2_000

_TIME = mentions.c.revised_at
_SCORED = mentions.c.sentiment != "unscored"
_NEGATIVE = func.sum(cast(mentions.c.sentiment == "negative", Integer))
_SCORED_IN_BUCKETS = func.sum(buckets.c.negative + buckets.c.neutral + buckets.c.positive)
_EXCERPT = func.substr(mentions.c.text, 1, EXCERPT_CHARACTERS)
_EXCERPTS = select(
    *(mentions.c.source, mentions.c.id, _TIME, _EXCERPT),
    *(mentions.c.sentiment, mentions.c.rating, mentions.c.version, mentions.c.url),
)


class Excerpt(NamedTuple):
    source: str
    id: str
    time: int | None
    text: str
    sentiment: Sentiment
    rating: float | None
    version: str | None
    url: str | None


class VersionCount(NamedTuple):
    version: str
    source: str
    model: str
    sentiment: Sentiment
    mentions: int


def streams_of(connection: Connection, subject: str | None = None) -> list[Stream]:
    query = select(streams.c.subject, streams.c.source).order_by(streams.c.subject, streams.c.source)
    if subject is not None:
        query = query.where(streams.c.subject == subject)
    return [Stream(*row) for row in connection.execute(query)]


def instants(connection: Connection, stream: Stream, after: int) -> Iterable[tuple[int, str, int, int]]:
    """Time, model, mentions and negative mentions for each later instant, in order."""
    return connection.execute(
        select(_TIME, mentions.c.model, func.count(), _NEGATIVE)
        .where(stream.rows_of(mentions), after < _TIME, _SCORED)
        .group_by(_TIME, mentions.c.model)
        .order_by(_TIME.nulls_first(), mentions.c.model)
        .execution_options(yield_per=5_000)
    )


def count_all(connection: Connection, stream: Stream) -> int:
    counts = select(*(streams.c[sentiment] for sentiment in SENTIMENTS)).where(stream.rows_of(streams))
    # The subject may have been forgotten since the pass began.
    return int(sum(connection.execute(counts).first() or ()))


def count_dated_and_scored(connection: Connection) -> int:
    return connection.execute(select(_SCORED_IN_BUCKETS)).scalar() or 0


def count_since(connection: Connection, stream: Stream, start: int) -> int:
    return connection.execute(
        select(func.count()).where(stream.rows_of(mentions), start <= _TIME)
    ).scalar_one()


def busiest_subjects(connection: Connection, start: int, limit: int) -> list[str]:
    in_window = (
        (buckets.c.subject == streams.c.subject)
        & (buckets.c.source == streams.c.source)
        & (buckets.c.starts_at >= start)
    )
    query = select(streams.c.subject).select_from(streams.outerjoin(buckets, in_window))
    query = query.group_by(streams.c.subject).order_by(
        func.coalesce(_SCORED_IN_BUCKETS, 0).desc(), streams.c.subject
    )
    return list(connection.execute(query.limit(limit)).scalars())


def bucket_counts(connection: Connection, subject: str) -> Sequence[tuple[int, int, int]]:
    """Start, scored mentions and negative mentions of each bucket in which the subject has any."""
    return connection.execute(
        select(buckets.c.starts_at, _SCORED_IN_BUCKETS, func.sum(buckets.c.negative))
        .where(buckets.c.subject == subject)
        .group_by(buckets.c.starts_at)
        .having(_SCORED_IN_BUCKETS > 0)
        .order_by(buckets.c.starts_at)
    ).all()


def first_between(
    connection: Connection, stream: Stream, start: int, end: int | None, limit: int
) -> list[Excerpt]:
    return _excerpts(connection, stream, start <= _TIME if end is None else _TIME.between(start, end), limit)


def last_before(connection: Connection, stream: Stream, end: int, limit: int) -> list[Excerpt]:
    return _excerpts(connection, stream, end > _TIME, limit, newest_first=True)


def excerpts_by_number(connection: Connection, numbers: Sequence[int]) -> list[Excerpt]:
    query = _EXCERPTS.where(mentions.c.number.in_(numbers), _SCORED, ~TEXT_EXPIRED)
    return list(
        map(Excerpt._make, connection.execute(query.order_by(_TIME.desc().nulls_last(), mentions.c.id)).all())
    )


def subject_sizes(connection: Connection) -> dict[str, int]:
    """The number of current mentions, for each subject that has any."""
    size = func.sum(reduce(operator.add, (streams.c[sentiment] for sentiment in SENTIMENTS)))
    query = select(streams.c.subject, size).group_by(streams.c.subject).having(size > 0)
    return {row[0]: row[1] for row in connection.execute(query)}


def last_came_from_file(connection: Connection, stream: Stream) -> bool:
    query = select(mentions.c.fetched_at).where(stream.rows_of(mentions))
    return connection.scalar(query.order_by(_TIME.desc().nulls_last()).limit(1)) is None


def version_counts(connection: Connection, subject: str, start: int | None = None) -> Iterator[VersionCount]:
    """Without `start`, over all time and with undated mentions."""
    groups = (mentions.c.version, mentions.c.source, mentions.c.model, mentions.c.sentiment)
    query = select(*groups, func.count()).where(mentions.c.version.is_not(None)).group_by(*groups)
    if start is not None:
        query = query.where(start <= _TIME)
    for stream in streams_of(connection, subject):
        yield from map(VersionCount._make, connection.execute(query.where(stream.rows_of(mentions))))


def _excerpts(
    connection: Connection, stream: Stream, which: ColumnElement[bool], limit: int, newest_first: bool = False
) -> list[Excerpt]:
    query = _EXCERPTS.where(stream.rows_of(mentions), which, _SCORED, ~TEXT_EXPIRED)
    query = query.order_by(
        _TIME.desc().nulls_last() if newest_first else _TIME.nulls_first(), mentions.c.id
    ).limit(limit)
    return list(map(Excerpt._make, connection.execute(query).all()))
