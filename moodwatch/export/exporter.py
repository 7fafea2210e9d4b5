"""Turns a trained network into a model folder, but only if ONNX Runtime gives PyTorch's answers."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

from moodwatch.errors import MoodwatchError
from moodwatch.export.graph import build_graph
from moodwatch.export.stepwise import build_stepwise_graph
from moodwatch.export.tracing import PER_TEXT_INPUTS, traced_graph
from moodwatch.scoring.bundle import Bundle
from moodwatch.scoring.runtime import Runtime, open_session
from moodwatch.scoring.tokens import Tokens
from moodwatch.training.trained import Trained

if TYPE_CHECKING:
    from moodwatch.training.recipes.trained import TrainedRecipe

MAX_DIFFERENCE = 1e-4
_BATCH_SIZES = (1, 2, 3, 17, 64)
# From a batch's inputs, by name, to its probabilities.
_Run = Callable[..., NDArray[np.float32]]


def export(trained: "Trained | TrainedRecipe") -> tuple[Bundle, float]:
    """The model, and the largest difference in a probability that the parity check saw."""
    if isinstance(trained, Trained):
        graph = build_graph(trained.network)
        stepwise = build_stepwise_graph(trained.network, graph)
        bundle, runtime = trained.bundle(graph, stepwise), Runtime(graph, "cpu", stepwise)
        ways: list[_Run] = [runtime.run_batch, partial(_run_stepwise, runtime)]
    else:
        graph = traced_graph(
            trained.network, trained.random_batch(np.ones(1, np.int32), np.random.default_rng(0))
        )
        bundle, session = trained.bundle(graph), open_session(graph, "cpu")
        ways = [lambda **batch: session.run(None, batch)[0]]
    difference = parity(trained, ways)
    if not difference <= MAX_DIFFERENCE:
        raise MoodwatchError(
            f"the exported graph differs from PyTorch by {difference:.2g}, over the limit of "
            f"{MAX_DIFFERENCE:g}; nothing was written. If training diverged, lower --learning-rate"
        )
    return bundle, difference


def _run_stepwise(
    runtime: Runtime, tokens: NDArray[np.int32], lengths: NDArray[np.int32], kinds: NDArray[np.int32]
) -> NDArray[np.float32]:
    rows, starts = np.argsort(-lengths), np.arange(len(lengths)) * len(tokens)
    texts = Tokens(tokens.T.ravel(), starts, lengths, np.zeros(len(lengths), np.bool_))
    return runtime.stepwise_job(texts, rows, kinds[rows])()[np.argsort(rows)]


@torch.no_grad()
def parity(trained: "Trained | TrainedRecipe", ways: Sequence[_Run]) -> float:
    """Compares padded batches of unsorted lengths in ONNX Runtime with each text alone in PyTorch."""
    # The graph stores float16 weights, and that rounding is not what is being checked.
    network = copy.deepcopy(trained.network).half().float().eval()
    random = np.random.default_rng(0)
    max_tokens = trained.manifest.preparation.max_tokens
    differences = []
    for size in _BATCH_SIZES:
        for forced_length in (1, max_tokens):
            lengths = random.integers(1, max_tokens + 1, size, np.int32)
            lengths[random.integers(size)] = forced_length
            batch = trained.random_batch(lengths, random)
            for row, actual in enumerate(np.stack([run(**batch) for run in ways], axis=1)):
                alone = {
                    name: array[[row]] if name in PER_TEXT_INPUTS else array[: lengths[row], [row]]
                    for name, array in batch.items()
                }
                expected = network.probabilities(**{name: torch.from_numpy(a) for name, a in alone.items()})
                differences.append(np.abs(actual - expected[0].numpy()).max())
    return float(np.max(differences))
