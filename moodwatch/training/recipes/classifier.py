"""What every recipe's network shares: a body makes a vector of a text, and heads classify the vector."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from moodwatch.scoring.recipes.reading import Reading

Inputs = Mapping[str, Tensor]


@dataclass(frozen=True)
class Material:
    """The unlabelled text that parts may learn from first."""

    words: list[list[str]]
    ids: dict[str, int]
    train: Reading
    dev: Reading
    folder: Path
    device: str
    seed: int


class Pretrained(nn.Module, ABC):
    @abstractmethod
    def pretrain(self, material: Material) -> None:
        """Called once, before the network is trained on labels."""


class Body(nn.Module):
    """Its `forward` goes from inputs to (text, size), using only what `export/tracing.py` can write."""

    size: int
    # The part whose output adversarial training perturbs.
    words: nn.Module
    # Set by `forward` in training, and added to the loss.
    penalty: Tensor | float = 0.0


class Heads(nn.Module):
    """Dense layers, then the logits of the classes and, if there are any, of the topics."""

    def __init__(self, sizes: Sequence[int], head_sizes: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.dense = nn.Sequential(
            *(
                layer
                for pair in pairwise(sizes)
                for layer in (nn.Linear(*pair), nn.ReLU(), nn.Dropout(dropout))
            )
        )
        self.head_sizes = head_sizes
        self.outputs = nn.ModuleList(nn.Linear(sizes[-1], size) for size in head_sizes)

    def forward(self, inputs: Inputs) -> list[Tensor]:
        hidden = self.dense(inputs["vector"])
        return [output(hidden).float() for output in self.outputs]


class Classifier(nn.Module):
    def __init__(
        self, body: Body, numbers: int, dense_sizes: Sequence[int], head_sizes: Sequence[int], dropout: float
    ) -> None:
        """`numbers` is how many of them join the body's vector."""
        super().__init__()
        self.body, self.numbers, self.head_sizes = body, numbers, head_sizes
        self.heads = Heads([body.size + numbers, *dense_sizes], head_sizes, dropout)

    def vector(self, inputs: Inputs) -> Tensor:
        vector: Tensor = self.body(inputs)
        return torch.cat([vector, inputs["numbers"]], dim=1) if self.numbers else vector

    def forward(self, inputs: Inputs) -> list[Tensor]:
        logits: list[Tensor] = self.heads({"vector": self.vector(inputs)})
        return logits

    def probabilities(self, **inputs: Tensor) -> Tensor:
        """What the exported graph returns."""
        return torch.cat([logits.softmax(dim=1) for logits in self(inputs)], dim=1)
