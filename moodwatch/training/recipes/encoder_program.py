"""Writes a pretrained encoder as an ONNX graph. `frozen.py` runs this file.

It runs in the environment for `transformers`, so it imports nothing from the package:

    python encoder_program.py ENCODER FOLDER    writes FOLDER/encoder.onnx and FOLDER/tokenizer.json
"""

import io
import os
import sys
import warnings
from pathlib import Path
from typing import Any

# ONNX Runtime's official builds report usage to their maker unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnx
import onnxruntime
import torch
from transformers import AutoModel, AutoTokenizer

INPUTS = ["input_ids", "attention_mask"]
# Vectors have a length of about the root of their size, so this is a small relative error.
MAX_DIFFERENCE = 2e-3


class UpperLayers(torch.nn.Module):
    """The mean of the upper half of the layers: the last alone is too fitted to the pretraining task."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        outputs = self.encoder(input_ids=input_ids, attention_mask=attention_mask, output_hidden_states=True)
        return torch.stack(outputs.hidden_states[len(outputs.hidden_states) // 2 :]).mean(dim=0)


@torch.no_grad()
def main(name: str, folder: Path) -> None:
    try:
        tokenizer = AutoTokenizer.from_pretrained(name)
        encoder = AutoModel.from_pretrained(name, attn_implementation="eager")
    except (OSError, ValueError) as error:
        sys.exit(f"cannot load {name}: {error}")
    # Rounded now, so that storing the weights as float16 changes nothing that is checked below.
    network = UpperLayers(encoder).half().float().eval()

    def batch(*texts: str) -> tuple[torch.Tensor, ...]:
        encoded = tokenizer(list(texts), padding=True, padding_side="right", return_tensors="pt")
        return tuple(encoded[name] for name in INPUTS)

    plain = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            batch("a short text", "a text that is somewhat longer"),
            plain,  # type: ignore[arg-type]
            input_names=INPUTS,
            output_names=["vectors"],
            dynamic_axes={name: {0: "text", 1: "time"} for name in (*INPUTS, "vectors")},
            opset_version=17,
            dynamo=False,
        )
    graph = _with_float16_weights(onnx.load_from_string(plain.getvalue())).SerializeToString()

    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    texts = ("fine", "the app has been a good deal slower since the update " * 3, "not so bad")
    [actual] = session.run(
        None, {name: each.numpy() for name, each in zip(INPUTS, batch(*texts), strict=True)}
    )
    for vectors, text in zip(actual, texts, strict=True):
        expected = network(*batch(text))[0].numpy()
        if not np.abs(vectors[: len(expected)] - expected).max() <= MAX_DIFFERENCE:
            sys.exit(
                f"as an ONNX graph, {name} gives a padded text other vectors than PyTorch gives it alone"
            )

    folder.mkdir(exist_ok=True)
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.no_truncation()
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "encoder.partial").write_bytes(graph)
    (folder / "encoder.partial").replace(folder / "encoder.onnx")


def _with_float16_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Halves the file. ONNX Runtime converts the weights back once, when it loads the graph."""
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.dims) > 1:
            name, stored = weight.name, f"{weight.name}.float16"
            halved = onnx.numpy_helper.to_array(weight).astype(np.float16)
            weight.CopyFrom(onnx.numpy_helper.from_array(halved, stored))
            model.graph.node.insert(
                0, onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT)
            )
    return model


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
