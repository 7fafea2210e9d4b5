"""Writes the default network as an ONNX graph by hand, which is faster to run than a traced one.

PyTorch's exporter never passes sequence lengths to the LSTM, so a text's backward direction would start
in its batch's padding.
"""

import numpy as np
from onnx import TensorProto

from moodwatch.export.builder import Builder, Signature
from moodwatch.mention import KINDS
from moodwatch.training.network import BiLstm

PER_TEXT: Signature = dict.fromkeys(("lengths", "kinds"), (TensorProto.INT32, ["text"]))
_INPUTS: Signature = {"tokens": (TensorProto.INT32, ["time", "text"]), **PER_TEXT}
DIRECTIONS = ("forwards", "backwards")


def build_graph(network: BiLstm) -> bytes:
    graph = Builder(network)
    embedded = graph.node("Gather", graph.weight("embedding.weight"), "tokens")
    states = graph.recurrent(DIRECTIONS, "bidirectional", embedded, "lengths")
    maxima = graph.node("Relu", graph.node("ReduceMax", states, axes=[0], keepdims=0))
    lengths = length_column(graph)
    means = graph.node("Div", graph.node("ReduceSum", states, graph.integers(0), keepdims=0), lengths)
    by_text = graph.node("Transpose", graph.node("Concat", maxima, means, axis=0), perm=[1, 0, 2])
    return finish_graph(graph, network, graph.node("Flatten", by_text), _INPUTS)


def length_column(graph: Builder) -> str:
    return graph.node("Unsqueeze", graph.node("Cast", "lengths", to=TensorProto.FLOAT), graph.integers(1))


def finish_graph(graph: Builder, network: BiLstm, pooled: str, inputs: Signature) -> bytes:
    """From each text's maxima and means to its probabilities."""
    classes = network.classes
    class_columns = len(KINDS) * classes
    topics = network.heads.out_features - class_columns

    dense = graph.node("Gemm", pooled, graph.weight("dense.weight"), graph.weight("dense.bias"), transB=1)
    logits = graph.node(
        "Gemm", graph.node("Relu", dense), graph.weight("heads.weight"), graph.weight("heads.bias"), transB=1
    )

    columns_by_kind = graph.constant(np.arange(class_columns, dtype=np.int64).reshape(len(KINDS), classes))
    own_kind = graph.node("GatherElements", logits, graph.node("Gather", columns_by_kind, "kinds"), axis=1)
    outputs = [graph.node("Softmax", own_kind, axis=1)]
    if topics:
        topic_columns = graph.integers(*range(class_columns, class_columns + topics))
        outputs.append(graph.node("Sigmoid", graph.node("Gather", logits, topic_columns, axis=1)))
    graph.node("Concat", *outputs, output="probabilities", axis=1)
    return graph.serialise(inputs, classes + topics)
