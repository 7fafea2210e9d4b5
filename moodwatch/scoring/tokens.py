"""From texts to token ids, in one tokenizer call a batch. Training and serving share it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

from moodwatch.scoring.bundle import Preparation
from moodwatch.scoring.cleaning import EMPHASIS, clean

# Saved models name their steps, so a step that behaves differently needs a new name.
STEPS: dict[str, Callable[[str], str]] = {"clean": clean}
# Ends each text in the joined batch. Every vocabulary has it.
SEPARATOR = "¦"
UNKNOWN = "[UNK]"
# Far more than any token needs, so the character limit only spares work on text that would not be read.
MAX_CHARACTERS_PER_TOKEN = 24
# The tokenizer's normaliser takes four fifths of its time, and changes no token of a text without these.
_NEEDS_NORMALISING = re.compile(f"[^ -@\\[-~\n{EMPHASIS}]")


@dataclass(frozen=True)
class Tokens:
    """Text `i` is `ids[starts[i] : starts[i] + lengths[i]]`, followed by one separator."""

    ids: NDArray[np.int32]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int32]
    truncated: NDArray[np.bool_]

    def padded(self, rows: NDArray[np.int64]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """A time-major batch and its lengths. The padding is whatever ids come next: networks ignore it."""
        # A text without tokens is read as its separator.
        lengths = np.maximum(self.lengths[rows], 1)
        return self.ids.take(self.starts[rows] + np.arange(lengths.max())[:, None], mode="clip"), lengths

    def sums(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each text's total of a weight per token. The separator's weight acts as the bias."""
        return np.add.reduceat(weights[self.ids], self.starts)


class TextEncoder:
    def __init__(self, tokenizer_json: str, preparation: Preparation) -> None:
        plain = Tokenizer.from_str(tokenizer_json)
        plain.normalizer = None
        self.tokenizer = plain.compile()
        self._tokenizer_json = tokenizer_json
        self._preparation = preparation
        self._separator_id = self.tokenizer.token_to_id(SEPARATOR)

    def encode(self, texts: Sequence[str]) -> Tokens:
        """Long texts keep their beginning and their end."""
        max_tokens = self._preparation.max_tokens
        max_characters = max_tokens * MAX_CHARACTERS_PER_TOKEN
        shortened = [
            text if len(text) <= max_characters else both_ends(text, max_characters) for text in texts
        ]
        ids, sizes = self._tokenize(prepare(shortened, self._preparation))
        truncated = sizes - 1 > max_tokens
        if truncated.any():
            keep, ends = np.ones(len(ids), np.bool_), sizes.cumsum()
            tail = max_tokens // 2
            for end, size in zip(ends[truncated], sizes[truncated], strict=True):
                keep[end - size + max_tokens - tail : end - 1 - tail] = False
            ids, sizes = ids[keep], np.minimum(sizes, max_tokens + 1)
        truncated |= np.fromiter(map(len, shortened), np.int64) > max_characters
        return Tokens(ids, sizes.cumsum() - sizes, (sizes - 1).astype(np.int32), truncated)

    def _tokenize(self, texts: list[str]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """All the ids, with a separator after each text's, and how many that makes for each text."""
        is_odd = np.fromiter(map(bool, map(_NEEDS_NORMALISING.search, texts)), np.bool_, len(texts))
        if not is_odd.any():
            return self._tokenize_with(self.tokenizer, texts)
        sizes = np.empty(len(texts), np.int64)
        plain_ids, sizes[~is_odd] = self._tokenize_with(self.tokenizer, compress(texts, (~is_odd).tolist()))
        odd_ids, sizes[is_odd] = self._tokenize_with(self._normalising, compress(texts, is_odd.tolist()))
        is_odd_id = is_odd.repeat(sizes)
        ids = np.empty(len(is_odd_id), np.int32)
        ids[~is_odd_id], ids[is_odd_id] = plain_ids, odd_ids
        return ids, sizes

    def _tokenize_with(
        self, tokenizer: CompiledTokenizer, texts: Iterable[str]
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        joined = f" {SEPARATOR} ".join([*(text.replace(SEPARATOR, " ") for text in texts), ""])
        ids = np.from_dlpack(tokenizer.encode(joined, add_special_tokens=False).ids_dlpack).astype(np.int32)
        ends = (ids == self._separator_id).nonzero()[0]
        return ids, ends - np.concatenate([[-1], ends[:-1]])

    @cached_property
    def _normalising(self) -> CompiledTokenizer:
        return Tokenizer.from_str(self._tokenizer_json).compile()


def prepare(texts: list[str], preparation: Preparation) -> list[str]:
    for step in preparation.steps:
        texts = list(map(STEPS[step], texts))
    return texts


def both_ends(text: str, max_characters: int) -> str:
    """A text that had to be cut comes back one character over the limit."""
    text = " ".join(text.split())
    half = max_characters // 2
    return text if len(text) <= max_characters else f"{text[:half]} {text[-half:]}"
