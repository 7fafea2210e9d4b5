"""Finds the phrases that rose most in negative mentions, against a baseline."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import msgspec
import numpy as np

from moodwatch.signals.phrase_uses import PhraseUses
from moodwatch.signals.words import NEGATIONS

_PHRASES = 6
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
    uses = PhraseUses(list(distinct), [said.text for said in baseline])
    is_complaint = np.arange(len(distinct) + len(baseline)) < len(distinct)
    was_negative = np.array([False] * len(distinct) + [said.is_negative for said in baseline], np.bool_)
    counts, usual, usual_negative = map(uses.texts_by_phrase, (is_complaint, ~is_complaint, was_negative))

    # Words of anger rise with any incident. Expecting them at their usual rate among complaints,
    # as well as among all mentions, leaves the words that say what this one is about.
    among_all = len(current) * (usual + 1) / (len(baseline) + 1)
    among_complaints = len(distinct) * (usual_negative + 1) / (was_negative.sum() + 20)
    expected = (among_all + among_complaints) / 2
    # Among many complaints, some two share a rare word by chance.
    frequent = np.flatnonzero(counts >= (2 if len(distinct) < 20 else 3))
    scores = zip(
        frequent.tolist(), map(surprise, counts[frequent].tolist(), expected[frequent].tolist()), strict=True
    )
    risen = {
        uses.stems(phrase): _Risen(phrase, score, int(counts[phrase]))
        for phrase, score in scores
        if score >= _MIN_SURPRISE
    }

    chosen = [risen[stems] for stems in _choose(risen, uses.function_words)]
    phrases = [
        Phrase(
            phrase=uses.commonest_spelling(one.phrase),
            mentions=one.mentions,
            share=one.mentions / len(current),
            baseline_share=int(usual_negative[one.phrase]) / max(len(baseline), 1),
        )
        for one in chosen
    ]
    indexes = list(distinct.values())
    return Rising(phrases, [{indexes[text] for text in uses.complaints_with(one.phrase)} for one in chosen])


class _Risen(NamedTuple):
    phrase: int
    score: float
    mentions: int


def _choose(risen: dict[_Stems, _Risen], function_words: frozenset[str]) -> list[_Stems]:
    """The best phrases that have no word in common."""
    ranked = sorted(risen, key=lambda stems: (-risen[stems].score, stems))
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
            and risen[other].mentions >= _LONGER_PHRASE_SHARE * risen[stems].mentions
            and taken.isdisjoint(other)
        ]
        chosen.append(max(fuller, key=len))
        taken.update(set(chosen[-1]) - function_words - NEGATIONS)
    return chosen
