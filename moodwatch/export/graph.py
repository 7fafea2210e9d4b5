"""Writes the BiLSTM as an ONNX graph by hand.

PyTorch's exporter never passes sequence lengths to the LSTM, so a text's backward direction would start
in its batch's padding. Weights are stored as float16 under their PyTorch names; ONNX Runtime converts
and rearranges them once, when it loads the graph.
"""

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, checker, helper, numpy_helper

from moodwatch.mention import KINDS
from moodwatch.training.network import BiLstm

# CUDA kernels lag behind the newest operator sets.
_OPSET = 17
_IR_VERSION = 8
# PyTorch orders an LSTM's gates i, f, g, o; ONNX orders them i, o, f, g.
_GATE_ORDER = (0, 3, 1, 2)


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str, output: str | None = None, **attributes: object) -> str:
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    def constant(self, value: ArrayLike, name: str | None = None) -> str:
        name = name or f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))


def build_graph(network: BiLstm) -> bytes:
    graph = _Builder()
    weights = {
        name: graph.node("Cast", graph.constant(tensor.half().numpy(), name), to=TensorProto.FLOAT)
        for name, tensor in network.state_dict().items()
    }
    hidden, classes = network.forwards.hidden_size, network.classes
    class_columns = len(KINDS) * classes
    topics = network.heads.out_features - class_columns

    embedded = graph.node("Gather", weights["embedding.weight"], "tokens")
    states = graph.node(  # (time, direction, text, hidden), zero where padded
        "LSTM",
        embedded,
        *_lstm_weights(graph, weights, hidden),
        "lengths",
        hidden_size=hidden,
        direction="bidirectional",
    )
    maxima = graph.node("Relu", graph.node("ReduceMax", states, axes=[0], keepdims=0))
    lengths = graph.node("Unsqueeze", graph.node("Cast", "lengths", to=TensorProto.FLOAT), graph.integers(1))
    means = graph.node("Div", graph.node("ReduceSum", states, graph.integers(0), keepdims=0), lengths)
    by_text = graph.node("Transpose", graph.node("Concat", maxima, means, axis=0), perm=[1, 0, 2])
    dense = graph.node(
        "Gemm", graph.node("Flatten", by_text), weights["dense.weight"], weights["dense.bias"], transB=1
    )
    logits = graph.node(
        "Gemm", graph.node("Relu", dense), weights["heads.weight"], weights["heads.bias"], transB=1
    )

    columns_by_kind = graph.constant(np.arange(class_columns, dtype=np.int64).reshape(len(KINDS), classes))
    own_kind = graph.node("GatherElements", logits, graph.node("Gather", columns_by_kind, "kinds"), axis=1)
    outputs = [graph.node("Softmax", own_kind, axis=1)]
    if topics:
        topic_columns = graph.integers(*range(class_columns, class_columns + topics))
        outputs.append(graph.node("Sigmoid", graph.node("Gather", logits, topic_columns, axis=1)))
    graph.node("Concat", *outputs, output="probabilities", axis=1)
    return _serialise(graph, classes + topics)


def _lstm_weights(graph: _Builder, weights: dict[str, str], hidden: int) -> tuple[str, str, str]:
    gate_rows = graph.integers(*(gate * hidden + row for gate in _GATE_ORDER for row in range(hidden)))

    def both_directions(name: str) -> str:
        reordered = (
            graph.node("Gather", weights[f"{lstm}.{name}_l0"], gate_rows)
            for lstm in ("forwards", "backwards")
        )
        return graph.node(
            "Concat", *(graph.node("Unsqueeze", each, graph.integers(0)) for each in reordered), axis=0
        )

    biases = graph.node("Concat", both_directions("bias_ih"), both_directions("bias_hh"), axis=1)
    return both_directions("weight_ih"), both_directions("weight_hh"), biases


def _serialise(graph: _Builder, columns: int) -> bytes:
    inputs = [
        helper.make_tensor_value_info("tokens", TensorProto.INT32, ["time", "text"]),
        helper.make_tensor_value_info("lengths", TensorProto.INT32, ["text"]),
        helper.make_tensor_value_info("kinds", TensorProto.INT32, ["text"]),
    ]
    outputs = [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["text", columns])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "moodwatch", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    checker.check_model(model)
    content: bytes = model.SerializeToString()
    return content
