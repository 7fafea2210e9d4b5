"""A recipe's model while it is still PyTorch."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from moodwatch.scoring.bundle import GRAPH_FILE, WORDS_FILE, Bundle, Manifest
from moodwatch.scoring.recipes.reading import Batch, Reader
from moodwatch.scoring.recipes.words import Tables
from moodwatch.training.recipes.catalogue import configure
from moodwatch.training.recipes.classifier import Classifier
from moodwatch.training.recipes.settings import Settings, Sizes
from moodwatch.training.run_folder import write_result

_FILE_PREFIX = "file:"
# Made-up texts have these often, so that they hold several clauses and sentences.
_STRUCTURE = (".", ",", "!", "but", "and", "unheard-of")


@dataclass
class TrainedRecipe:
    manifest: Manifest
    network: Classifier
    # The model folder's files, but for the graph.
    files: dict[str, bytes]

    @classmethod
    def from_result(cls, manifest: Manifest, tensors: dict[str, Tensor]) -> "TrainedRecipe":
        names = [name for name in tensors if name.startswith(_FILE_PREFIX)]
        files = {name.removeprefix(_FILE_PREFIX): tensors.pop(name).numpy().tobytes() for name in names}
        network = build_network(settings_of(manifest), manifest, Sizes(**manifest.training["sizes"]))
        network.load_state_dict(tensors)
        return cls(manifest, network.eval(), files)

    def write(self, run: Path) -> None:
        files = {
            _FILE_PREFIX + name: torch.frombuffer(bytearray(content), dtype=torch.uint8)
            for name, content in self.files.items()
        }
        write_result(
            run, self.network.state_dict() | files, {"manifest": msgspec.json.encode(self.manifest).decode()}
        )

    def random_batch(self, lengths: NDArray[np.int32], random: np.random.Generator) -> Batch:
        """Inputs of the graph for made-up texts of these lengths."""
        recipe, reader = self.manifest.recipe, self._reader
        assert recipe
        pool = [*reader.ids, *_STRUCTURE * (len(reader.ids) // 20 + 1)]
        texts = [[pool[index] for index in random.integers(len(pool), size=length)] for length in lengths]
        numbers = [{name: random.normal(*scale) for name, scale in recipe.features.items()} for _ in texts]
        reading = reader.read(texts if recipe.inputs else [[] for _ in texts], numbers)
        if size := self.manifest.training["sizes"]["encoder"]:
            mean, deviation = (
                self.network.get_buffer(f"body.frozen.{name}").numpy() for name in ("mean", "deviation")
            )
            reading.by_word["vectors"] = random.normal(mean, deviation, (lengths.sum(), size)).astype(
                np.float32
            )
        return reading.batch(np.arange(len(texts)))

    def bundle(self, graph: bytes) -> Bundle:
        return Bundle.of(self.manifest, self.files | {GRAPH_FILE: graph})

    @cached_property
    def _reader(self) -> Reader:
        assert self.manifest.recipe
        return Reader(self.manifest.recipe, msgspec.json.decode(self.files[WORDS_FILE], type=Tables))


def settings_of(manifest: Manifest) -> Settings:
    assert manifest.recipe
    return configure(manifest.recipe.name, manifest.training["settings"])


def build_network(settings: Settings, manifest: Manifest, sizes: Sizes) -> Classifier:
    assert manifest.recipe
    head_sizes = [len(names) for names in (manifest.classes, manifest.recipe.topics) if names]
    joined_numbers = sizes.numbers if settings.text else 0
    return Classifier(
        settings.body(sizes), joined_numbers, settings.dense_sizes, head_sizes, settings.dense_dropout
    )
