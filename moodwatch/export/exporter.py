"""Turns a trained network into a model folder, but only if ONNX Runtime gives PyTorch's answers."""

import copy
from typing import TYPE_CHECKING

import numpy as np
import torch

from moodwatch.errors import MoodwatchError
from moodwatch.export.graph import build_graph
from moodwatch.export.tracing import PER_TEXT_INPUTS, traced_graph
from moodwatch.scoring.bundle import Bundle
from moodwatch.scoring.runtime import open_session
from moodwatch.training.trained import Trained

if TYPE_CHECKING:
    from moodwatch.training.recipes.trained import TrainedRecipe

MAX_DIFFERENCE = 1e-4
_BATCH_SIZES = (1, 2, 3, 17, 64)


def export(trained: "Trained | TrainedRecipe") -> tuple[Bundle, float]:
    """The model, and the largest difference in a probability that the parity check saw."""
    if isinstance(trained, Trained):
        graph = build_graph(trained.network)
    else:
        graph = traced_graph(
            trained.network, trained.random_batch(np.ones(1, np.int32), np.random.default_rng(0))
        )
    difference = parity(trained, graph)
    if not difference <= MAX_DIFFERENCE:
        raise MoodwatchError(
            f"the exported graph differs from PyTorch by {difference:.2g}, over the limit of "
            f"{MAX_DIFFERENCE:g}; nothing was written. If training diverged, lower --learning-rate"
        )
    return trained.bundle(graph), difference


@torch.no_grad()
def parity(trained: "Trained | TrainedRecipe", graph: bytes) -> float:
    """Compares padded batches of unsorted lengths in ONNX Runtime with each text alone in PyTorch."""
    # The graph stores float16 weights, and that rounding is not what is being checked.
    network = copy.deepcopy(trained.network).half().float().eval()
    session, random = open_session(graph, "cpu"), np.random.default_rng(0)
    max_tokens = trained.manifest.preparation.max_tokens
    differences = []
    for size in _BATCH_SIZES:
        for forced_length in (1, max_tokens):
            lengths = random.integers(1, max_tokens + 1, size, np.int32)
            lengths[random.integers(size)] = forced_length
            batch = trained.random_batch(lengths, random)
            for row, actual in enumerate(session.run(None, batch)[0]):
                alone = {
                    name: array[[row]] if name in PER_TEXT_INPUTS else array[: lengths[row], [row]]
                    for name, array in batch.items()
                }
                expected = network.probabilities(**{name: torch.from_numpy(a) for name, a in alone.items()})
                differences.append(np.abs(actual - expected[0].numpy()).max())
    return float(np.max(differences))
