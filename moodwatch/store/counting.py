"""Changes the totals and time buckets along with the mentions that they count."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from moodwatch.mention import SENTIMENTS, star_sentiment
from moodwatch.store.bulk import insert_columns
from moodwatch.store.dialect import Insert, least
from moodwatch.store.revision import Revision
from moodwatch.store.revisions import Revisions
from moodwatch.store.schema import (
    BUCKET_COUNTERS,
    BUCKET_MICROSECONDS,
    SCORE_UNITS,
    STREAM_COUNTERS,
    buckets,
    streams,
)

_PLACES = {sentiment: place for place, sentiment in enumerate(SENTIMENTS)}
_UNDATED = np.iinfo(np.int64).max


class AggregateChanges:
    """Gathers one batch's changes, and writes those of new mentions and then all the others."""

    def __init__(self) -> None:
        self._received = Revisions.from_rows(())
        self._others: list[Revision] = []
        self._steps: list[int] = []

    def receive(self, revisions: Revisions) -> None:
        """Count the mentions that the batch stores for the first time. Call it once."""
        self._received = revisions

    def count(self, revision: Revision, step: int) -> None:
        self._others.append(revision)
        self._steps.append(step)

    def replace(self, old: Revision, new: Revision) -> None:
        self.count(old, -1)
        self.count(new, 1)

    def write(self, connection: Connection) -> None:
        if self._received:
            _write(connection, self._received, np.ones(len(self._received), np.int64), are_new=True)
        if self._others:
            _write(connection, Revisions.from_rows(self._others), np.array(self._steps), are_new=False)


def _write(connection: Connection, revisions: Revisions, steps: NDArray[np.int64], *, are_new: bool) -> None:
    columns = revisions.columns
    numbers: defaultdict[tuple[str, str], int] = defaultdict(count().__next__)
    pairs = zip(columns["subject"], columns["source"], strict=True)
    its_stream = np.fromiter(map(numbers.__getitem__, pairs), np.int64)
    subjects, sources = np.array(list(numbers), object).T
    times = np.array([_UNDATED if time is None else time for time in columns["revised_at"]], np.int64)
    counters = _counters(revisions) * steps

    _, current = _sums(its_stream, counters[: len(SENTIMENTS)])
    earliest = np.full(len(numbers), _UNDATED)
    np.minimum.at(earliest, its_stream, times)
    changed_from = np.where(earliest == _UNDATED, np.array(None), earliest)
    totals = (subjects, sources, *current, *current * are_new, changed_from)
    insert_columns(connection, streams, _named(streams.c.keys(), totals), _add_to_streams)

    dated = times != _UNDATED
    groups, sums = _sums(
        (times // BUCKET_MICROSECONDS * len(numbers) + its_stream)[dated], counters[:, dated]
    )
    step, stream = np.divmod(groups, len(numbers))
    counts = (subjects[stream], sources[stream], step * BUCKET_MICROSECONDS, *sums)
    insert_columns(connection, buckets, _named(buckets.c.keys(), counts), _add_to_buckets)


def _counters(revisions: Revisions) -> NDArray[np.int64]:
    """A row for each of a bucket's counters, and a column for each revision."""
    columns = revisions.columns
    sentiments, predicted = (_places(columns[name], _PLACES) for name in ("sentiment", "predicted"))
    by_rating = {
        each: _PLACES[star_sentiment(each) if each else "neutral"] for each in set(columns["rating"])
    }
    stars = _places(columns["rating"], by_rating)
    positive, negative = (np.nan_to_num(np.array(columns[name], float)) for name in ("positive", "negative"))
    score, readable = positive - negative, predicted != _PLACES["unscored"]
    rated = readable & (stars != _PLACES["neutral"])
    counters: dict[str, NDArray[Any]] = {
        **{sentiment: sentiments == place for sentiment, place in _PLACES.items()},
        "unreadable": ~readable,
        "score_sum": np.rint(score * SCORE_UNITS) * readable,
        "bug_report": np.frombuffer(bytes(columns["bug_report"]), np.bool_) & readable,
        "feature_request": np.frombuffer(bytes(columns["feature_request"]), np.bool_) & readable,
        "rated": rated,
        "agreeing": rated & ((score > 0) == (stars == _PLACES["positive"])),
    }
    return np.array([counters[name] for name in BUCKET_COUNTERS], np.int64)


def _places(values: Sequence[Any], places: dict[Any, int]) -> NDArray[np.uint8]:
    return np.frombuffer(bytes(map(places.__getitem__, values)), np.uint8)


def _sums(
    groups: NDArray[np.int64], counters: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The groups in ascending order, and each counter's sum for each."""
    distinct, places = np.unique(groups, return_inverse=True)
    # Floats hold these sums exactly.
    sums = [np.bincount(places, counter, len(distinct)) for counter in counters]
    return distinct, np.array(sums, np.int64)


def _named(names: Sequence[str], columns: Sequence[NDArray[Any]]) -> dict[str, list[Any]]:
    return {name: column.tolist() for name, column in zip(names, columns, strict=True)}


def _add_to_streams(statement: Insert) -> Insert:
    changed_from = least(streams.c.changed_from, statement.excluded.changed_from)
    return _adding(statement, STREAM_COUNTERS, changed_from=changed_from)


def _add_to_buckets(statement: Insert) -> Insert:
    return _adding(statement, BUCKET_COUNTERS)


def _adding(statement: Insert, counters: Sequence[str], **others: Any) -> Insert:
    sums = {name: statement.table.c[name] + statement.excluded[name] for name in counters}
    return statement.on_conflict_do_update(index_elements=statement.table.primary_key, set_=sums | others)
