"""A batch of revisions, held column by column.

Most of a batch is new and is only counted and inserted. Both go by column, so no object is made for a row
unless it has to be compared with another.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property, partial
from itertools import compress
from operator import attrgetter
from typing import Any

import msgspec

from moodwatch.mention import Mention, to_microseconds
from moodwatch.store.keys import Keys
from moodwatch.store.revision import SCORE_DETAILS, Revision, Score, uncorrected


class Revisions:
    def __init__(self, columns: Mapping[str, Sequence[Any]]) -> None:
        self.columns = {field: columns[field] for field in Revision._fields}

    @classmethod
    def of(cls, mentions: Sequence[Mention], scores: Sequence[Score], model: str) -> "Revisions":
        created_at = _microseconds([mention.created_at for mention in mentions])
        updated_at = _microseconds([mention.updated_at for mention in mentions])
        fetched_at = _microseconds([mention.fetched_at for mention in mentions])
        ratings = [None if mention.rating is None else float(mention.rating) for mention in mentions]
        predicted = [score.sentiment for score in scores]
        columns: dict[str, Sequence[Any]] = {
            "subject": [mention.subject for mention in mentions],
            "source": [mention.source for mention in mentions],
            "id": [mention.id for mention in mentions],
            "kind": [mention.kind for mention in mentions],
            "text": [mention.text for mention in mentions],
            "created_at": created_at,
            "updated_at": updated_at,
            "revised_at": _first_known(updated_at, _first_known(created_at, fetched_at)),
            "fetched_at": fetched_at,
            "rating": ratings,
            "version": [mention.version or None for mention in mentions],
            "lang": [mention.lang or None for mention in mentions],
            "url": [mention.url or None for mention in mentions],
            "features": [_as_json(mention.features) if mention.features else None for mention in mentions],
            "predicted": predicted,
            "model": [model] * len(mentions),
            "correction": [None] * len(mentions),
            "confirms_model": [False] * len(mentions),
            "sentiment": [uncorrected(each, rating) for each, rating in zip(predicted, ratings, strict=True)],
        }
        return cls(columns | {name: list(map(attrgetter(name), scores)) for name in SCORE_DETAILS})

    @classmethod
    def from_rows(cls, rows: Iterable[Revision]) -> "Revisions":
        if isinstance(rows, Revisions):
            return rows
        columns = list(zip(*rows, strict=True)) or [()] * len(Revision._fields)
        return cls(dict(zip(Revision._fields, columns, strict=True)))

    def __len__(self) -> int:
        return len(self.columns["id"])

    def __iter__(self) -> Iterator[Revision]:
        # Three times as fast as the class's own constructor.
        return map(partial(tuple.__new__, Revision), zip(*self.columns.values(), strict=True))

    @property
    def key_columns(self) -> tuple[Sequence[str], Sequence[str], Sequence[str]]:
        return self.columns["subject"], self.columns["source"], self.columns["id"]

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.columns["source"], self.columns["id"])

    def where(self, wanted: Sequence[bool]) -> "Revisions":
        if all(wanted):
            return self
        if not any(wanted):
            return Revisions.from_rows(())
        return Revisions({field: list(compress(column, wanted)) for field, column in self.columns.items()})

    def replacing(self, by_place: Mapping[int, Revision]) -> "Revisions":
        return Revisions.from_rows(by_place.get(place, row) for place, row in enumerate(self))


def _microseconds(times: list[datetime | None]) -> list[int | None]:
    return [None if time is None else to_microseconds(time) for time in times]


def _first_known(times: list[int | None], others: list[int | None]) -> list[int | None]:
    if all(times):
        return times
    if times.count(None) == len(times):
        return others
    return [other if time is None else time for time, other in zip(times, others, strict=True)]


def _as_json(features: dict[str, float]) -> str:
    return msgspec.json.encode(features, order="sorted").decode()
