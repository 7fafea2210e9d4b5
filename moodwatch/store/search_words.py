"""Which texts contain a word: anywhere, in any letter case.

A searched word has no space in it, so it is in a text only if it is inside one of the text's own
space-separated pieces. A block's distinct pieces are several times shorter than its texts.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwatch.mention import whole_characters

Row = TypeVar("Row", bound=Sequence[Any])


def split_words(text: str) -> list[str]:
    return whole_characters(text).casefold().split()


def with_words(rows: Sequence[Row], words: Sequence[str]) -> Sequence[Row]:
    """Of rows that end with their text, those that have all the words."""
    for word in words:
        rows = [row for row in rows if word in row[-1].casefold()]
    return rows


class _Packed(msgspec.Struct, array_like=True):
    # Each is followed by a space. The arrays of ends have a zero in front.
    pieces: memoryview
    piece_ends: memoryview
    # For one piece after another, the slots of the texts that have it.
    slots: memoryview
    slot_ends: memoryview


def pack_words(slots: Iterable[int], texts: Iterable[str]) -> bytes:
    users: defaultdict[str, list[int]] = defaultdict(list)
    for slot, text in zip(slots, texts, strict=True):
        for piece in set(split_words(text)):
            users[piece].append(slot)
    pieces = [f"{piece} ".encode() for piece in users]
    return msgspec.msgpack.encode(
        _Packed(
            memoryview(b"".join(pieces)),
            np.cumsum([0, *map(len, pieces)]).astype("<u4").data,
            np.fromiter(chain.from_iterable(users.values()), "<u2").data,
            np.cumsum([0, *map(len, users.values())]).astype("<u4").data,
        )
    )


def keep_with_words(kept: NDArray[np.bool_], content: bytes, words: Sequence[str]) -> None:
    """Clears the slots in `kept` whose text lacks one of the words."""
    packed = msgspec.msgpack.decode(content, type=_Packed)
    pieces, slots = np.frombuffer(packed.pieces, "u1"), np.frombuffer(packed.slots, "<u2")
    piece_ends, slot_ends = np.frombuffer(packed.piece_ends, "<u4"), np.frombuffer(packed.slot_ends, "<u4")
    for word in words:
        is_found = np.zeros(len(piece_ends), np.bool_)
        is_found[piece_ends.searchsorted(_places(pieces, word.encode()), "right")] = True
        (found,) = is_found[1:].nonzero()
        has_word = np.zeros(len(kept), np.bool_)
        has_word.put(slots.take(_ranges(slot_ends.take(found), slot_ends[1:].take(found))), True)
        kept &= has_word
        if not kept.any():
            return


def _places(text: NDArray[np.uint8], word: bytes) -> NDArray[np.uint32]:
    # The text ends in a space, so no word ends with it.
    starts = max(len(text) - len(word), 0)
    starts_here = text[:starts] == word[0]
    for offset in range(1, len(word)):
        starts_here &= text[offset : starts + offset] == word[offset]
        if offset > 3 and not starts_here.any():
            break
    return starts_here.nonzero()[0].astype(np.uint32)


def _ranges(starts: NDArray[np.uint32], ends: NDArray[np.uint32]) -> NDArray[np.int64]:
    lengths = (ends - starts).astype(np.int64)
    offsets = (ends - lengths.cumsum()).repeat(lengths)
    offsets += np.arange(len(offsets))
    return offsets
