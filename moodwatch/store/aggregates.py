"""Reads the totals and time buckets, for metrics."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, func, select

from moodwatch.mention import SENTIMENTS, to_microseconds
from moodwatch.store.schema import BUCKET_COUNTERS, BUCKET_MICROSECONDS, SCORE_UNITS, buckets, streams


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
