"""Selects mentions as arrays: from the search index where it has them, and from the table elsewhere."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, select

from moodwatch.store.dialect import is_postgres
from moodwatch.store.loaded_index import Columns, LoadedIndex, Part
from moodwatch.store.schema import mentions
from moodwatch.store.search_blocks import BLOCK_MENTIONS, is_behind, read_parts, stored_blocks, topics_part
from moodwatch.store.search_fields import (
    FIELDS,
    LETTER_BITS,
    NAME,
    TOPIC_BITS,
    TopicFinder,
    has_word_in_sqlite,
    topic_bits,
)
from moodwatch.store.search_terms import Filter
from moodwatch.store.search_words import (
    LETTERS,
    are_few,
    keep_with_common_words,
    keep_with_words,
    letter_bits,
    with_words,
)

# What can be selected: the fields, a mention's number, and the bits of its topics and letters.
_DTYPES = {name: field.dtype for name, field in FIELDS.items()}
_DTYPES |= {"number": "<i8", "topics": TOPIC_BITS, "letters": LETTER_BITS}
_TEXTS_PER_QUERY = 1_000


class Scan:
    """Belongs to one transaction. Strings come as codes into `names`."""

    def __init__(
        self,
        connection: Connection,
        topics: TopicFinder | None = None,
        loaded: LoadedIndex | None = None,
        *,
        only: ColumnElement[bool] | None = None,
    ) -> None:
        """Scans that share `loaded` spare each other's reading. `only` picks a few rows by their key."""
        self.connection = connection
        self._topics = topics
        self._loaded = loaded or LoadedIndex()
        self._stamps = stored_blocks(connection, topics) if only is None else {}
        self._blocks = list(self._stamps)
        self._unindexed = list(_gaps(self._blocks)) if only is None else [only]

    @property
    def topics(self) -> TopicFinder:
        assert self._topics, "a scan by topic needs the topics"
        return self._topics

    @cached_property
    def is_indexed(self) -> bool:
        """Nearly all of the store, so that many selections cost little more than one."""
        return not is_behind(self.connection, len(self._blocks))

    def names(self, field: str) -> list[str]:
        """By code, for all that was selected so far. A missing string is empty."""
        return list(self._loaded.codes[field])

    def code(self, field: str, name: str) -> int:
        """One that nothing has, if nothing selected so far has the name."""
        return self._loaded.codes[field].get(name, -1)

    def load(self, fields: Iterable[str]) -> Columns:
        parts = {
            field: Part(topics_part(self.topics) if field == "topics" else field, _DTYPES[field])
            for field in {"present", *fields} - {"number"}
        }
        return self._loaded.columns(self.connection, self._stamps, parts)

    def select(self, wanted: Filter, *fields: str) -> Columns:
        """In no particular order."""
        parts = [self._from_index(wanted, fields), *self._from_table(wanted, fields)]
        return {field: np.concatenate([part[field] for part in parts]) for field in fields}

    def on_topic(self, bits: NDArray[np.uint32], topic: str) -> NDArray[np.bool_]:
        return bits & (1 << self.topics.names.index(topic)) > 0

    def _from_index(self, wanted: Filter, fields: Sequence[str]) -> Columns:
        needed = [*fields, *(condition.field for condition in wanted.conditions)]
        columns = self.load([*needed, "topics"] if wanted.topic else needed)
        kept = columns["present"] > 0
        for field, compare, value in wanted.conditions:
            kept &= compare(columns[field], self.code(field, value) if isinstance(value, str) else value)
        if wanted.topic:
            kept &= self.on_topic(columns["topics"], wanted.topic)
        if wanted.words:
            (letters,) = letter_bits(["".join(wanted.words)])
            kept &= self.load(["letters"])["letters"] & letters == letters
        if words := [word for word in wanted.words if word not in LETTERS]:
            self._keep_with_words(
                dict(zip(self._blocks, kept.reshape(-1, BLOCK_MENTIONS), strict=True)), words
            )
        slots = np.flatnonzero(kept)
        return {
            field: self._numbers(slots) if field == "number" else columns[field].take(slots)
            for field in fields
        }

    def _keep_with_words(self, kept: dict[int, NDArray[np.bool_]], words: Sequence[str]) -> None:
        """By the cheapest means first: a block's common words, all its words, then the few texts left."""
        left = {block: words for block, slots in kept.items() if np.count_nonzero(slots)}
        for block, _, content in read_parts(self.connection, ["common words"], left):
            left[block] = keep_with_common_words(kept[block], content, words)
        crowded = [block for block, rest in left.items() if rest and not are_few(kept[block], len(rest))]
        for block, _, content in read_parts(self.connection, ["words"], crowded):
            left[block] = keep_with_words(kept[block], content, left[block])
        unsure = [block for block, rest in left.items() if rest]
        numbers = [
            block * BLOCK_MENTIONS + slot for block in unsure for slot in kept[block].nonzero()[0].tolist()
        ]
        for block in unsure:
            kept[block].fill(False)
        texts = select(mentions.c.number, mentions.c.text)
        for start in range(0, len(numbers), _TEXTS_PER_QUERY):
            part = texts.where(mentions.c.number.in_(numbers[start : start + _TEXTS_PER_QUERY]))
            for number, _ in with_words(self.connection.execute(part).all(), words):
                kept[number // BLOCK_MENTIONS][number % BLOCK_MENTIONS] = True

    def _numbers(self, slots: NDArray[np.intp]) -> NDArray[np.int64]:
        """`slots` is in order, and a block that is missing moves all that follow it."""
        rows = np.arange(len(self._blocks))
        sizes = np.diff(slots.searchsorted(rows * BLOCK_MENTIONS), append=len(slots))
        numbers = ((np.array(self._blocks, np.int64) - rows) * BLOCK_MENTIONS).repeat(sizes)
        numbers += slots
        return numbers

    def _from_table(self, wanted: Filter, fields: Sequence[str]) -> Iterator[Columns]:
        by_text = bool(wanted.words or wanted.topic) or "topics" in fields
        expressions = {name: FIELDS[name].expression for name in fields if name in FIELDS}
        expressions |= {"number": mentions.c.number} | ({"text": mentions.c.text} if by_text else {})
        query = select(*expressions.values()).where(
            *(compare(FIELDS[field].expression, value) for field, compare, value in wanted.conditions)
        )
        if not is_postgres(self.connection):
            query = query.where(*map(has_word_in_sqlite, wanted.words))
        for rows in self._unindexed:
            result = self.connection.execute(query.where(rows).execution_options(yield_per=500))
            for part in result.partitions():
                if not (found := with_words(part, wanted.words)):
                    continue
                values: dict[str, Sequence[Any]] = dict(
                    zip(expressions, zip(*found, strict=True), strict=True)
                )
                if wanted.topic or "topics" in fields:
                    values["topics"] = [topic_bits(self.topics, text) for text in values["text"]]
                columns = {name: self._as_array(name, values[name]) for name in values.keys() - {"text"}}
                kept = self.on_topic(columns["topics"], wanted.topic) if wanted.topic else slice(None)
                yield {field: columns[field][kept] for field in fields}

    def _as_array(self, field: str, values: Sequence[Any]) -> NDArray[Any]:
        dtype = _DTYPES[field]
        return self._loaded.encoded(field, values) if dtype == NAME else np.array(values, dtype)


def _gaps(stored: Sequence[int]) -> Iterator[ColumnElement[bool]]:
    """The ranges of mention numbers that are in none of the blocks."""
    for before, after in pairwise([-1, *stored]):
        if after > before + 1:
            yield mentions.c.number.between((before + 1) * BLOCK_MENTIONS, after * BLOCK_MENTIONS - 1)
    yield mentions.c.number >= (stored[-1] + 1 if stored else 0) * BLOCK_MENTIONS
