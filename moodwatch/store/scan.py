"""Selects mentions as arrays: from the search index where it has them, and from the table elsewhere."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray
from sqlalchemy import ColumnElement, Connection, select

from moodwatch.store.schema import mentions
from moodwatch.store.search_fields import FIELDS, NAME, TOPIC_BITS, TopicFinder, topic_bits
from moodwatch.store.search_index import BLOCK_MENTIONS, read_parts, stored_blocks, topics_part
from moodwatch.store.search_words import has_words, keep_with_words

# By field. Besides those of `FIELDS`, there are "number" and the bits of "topics".
Columns = dict[str, NDArray[Any]]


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

    def names(self, field: str) -> list[str]:
        """By code, for all that was selected so far. A missing string is empty."""
        return list(self._codes[field])

    def code(self, field: str, name: str) -> int:
        return self._codes[field][name]

    def select(self, wanted: Filter, *fields: str) -> Columns:
        """In no particular order."""
        parts = [self._from_index(wanted, fields), *self._from_table(wanted, fields)]
        return {field: np.concatenate([part[field] for part in parts]) for field in fields}

    def _from_index(self, wanted: Filter, fields: Sequence[str]) -> Columns:
        kept = self._column("present") > 0
        for field, compare, value in wanted.conditions:
            kept &= compare(self._column(field), self.code(field, value) if isinstance(value, str) else value)
        if wanted.topic:
            kept &= self.on_topic(self._column("topics"), wanted.topic)
        if wanted.words:
            by_block = zip(self._blocks, kept.reshape(-1, BLOCK_MENTIONS), strict=True)
            in_play = {block: slots for block, slots in by_block if slots.any()}
            for block, content in read_parts(self.connection, "words", in_play):
                keep_with_words(in_play[block], content, wanted.words)
        slots = np.flatnonzero(kept)
        return {
            field: self._numbers(kept) if field == "number" else self._column(field).take(slots)
            for field in fields
        }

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
            result = self.connection.execute(query.where(rows).execution_options(yield_per=5_000))
            for part in result.partitions():
                if (
                    found := [row for row in part if has_words(row[-1], wanted.words)]
                    if wanted.words
                    else part
                ):
                    values = dict(zip(expressions, zip(*found, strict=True), strict=True))
                    yield self._as_columns(values, wanted.topic, fields)

    def _as_columns(
        self, values: dict[str, Sequence[Any]], topic: str | None, fields: Sequence[str]
    ) -> Columns:
        columns: Columns = {"number": np.array(values["number"], np.int64)}
        for name in values.keys() & FIELDS.keys():
            dtype = FIELDS[name].dtype
            columns[name] = (
                self._encoded(name, values[name]) if dtype == NAME else np.array(values[name], dtype)
            )
        if topic or "topics" in fields:
            columns["topics"] = np.array(
                [topic_bits(self.topics, text) for text in values["text"]], TOPIC_BITS
            )
        kept = self.on_topic(columns["topics"], topic) if topic else slice(None)
        return {field: columns[field][kept] for field in fields}

    def on_topic(self, bits: NDArray[np.uint32], topic: str) -> NDArray[np.bool_]:
        return bits & (1 << self.topics.names.index(topic)) > 0

    def _encoded(self, field: str, names: Sequence[str]) -> NDArray[np.unsignedinteger]:
        """In the narrowest type that holds them, since a query's time goes into moving these arrays."""
        known = self._codes[field]
        codes = list(map(known.__getitem__, names))
        return np.array(codes, np.min_scalar_type(len(known)))

    def _column(self, field: str) -> NDArray[Any]:
        if field not in self._loaded:
            self._loaded[field] = self._load(field)
        return self._loaded[field]

    def _load(self, field: str) -> NDArray[Any]:
        if field == "topics":
            return self._joined(topics_part(self.topics), TOPIC_BITS)
        values = self._joined(field, FIELDS[field].dtype)
        if FIELDS[field].dtype != NAME:
            return values
        lists = [content for _, content in read_parts(self.connection, f"{field} names", self._blocks)]
        codes = {content: self._encoded(field, msgspec.json.decode(content)) for content in set(lists)}
        by_block = (
            codes[content].take(row)
            for content, row in zip(lists, values.reshape(-1, BLOCK_MENTIONS), strict=True)
        )
        return _stacked(by_block, len(lists), np.min_scalar_type(len(self._codes[field])))

    def _joined(self, part: str, dtype: str) -> NDArray[Any]:
        by_block = (
            np.frombuffer(content, dtype) for _, content in read_parts(self.connection, part, self._blocks)
        )
        return _stacked(by_block, len(self._blocks), dtype)


def _stacked(by_block: Iterator[NDArray[Any]], length: int, dtype: DTypeLike) -> NDArray[Any]:
    return np.fromiter(by_block, np.dtype((dtype, BLOCK_MENTIONS)), length).ravel()


def _gaps(stored: Sequence[int]) -> Iterator[ColumnElement[bool]]:
    """The ranges of mention numbers that are in none of the blocks."""
    for before, after in pairwise([-1, *stored]):
        if after > before + 1:
            yield mentions.c.number.between((before + 1) * BLOCK_MENTIONS, after * BLOCK_MENTIONS - 1)
    yield mentions.c.number >= (stored[-1] + 1 if stored else 0) * BLOCK_MENTIONS
