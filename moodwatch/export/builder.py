"""Collects an ONNX graph's nodes.

Weights are stored as float16 under their PyTorch names; ONNX Runtime converts and rearranges them once,
when it loads the graph.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, checker, helper, numpy_helper
from torch import nn

# CUDA kernels lag behind the newest operator sets.
_OPSET = 17
_IR_VERSION = 8
# PyTorch orders an LSTM's gates i, f, g, o and a GRU's r, z, n; ONNX orders them i, o, f, g and z, r, n.
_GATE_ORDERS = {"LSTM": (0, 3, 1, 2), "GRU": (1, 0, 2)}

# An input's element type and shape.
Signature = Mapping[str, tuple[int, Sequence[str | int]]]


class Builder:
    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._state = network.state_dict()
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._weights: dict[str, str] = {}

    def node(self, operator: str, *inputs: str, output: str | None = None, **attributes: object) -> str:
        output = output or f"{operator.lower()}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    def constant(self, value: ArrayLike, name: str | None = None) -> str:
        name = name or f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def weight(self, name: str) -> str:
        if name not in self._weights:
            stored = self.constant(self._state[name].half().numpy(), name)
            self._weights[name] = self.node("Cast", stored, to=TensorProto.FLOAT)
        return self._weights[name]

    def recurrent(self, layers: Sequence[str], direction: str, inputs: str, lengths: str) -> str:
        """States (time, direction, text, hidden), zero where padded, of a one-way layer per direction."""
        first = self._network.get_submodule(layers[0])
        assert isinstance(first, nn.RNNBase)
        hidden = first.hidden_size
        gate_rows = self.integers(
            *(gate * hidden + row for gate in _GATE_ORDERS[first.mode] for row in range(hidden))
        )

        def stacked(name: str) -> str:
            ordered = (self.node("Gather", self.weight(f"{each}.{name}_l0"), gate_rows) for each in layers)
            return self.node(
                "Concat", *(self.node("Unsqueeze", w, self.integers(0)) for w in ordered), axis=0
            )

        biases = self.node("Concat", stacked("bias_ih"), stacked("bias_hh"), axis=1)
        arguments = (inputs, stacked("weight_ih"), stacked("weight_hh"), biases, lengths)
        form = {"linear_before_reset": 1} if first.mode == "GRU" else {}
        return self.node(first.mode, *arguments, output=None, hidden_size=hidden, direction=direction, **form)

    def serialise(self, inputs: Signature, columns: int) -> bytes:
        """Its output is the node named `probabilities`."""
        graph = helper.make_graph(
            self._nodes,
            "moodwatch",
            [helper.make_tensor_value_info(name, *signature) for name, signature in inputs.items()],
            [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["text", columns])],
            self._constants,
        )
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION
        )
        checker.check_model(model)
        content: bytes = model.SerializeToString()
        return content
