"""Selects mentions as arrays: from the search index where it has them, and from the table elsewhere."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import count, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, select

from moodwatch.store.schema import mentions
from moodwatch.store.search_fields import FIELDS, NAME, TOPIC_BITS, TopicFinder, topic_bits
from moodwatch.store.search_index import (
    BLOCK_MENTIONS,
    full_blocks,
    names_part,
    read_parts,
    stored_blocks,
    topics_part,
)
from moodwatch.store.search_words import keep_with_words, with_words

# By field. Besides those of `FIELDS`, there are "number" and the bits of "topics".
Columns = dict[str, NDArray[Any]]

_FEW_BLOCKS = 10


class Condition(NamedTuple):
    """The comparison is an operator, so it means the same to an array and to SQL."""

    field: str
    compare: Callable[[Any, Any], Any]
    value: str | float


class Filter(NamedTuple):
    conditions: Sequence[Condition] = ()
    words: Sequence[str] = ()
    topic: str | None = None


class Scan:
    """Belongs to one transaction, and loads each field at most once. Strings come as codes into `names`."""

    def __init__(
        self,
        connection: Connection,
        topics: TopicFinder | None = None,
        only: ColumnElement[bool] | None = None,
    ) -> None:
        """`only` picks a few rows through an index of the table's own."""
        self.connection = connection
        self._topics = topics
        self._blocks = stored_blocks(connection, topics) if only is None else []
        self._unindexed = list(_gaps(self._blocks)) if only is None else [only]
        self._loaded: Columns = {}
        self._codes: defaultdict[str, defaultdict[str, int]] = defaultdict(
            lambda: defaultdict(count().__next__)
        )

    @property
    def topics(self) -> TopicFinder:
        assert self._topics, "a scan by topic needs the topics"
        return self._topics

    @cached_property
    def is_indexed(self) -> bool:
        """Nearly all of the store, so that many selections cost little more than one."""
        return full_blocks(self.connection) - len(self._blocks) <= _FEW_BLOCKS

    def names(self, field: str) -> list[str]:
        """By code, for all that was selected so far. A missing string is empty."""
        return list(self._codes[field])

    def code(self, field: str, name: str) -> int:
        return self._codes[field][name]

    def select(self, wanted: Filter, *fields: str) -> Columns:
        """In no particular order."""
        parts = [self._from_index(wanted, fields), *self._from_table(wanted, fields)]
        return {field: np.concatenate([part[field] for part in parts]) for field in fields}

    def on_topic(self, bits: NDArray[np.uint32], topic: str) -> NDArray[np.bool_]:
        return bits & (1 << self.topics.names.index(topic)) > 0

    def _from_index(self, wanted: Filter, fields: Sequence[str]) -> Columns:
        needed = {"present", *fields, *(condition.field for condition in wanted.conditions)}
        self._load(needed | {"topics"} if wanted.topic else needed)
        columns = self._loaded
        kept = columns["present"] > 0
        for field, compare, value in wanted.conditions:
            kept &= compare(columns[field], self.code(field, value) if isinstance(value, str) else value)
        if wanted.topic:
            kept &= self.on_topic(columns["topics"], wanted.topic)
        if wanted.words:
            by_block = zip(self._blocks, kept.reshape(-1, BLOCK_MENTIONS), strict=True)
            in_play = {block: slots for block, slots in by_block if slots.any()}
            for block, _, content in read_parts(self.connection, ["words"], in_play):
                keep_with_words(in_play[block], content, wanted.words)
        slots = np.flatnonzero(kept)
        return {
            field: self._numbers(kept) if field == "number" else columns[field].take(slots)
            for field in fields
        }

    def _load(self, fields: set[str]) -> None:
        """In one pass, since the parts of a block lie together."""
        missing = fields - self._loaded.keys() - {"number"}
        parts = {field: topics_part(self.topics) if field == "topics" else field for field in missing}
        named = {field for field in missing if _dtype(field) == NAME}
        contents: dict[str, list[bytes]] = {part: [] for part in (*parts.values(), *map(names_part, named))}
        for _, part, content in read_parts(self.connection, list(contents), self._blocks):
            contents[part].append(content)
        for field, part in parts.items():
            values = np.frombuffer(b"".join(contents.pop(part)), _dtype(field))
            self._loaded[field] = (
                self._recoded(field, values, contents[names_part(field)]) if field in named else values
            )

    def _recoded(self, field: str, values: NDArray[np.uint16], lists: list[bytes]) -> NDArray[Any]:
        """From codes into each block's own list of names to codes into this scan's."""
        codes = {names: self._encoded(field, msgspec.json.decode(names)) for names in set(lists)}
        by_block = values.reshape(-1, BLOCK_MENTIONS)
        recoded = np.empty(by_block.shape, np.min_scalar_type(len(self._codes[field])))
        for row, names in enumerate(lists):
            recoded[row] = codes[names].take(by_block[row])
        return recoded.ravel()

    def _numbers(self, kept: NDArray[np.bool_]) -> NDArray[np.intp]:
        by_number = np.zeros((max(self._blocks, default=0) + 1, BLOCK_MENTIONS), np.bool_)
        by_number[self._blocks] = kept.reshape(-1, BLOCK_MENTIONS)
        return np.flatnonzero(by_number)

    def _from_table(self, wanted: Filter, fields: Sequence[str]) -> Iterator[Columns]:
        by_text = bool(wanted.words or wanted.topic) or "topics" in fields
        expressions = {name: FIELDS[name].expression for name in fields if name in FIELDS}
        expressions |= {"number": mentions.c.number} | ({"text": mentions.c.text} if by_text else {})
        query = select(*expressions.values()).where(
            *(compare(FIELDS[field].expression, value) for field, compare, value in wanted.conditions)
        )
        for rows in self._unindexed:
            result = self.connection.execute(query.where(rows).execution_options(yield_per=500))
            for part in result.partitions():
                found = with_words(part, wanted.words)
                values = {name: [row[index] for row in found] for index, name in enumerate(expressions)}
                if wanted.topic or "topics" in fields:
                    values["topics"] = [topic_bits(self.topics, text) for text in values["text"]]
                columns = {name: self._as_array(name, values[name]) for name in values.keys() - {"text"}}
                kept = self.on_topic(columns["topics"], wanted.topic) if wanted.topic else slice(None)
                yield {field: columns[field][kept] for field in fields}

    def _as_array(self, field: str, values: list[Any]) -> NDArray[Any]:
        return self._encoded(field, values) if _dtype(field) == NAME else np.array(values, _dtype(field))

    def _encoded(self, field: str, names: Sequence[str]) -> NDArray[np.unsignedinteger]:
        """In the narrowest type that holds them, since a query's time goes into moving these arrays."""
        known = self._codes[field]
        codes = list(map(known.__getitem__, names))
        return np.array(codes, np.min_scalar_type(len(known)))


def _dtype(field: str) -> str:
    return {"number": "<i8", "topics": TOPIC_BITS}.get(field) or FIELDS[field].dtype


def _gaps(stored: Sequence[int]) -> Iterator[ColumnElement[bool]]:
    """The ranges of mention numbers that are in none of the blocks."""
    for before, after in pairwise([-1, *stored]):
        if after > before + 1:
            yield mentions.c.number.between((before + 1) * BLOCK_MENTIONS, after * BLOCK_MENTIONS - 1)
    yield mentions.c.number >= (stored[-1] + 1 if stored else 0) * BLOCK_MENTIONS
