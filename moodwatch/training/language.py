"""Fits the language check: a weight per token, whose sum is positive for a text in another language.

It is naive Bayes rather than a discriminative fit, which latched on to what the foreign sets are about
("lesson", "samsung") and left rarer foreign words almost weightless.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from moodwatch.scoring.tokens import SEPARATOR, UNKNOWN, TextEncoder, Tokens

_ROUNDS = 4
_MAX_GROUP_TEXTS = 200_000
# A frequency too low to measure. Tokens that neither side used come from an English vocabulary.
_OWN_FLOOR = 1e-6
_FOREIGN_FLOOR = 5e-7
# Names and loan words must not outweigh a sentence.
_MAX_WEIGHT = 5.0
_MIN_WEIGHT = -3.0
# Common words are single tokens, so a split word looks foreign merely for being rare or misspelt.
_CONTINUATION_DISCOUNT = 1.5
# Turning away a text that the model can read costs more than guessing at one that it cannot.
_BIAS = -3.5


def fit_language_weights(
    encoder: TextEncoder, own: Sequence[list[str]], foreign: Sequence[list[str]]
) -> NDArray[np.float32]:
    """Each group of texts counts equally on its side. With no foreign group, nothing is turned away."""
    vocabulary = encoder.tokenizer.get_vocab()
    weights = np.zeros(len(vocabulary), np.float32)
    if not foreign:
        return weights
    # Emoji, digits and punctuation belong to no language.
    is_word = np.zeros(len(vocabulary), np.bool_)
    is_word[[index for token, index in vocabulary.items() if any(map(str.isalpha, token))]] = True
    own_groups, foreign_groups = (
        [encoder.encode(texts[:: len(texts) // _MAX_GROUP_TEXTS + 1]) for texts in side]
        for side in (own, foreign)
    )

    # A store's locale is not its reviews' language, so each round drops the texts that the last one
    # found to be on the wrong side.
    for _ in range(_ROUNDS):
        own_frequencies = [_frequencies(g, g.sums(weights) <= 0, len(weights)) for g in own_groups]
        foreign_frequencies = [_frequencies(g, g.sums(weights) >= 0, len(weights)) for g in foreign_groups]
        ratios = (np.mean(foreign_frequencies, axis=0) + _FOREIGN_FLOOR) / (
            np.mean(own_frequencies, axis=0) + _OWN_FLOOR
        )
        weights[:] = np.log(ratios).clip(_MIN_WEIGHT, _MAX_WEIGHT) * is_word
    weights[[index for token, index in vocabulary.items() if token.startswith("##")]] -= (
        _CONTINUATION_DISCOUNT
    )
    weights[vocabulary[SEPARATOR]] = _BIAS
    # Every word in another script is the unknown token, and one alone must be enough.
    weights[vocabulary[UNKNOWN]] = 0.5 - _BIAS
    return weights


def _frequencies(tokens: Tokens, counted: NDArray[np.bool_], vocabulary_size: int) -> NDArray[np.float64]:
    counts = np.bincount(tokens.ids[np.repeat(counted, tokens.lengths + 1)], minlength=vocabulary_size)
    frequencies: NDArray[np.float64] = counts / max(counts.sum(), 1)
    return frequencies
