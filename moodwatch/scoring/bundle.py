"""A model is a folder: an ONNX graph, what turns text into its inputs, and a manifest that names them."""

import hashlib
import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwatch.errors import MoodwatchError

SHIPPED_MODEL = Path(__file__).parent / "model"
FORMAT = 1
# Of the models that `train --recipe` makes.
RECIPE_FORMAT = 2
MANIFEST_FILE = "manifest.json"
GRAPH_FILE = "model.onnx"
STEPWISE_FILE = "stepwise.onnx"
TOKENIZER_FILE = "tokenizer.json"
LANGUAGE_FILE = "language.npy"
WORDS_FILE = "words.json"
ENCODER_FILE = "encoder.onnx"

Polarity = Literal["negative", "neutral", "positive"]
POLARITIES: tuple[Polarity, ...] = ("negative", "neutral", "positive")
Topic = Literal["bug_report", "feature_request"]
TOPICS: tuple[Topic, ...] = ("bug_report", "feature_request")
# All but "clean" are for recipes.
Step = Literal[
    "no-handles-or-hashtags",
    "clean",
    "no-punctuation",
    "no-numbers",
    "contractions",
    "slang",
    "spelling",
    "no-stop-words",
    "lemmas",
    "stems",
]
# What a recipe's graph can take for each word.
Input = Literal[
    "tokens",
    "subwords",
    "vectors",
    "tfidf",
    "symbols",
    "sentiment_words",
    "conjunctions",
    "clauses",
    "sentences",
]


class Preparation(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What happens to a text before the tokenizer, by step name, and how many tokens are read."""

    steps: tuple[Step, ...] = ("clean",)
    max_tokens: Annotated[int, msgspec.Meta(ge=2)] = 128


class RecipeInputs(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a recipe's graph takes beside `lengths`, and the topics that it chooses between."""

    name: str
    inputs: tuple[Input, ...]
    # The columns of its input `numbers`, each with its mean and standard deviation in training.
    features: dict[str, tuple[float, float]] = {}
    topics: tuple[str, ...] = ()


class Manifest(msgspec.Struct, kw_only=True, frozen=True):
    format: int = FORMAT
    # The graph's classes in order, each with the sentiment that it counts towards.
    classes: dict[str, Polarity]
    # Empty for a model without a second head.
    topics: tuple[Topic, ...] = ()
    # Empty for a model that was shown no other language, and so turns none away.
    languages: tuple[str, ...] = ()
    preparation: Preparation = Preparation()
    recipe: RecipeInputs | None = None
    checksums: dict[str, str] = {}
    # Of a file that only adds speed. It is no part of the model's id, and earlier releases ignore it.
    optional_checksums: dict[str, str] = {}
    # The record of its making: settings, rows per set, scores on dev sets, and the curves.
    training: dict[str, Any] = {}


@dataclass(frozen=True)
class Bundle:
    """A model folder in memory."""

    manifest: Manifest
    files: Mapping[str, bytes]

    @classmethod
    def of(cls, manifest: Manifest, files: Mapping[str, bytes]) -> "Bundle":
        checksums = {name: checksum(content) for name, content in sorted(files.items())}
        optional = {STEPWISE_FILE: checksums.pop(STEPWISE_FILE)} if STEPWISE_FILE in files else {}
        return cls(msgspec.structs.replace(manifest, checksums=checksums, optional_checksums=optional), files)

    @classmethod
    def read(cls, folder: Path) -> "Bundle":
        """Load a folder, refusing one that is incomplete, damaged or of another format."""
        return cls.load(lambda name: (folder / name).read_bytes(), str(folder))

    @classmethod
    def load(cls, read_file: Callable[[str], bytes], place: str) -> "Bundle":
        """As `read`, for a folder's files that are kept elsewhere."""
        try:
            manifest = _decode_manifest(read_file(MANIFEST_FILE))
            checksums = {**manifest.checksums, **manifest.optional_checksums}
            files = {name: read_file(name) for name in checksums}
        except (OSError, KeyError, ValueError) as error:
            raise MoodwatchError(
                f"{place} is not a usable model folder ({error}); `moodwatch export` writes one"
            ) from error
        for name, content in files.items():
            if checksum(content) != checksums[name]:
                raise MoodwatchError(
                    f"{place}/{name} does not match its checksum; copy or export the model again"
                )
        return cls(manifest, files)

    def contents(self) -> dict[str, bytes]:
        """Every file of the folder, the manifest last."""
        manifest = msgspec.json.format(msgspec.json.encode(self.manifest), indent=1) + b"\n"
        return {**self.files, MANIFEST_FILE: manifest}

    def write(self, folder: Path) -> None:
        """The manifest goes last, so a reader sees a whole model or a checksum error, never a mixture."""
        folder.mkdir(parents=True, exist_ok=True)
        contents = self.contents()
        for name, content in contents.items():
            (folder / f"{name}.partial").write_bytes(content)
        for name in contents:
            (folder / f"{name}.partial").replace(folder / name)

    @property
    def version(self) -> str:
        """A short id that changes whenever anything that affects a score does."""
        # Stores record this id, so it must not change when a later release adds a field to the manifest.
        manifest, preparation = self.manifest, self.manifest.preparation
        behaviour = (manifest.classes, manifest.topics, preparation.steps, preparation.max_tokens)
        recipe = [manifest.recipe] if manifest.recipe else []
        return checksum(msgspec.json.encode((behaviour, manifest.checksums, *recipe)))[:12]

    @property
    def stepwise_graph(self) -> bytes | None:
        """It points at bytes of the main graph, so it counts only if it quotes that graph's checksum."""
        graph = self.files.get(STEPWISE_FILE, b"")
        return graph if self.manifest.checksums[GRAPH_FILE].encode() in graph else None

    @property
    def language_weights(self) -> NDArray[np.float32]:
        """Per token, the evidence that a text is in a language that the model does not know."""
        weights: NDArray[np.float16] = np.load(io.BytesIO(self.files[LANGUAGE_FILE]), allow_pickle=False)
        return weights.astype(np.float32)


class _Format(msgspec.Struct):
    format: int


def _decode_manifest(content: bytes) -> Manifest:
    if (found := msgspec.json.decode(content, type=_Format).format) not in (FORMAT, RECIPE_FORMAT):
        raise ValueError(
            f"its format is {found}, and this version of moodwatch reads formats {FORMAT} and {RECIPE_FORMAT}"
        )
    manifest = msgspec.json.decode(content, type=Manifest)
    if manifest.recipe:
        encoder = {ENCODER_FILE, TOKENIZER_FILE} if "vectors" in manifest.recipe.inputs else set()
        expected = {GRAPH_FILE, WORDS_FILE, *encoder}
    elif set(manifest.preparation.steps) - {"clean"}:
        raise ValueError("only a recipe's model can have preparation steps other than clean")
    else:
        expected = {GRAPH_FILE, TOKENIZER_FILE, LANGUAGE_FILE}
    if manifest.checksums.keys() != expected:
        raise ValueError(f"its manifest must list exactly {', '.join(sorted(expected))}")
    if manifest.optional_checksums.keys() - {STEPWISE_FILE}:
        raise ValueError(f"its manifest can list only {STEPWISE_FILE} as optional")
    return manifest


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
