"""A trained model while it is still PyTorch: what `train` leaves in a run folder and `export` reads."""

import io
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import onnx
import safetensors.torch
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError

from moodwatch.errors import MoodwatchError
from moodwatch.scoring.bundle import GRAPH_FILE, LANGUAGE_FILE, TOKENIZER_FILE, Bundle, Manifest
from moodwatch.scoring.tokens import TextEncoder
from moodwatch.training.network import BiLstm
from moodwatch.training.recipe import Shape

RESULT_FILE = "trained.safetensors"


@dataclass
class Trained:
    manifest: Manifest
    network: BiLstm
    tokenizer_json: str
    language_weights: NDArray[np.float32]

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Trained":
        """The graph keeps every weight under its PyTorch name, so an exported model can be trained on."""
        weights = {
            tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
            for tensor in onnx.load_from_string(bundle.files[GRAPH_FILE]).graph.initializer
        }
        tokenizer_json = bundle.files[TOKENIZER_FILE].decode()
        return cls(
            bundle.manifest, _network(bundle.manifest, weights), tokenizer_json, bundle.language_weights
        )

    @classmethod
    def read(cls, run: Path) -> "Trained":
        try:
            with safetensors.safe_open(run / RESULT_FILE, "pt") as file:
                metadata = file.metadata()
            weights = safetensors.torch.load_file(run / RESULT_FILE)
        except (OSError, SafetensorError) as error:
            raise MoodwatchError(
                f"{run} holds no finished training run ({error}); `moodwatch train --out {run}` makes or "
                "resumes one"
            ) from error
        manifest = msgspec.json.decode(metadata["manifest"], type=Manifest)
        return cls(manifest, _network(manifest, weights), metadata["tokenizer"], weights["language"].numpy())

    def write(self, run: Path) -> None:
        weights = {**self.network.state_dict(), "language": torch.from_numpy(self.language_weights)}
        metadata = {"manifest": msgspec.json.encode(self.manifest).decode(), "tokenizer": self.tokenizer_json}
        partial = (run / RESULT_FILE).with_suffix(".partial")
        partial.write_bytes(safetensors.torch.save(weights, metadata))
        partial.replace(run / RESULT_FILE)

    def encoder(self) -> TextEncoder:
        return TextEncoder(self.tokenizer_json, self.manifest.preparation)

    def bundle(self, graph: bytes) -> Bundle:
        language = io.BytesIO()
        np.save(language, self.language_weights.astype(np.float16))
        files = {GRAPH_FILE: graph, TOKENIZER_FILE: self.tokenizer_json.encode()}
        return Bundle.of(self.manifest, files | {LANGUAGE_FILE: language.getvalue()})


def _network(manifest: Manifest, weights: dict[str, torch.Tensor]) -> BiLstm:
    vocabulary_size, embedding_size = weights["embedding.weight"].shape
    shape = Shape(embedding_size, weights["forwards.weight_hh_l0"].shape[1], len(weights["dense.bias"]))
    network = BiLstm(shape, vocabulary_size, len(manifest.classes), len(manifest.topics))
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network.eval()
