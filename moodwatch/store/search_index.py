"""Builds the blocks of the search index."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlalchemy import Connection, select

from moodwatch.store.database import Store
from moodwatch.store.schema import mentions
from moodwatch.store.search_blocks import (
    BLOCK_MENTIONS,
    STAMP,
    blocks,
    full_blocks,
    names_part,
    stored_blocks,
    topics_part,
)
from moodwatch.store.search_fields import FIELDS, LETTER_BITS, NAME, TOPIC_BITS, TopicFinder, topic_bits
from moodwatch.store.search_words import letter_bits, pack_common_words, pack_words

_CLAIM = "claim "


def missing_blocks(store: Store, topics: TopicFinder) -> list[int]:
    """The newest first, since that is where most people look."""
    with store.reading() as connection:
        return sorted(set(range(full_blocks(connection))) - set(stored_blocks(connection, topics)))[::-1]


def build_block(store: Store, block: int, topics: TopicFinder) -> None:
    """Stores nothing if one of its mentions changes meanwhile, since the trigger then drops the claim."""
    stamp = secrets.token_bytes(8)
    claim, in_block = _CLAIM + stamp.hex(), blocks.c.block == block
    with store.writing() as connection:
        if block >= full_blocks(connection):
            return
        connection.execute(blocks.insert(), {"block": block, "part": claim, "content": b""})
    with store.reading() as connection:
        columns = _columns(connection, block)
    parts = {STAMP: stamp, **dict(_packed(columns, topics))}
    with store.writing() as connection:
        stored = set(connection.scalars(select(blocks.c.part).where(in_block)))
        if claim not in stored:
            return
        connection.execute(blocks.delete().where(in_block, blocks.c.part.startswith(_CLAIM)))
        if new := [
            {"block": block, "part": part, "content": parts[part]} for part in parts if part not in stored
        ]:
            connection.execute(blocks.insert(), new)


def _columns(connection: Connection, block: int) -> Sequence[Sequence[Any]]:
    first = block * BLOCK_MENTIONS
    query = select(mentions.c.number, mentions.c.text, *(field.expression for field in FIELDS.values()))
    rows = connection.execute(query.where(mentions.c.number.between(first, first + BLOCK_MENTIONS - 1))).all()
    return list(zip(*rows, strict=True)) or [()] * len(query.selected_columns)


def _packed(columns: Sequence[Sequence[Any]], topics: TopicFinder) -> Iterator[tuple[str, bytes]]:
    numbers, texts, *fields = columns
    slots: NDArray[np.int64] = np.array(numbers, np.int64) % BLOCK_MENTIONS

    def by_slot(values: ArrayLike, dtype: str) -> bytes:
        array = np.zeros(BLOCK_MENTIONS, dtype)
        array[slots] = values
        return array.tobytes()

    for (name, field), values in zip(FIELDS.items(), fields, strict=True):
        if field.dtype == NAME:
            codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
            yield names_part(name), msgspec.json.encode(list(codes) or [""])
            values = list(map(codes.__getitem__, values))
        yield name, by_slot(values, field.dtype)
    bits = {text: topic_bits(topics, text) for text in set(texts)}
    yield topics_part(topics), by_slot([bits[text] for text in texts], TOPIC_BITS)
    yield "letters", by_slot(letter_bits(texts), LETTER_BITS)
    words = pack_words(slots.tolist(), texts)
    yield "common words", pack_common_words(words)
    yield "words", words
