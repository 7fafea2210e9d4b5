"""A trained model while it is still PyTorch: what `train` leaves in a run folder and `export` reads."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from moodwatch.errors import MoodwatchError
from moodwatch.mention import KINDS
from moodwatch.scoring.bundle import (
    GRAPH_FILE,
    LANGUAGE_FILE,
    STEPWISE_FILE,
    TOKENIZER_FILE,
    Bundle,
    Manifest,
)
from moodwatch.scoring.tokens import TextEncoder
from moodwatch.training.network import BiLstm
from moodwatch.training.recipe import Shape
from moodwatch.training.run_folder import read_result, write_result

if TYPE_CHECKING:
    from moodwatch.training.recipes.trained import TrainedRecipe


@dataclass
class Trained:
    manifest: Manifest
    network: BiLstm
    tokenizer_json: str
    language_weights: NDArray[np.float32]

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Trained":
        """The graph keeps every weight under its PyTorch name, so an exported model can be trained on."""
        require_default_network(bundle)
        weights = {
            tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
            for tensor in onnx.load_from_string(bundle.files[GRAPH_FILE]).graph.initializer
        }
        tokenizer_json = bundle.files[TOKENIZER_FILE].decode()
        return cls(
            bundle.manifest, _network(bundle.manifest, weights), tokenizer_json, bundle.language_weights
        )

    @classmethod
    def read(cls, run: Path) -> "Trained | TrainedRecipe":
        weights, metadata = read_result(run)
        manifest = msgspec.json.decode(metadata["manifest"], type=Manifest)
        if manifest.recipe:
            # Imported late, to spare `retrain` the recipes' libraries.
            from moodwatch.training.recipes.trained import TrainedRecipe

            return TrainedRecipe.from_result(manifest, weights)
        return cls(manifest, _network(manifest, weights), metadata["tokenizer"], weights["language"].numpy())

    def write(self, run: Path) -> None:
        weights = {**self.network.state_dict(), "language": torch.from_numpy(self.language_weights)}
        metadata = {"manifest": msgspec.json.encode(self.manifest).decode(), "tokenizer": self.tokenizer_json}
        write_result(run, weights, metadata)

    def encoder(self) -> TextEncoder:
        return TextEncoder(self.tokenizer_json, self.manifest.preparation)

    def random_batch(
        self, lengths: NDArray[np.int32], random: np.random.Generator
    ) -> dict[str, NDArray[Any]]:
        """Inputs of the graph for made-up texts of these lengths."""
        ids = random.integers(0, len(self.language_weights), (lengths.max(), len(lengths)), np.int32)
        return {
            "tokens": ids,
            "lengths": lengths,
            "kinds": random.integers(0, len(KINDS), len(lengths), np.int32),
        }

    def bundle(self, graph: bytes, stepwise_graph: bytes) -> Bundle:
        language = io.BytesIO()
        np.save(language, self.language_weights.astype(np.float16))
        files = {
            GRAPH_FILE: graph,
            STEPWISE_FILE: stepwise_graph,
            TOKENIZER_FILE: self.tokenizer_json.encode(),
        }
        return Bundle.of(self.manifest, files | {LANGUAGE_FILE: language.getvalue()})


def require_default_network(bundle: Bundle) -> None:
    if bundle.manifest.recipe:
        raise MoodwatchError(
            f"model {bundle.version} was made by the recipe {bundle.manifest.recipe.name}, and only the "
            "default network can be fine-tuned; train the recipe again on all your data with "
            f"`moodwatch train --recipe {bundle.manifest.recipe.name}`, or start from the shipped model"
        )


def _network(manifest: Manifest, weights: dict[str, torch.Tensor]) -> BiLstm:
    vocabulary_size, embedding_size = weights["embedding.weight"].shape
    shape = Shape(embedding_size, weights["forwards.weight_hh_l0"].shape[1], len(weights["dense.bias"]))
    network = BiLstm(shape, vocabulary_size, len(manifest.classes), len(manifest.topics))
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network.eval()
