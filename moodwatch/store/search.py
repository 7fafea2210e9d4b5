"""Finds current mentions."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from sqlalchemy import ColumnElement, Connection, func, select

from moodwatch.mention import to_microseconds
from moodwatch.store.revision import COLUMNS, Revision
from moodwatch.store.schema import mentions, streams


class Search(msgspec.Struct, kw_only=True, frozen=True):
    """Every condition that is given must hold."""

    words: str | None = None
    id: str | None = None
    subject: str | None = None
    source: str | None = None
    sentiment: str | None = None
    version: str | None = None
    rating: int | None = None
    bug_report: bool | None = None
    feature_request: bool | None = None
    since: datetime | None = None
    until: datetime | None = None
    limit: int | None = None


def find_mentions(connection: Connection, search: Search) -> Iterator[Revision]:
    """Newest first, then the undated."""
    statement = (
        select(*COLUMNS)
        .where(*_conditions(search))
        .order_by(mentions.c.revised_at.desc().nulls_last(), mentions.c.number)
        .limit(search.limit)
    )
    for row in connection.execute(statement).yield_per(1000):
        yield Revision(*row)


def scored_by_others(connection: Connection, model: str, after: int, limit: int) -> dict[int, Revision]:
    """The next page of mentions that another model scored, by row number."""
    statement = (
        select(mentions.c.number, *COLUMNS)
        .where(mentions.c.number > after, mentions.c.model != model)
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


def _conditions(search: Search) -> Iterator[ColumnElement[bool]]:
    for field in (
        "id",
        "subject",
        "source",
        "sentiment",
        "version",
        "rating",
        "bug_report",
        "feature_request",
    ):
        if (value := getattr(search, field)) is not None:
            yield mentions.c[field] == value
    if search.id is not None and search.source is None:
        # Lets the lookup use the index, which starts with the source.
        yield mentions.c.source.in_(select(streams.c.source))
    if search.since:
        yield mentions.c.revised_at >= to_microseconds(search.since)
    if search.until:
        yield mentions.c.revised_at < to_microseconds(search.until)
    for word in (search.words or "").encode(errors="replace").decode().casefold().split():
        yield func.casefold(mentions.c.text).contains(word, autoescape=True)
