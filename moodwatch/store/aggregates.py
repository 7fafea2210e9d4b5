"""Totals and time buckets: changed with the mentions they count, and read for metrics."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, func, select

from moodwatch.mention import SENTIMENTS, star_sentiment, to_microseconds
from moodwatch.store.bulk import insert_rows
from moodwatch.store.dialect import Insert, least
from moodwatch.store.revision import Revision
from moodwatch.store.schema import (
    BUCKET_COUNTERS,
    BUCKET_MICROSECONDS,
    SCORE_UNITS,
    STREAM_COUNTERS,
    buckets,
    streams,
)

_SENTIMENT_PLACES = {sentiment: place for place, sentiment in enumerate(SENTIMENTS)}
_UNREADABLE, _SCORE_SUM, _BUG_REPORT, _FEATURE_REQUEST, _RATED, _AGREEING = range(
    len(SENTIMENTS), len(BUCKET_COUNTERS)
)


class AggregateChanges:
    """Gathers one batch's changes, so that each aggregate row is written once."""

    def __init__(self) -> None:
        self._streams: defaultdict[tuple[str, str], _StreamChanges] = defaultdict(_StreamChanges)

    def receive(self, stream: tuple[str, str], revisions: Iterable[Revision]) -> None:
        """Count mentions of one subject and source that are stored for the first time."""
        changes = self._streams[stream]
        before = changes.current.copy()
        changes.count(revisions, 1)
        for place, count in enumerate(changes.current):
            changes.received[place] += count - before[place]

    def count(self, revision: Revision, step: int) -> None:
        self._streams[revision.subject, revision.source].count([revision], step)

    def replace(self, old: Revision, new: Revision) -> None:
        self.count(old, -1)
        self.count(new, 1)

    def write(self, connection: Connection) -> None:
        rows: list[tuple[object, ...]] = [
            (*stream, *changes.current, *changes.received, changes.earliest)
            for stream, changes in self._streams.items()
        ]
        insert_rows(connection, streams, streams.c.keys(), rows, _add_to_streams)
        rows = [
            (subject, source, start, *counts)
            for (subject, source), changes in self._streams.items()
            for start, counts in changes.buckets.items()
        ]
        insert_rows(connection, buckets, buckets.c.keys(), rows, _add_to_buckets)


class _StreamChanges:
    """Lists of counters are in the order of their table's columns."""

    def __init__(self) -> None:
        self.current = [0] * len(SENTIMENTS)
        self.received = [0] * len(SENTIMENTS)
        self.buckets: defaultdict[int, list[int]] = defaultdict(([0] * len(BUCKET_COUNTERS)).copy)
        self.earliest: int | None = None

    def count(self, revisions: Iterable[Revision], step: int) -> None:
        for revision in revisions:
            sentiment, time = _SENTIMENT_PLACES[revision.sentiment], revision.revised_at
            self.current[sentiment] += step
            if time is None:
                continue
            if self.earliest is None or time < self.earliest:
                self.earliest = time
            bucket = self.buckets[time - time % BUCKET_MICROSECONDS]
            bucket[sentiment] += step
            if revision.predicted == "unscored":
                bucket[_UNREADABLE] += step
                continue
            score = (revision.positive or 0) - (revision.negative or 0)
            bucket[_SCORE_SUM] += step * round(score * SCORE_UNITS)
            if revision.bug_report:
                bucket[_BUG_REPORT] += step
            if revision.feature_request:
                bucket[_FEATURE_REQUEST] += step
            if revision.rating and (stars := star_sentiment(revision.rating)) != "neutral":
                bucket[_RATED] += step
                if (score > 0) == (stars == "positive"):
                    bucket[_AGREEING] += step


def stream_totals(connection: Connection) -> Sequence[Row[Any]]:
    return connection.execute(select(streams).order_by(streams.c.subject, streams.c.source)).all()


class WindowCounts(Counter[str]):
    """The buckets' counters, summed over a span of event time."""

    @property
    def mentions(self) -> int:
        return sum(self[sentiment] for sentiment in SENTIMENTS)

    @property
    def mean_score(self) -> float | None:
        """From -1 to 1, over the mentions that the model could read."""
        readable = self.mentions - self["unreadable"]
        return self["score_sum"] / SCORE_UNITS / readable if readable else None


def counts_since(connection: Connection, start: datetime) -> dict[tuple[str, str], WindowCounts]:
    """For every subject and source, from the head of the bucket that holds `start`."""
    in_window = (
        (buckets.c.subject == streams.c.subject)
        & (buckets.c.source == streams.c.source)
        & (buckets.c.starts_at > to_microseconds(start) - BUCKET_MICROSECONDS)
    )
    sums = [func.coalesce(func.sum(buckets.c[name]), 0) for name in BUCKET_COUNTERS]
    rows = connection.execute(
        select(streams.c.subject, streams.c.source, *sums)
        .select_from(streams.outerjoin(buckets, in_window))
        .group_by(streams.c.subject, streams.c.source)
    )
    return {
        (subject, source): WindowCounts(dict(zip(BUCKET_COUNTERS, counts, strict=True)))
        for subject, source, *counts in rows
    }


def _add_to_streams(statement: Insert) -> Insert:
    changed_from = least(streams.c.changed_from, statement.excluded.changed_from)
    return _adding(statement, STREAM_COUNTERS, changed_from=changed_from)


def _add_to_buckets(statement: Insert) -> Insert:
    return _adding(statement, BUCKET_COUNTERS)


def _adding(statement: Insert, counters: Sequence[str], **others: Any) -> Insert:
    sums = {name: statement.table.c[name] + statement.excluded[name] for name in counters}
    return statement.on_conflict_do_update(index_elements=statement.table.primary_key, set_=sums | others)
