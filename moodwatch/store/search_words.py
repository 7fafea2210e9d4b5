"""Which texts contain a word: anywhere, in any letter case.

A searched word has no space in it, so it is in a text only if it is inside one of the text's own
space-separated pieces. A block's distinct pieces are several times shorter than its texts.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from string import ascii_lowercase
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwatch.store.search_terms import split_words

Row = TypeVar("Row", bound=Sequence[Any])

LETTERS = frozenset(ascii_lowercase)
# Reading so many texts takes about as long as looking for one word in a block.
_TEXTS_PER_WORD = 4
_LETTER_BITS = np.zeros(256, np.uint32)
_LETTER_BITS[ord("a") : ord("z") + 1] = 1 << np.arange(len(LETTERS))


def with_words(rows: Sequence[Row], words: Sequence[str]) -> Sequence[Row]:
    """Of rows that end with their text, those that have all the words."""
    for word in words:
        rows = [row for row in rows if word in row[-1].casefold()]
    return rows


def letter_bits(texts: Iterable[str]) -> NDArray[np.uint32]:
    """For each text, a bit for each of `LETTERS` in it. A lone letter is in too many pieces to look up."""
    folded = [f"{text} ".casefold().encode() for text in texts]
    starts = np.cumsum([0, *map(len, folded)])[:-1]
    return np.bitwise_or.reduceat(_LETTER_BITS[np.frombuffer(b"".join(folded), "u1")], starts)


def are_few(kept: NDArray[np.bool_], words: int) -> bool:
    """Whether to read the texts themselves instead of looking up so many words."""
    return bool(np.count_nonzero(kept) <= _TEXTS_PER_WORD * words)


class _Packed(msgspec.Struct, array_like=True):
    # Each is followed by a space. The arrays of ends have a zero in front.
    pieces: memoryview
    piece_ends: memoryview
    # For one piece after another, the slots of the texts that have it.
    slots: memoryview
    slot_ends: memoryview


_decode = msgspec.msgpack.Decoder(_Packed).decode


def pack_words(slots: Sequence[int], texts: Iterable[str]) -> bytes:
    by_text = list(map(split_words, texts))
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    uses = np.fromiter(map(codes.__getitem__, chain.from_iterable(by_text)), np.int64)
    # A piece above a slot in one number, so that one sort groups the slots by piece.
    uses = np.sort(uses << 16 | np.array(slots, np.int64).repeat(list(map(len, by_text))))
    uses = uses[np.diff(uses, prepend=-1) != 0]
    pieces = " ".join([*codes, ""]).encode()
    return msgspec.msgpack.encode(
        _Packed(
            memoryview(pieces),
            np.flatnonzero(np.frombuffer(b" " + pieces, "u1") == ord(" ")).astype("<u4").data,
            uses.astype("<u2").data,
            uses.searchsorted(np.arange(len(codes) + 1) << 16).astype("<u4").data,
        )
    )


def keep_with_words(kept: NDArray[np.bool_], content: bytes, words: Sequence[str]) -> bool:
    """Clears the slots in `kept` whose text lacks a word. Returns False if it stopped once few were left."""
    packed = _decode(content)
    pieces, slots = np.frombuffer(packed.pieces, "u1"), np.frombuffer(packed.slots, "<u2")
    piece_ends, slot_ends = np.frombuffer(packed.piece_ends, "<u4"), np.frombuffer(packed.slot_ends, "<u4")
    for done, word in enumerate(words):
        if done and are_few(kept, len(words) - done):
            return False
        is_found = np.zeros(len(piece_ends), np.bool_)
        is_found[piece_ends.searchsorted(_places(pieces, word.encode()), "right")] = True
        (found,) = is_found[1:].nonzero()
        if not len(found):
            kept.fill(False)
            break
        has_word = np.zeros(len(kept), np.bool_)
        has_word.put(slots.take(_ranges(slot_ends.take(found), slot_ends[1:].take(found))), True)
        kept &= has_word
    return True


def _places(text: NDArray[np.uint8], word: bytes) -> NDArray[np.uint32]:
    # The text ends in a space, so no word ends with it.
    starts = max(len(text) - len(word), 0)
    starts_here = text[:starts] == word[0]
    for offset in range(1, len(word)):
        starts_here &= text[offset : starts + offset] == word[offset]
        if offset > 3 and not np.count_nonzero(starts_here):
            break
    return starts_here.nonzero()[0].astype(np.uint32)


def _ranges(starts: NDArray[np.uint32], ends: NDArray[np.uint32]) -> NDArray[np.int64]:
    lengths = (ends - starts).astype(np.int64)
    offsets = (ends - lengths.cumsum()).repeat(lengths)
    offsets += np.arange(len(offsets))
    return offsets
