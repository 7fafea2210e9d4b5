"""Word vectors in the manner of ELMo, from a small two-way language model of the training text."""

import logging

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from moodwatch.training.loop import Trainer
from moodwatch.training.recipes.classifier import Material, Pretrained
from moodwatch.training.recipes.embeddings import SubwordEmbedding
from moodwatch.training.recipes.sequences import Recurrent, SequenceDropout, real_steps
from moodwatch.training.recipes.settings import Settings
from moodwatch.training.recipes.tasks import ReadingTask

_LAYERS = 2
# Rarer words are predicted as unknown, since the output layer is most of the work.
_PREDICTED_WORDS = 4_000
_DROPOUT = 0.15
_LEARNING_RATE = 8e-3

log = logging.getLogger(__name__)


class LanguageModel(Pretrained):
    """Frozen once pretrained. Only the mix of its layers is learned with the labels."""

    def __init__(self, vocabulary_size: int, size: int, epochs: int) -> None:
        super().__init__()
        self.towers = Towers(size)
        self.mix = nn.Parameter(torch.zeros(_LAYERS + 1, 1))
        self.norm = nn.LayerNorm(2 * size)
        self.size = 2 * size
        self._predicted_words, self._epochs = min(vocabulary_size, _PREDICTED_WORDS), epochs

    def pretrain(self, material: Material) -> None:
        log.info("training the language model")
        output = nn.Linear(self.size // 2, self._predicted_words)
        settings = Settings(seed=material.seed, epochs=self._epochs, learning_rate=_LEARNING_RATE)
        Trainer(_NeighbourTask(self.towers, output, material, settings), settings).fit(
            material.folder / "language-model.pt"
        )

    def train(self, mode: bool = True) -> "LanguageModel":
        super().train(mode)
        self.towers.dropout.eval()
        return self

    def forward(self, subwords: Tensor, lengths: Tensor) -> Tensor:
        with torch.no_grad():
            layers = [torch.cat(pair, dim=2).unsqueeze(2) for pair in self.towers(subwords, lengths)]
        mixed: Tensor = self.norm((torch.cat(layers, dim=2) * self.mix.softmax(0)).sum(2))
        return mixed


class Towers(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.subwords = SubwordEmbedding(size)
        self.forwards = nn.ModuleList(Recurrent(size, size, "forward") for _ in range(_LAYERS))
        self.backwards = nn.ModuleList(Recurrent(size, size, "reverse") for _ in range(_LAYERS))
        self.dropout = SequenceDropout(_DROPOUT)

    def forward(self, subwords: Tensor, lengths: Tensor) -> list[list[Tensor]]:
        """Each layer's states, from the embeddings up: those that have read forwards, and backwards."""
        layers = [[self.subwords(subwords)] * 2]
        for pair in zip(self.forwards, self.backwards, strict=True):
            layers.append(
                [
                    below + lstm(self.dropout(below), lengths)
                    for lstm, below in zip(pair, layers[-1], strict=True)
                ]
            )
        return layers


class _NeighbourTask(ReadingTask):
    """One direction predicts each word from those before it, and the other from those after it."""

    def __init__(self, towers: Towers, output: nn.Linear, material: Material, settings: Settings) -> None:
        super().__init__(nn.ModuleList([towers, output]), material.train, settings, material.device)
        self._towers, self._output, self._dev = towers, output, material.dev
        self._epoch_predictions = max(2 * int((material.train.lengths - 1).sum()), 1)

    def learn(self, rows: NDArray[np.int64], random: np.random.Generator) -> Tensor:
        logits, targets = self._predict(self.inputs(self.train, rows))
        loss = nn.functional.cross_entropy(logits, targets, reduction="sum")
        (loss / max(len(targets), 1)).backward()  # type: ignore[no-untyped-call]
        return loss / self._epoch_predictions

    @torch.no_grad()
    def evaluate(self) -> tuple[float, float]:
        self.network.eval()
        loss, right, count = 0.0, 0, 0
        for _, inputs in self.every_batch(self._dev):
            logits, targets = self._predict(inputs)
            loss += nn.functional.cross_entropy(logits, targets, reduction="sum").item()
            right, count = right + int((logits.argmax(dim=1) == targets).sum()), count + len(targets)
        return loss / max(count, 1), right / max(count, 1)

    def _predict(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        tokens = inputs["tokens"].long()
        tokens = tokens * (tokens < self._output.out_features)
        has_next = real_steps(inputs["lengths"])[1:, :, 0].bool()
        with self.low_precision():
            forwards, backwards = self._towers(inputs["subwords"], inputs["lengths"])[-1]
            logits = self._output(torch.cat([forwards[:-1][has_next], backwards[1:][has_next]]))
        return logits.float(), torch.cat([tokens[1:][has_next], tokens[:-1][has_next]])
