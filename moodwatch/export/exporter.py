"""Turns a trained network into a model folder, but only if ONNX Runtime gives PyTorch's answers."""

import copy

import numpy as np
import torch

from moodwatch.errors import MoodwatchError
from moodwatch.export.graph import build_graph
from moodwatch.mention import KINDS
from moodwatch.scoring.bundle import Bundle
from moodwatch.scoring.runtime import Runtime
from moodwatch.training.trained import Trained

MAX_DIFFERENCE = 1e-4
_BATCH_SIZES = (1, 2, 3, 17, 64)


def export(trained: Trained) -> tuple[Bundle, float]:
    """The model, and the largest difference in a probability that the parity check saw."""
    graph = build_graph(trained.network)
    difference = parity(trained, graph)
    if not difference <= MAX_DIFFERENCE:
        raise MoodwatchError(
            f"the exported graph differs from PyTorch by {difference:.2g}, over the limit of "
            f"{MAX_DIFFERENCE:g}; nothing was written. If training diverged, lower --learning-rate"
        )
    return trained.bundle(graph), difference


@torch.no_grad()
def parity(trained: Trained, graph: bytes) -> float:
    """Compares padded batches of unsorted lengths in ONNX Runtime with each text alone in PyTorch."""
    # The graph stores float16 weights, and that rounding is not what is being checked.
    network = copy.deepcopy(trained.network).half().float().eval()
    runtime, random = Runtime(graph, "cpu"), np.random.default_rng(0)
    max_tokens = trained.manifest.preparation.max_tokens
    differences = []
    for size in _BATCH_SIZES:
        for forced_length in (1, max_tokens):
            lengths = random.integers(1, max_tokens + 1, size, np.int32)
            lengths[random.integers(size)] = forced_length
            ids = random.integers(0, len(trained.language_weights), (lengths.max(), size), np.int32)
            kinds = random.integers(0, len(KINDS), size, np.int32)
            for row, actual in enumerate(runtime.run_batch(ids, lengths, kinds)):
                alone = (ids[: lengths[row], [row]], lengths[[row]], kinds[[row]])
                expected = network.probabilities(*map(torch.from_numpy, alone))[0].numpy()
                differences.append(np.abs(actual - expected).max())
    return float(np.max(differences))
