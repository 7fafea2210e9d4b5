"""What a recipe's network learns in the loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from moodwatch.scoring.recipes.reading import Reading
from moodwatch.scoring.runtime import batches_by_length
from moodwatch.training.corpus import epoch_batches
from moodwatch.training.loop import EVALUATION_BATCH_TOKENS, Epoch, Task
from moodwatch.training.recipes.classifier import Classifier, Heads, Inputs
from moodwatch.training.recipes.settings import Settings

NO_TARGET = -1
# A small set gets smaller batches, or a recipe's few epochs would be too few steps.
_MIN_STEPS_PER_EPOCH = 50
_MIN_BATCH_ROWS = 8


@dataclass(frozen=True)
class Labelled:
    reading: Reading
    # (row, head): the class and, for a second head, the topic or NO_TARGET.
    targets: NDArray[np.int64]


class ReadingTask(Task):
    def __init__(self, network: nn.Module, train: Reading, settings: Settings, device: str) -> None:
        super().__init__(network, device)
        self.train, self.settings = train, settings

    def batches(self, random: np.random.Generator) -> list[NDArray[np.int64]]:
        rows = np.arange(len(self.train.lengths))
        size = min(self.settings.batch_rows, max(len(rows) // _MIN_STEPS_PER_EPOCH, _MIN_BATCH_ROWS))
        # Batch normalisation needs two rows.
        return [batch for batch in epoch_batches(rows, self.train.lengths, size, random) if len(batch) > 1]

    def weight_decay(self, name: str) -> float:
        return self.settings.weight_decay

    def inputs(self, reading: Reading, rows: NDArray[np.int64]) -> dict[str, Tensor]:
        return {name: self.tensor(array) for name, array in reading.batch(rows).items()}

    def every_batch(self, reading: Reading) -> Iterator[tuple[NDArray[np.int64], dict[str, Tensor]]]:
        for rows in batches_by_length(reading.lengths, EVALUATION_BATCH_TOKENS):
            yield rows, self.inputs(reading, rows)

    @torch.no_grad()
    def outputs(self, function: Callable[[Inputs], Tensor], reading: Reading) -> Tensor:
        """What a function of the network gives for every row, in order."""
        self.network.to(self.device).eval()
        rows, outputs = zip(
            *((rows, function(inputs)) for rows, inputs in self.every_batch(reading)), strict=True
        )
        return torch.cat(outputs).cpu()[np.concatenate(rows).argsort()]


class LabelTask(ReadingTask):
    """With `balanced`, for training rows that were resampled, the dev rows' classes count equally too."""

    def __init__(
        self,
        network: Classifier | Heads,
        train: Labelled,
        dev: Labelled,
        settings: Settings,
        device: str,
        balanced: bool = False,
    ) -> None:
        super().__init__(network, train.reading, settings, device)
        self._targets, self._dev, self._head_sizes = train.targets, dev, list(network.head_sizes)
        self._body = network.body if isinstance(network, Classifier) else None
        labels = dev.targets[:, 0]
        self._dev_weights = 1 / np.bincount(labels)[labels] if balanced else np.ones(len(labels))

    def merit(self, epoch: Epoch) -> tuple[float, ...]:
        return epoch.dev_accuracy, -epoch.dev_loss

    def learn(self, rows: NDArray[np.int64], random: np.random.Generator) -> Tensor:
        inputs, targets = self.inputs(self.train, rows), self.tensor(self._targets[rows])
        if self._body and self.settings.adversarial:
            loss = self._learn_adversarially(self._body.words, inputs, targets)
        else:
            loss = self._learn(inputs, targets)
        return loss * len(rows) / len(self._targets)

    def evaluate(self) -> tuple[float, float]:
        """The heads' losses are summed, and their accuracies averaged."""
        outputs = self.outputs(lambda inputs: torch.cat(self.network(inputs), dim=1), self._dev.reading)
        losses, accuracies = [], []
        for logits, targets in zip(outputs.split(self._head_sizes, dim=1), self._dev.targets.T, strict=True):  # type: ignore[no-untyped-call]
            if (weights := self._dev_weights * (targets != NO_TARGET)).any():
                each = cross_entropy(logits, torch.tensor(targets), ignore_index=NO_TARGET, reduction="none")
                losses.append(np.average(each.numpy(), weights=weights))
                accuracies.append(np.average(logits.argmax(dim=1).numpy() == targets, weights=weights))
        return float(sum(losses)), float(np.mean(accuracies))

    def _learn(self, inputs: Inputs, targets: Tensor) -> Tensor:
        with self.low_precision():
            heads = self.network(inputs)
        losses = [
            cross_entropy(logits, each, ignore_index=NO_TARGET, reduction="sum")
            for logits, each in zip(heads, targets.T, strict=True)
        ]
        loss = torch.stack(losses).sum() / len(targets)
        (loss + self._body.penalty if self._body else loss).backward()  # type: ignore[no-untyped-call]
        return loss

    def _learn_adversarially(self, words: nn.Module, inputs: Inputs, targets: Tensor) -> Tensor:
        """Learns each text twice: as it is, and with its word vectors pushed the way that hurts most."""
        seen: list[Tensor] = []

        def keep(module: nn.Module, arguments: object, vectors: Tensor) -> None:
            vectors.retain_grad()
            seen.append(vectors)

        with words.register_forward_hook(keep):
            loss = self._learn(inputs, targets)
        [vectors] = seen
        assert vectors.grad is not None
        # Scaled first, because the square of a confident text's gradient is too small for a float.
        direction = vectors.grad / (vectors.grad.abs().amax(dim=(0, 2), keepdim=True) + 1e-30)
        direction /= direction.square().sum(dim=(0, 2), keepdim=True).sqrt() + 1e-6
        push = self.settings.adversarial * vectors.detach().std() * direction
        with words.register_forward_hook(lambda module, arguments, vectors: vectors + push):
            self._learn(inputs, targets)
        return loss
