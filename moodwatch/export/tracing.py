"""Writes a recipe's network as an ONNX graph, by tracing its `forward` and translating each operation.

A part that needs an operation which is not listed here adds it here.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper
from torch import fx, nn

from moodwatch.export.builder import Builder
from moodwatch.training.recipes.classifier import Classifier
from moodwatch.training.recipes.sequences import Recurrent, count_up

# Every other input is (time, text, ...).
PER_TEXT_INPUTS = ("lengths", "kinds", "numbers")
_ELEMENTWISE = {
    operator.add: "Add",
    operator.sub: "Sub",
    operator.mul: "Mul",
    operator.truediv: "Div",
    operator.matmul: "MatMul",
    operator.eq: "Equal",
    operator.lt: "Less",
    operator.gt: "Greater",
    "tanh": "Tanh",
    "relu": "Relu",
}


class _Tracer(fx.Tracer):
    proxy_buffer_attributes = True

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, Recurrent) or super().is_leaf_module(m, module_qualified_name)


def traced_graph(network: Classifier, example: Mapping[str, NDArray[Any]]) -> bytes:
    """`example` is any batch. It gives the inputs' types and sizes."""
    graph = Builder(network)
    operations = _operations(graph)
    values: dict[fx.Node, str] = {}
    for node in _Tracer().trace(network.eval()).nodes:
        arguments, keywords = fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
        if node.op == "placeholder":
            values[node] = ""
        elif node.target is operator.getitem:
            values[node] = arguments[1]
        elif node.op == "get_attr":
            values[node] = graph.weight(str(node.target))
        elif node.op == "call_module":
            values[node] = _layer(
                graph, str(node.target), network.get_submodule(str(node.target)), *arguments
            )
        elif node.op == "output":
            heads = (graph.node("Softmax", logits, axis=1) for logits in arguments[0])
            graph.node("Concat", *heads, output="probabilities", axis=1)
        elif node.target in _ELEMENTWISE:
            values[node] = graph.node(_ELEMENTWISE[node.target], *(_value(graph, each) for each in arguments))
        else:
            values[node] = operations[node.target](*arguments, **keywords)

    signature = {}
    for name, array in example.items():
        axes = ["text"] if name in PER_TEXT_INPUTS else ["time", "text"]
        signature[name] = helper.np_dtype_to_tensor_dtype(array.dtype), [*axes, *array.shape[len(axes) :]]
    return graph.serialise(signature, sum(network.head_sizes))


def _value(graph: Builder, argument: str | int | float) -> str:
    if isinstance(argument, str):
        return argument
    return graph.constant(np.array(argument, np.int32 if isinstance(argument, int) else np.float32))


def _operations(graph: Builder) -> dict[Any, Callable[..., str]]:
    node, integers = graph.node, graph.integers
    return {
        count_up: lambda counts: node(
            "Range", _value(graph, 0), node("ReduceMax", counts, keepdims=0), _value(graph, 1)
        ),
        torch.cat: lambda parts, dim: node("Concat", *parts, axis=dim),
        "float": lambda x: node("Cast", x, to=TensorProto.FLOAT),
        "int": lambda x: node("Cast", x, to=TensorProto.INT32),
        "clamp": lambda x, min: node("Max", x, _value(graph, min)),
        "softmax": lambda x, dim: node("Softmax", x, axis=dim),
        "sum": lambda x, dim: node("ReduceSum", x, integers(dim), keepdims=0),
        "amax": lambda x, dim: node("ReduceMax", x, axes=[dim], keepdims=0),
        "unsqueeze": lambda x, dim: node("Unsqueeze", x, integers(dim)),
        "permute": lambda x, *order: node("Transpose", x, perm=order),
        # A zero in a shape keeps that axis. Both act on the last axes.
        "flatten": lambda x, dim: node("Reshape", x, integers(*[0] * dim, -1)),
        "unflatten": lambda x, dim, sizes: node("Reshape", x, integers(*[0] * dim, *sizes)),
    }


def _layer(graph: Builder, name: str, layer: nn.Module, inputs: str, lengths: str = "") -> str:
    def weights(*names: str) -> list[str]:
        return [graph.weight(f"{name}.{each}") for each in names]

    match layer:
        case nn.Dropout() | nn.Identity():
            return inputs
        case nn.ReLU():
            return graph.node("Relu", inputs)
        case nn.Embedding():
            return graph.node("Gather", *weights("weight"), inputs)
        case nn.Linear():
            weight, bias = weights("weight", "bias")
            return graph.node("Add", graph.node("MatMul", inputs, graph.node("Transpose", weight)), bias)
        case nn.LayerNorm():
            return graph.node("LayerNormalization", inputs, *weights("weight", "bias"), epsilon=layer.eps)
        case nn.BatchNorm1d():
            statistics = weights("weight", "bias", "running_mean", "running_var")
            return graph.node("BatchNormalization", inputs, *statistics, epsilon=layer.eps)
        case Recurrent():
            one_way_layers = [f"{name}.layers.{direction}" for direction in layer.layers]
            states = graph.recurrent(one_way_layers, layer.direction, inputs, lengths)
            by_text = graph.node("Transpose", states, perm=[0, 2, 1, 3])
            return graph.node("Reshape", by_text, graph.integers(0, 0, -1))
    raise NotImplementedError(f"{name} is a {type(layer).__name__}, which has no ONNX form here")
