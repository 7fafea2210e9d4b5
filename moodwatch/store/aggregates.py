"""Totals and time buckets: changed with the mentions they count, and read for metrics."""

from collections import Counter, defaultdict
from collections.abc import Sequence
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


class AggregateChanges:
    """Gathers one batch's changes, so that each aggregate row is written once."""

    def __init__(self) -> None:
        self._streams: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(
            lambda: dict.fromkeys(STREAM_COUNTERS, 0)
        )
        self._buckets: defaultdict[tuple[str, str, int], dict[str, int]] = defaultdict(
            lambda: dict.fromkeys(BUCKET_COUNTERS, 0)
        )
        self._changed_from: dict[tuple[str, str], int] = {}

    def receive(self, revision: Revision) -> None:
        self._streams[revision.subject, revision.source][f"received_{revision.sentiment}"] += 1
        self.count(revision, 1)

    def count(self, revision: Revision, step: int) -> None:
        stream, time = (revision.subject, revision.source), revision.revised_at
        self._streams[stream][revision.sentiment] += step
        if time is None:
            return
        if time <= self._changed_from.get(stream, time):
            self._changed_from[stream] = time
        bucket = self._buckets[*stream, time - time % BUCKET_MICROSECONDS]
        bucket[revision.sentiment] += step
        if revision.predicted == "unscored":
            bucket["unreadable"] += step
            return
        score = (revision.positive or 0) - (revision.negative or 0)
        bucket["score_sum"] += step * round(score * SCORE_UNITS)
        if revision.bug_report:
            bucket["bug_report"] += step
        if revision.feature_request:
            bucket["feature_request"] += step
        if revision.rating and (stars := star_sentiment(revision.rating)) != "neutral":
            bucket["rated"] += step
            bucket["agreeing"] += step * ((score > 0) == (stars == "positive"))

    def replace(self, old: Revision, new: Revision) -> None:
        self.count(old, -1)
        self.count(new, 1)

    def write(self, connection: Connection) -> None:
        rows = [
            (*key, *counts.values(), self._changed_from.get(key)) for key, counts in self._streams.items()
        ]
        insert_rows(connection, streams, streams.c.keys(), rows, _add_to_streams)
        rows = [(*key, *counts.values()) for key, counts in self._buckets.items()]
        insert_rows(connection, buckets, buckets.c.keys(), rows, _add_to_buckets)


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
