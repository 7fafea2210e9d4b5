"""Finds current mentions."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from sqlalchemy import ColumnElement, Connection, func, select

from moodwatch.mention import to_microseconds
from moodwatch.store.revision import COLUMNS, Revision
from moodwatch.store.schema import mentions


class Search(msgspec.Struct, kw_only=True, frozen=True):
    """Every condition that is given must hold."""

    words: str | None = None
    subject: str | None = None
    source: str | None = None
    sentiment: str | None = None
    version: str | None = None
    rating: int | None = None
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


def _conditions(search: Search) -> Iterator[ColumnElement[bool]]:
    for field in ("subject", "source", "sentiment", "version", "rating"):
        if (value := getattr(search, field)) is not None:
            yield mentions.c[field] == value
    if search.since:
        yield mentions.c.revised_at >= to_microseconds(search.since)
    if search.until:
        yield mentions.c.revised_at < to_microseconds(search.until)
    for word in (search.words or "").casefold().split():
        yield func.casefold(mentions.c.text).contains(word, autoescape=True)
