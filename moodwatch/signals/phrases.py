"""Finds the phrases that rose most in negative mentions, against a baseline."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import log
from typing import NamedTuple

import msgspec

from moodwatch.signals.words import FUNCTION_WORDS, NEGATIONS, clauses

_PHRASES = 6
_MAX_WORDS = 3
_MAX_WORD_CHARACTERS = 30
# A log-likelihood ratio. Below it, chance explains the rise.
_MIN_SURPRISE = 1.5
# A longer phrase replaces one inside it if it accounts for this much of its use.
_LONGER_PHRASE_SHARE = 0.5

_Stems = tuple[str, ...]


class Said(NamedTuple):
    text: str
    is_negative: bool


class Phrase(msgspec.Struct, frozen=True):
    """`share` and `baseline_share` are of all mentions: those that are negative and use the phrase."""

    phrase: str
    mentions: int
    share: float
    baseline_share: float


class Rising(NamedTuple):
    phrases: list[Phrase]
    # For each phrase, the indexes of the current mentions that use it.
    users: list[set[int]]


def surprise(seen: int, expected: float) -> float:
    """The Poisson log-likelihood ratio of a count above what was expected."""
    return seen * log(seen / expected) - seen + expected if seen > expected else 0.0


def rising_phrases(current: Sequence[Said], baseline: Sequence[Said]) -> Rising:
    # A text pasted many times is one voice.
    distinct = {said.text: index for index, said in enumerate(current) if said.is_negative}
    complaints = {index: clauses(text) for text, index in distinct.items()}
    reader = _Reader([word for text in complaints.values() for clause in text for word in clause])
    users: defaultdict[_Stems, set[int]] = defaultdict(set)
    spellings: defaultdict[_Stems, Counter[str]] = defaultdict(Counter)
    for index, text in complaints.items():
        for stems, words in reader.phrases(text):
            users[stems].add(index)
            spellings[stems][" ".join(words)] += 1
    # Among many complaints, some two share a rare word by chance.
    fewest = 2 if len(complaints) < 20 else 3
    counts = {stems: len(indexes) for stems, indexes in users.items() if len(indexes) >= fewest}

    usual: Counter[_Stems] = Counter()
    usual_negative: Counter[_Stems] = Counter()
    for said in baseline if counts else ():
        used = {stems for stems, _ in reader.phrases(clauses(said.text)) if stems in counts}
        usual.update(used)
        usual_negative.update(used if said.is_negative else ())
    baseline_complaints = sum(said.is_negative for said in baseline)

    def score(stems: _Stems) -> float:
        # Words of anger rise with any incident. Expecting them at their usual rate among complaints,
        # as well as among all mentions, leaves the words that say what this one is about.
        among_all = len(current) * (usual[stems] + 1) / (len(baseline) + 1)
        among_complaints = len(complaints) * (usual_negative[stems] + 1) / (baseline_complaints + 20)
        return surprise(counts[stems], (among_all + among_complaints) / 2)

    chosen = _choose(
        {stems: value for stems in counts if (value := score(stems)) >= _MIN_SURPRISE}, counts, reader
    )
    phrases = [
        Phrase(
            phrase=spellings[stems].most_common(1)[0][0],
            mentions=counts[stems],
            share=counts[stems] / len(current),
            baseline_share=usual_negative[stems] / max(len(baseline), 1),
        )
        for stems in chosen
    ]
    return Rising(phrases, [users[stems] for stems in chosen])


def _choose(scores: dict[_Stems, float], counts: dict[_Stems, int], reader: "_Reader") -> list[_Stems]:
    """The best phrases that have no word in common."""
    ranked = sorted(scores, key=lambda stems: (-scores[stems], stems))
    chosen: list[_Stems] = []
    taken: set[str] = set()
    for stems in ranked:
        if len(chosen) == _PHRASES:
            break
        if not taken.isdisjoint(stems):
            continue
        fuller = [
            other
            for other in ranked
            if set(stems) <= set(other)
            and counts[other] >= _LONGER_PHRASE_SHARE * counts[stems]
            and taken.isdisjoint(other)
        ]
        chosen.append(max(fuller, key=len))
        taken.update(set(chosen[-1]) - reader.function_words - NEGATIONS)
    return chosen


class _Reader:
    """Reads texts in the language of most of the words given. A mention's `lang` is only a store's locale."""

    def __init__(self, words: Sequence[str]) -> None:
        counts = Counter(words)
        hits = {name: sum(counts[word] for word in known) for name, known in FUNCTION_WORDS.items()}
        main = max(hits, key=hits.__getitem__)
        # Other languages with a real share of the text must not offer their function words as phrases.
        spoken = [name for name in hits if name == main or hits[name] > len(words) / 8]
        self.function_words = frozenset().union(*(FUNCTION_WORDS[name] for name in spoken))
        self._stem = _stemmer(main)
        self._read = cache(self._stem_and_substance)

    def phrases(self, text: list[list[str]]) -> Iterator[tuple[_Stems, list[str]]]:
        """Each ends on a word of substance, and begins on one or on a negation: "can't send"."""
        for words in text:
            stems, substance = zip(*map(self._read, words), strict=True)
            for end in range(1, len(words) + 1):
                if substance[end - 1]:
                    for start in range(max(end - _MAX_WORDS, 0), end):
                        if substance[start] or words[start] in NEGATIONS:
                            yield stems[start:end], words[start:end]

    def _stem_and_substance(self, word: str) -> tuple[str, bool]:
        shortest = 3 if word.isdigit() else 2
        if (
            word in self.function_words
            or word in NEGATIONS
            or not shortest <= len(word) <= _MAX_WORD_CHARACTERS
        ):
            return word, False
        return self._stem(word), True


def load_stemmers() -> None:
    _stemmer("english")


def _stemmer(language: str) -> Callable[[str], str]:
    if language == "indonesian":
        # NLTK has no stemmer for it. The possessive is the ending that splits the most counts.
        return lambda word: word.removesuffix("nya") or word
    # Importing NLTK takes seconds, and most commands never need it.
    from nltk.stem.snowball import SnowballStemmer

    stem: Callable[[str], str] = SnowballStemmer(language).stem
    return stem
