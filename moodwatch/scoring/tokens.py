"""From texts to token ids, in one tokenizer call a batch. Training and serving share it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from moodwatch.scoring.bundle import Preparation
from moodwatch.scoring.cleaning import clean

# Saved models name their steps, so a step that behaves differently needs a new name.
STEPS: dict[str, Callable[[str], str]] = {"clean": clean}
# Ends each text in the joined batch. Every vocabulary has it.
SEPARATOR = "¦"
UNKNOWN = "[UNK]"
# Far more than any token needs, so the character limit only spares work on text that would not be read.
MAX_CHARACTERS_PER_TOKEN = 24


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
        self.tokenizer = Tokenizer.from_str(tokenizer_json).compile()
        self._preparation = preparation
        self._separator_id = self.tokenizer.token_to_id(SEPARATOR)

    def encode(self, texts: Sequence[str]) -> Tokens:
        """Long texts keep their beginning and their end."""
        max_tokens = self._preparation.max_tokens
        max_characters = max_tokens * MAX_CHARACTERS_PER_TOKEN
        shortened = [
            text if len(text) <= max_characters else both_ends(text, max_characters) for text in texts
        ]
        joined = f" {SEPARATOR} ".join(
            [*(text.replace(SEPARATOR, " ") for text in prepare(shortened, self._preparation)), ""]
        )
        encoding = self.tokenizer.encode(joined, add_special_tokens=False)
        ids = np.from_dlpack(encoding.ids_dlpack).astype(np.int32)
        sizes = np.diff(np.flatnonzero(ids == self._separator_id), prepend=-1)
        truncated = sizes - 1 > max_tokens
        if truncated.any():
            keep, ends = np.ones(len(ids), np.bool_), sizes.cumsum()
            tail = max_tokens // 2
            for end, size in zip(ends[truncated], sizes[truncated], strict=True):
                keep[end - size + max_tokens - tail : end - 1 - tail] = False
            ids, sizes = ids[keep], np.minimum(sizes, max_tokens + 1)
        truncated |= np.fromiter(map(len, shortened), np.int64) > max_characters
        return Tokens(ids, sizes.cumsum() - sizes, (sizes - 1).astype(np.int32), truncated)


def prepare(texts: list[str], preparation: Preparation) -> list[str]:
    for step in preparation.steps:
        texts = list(map(STEPS[step], texts))
    return texts


def both_ends(text: str, max_characters: int) -> str:
    """A text that had to be cut comes back one character over the limit."""
    text = " ".join(text.split())
    half = max_characters // 2
    return text if len(text) <= max_characters else f"{text[:half]} {text[-half:]}"
