"""Chooses and lays out the batches of a model's stepwise graph, the faster one for many texts on a CPU."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moodwatch.scoring.tokens import Tokens

# More would share more tokens, but spill out of the cache.
MAX_BATCH_TEXTS = 800
# A step has a cost of its own, so with fewer tokens in the average step the main graph is faster.
LEAST_STEP_TOKENS = 45


def wide_batches(lengths: NDArray[np.int32]) -> Iterator[NDArray[np.int64]]:
    """Row numbers, longest text first. The texts that they leave out are for the main graph."""
    if len(lengths) < LEAST_STEP_TOKENS:
        return
    for rows in np.array_split(np.argsort(-lengths), -(-len(lengths) // MAX_BATCH_TEXTS)):
        if lengths[rows].sum() >= LEAST_STEP_TOKENS * max(lengths[rows[0]], 1):
            yield rows


def step_inputs(tokens: Tokens, rows: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    """Every text ends at the last step, so texts only ever join the batch, and each does so from zero.

    `forwards` and `backwards` list the tokens step by step, as places in `distinct`. A step's part of them
    is `starts` to `ends`, and `joining` has its number of new texts, in the form that ONNX's Pad takes.
    """
    # A text without tokens is read as its separator.
    lengths, firsts = np.maximum(tokens.lengths[rows], 1), tokens.starts[rows]
    steps_left = np.arange(lengths[0], 0, -1)[:, None]
    is_read = steps_left <= lengths
    forwards = tokens.ids[(firsts + lengths - steps_left)[is_read]]
    backwards = tokens.ids[(firsts - 1 + steps_left)[is_read]]

    distinct = np.bincount(forwards).nonzero()[0]
    places = np.empty(distinct[-1] + 1, np.int64)
    places[distinct] = np.arange(len(distinct))

    texts = is_read.sum(axis=1, keepdims=True)
    ends = texts.cumsum(axis=0)
    return {
        "distinct": distinct,
        "forwards": places[forwards],
        "backwards": places[backwards],
        "starts": ends - texts,
        "ends": ends,
        "joining": np.diff(texts, axis=0, prepend=0) * (0, 0, 1, 0),
        "lengths": lengths,
    }
