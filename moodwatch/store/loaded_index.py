"""The search index's fields in memory. Only the blocks that have changed are ever read again."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from moodwatch.store.search_blocks import BLOCK_MENTIONS, names_part, read_parts
from moodwatch.store.search_fields import NAME

# By field.
Columns = dict[str, NDArray[Any]]


class Part(NamedTuple):
    name: str
    dtype: str


class _Loaded(NamedTuple):
    # Block to stamp, and a row of values for each.
    stamps: Mapping[int, bytes]
    values: NDArray[Any]


class LoadedIndex:
    """Safe to share between threads, since an array never changes once it is handed out. It holds no text."""

    def __init__(self) -> None:
        # For each field that holds a string, the code of each value.
        self.codes: defaultdict[str, defaultdict[str, int]] = defaultdict(
            lambda: defaultdict(count().__next__)
        )
        self._loaded: dict[Part, _Loaded] = {}
        self._lock = threading.Lock()

    def columns(
        self, connection: Connection, stamps: Mapping[int, bytes], parts: Mapping[str, Part]
    ) -> Columns:
        """A value for each slot of these blocks."""
        with self._lock:
            for part in parts.values():
                self._loaded.setdefault(
                    part, _Loaded({}, np.empty(0, "u1" if part.dtype == NAME else part.dtype))
                )
            if stale := [part for part in parts.values() if self._loaded[part].stamps != stamps]:
                self._load(connection, stamps, stale)
            return {field: self._loaded[part].values.ravel() for field, part in parts.items()}

    def encoded(self, field: str, names: Sequence[str]) -> NDArray[np.unsignedinteger]:
        """In the narrowest type that holds them, since a query's time goes into moving these arrays."""
        with self._lock:
            return self._encoded(field, names)

    def _encoded(self, field: str, names: Sequence[str]) -> NDArray[np.unsignedinteger]:
        known = self.codes[field]
        codes = list(map(known.__getitem__, names))
        return np.array(codes, np.min_scalar_type(len(known)))

    def _load(self, connection: Connection, stamps: Mapping[int, bytes], parts: Sequence[Part]) -> None:
        """In one pass, since the parts of a block lie together."""
        changed = {block for part in parts for block, _ in stamps.items() - self._loaded[part].stamps.items()}
        names = [part.name for part in parts] + [
            names_part(part.name) for part in parts if part.dtype == NAME
        ]
        contents: defaultdict[str, list[bytes]] = defaultdict(list)
        for _, name, content in read_parts(connection, names, changed):
            contents[name].append(content)
        is_changed = np.array([block in changed for block in stamps], np.bool_)
        for part in parts:
            values = np.frombuffer(b"".join(contents.pop(part.name, ())), part.dtype).reshape(
                -1, BLOCK_MENTIONS
            )
            if part.dtype == NAME:
                values = self._recoded(part.name, values, contents[names_part(part.name)])
            if not is_changed.all():
                values = _merged(self._loaded[part], list(stamps), is_changed, values)
            self._loaded[part] = _Loaded(stamps, values)

    def _recoded(self, field: str, values: NDArray[np.uint16], lists: list[bytes]) -> NDArray[Any]:
        """From codes into each block's own list of names to those of `codes`."""
        codes = {names: self._encoded(field, msgspec.json.decode(names)) for names in set(lists)}
        recoded = np.empty(values.shape, np.min_scalar_type(len(self.codes[field])))
        for row, names in enumerate(lists):
            recoded[row] = codes[names].take(values[row])
        return recoded


def _merged(
    old: _Loaded, blocks: list[int], is_changed: NDArray[np.bool_], fresh: NDArray[Any]
) -> NDArray[Any]:
    rows = np.searchsorted(list(old.stamps), blocks)
    values = old.values.take(rows, axis=0, mode="clip").astype(fresh.dtype, copy=False)
    values[is_changed] = fresh
    return values
