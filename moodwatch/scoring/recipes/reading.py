"""From words and numbers to the arrays that a recipe's network takes."""

import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moodwatch.scoring.bundle import Input, RecipeInputs
from moodwatch.scoring.recipes.words import Tables

Numbers = Mapping[str, float] | None
Batch = dict[str, NDArray[Any]]

SUBWORD_BUCKETS = 2**15
_SUBWORDS_PER_WORD = 16
_SENTENCE_ENDS = frozenset(".!?…")
_CLAUSE_ENDS = _SENTENCE_ENDS | frozenset(",;:")
# In standard deviations. It keeps a wild number from overflowing inside the network.
_MAX_SCALED = 1_000


@dataclass(frozen=True)
class Reading:
    """Text `i` has the rows `starts[i] : starts[i] + lengths[i]` of each array in `by_word`."""

    lengths: NDArray[np.int32]
    starts: NDArray[np.int64]
    by_word: Batch
    by_text: Batch

    def batch(self, rows: NDArray[np.int64]) -> Batch:
        """Arrays by word are (time, text, ...). A text's last word pads it: networks ignore padding."""
        lengths = self.lengths[rows]
        places = self.starts[rows] + np.minimum(np.arange(lengths.max())[:, None], lengths - 1)
        return {
            "lengths": lengths,
            **{name: array[places] for name, array in self.by_word.items()},
            **{name: array[rows] for name, array in self.by_text.items()},
        }


class Reader:
    """Makes every input but `vectors`, which come from the frozen encoder."""

    def __init__(self, recipe: RecipeInputs, tables: Tables) -> None:
        self.ids = {word: number for number, word in enumerate(tables.vocabulary, 1)}
        self._recipe, self._tables = recipe, tables
        sentiment_words = frozenset(tables.sentiment_words)
        makers: dict[Input, tuple[type, Callable[[list[str]], Sequence[Any]]]] = {
            "tokens": (np.int32, lambda words: [self.ids.get(word, 0) for word in words]),
            "subwords": (np.int32, lambda words: list(map(_subwords, words))),
            "tfidf": (np.float32, self._tfidf),
            "symbols": (np.float32, lambda words: [not word[0].isalnum() for word in words]),
            "sentiment_words": (np.float32, lambda words: [word in sentiment_words for word in words]),
            "conjunctions": (np.float32, lambda words: [tables.conjunctions.get(word, 0) for word in words]),
            "clauses": (np.int32, lambda words: _groups(words, _CLAUSE_ENDS, tables.conjunctions)),
            "sentences": (np.int32, lambda words: _groups(words, _SENTENCE_ENDS, {})),
        }
        self._makers = {name: makers[name] for name in recipe.inputs if name in makers}

    def read(self, texts: Sequence[list[str]], numbers: Sequence[Numbers]) -> Reading:
        texts = never_empty(texts)
        lengths = np.array([len(words) for words in texts], np.int32)
        by_word: Batch = {
            name: np.array([value for words in texts for value in make(words)], dtype)
            for name, (dtype, make) in self._makers.items()
        }
        by_text = {"numbers": self._scaled(numbers)} if self._recipe.features else {}
        return Reading(lengths, lengths.cumsum() - lengths, by_word, by_text)

    def _tfidf(self, words: list[str]) -> list[float]:
        """Scaled to a mean of 1, so that a long text's words are no fainter than a short one's."""
        counts = Counter(words)
        weights = [counts[word] * self._tables.idf[self.ids.get(word, 0)] for word in words]
        mean = sum(weights) / len(weights)
        return [weight / mean for weight in weights]

    def _scaled(self, numbers: Sequence[Numbers]) -> NDArray[np.float32]:
        """A missing number is read as its mean in training."""
        features = self._recipe.features
        means, deviations = np.array(list(features.values())).T
        table = np.array([[(row or {}).get(name) for name in features] for row in numbers], np.float64)
        with np.errstate(over="ignore"):
            scaled: NDArray[np.float64] = np.nan_to_num((table - means) / deviations)
        return scaled.clip(-_MAX_SCALED, _MAX_SCALED).astype(np.float32)


def never_empty(texts: Sequence[list[str]]) -> list[list[str]]:
    """A network needs one step, so a text without words is read as a full stop."""
    return [words or ["."] for words in texts]


@lru_cache(100_000)
def _subwords(word: str) -> tuple[int, ...]:
    """The hashed word and its runs of three and four characters, as in fastText; then zeros."""
    marked = f"<{word}>"
    runs = [marked[start : start + size] for size in (4, 3) for start in range(len(marked) - size + 1)]
    hashes = [zlib.crc32(run.encode()) % (SUBWORD_BUCKETS - 1) + 1 for run in dict.fromkeys([marked, *runs])]
    return (*hashes, *[0] * _SUBWORDS_PER_WORD)[:_SUBWORDS_PER_WORD]


def _groups(words: list[str], ends: frozenset[str], openers: Mapping[str, int]) -> list[int]:
    """Each word's clause or sentence, from 0. Marks and emoji stay with the words before them."""
    opens, has_word, ended = [], False, False
    for word in words:
        is_word = word[0].isalnum()
        opens.append(int(is_word and has_word and (ended or word in openers)))
        ended = word in ends or (ended and not is_word)
        has_word |= is_word
    return list(accumulate(opens))
