"""All of one subject's mentions as arrays, for figures that take in its whole history."""

import operator
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moodwatch.store.history import VersionCount
from moodwatch.store.scan import Scan
from moodwatch.store.search_fields import UNDATED
from moodwatch.store.search_terms import Condition, Filter

_NEVER = np.iinfo(np.int64).max
_GROUPS = ("version", "source", "model", "sentiment")


class Activity:
    def __init__(self, scan: Scan, subject: str, fields: Sequence[str] = _GROUPS) -> None:
        self.scan = scan
        self.subject = subject
        self._columns = scan.select(Filter([Condition("subject", operator.eq, subject)]), "time", *fields)
        self.times: NDArray[np.int64] = self._columns["time"]

    def having(self, field: str, name: str) -> NDArray[np.bool_]:
        matches: NDArray[np.bool_] = self._columns[field] == self.scan.code(field, name)
        return matches

    def count_by(self, field: str, among: NDArray[np.bool_] | None = None) -> dict[str, int]:
        codes = self._columns[field]
        return self._named(field, np.bincount(codes if among is None else codes[among]), 0)

    def earliest_by(self, field: str) -> dict[str, int]:
        return self._reduced(field, np.minimum, self._undated_last, _NEVER)

    def latest_by(self, field: str) -> dict[str, int]:
        return self._reduced(field, np.maximum, self.times, UNDATED)

    @cached_property
    def dated(self) -> NDArray[np.bool_]:
        return self.times > UNDATED

    @cached_property
    def _undated_last(self) -> NDArray[np.int64]:
        return self.times if self.dated.all() else np.where(self.dated, self.times, _NEVER)

    def version_counts(self) -> Iterator[VersionCount]:
        names = [self.scan.names(field) for field in _GROUPS]
        keys: NDArray[Any] = np.zeros(
            len(self.times), np.uint32 if prod(map(len, names)) < 2**32 else np.uint64
        )
        for field, known in zip(_GROUPS, names, strict=True):
            keys *= len(known)
            keys += self._columns[field]
        groups, counts = np.unique(keys, return_counts=True)
        codes = np.unravel_index(groups.astype(np.int64), [len(known) or 1 for known in names])
        labels = (
            [known[code] for code in column.tolist()] for known, column in zip(names, codes, strict=True)
        )
        return (count for count in map(VersionCount, *labels, counts.tolist()) if count.version)

    def _reduced(self, field: str, reduce: np.ufunc, values: NDArray[np.int64], start: int) -> dict[str, int]:
        results = np.full(len(self.scan.names(field)), start, np.int64)
        reduce.at(results, self._columns[field], values)
        return self._named(field, results, start)

    def _named(self, field: str, by_code: NDArray[Any], nothing: int) -> dict[str, int]:
        names = self.scan.names(field)
        return {names[code]: int(by_code[code]) for code in np.flatnonzero(by_code != nothing) if names[code]}
