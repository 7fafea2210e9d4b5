"""Collects an ONNX graph's nodes.

Weights are stored as float16 under their PyTorch names; ONNX Runtime converts and rearranges them once,
when it loads the graph.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, checker, external_data_helper, helper, numpy_helper
from torch import nn

from moodwatch.scoring.bundle import GRAPH_FILE, checksum

# CUDA kernels lag behind the newest operator sets.
_OPSET = 17
_IR_VERSION = 8
# PyTorch orders an LSTM's gates i, f, g, o and a GRU's r, z, n; ONNX orders them i, o, f, g and z, r, n.
_GATE_ORDERS = {"LSTM": (0, 3, 1, 2), "GRU": (1, 0, 2)}

# An input's element type and shape.
Signature = Mapping[str, tuple[int, Sequence[str | int]]]


class Builder:
    def __init__(self, network: nn.Module, weights_in: bytes | None = None) -> None:
        """With `weights_in`, the folder's main graph, the weights are references to their bytes in it."""
        self._weights_in = weights_in
        self._numbers = itertools.count()
        self._network = network
        self._state = network.state_dict()
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._weights: dict[str, str] = {}

    def node(self, operator: str, *inputs: str, output: str | None = None, **attributes: object) -> str:
        self.nodes(1, operator, *inputs, **attributes)
        named = self._nodes[-1].output
        named[0] = output or named[0]
        return str(named[0])

    def nodes(self, count: int, operator: str, *inputs: str, **attributes: object) -> list[str]:
        """One node with several outputs."""
        outputs = [self._new_name(operator.lower()) for _ in range(count)]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))  # type: ignore[arg-type]
        return outputs

    def loop(self, steps: str, step: Callable[..., list[str]], states: Sequence[str]) -> list[str]:
        """The last states, where `step` makes the next from its number and the states: float matrices."""
        outer, self._nodes = self._nodes, []
        number, go_on, *before = (self._new_name("step") for _ in range(2 + len(states)))
        inputs, outputs = (
            [helper.make_tensor_value_info(go_on, TensorProto.BOOL, [])]
            + [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None]) for name in names]
            for names in (before, step(number, *before))
        )
        inputs.insert(0, helper.make_tensor_value_info(number, TensorProto.INT64, []))
        body, self._nodes = helper.make_graph(self._nodes, "step", inputs, outputs), outer
        return self.nodes(len(states), "Loop", steps, "", *states, body=body)

    def constant(self, value: ArrayLike, name: str | None = None) -> str:
        name = name or f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def weight(self, name: str) -> str:
        if name not in self._weights:
            self._weights[name] = self.node("Cast", self.stored(name), to=TensorProto.FLOAT)
        return self._weights[name]

    def stored(self, name: str) -> str:
        """A weight that stays float16."""
        return self.constant(self._state[name].half().numpy(), name)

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
        if self._weights_in:
            helper.set_model_props(model, {GRAPH_FILE: checksum(self._weights_in)})
        for tensor in model.graph.initializer:
            if self._weights_in and tensor.name in self._state:
                offset = self._weights_in.index(tensor.raw_data)
                external_data_helper.set_external_data(tensor, GRAPH_FILE, offset, len(tensor.raw_data))
                tensor.ClearField("raw_data")
        content: bytes = model.SerializeToString()
        return content

    def _new_name(self, stem: str) -> str:
        return f"{stem}_{next(self._numbers)}"
