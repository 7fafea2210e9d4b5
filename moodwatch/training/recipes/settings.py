"""The settings that every recipe has. A recipe changes their defaults, adds its own, and builds a body."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from moodwatch.scoring.bundle import Input, Step
from moodwatch.training.recipes.classifier import Body

Count = Annotated[int, Meta(ge=1)]
Size = Annotated[int, Meta(ge=1, le=2_048)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Weight = Annotated[float, Meta(ge=0, le=1_000)]
Rate = Annotated[float, Meta(gt=0, le=1)]
BatchRows = Annotated[int, Meta(ge=2)]
Tokens = Annotated[int, Meta(ge=2, le=2_000)]
Classes = Literal[2, 3, 5]


@dataclass(frozen=True)
class Sizes:
    """What the data decides. Each is 0 where there is no such input."""

    vocabulary: int
    encoder: int
    numbers: int


class Settings(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    name: ClassVar[str]

    # With 2, neutral rows are left out.
    classes: Classes = 3
    # The column of the label or, with `bins`, of the number that the label is a bin of.
    label_from: str | None = None
    # The highest number of each class but the last, from most negative upwards.
    bins: tuple[float, ...] = ()
    # Whether a lexicon labels a set that has no labels.
    lexicon_labels: bool = False
    # Whether a second head learns the column `topic`, where there is one.
    topics: bool = False
    # Columns of numbers. They are standardised and join the text's vector.
    features: tuple[str, ...] = ()
    # False to learn from the numbers alone.
    text: bool = True

    steps: tuple[Step, ...] = ("clean",)
    # Whether "not" and "but" are spared when stop words go.
    keep_negations: bool = False
    # A longer text keeps its beginning and its end.
    max_tokens: Tokens = 128
    max_vocabulary: Count = 30_000
    dense_sizes: tuple[Size, ...] = ()

    seed: Annotated[int, Meta(ge=0)] = 0
    epochs: Count = 10
    patience_epochs: Count = 3
    batch_rows: BatchRows = 64
    learning_rate: Rate = 1e-3
    weight_decay: Weight = 0.0
    dropout: Share = 0.2
    dense_dropout: Share = 0.0
    # Whether rarer classes are filled up with synthetic training rows.
    smote: bool = False
    # The length of the worst small change to a text's word vectors that it also learns to withstand.
    adversarial: Weight = 0.0

    def inputs(self) -> tuple[Input, ...]:
        return ("tokens",)

    def frozen_encoder(self) -> str | None:
        """The Hugging Face name or folder of the encoder behind the input `vectors`."""
        return None

    def body(self, sizes: Sizes) -> Body:
        raise NotImplementedError


class EncoderSettings(Settings, kw_only=True, frozen=True):
    # A Hugging Face name or folder.
    encoder: str | None = None

    def frozen_encoder(self) -> str | None:
        return self.encoder

    def encoder_inputs(self) -> tuple[Input, ...]:
        return ("vectors",) if self.encoder else ()
