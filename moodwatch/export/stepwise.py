"""The default network again, with its LSTM written out as steps: a third faster on a CPU for wide batches.

ONNX Runtime's LSTM multiplies every token by the input weights, padding too, and keeps every state for the
pooling. This graph multiplies each distinct token of a batch once, has no padding, and pools as it goes.
scoring/stepwise.py makes its inputs.
"""

import numpy as np
from onnx import TensorProto

from moodwatch.export.builder import Builder, Signature
from moodwatch.export.graph import DIRECTIONS, PER_TEXT, finish_graph, length_column
from moodwatch.training.network import BiLstm

_INPUTS: Signature = {
    "distinct": (TensorProto.INT64, ["distinct"]),
    **dict.fromkeys(DIRECTIONS, (TensorProto.INT64, ["token"])),
    **dict.fromkeys(("starts", "ends"), (TensorProto.INT64, ["step", 1])),
    "joining": (TensorProto.INT64, ["step", 4]),
    **PER_TEXT,
}


def build_stepwise_graph(network: BiLstm, main_graph: bytes) -> bytes:
    """It holds no weights, but points into `main_graph`."""
    graph = Builder(network, weights_in=main_graph)
    vectors = graph.node("Gather", graph.stored("embedding.weight"), "distinct")
    # A column of ones lets the product add the biases, which spares a pass over its result.
    vectors = graph.node(
        "Pad",
        graph.node("Cast", vectors, to=TensorProto.FLOAT),
        graph.integers(0, 0, 0, 1),
        graph.constant(np.float32(1)),
    )
    maxima, sums = zip(*(_pooled(graph, network, name, vectors) for name in DIRECTIONS), strict=True)
    means = graph.node("Div", graph.node("Concat", *sums, axis=1), length_column(graph))
    return finish_graph(graph, network, graph.node("Concat", *maxima, means, axis=1), _INPUTS)


def _pooled(graph: Builder, network: BiLstm, direction: str, vectors: str) -> tuple[str, str]:
    """One direction's greatest state, floored at zero, and its sum of states; both (text, hidden)."""

    def weight(name: str) -> str:
        return graph.weight(f"{direction}.{name}_l0")

    biases = graph.node(
        "Unsqueeze", graph.node("Add", weight("bias_ih"), weight("bias_hh")), graph.integers(0)
    )
    input_weights = graph.node("Concat", graph.node("Transpose", weight("weight_ih")), biases, axis=0)
    projected = graph.node("MatMul", vectors, input_weights)
    state_weights = graph.node("Transpose", weight("weight_hh"))

    def step(number: str, *before: str) -> list[str]:
        start, end, joining = (graph.node("Gather", name, number) for name in ("starts", "ends", "joining"))
        state, cell, maximum, total = (graph.node("Pad", each, joining) for each in before)
        from_tokens = graph.node("Gather", projected, graph.node("Slice", direction, start, end))
        gates = graph.node("Gemm", state, state_weights, from_tokens)
        admit, keep, candidate, show = graph.nodes(4, "Split", gates, axis=1)
        kept = graph.node("Mul", graph.node("Sigmoid", keep), cell)
        added = graph.node("Mul", graph.node("Sigmoid", admit), graph.node("Tanh", candidate))
        cell = graph.node("Add", kept, added)
        state = graph.node("Mul", graph.node("Sigmoid", show), graph.node("Tanh", cell))
        return [state, cell, graph.node("Max", maximum, state), graph.node("Add", total, state)]

    no_texts = graph.constant(np.zeros((0, network.forwards.hidden_size), np.float32))
    *_, maximum, total = graph.loop(graph.node("Size", "starts"), step, [no_texts] * 4)
    return maximum, total
