"""Every use of every phrase in some texts, in arrays: a page weighs thousands of texts as it loads."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from statistics import mode

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer

from moodwatch.signals.words import CLAUSE_END, FUNCTION_WORDS, NEGATIONS, plain

_MAX_WORDS = 3
_MAX_WORD_CHARACTERS = 30


class PhraseUses:
    """Phrases and texts are numbered; the complaints come first, and decide the language.

    A phrase stays within a clause, ends on a word of substance, and begins on one or on a negation:
    "can't send".
    """

    def __init__(self, complaints: Sequence[str], others: Sequence[str]) -> None:
        texts = [_words(text) for text in (*complaints, *others)]
        self._words = list(chain.from_iterable(texts))
        language, self.function_words = _language(chain.from_iterable(texts[: len(complaints)]))
        distinct = set(self._words)
        substance = list(filter(_has_a_words_length, distinct - self.function_words - NEGATIONS))
        self._stems = dict(zip(substance, _stemmed(substance, language), strict=True))

        starts, lengths, keys = self._find(distinct)
        # By phrase, and within a phrase still by text.
        order = keys.argsort(kind="stable")
        self._starts, self._lengths = starts[order], lengths[order]
        self._texts = np.repeat(np.arange(len(texts)), [len(words) for words in texts])[self._starts]
        is_new_phrase = np.diff(keys[order], prepend=-1) != 0
        self._firsts = np.flatnonzero(is_new_phrase)
        self._is_first_in_text = is_new_phrase | (np.diff(self._texts, prepend=-1) != 0)
        self._complaints = len(complaints)

    def texts_by_phrase(self, among: NDArray[np.bool_]) -> NDArray[np.int64]:
        """For each phrase, how many of these texts use it."""
        return np.add.reduceat(self._is_first_in_text & among[self._texts], self._firsts, dtype=np.int64)

    def stems(self, phrase: int) -> tuple[str, ...]:
        return tuple(self._stems.get(word, word) for word in self._spelling(self._firsts[phrase]))

    def commonest_spelling(self, phrase: int) -> str:
        return mode(" ".join(self._spelling(use)) for use in self._in_complaints(phrase))

    def complaints_with(self, phrase: int) -> set[int]:
        return {int(self._texts[use]) for use in self._in_complaints(phrase)}

    def _in_complaints(self, phrase: int) -> list[int]:
        end = self._firsts[phrase + 1] if phrase + 1 < len(self._firsts) else len(self._texts)
        return [use for use in range(self._firsts[phrase], end) if self._texts[use] < self._complaints]

    def _spelling(self, use: int) -> list[str]:
        return self._words[self._starts[use] : self._starts[use] + self._lengths[use]]

    def _find(self, distinct: set[str]) -> NDArray[np.int64]:
        """For each use: where it starts, how many words it has, and one number made of its stems."""
        rows = dict(zip(distinct, count()))
        in_order = np.fromiter(map(rows.__getitem__, self._words), np.intp, len(self._words))
        stem_numbers: defaultdict[str, int] = defaultdict(count(1).__next__)
        stems = np.array([stem_numbers[self._stems.get(word, word)] for word in rows], np.int64)[in_order]
        substance, negation, clause_end = (
            np.fromiter(map(words.__contains__, rows), np.bool_, len(rows))[in_order]
            for words in (self._stems, NEGATIONS, {CLAUSE_END})
        )

        starts = np.flatnonzero(substance | negation)
        keys = np.zeros_like(starts)
        found = []
        for length in range(1, _MAX_WORDS + 1):
            # Every text closes with a clause end, so no phrase runs off the arrays.
            goes_on = ~clause_end[starts + length - 1]
            starts, last = starts[goes_on], starts[goes_on] + length - 1
            keys = keys[goes_on] * (len(stem_numbers) + 1) + stems[last]
            found.append(np.stack([starts, np.full_like(starts, length), keys])[:, substance[last]])
        return np.concatenate(found, axis=1)


def _has_a_words_length(word: str) -> bool:
    return (3 if word.isdigit() else 2) <= len(word) <= _MAX_WORD_CHARACTERS


def _words(text: str) -> list[str]:
    return f"{plain(text)}{CLAUSE_END}".replace(CLAUSE_END, f" {CLAUSE_END} ").split()


def _language(words: Iterable[str]) -> tuple[str, frozenset[str]]:
    """That of most words, and the function words to skip. A mention's `lang` is only a store's locale."""
    counts = Counter(words)
    del counts[CLAUSE_END]
    hits = {name: sum(counts[word] for word in known) for name, known in FUNCTION_WORDS.items()}
    main = max(hits, key=hits.__getitem__)
    # Other languages with a real share of the text must not offer their function words as phrases.
    spoken = [name for name in hits if name == main or hits[name] > counts.total() / 8]
    return main, frozenset().union(*(FUNCTION_WORDS[name] for name in spoken))


def _stemmed(words: list[str], language: str) -> list[str]:
    if language == "indonesian":
        # The possessive is the ending that splits the most counts.
        return [word.removesuffix("nya") or word for word in words]
    # Without its cache, since each word comes once.
    stems: list[str] = Stemmer(language, 0).stemWords(words)
    return stems
