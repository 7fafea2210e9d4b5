"""The one training loop: epochs, early stopping, and a checkpoint to resume from."""

import copy
import logging
import math
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from moodwatch.mention import KINDS
from moodwatch.scoring.runtime import batches_by_length
from moodwatch.scoring.tokens import TextEncoder, Tokens
from moodwatch.training.brands import BrandSwapper
from moodwatch.training.corpus import Corpus, epoch_batches, scarce_kind
from moodwatch.training.network import BiLstm
from moodwatch.training.recipe import Recipe

_MAX_BATCH_ROWS = 256
_MIN_BATCH_ROWS = 16
_MIN_STEPS_PER_EPOCH = 200
_MAX_REPEATS = 4
_POLAR = np.array([1, 0, 1], np.float32)
# Reviews lean positive, and one that reads as a neutral post is only weak evidence against neutral.
_REVIEW_AS_POST_OFFSETS = np.array([0, -1.5, 0.6], np.float32)
_WARM_UP_SHARE = 0.03
_EVALUATION_BATCH_TOKENS = 4_096

log = logging.getLogger(__name__)


class Epoch(msgspec.Struct):
    train_loss: float
    dev_loss: float
    dev_accuracy: float


@dataclass
class Trainer:
    network: BiLstm
    encoder: TextEncoder
    train: Corpus
    dev: Corpus
    recipe: Recipe
    device: str = "cpu"

    def __post_init__(self) -> None:
        self._train_tokens = self.encoder.encode(self.train.texts)
        self._dev_tokens = self.encoder.encode(self.dev.texts)
        self._brands = BrandSwapper(self.encoder.tokenizer)
        self._rows = self._epoch_rows()
        self._batch_rows = min(max(len(self._rows) // _MIN_STEPS_PER_EPOCH, _MIN_BATCH_ROWS), _MAX_BATCH_ROWS)
        # Emulated bfloat16 is several times slower than float32.
        self._bfloat16 = self.device == "cpu" and torch.cpu._is_avx512_bf16_supported()
        self.network.to(self.device)
        self.network.dropout.p, self.network.word_dropout = self.recipe.dropout, self.recipe.word_dropout
        self._optimizer = torch.optim.AdamW(
            [
                {
                    "params": [weight],
                    "weight_decay": self.recipe.embedding_decay * name.endswith("correction"),
                }
                for name, weight in self.network.named_parameters()
            ],
            betas=(0.9, 0.99),
            fused=True,
        )

    def fit(self, checkpoint: Path) -> list[Epoch]:
        """Train, continuing from `checkpoint` if it exists, and leave the network at its best epoch."""
        history: list[Epoch] = []
        best = copy.deepcopy(self.network.state_dict())
        if checkpoint.exists():
            state = torch.load(checkpoint, map_location=self.device)
            self.network.load_state_dict(state["network"])
            self._optimizer.load_state_dict(state["optimizer"])
            best, history = state["best"], msgspec.convert(state["history"], list[Epoch])
            log.info("resuming after epoch %d", len(history))

        while len(history) < self.recipe.epochs and _stale_epochs(history) < self.recipe.patience_epochs:
            epoch = Epoch(self._train_epoch(len(history)), *self._evaluate())
            history.append(epoch)
            log.info(
                "epoch %d: train loss %.4f, dev loss %.4f, dev accuracy %.4f",
                *(len(history), epoch.train_loss, epoch.dev_loss, epoch.dev_accuracy),
            )
            if _stale_epochs(history) == 0:
                best = copy.deepcopy(self.network.state_dict())
            state = {
                "network": self.network.state_dict(),
                "optimizer": self._optimizer.state_dict(),
                "best": best,
                "history": msgspec.to_builtins(history),
            }
            torch.save(state, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
        self.network.load_state_dict(best)
        self.network.cpu().eval()
        return history

    def _train_epoch(self, epoch: int) -> float:
        # Seeded by epoch, so that a resumed run ends where an unbroken one would.
        random = np.random.default_rng([self.recipe.seed, epoch])
        torch.manual_seed(int(random.integers(2**31)))
        self.network.train()
        steps = math.ceil(len(self._rows) / self._batch_rows)
        batches = epoch_batches(self._rows, self._train_tokens.lengths, self._batch_rows, random)
        console = Console(stderr=True)
        total_loss = 0.0
        for step, rows in enumerate(
            track(batches, f"epoch {epoch + 1}", steps, console=console, transient=True)
            if console.is_terminal
            else batches
        ):
            done = (epoch * steps + step + 0.5) / (self.recipe.epochs * steps)
            for group in self._optimizer.param_groups:
                group["lr"] = self.recipe.learning_rate * min(done / _WARM_UP_SHARE, 1 - done)
            ids, lengths = self._train_tokens.padded(rows)
            self._brands.swap(ids, random)
            with torch.autocast(self.device, torch.bfloat16, enabled=self._bfloat16):
                class_logits, topic_logits = self.network(self._tensor(ids), self._tensor(lengths))
            targets = self._tensor(self.train.class_targets[rows])
            class_loss = -(self._log_probabilities(class_logits, self.train, rows) * targets).sum()
            loss = class_loss + self.recipe.topic_weight * self._topic_loss(topic_logits, rows)
            loss += self.recipe.complaint_weight * self._complaint_loss(class_logits, rows)
            self._optimizer.zero_grad()
            (loss / self._batch_rows).backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self._optimizer.step()
            total_loss += class_loss.item()
        return total_loss / float(self.train.class_targets[self._rows].sum())

    def _evaluate(self) -> tuple[float, float]:
        """Loss and accuracy on the dev rows, with each kind of text counting equally."""
        targets = self.dev.class_targets
        class_logits, _ = predict(self.network, self._dev_tokens)
        log_probabilities = (
            self._log_probabilities(class_logits, self.dev, np.arange(len(targets))).cpu().numpy()
        )
        losses = -(log_probabilities * targets).sum(axis=1)
        right = targets[np.arange(len(targets)), log_probabilities.argmax(axis=1)]
        kinds = [self.dev.kinds == kind for kind in np.unique(self.dev.kinds)]
        loss, accuracy = (
            float(np.mean([values[kind].sum() / targets[kind].sum() for kind in kinds]))
            for values in (losses, right)
        )
        return loss, accuracy

    def _log_probabilities(self, class_logits: Tensor, corpus: Corpus, rows: NDArray[np.int64]) -> Tensor:
        own_kind = class_logits[torch.arange(len(rows)), self._tensor(corpus.kinds[rows])]
        return (own_kind + self._tensor(corpus.class_offsets[rows])).log_softmax(dim=1)

    def _complaint_loss(self, class_logits: Tensor, rows: NDArray[np.int64]) -> Tensor:
        """Lets the head for posts learn from negative and positive reviews how people speak of products."""
        is_review = self.train.kinds[rows, None] == KINDS.index("review")
        targets = self._tensor(self.train.class_targets[rows] * is_review * _POLAR)
        offsets = self._tensor(self.train.class_offsets[rows] + _REVIEW_AS_POST_OFFSETS)
        return -((class_logits[:, KINDS.index("post")] + offsets).log_softmax(dim=1) * targets).sum()

    def _topic_loss(self, topic_logits: Tensor, rows: NDArray[np.int64]) -> Tensor:
        targets = self._tensor(self.train.topic_targets[rows, : topic_logits.shape[1]])
        weights = self._tensor(self.train.topic_weights[rows, None])
        return binary_cross_entropy_with_logits(topic_logits, targets, weights, reduction="sum")

    def _epoch_rows(self) -> NDArray[np.int64]:
        is_scarce = self.train.kinds == scarce_kind(self.train.kinds)
        share = self.recipe.scarce_kind_share
        repeats = round(share / (1 - share) * (~is_scarce).sum() / is_scarce.sum())
        return np.repeat(
            np.arange(len(is_scarce)), np.where(is_scarce, min(max(repeats, 1), _MAX_REPEATS), 1)
        )

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self.device)


@torch.no_grad()
def predict(network: BiLstm, tokens: Tokens) -> tuple[Tensor, Tensor]:
    """The network's class and topic logits for every text, in order."""
    network.eval()
    device = network.dense.weight.device
    batches = list(batches_by_length(tokens.lengths, _EVALUATION_BATCH_TOKENS))
    outputs = [network(*(torch.from_numpy(a).to(device) for a in tokens.padded(rows))) for rows in batches]
    order = np.concatenate(batches).argsort()
    class_logits, topic_logits = (torch.cat(output)[order] for output in zip(*outputs, strict=True))
    return class_logits, topic_logits


def _stale_epochs(history: list[Epoch]) -> int:
    losses = [epoch.dev_loss for epoch in history]
    return len(losses) - 1 - losses.index(min(losses)) if losses else 0
