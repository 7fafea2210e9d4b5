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

from moodwatch.store.search_blocks import BLOCK_MENTIONS
from moodwatch.store.search_terms import split_words

Row = TypeVar("Row", bound=Sequence[Any])

LETTERS = frozenset(ascii_lowercase)
# Reading so many texts takes about as long as looking for one word in a block.
_TEXTS_PER_WORD = 4
# Whatever the number of words, the next few will probably leave no text.
_MOST_TEXTS = 16
_COMMON_WORDS, _LONGEST_COMMON_WORD = 48, 12
_LETTER_BITS = np.zeros(256, np.uint32)
_LETTER_BITS[ord("a") : ord("z") + 1] = 1 << np.arange(len(LETTERS))
_decode_answers = msgspec.msgpack.Decoder(dict[str, memoryview]).decode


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
    return bool(np.count_nonzero(kept) <= min(_TEXTS_PER_WORD * words, _MOST_TEXTS))


class _Packed(msgspec.Struct, array_like=True):
    # Each is followed by a space. The arrays of ends have a zero in front.
    pieces: memoryview
    piece_ends: memoryview
    # For one piece after another, the slots of the texts that have it.
    slots: memoryview
    slot_ends: memoryview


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


class _Words:
    def __init__(self, content: bytes) -> None:
        packed = msgspec.msgpack.decode(content, type=_Packed)
        self._pieces, self._slots = np.frombuffer(packed.pieces, "u1"), np.frombuffer(packed.slots, "<u2")
        self._piece_ends = np.frombuffer(packed.piece_ends, "<u4")
        self._slot_ends = np.frombuffer(packed.slot_ends, "<u4")

    def commonest(self, limit: int) -> list[str]:
        order = np.diff(self._slot_ends).argsort()[-limit:]
        spans = zip(self._piece_ends[order], self._piece_ends[order + 1] - 1, strict=True)
        return [self._pieces[start:end].tobytes().decode() for start, end in spans]

    def slots_with(self, word: str) -> NDArray[np.bool_]:
        has_word = np.zeros(BLOCK_MENTIONS, np.bool_)
        if len(places := _places(self._pieces, word.encode())):
            is_found = np.zeros(len(self._piece_ends), np.bool_)
            is_found[self._piece_ends.searchsorted(places, "right")] = True
            (found,) = is_found[1:].nonzero()
            uses = _ranges(self._slot_ends.take(found), self._slot_ends[1:].take(found))
            has_word.put(self._slots.take(uses), True)
        return has_word


def pack_common_words(packed_words: bytes) -> bytes:
    """The commonest words cost the most to look up, so their answers are stored, a bit for each slot."""
    words = _Words(packed_words)
    common = (word for word in words.commonest(_COMMON_WORDS) if len(word) <= _LONGEST_COMMON_WORD)
    return msgspec.msgpack.encode({word: np.packbits(words.slots_with(word)).data for word in common})


def keep_with_common_words(kept: NDArray[np.bool_], content: bytes, words: Sequence[str]) -> list[str]:
    """Clears the slots in `kept` whose text lacks a word. Returns the words that are not common here."""
    answers = _decode_answers(content)
    for word in answers.keys() & words:
        kept &= np.unpackbits(np.frombuffer(answers[word], "u1")).view(np.bool_)
    return [word for word in words if word not in answers]


def keep_with_words(kept: NDArray[np.bool_], content: bytes, words: Sequence[str]) -> Sequence[str]:
    """The same for any words. Returns those that it left out, once few slots were left."""
    stored = _Words(content)
    while words and not are_few(kept, len(words)):
        kept &= stored.slots_with(words[0])
        words = words[1:]
    return words


def _places(text: NDArray[np.uint8], word: bytes) -> NDArray[np.uint32]:
    # The text ends in a space, so no word ends with it.
    starts = max(len(text) - len(word), 0)
    starts_here: NDArray[np.bool_] = text[:starts] == word[0]
    for offset in range(1, len(word)):
        starts_here &= text[offset : starts + offset] == word[offset]
        if offset > 3 and not np.count_nonzero(starts_here):
            break
    places: NDArray[np.uint32] = starts_here.nonzero()[0].astype(np.uint32)
    return places


def _ranges(starts: NDArray[np.uint32], ends: NDArray[np.uint32]) -> NDArray[np.int64]:
    lengths = (ends - starts).astype(np.int64)
    offsets: NDArray[np.int64] = (ends - lengths.cumsum()).repeat(lengths)
    offsets += np.arange(len(offsets))
    return offsets
