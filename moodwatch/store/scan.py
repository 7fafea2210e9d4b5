"""Selects mentions as arrays: from the search index where it has them, and from the table elsewhere."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, select

from moodwatch.store.schema import mentions
from moodwatch.store.search_fields import FIELDS, NAME, TOPIC_BITS, TopicFinder, topic_bits
from moodwatch.store.search_index import BLOCK_MENTIONS, blocks, stored_blocks, topics_part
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
            for block, content in self._parts("words", list(in_play)):
                keep_with_words(in_play[block], content, wanted.words)
        slots = np.flatnonzero(kept)
        return {
            field: self._numbers(slots) if field == "number" else self._column(field).take(slots)
            for field in fields
        }

    def _numbers(self, slots: NDArray[np.intp]) -> NDArray[np.int64]:
        """A slot is behind its mention's number by the blocks that are missing before it."""
        missing_before = np.array(self._blocks, np.int64) - np.arange(len(self._blocks))
        return slots + (missing_before * BLOCK_MENTIONS).take(slots // BLOCK_MENTIONS)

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

    def _encoded(self, field: str, names: Sequence[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self._codes[field].__getitem__, names), np.int32, len(names))

    def _column(self, field: str) -> NDArray[Any]:
        if field not in self._loaded:
            self._loaded[field] = self._load(field)
        return self._loaded[field]

    def _load(self, field: str) -> NDArray[Any]:
        is_topics = field == "topics"
        part, dtype = (topics_part(self.topics), TOPIC_BITS) if is_topics else (field, FIELDS[field].dtype)
        arrays = (np.frombuffer(content, dtype) for _, content in self._parts(part, self._blocks))
        if dtype == NAME:
            names = (
                msgspec.json.decode(content) for _, content in self._parts(f"{field} names", self._blocks)
            )
            arrays = (
                self._encoded(field, known).take(codes) for known, codes in zip(names, arrays, strict=True)
            )
        row = np.dtype((np.int32 if dtype == NAME else dtype, BLOCK_MENTIONS))
        return np.fromiter(arrays, row, len(self._blocks)).ravel()

    def _parts(self, part: str, numbers: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        # In pieces, since the words of a large store are too many to hold at once.
        for start in range(0, len(numbers), 100):
            among = blocks.c.block.in_(numbers[start : start + 100])
            query = select(blocks.c.block, blocks.c.content).where(among, blocks.c.part == part)
            yield from self.connection.execute(query.order_by(blocks.c.block)).all()


def _gaps(stored: Sequence[int]) -> Iterator[ColumnElement[bool]]:
    """The ranges of mention numbers that are in none of the blocks."""
    for before, after in pairwise([-1, *stored]):
        if after > before + 1:
            yield mentions.c.number.between((before + 1) * BLOCK_MENTIONS, after * BLOCK_MENTIONS - 1)
    yield mentions.c.number >= (stored[-1] + 1 if stored else 0) * BLOCK_MENTIONS
