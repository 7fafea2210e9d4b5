"""What the default network learns in the loop: a head for each kind of text, and the topics."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from moodwatch.mention import KINDS
from moodwatch.scoring.runtime import batches_by_length
from moodwatch.scoring.tokens import TextEncoder, Tokens
from moodwatch.training.brands import BrandSwapper
from moodwatch.training.corpus import Corpus, epoch_batches, scarce_kind
from moodwatch.training.loop import EVALUATION_BATCH_TOKENS, Task
from moodwatch.training.network import BiLstm
from moodwatch.training.recipe import Recipe

_MIN_BATCH_ROWS = 16
_MIN_STEPS_PER_EPOCH = 200
_USUAL_BATCH_ROWS = 256
# Batches grow past the usual size only to keep an epoch of millions of rows to this many steps.
_MAX_STEPS_PER_EPOCH = 4_000
_MAX_BATCH_ROWS = 1_024
_MAX_REPEATS = 4
_POLAR = np.array([1, 0, 1], np.float32)
# Reviews lean positive, and one that reads as a neutral post is only weak evidence against neutral.
_REVIEW_AS_POST_OFFSETS = np.array([0, -1.5, 0.6], np.float32)


class DefaultTask(Task):
    network: BiLstm

    def __init__(
        self, network: BiLstm, encoder: TextEncoder, train: Corpus, dev: Corpus, recipe: Recipe, device: str
    ) -> None:
        super().__init__(network, device)
        self.train, self.dev, self.recipe = train, dev, recipe
        self._train_tokens = encoder.encode(train.texts)
        self._dev_tokens = encoder.encode(dev.texts)
        self._brands = BrandSwapper(encoder.tokenizer)
        self._rows = self._epoch_rows()
        most_rows = min(max(len(self._rows) // _MAX_STEPS_PER_EPOCH, _USUAL_BATCH_ROWS), _MAX_BATCH_ROWS)
        self._batch_rows = min(max(len(self._rows) // _MIN_STEPS_PER_EPOCH, _MIN_BATCH_ROWS), most_rows)
        self._epoch_weight = float(train.class_targets[self._rows].sum())
        network.dropout.p, network.word_dropout = recipe.dropout, recipe.word_dropout

    def weight_decay(self, name: str) -> float:
        return self.recipe.embedding_decay * name.endswith("correction")

    def batches(self, random: np.random.Generator) -> list[NDArray[np.int64]]:
        return list(epoch_batches(self._rows, self._train_tokens.lengths, self._batch_rows, random))

    def learn(self, rows: NDArray[np.int64], random: np.random.Generator) -> Tensor:
        ids, lengths = self._train_tokens.padded(rows)
        self._brands.swap(ids, random)
        with self.low_precision():
            class_logits, topic_logits = self.network(self.tensor(ids), self.tensor(lengths))
        targets = self.tensor(self.train.class_targets[rows])
        class_loss = -(self._log_probabilities(class_logits, self.train, rows) * targets).sum()
        loss = class_loss + self.recipe.topic_weight * self._topic_loss(topic_logits, rows)
        loss += self.recipe.complaint_weight * self._complaint_loss(class_logits, rows)
        (loss / self._batch_rows).backward()  # type: ignore[no-untyped-call]
        return class_loss / self._epoch_weight

    def evaluate(self) -> tuple[float, float]:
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
        own_kind = class_logits[torch.arange(len(rows)), self.tensor(corpus.kinds[rows])]
        return (own_kind + self.tensor(corpus.class_offsets[rows])).log_softmax(dim=1)

    def _complaint_loss(self, class_logits: Tensor, rows: NDArray[np.int64]) -> Tensor:
        """Lets the head for posts learn from negative and positive reviews how people speak of products."""
        is_review = self.train.kinds[rows, None] == KINDS.index("review")
        targets = self.tensor(self.train.class_targets[rows] * is_review * _POLAR)
        offsets = self.tensor(self.train.class_offsets[rows] + _REVIEW_AS_POST_OFFSETS)
        return -((class_logits[:, KINDS.index("post")] + offsets).log_softmax(dim=1) * targets).sum()

    def _topic_loss(self, topic_logits: Tensor, rows: NDArray[np.int64]) -> Tensor:
        targets = self.tensor(self.train.topic_targets[rows, : topic_logits.shape[1]])
        weights = self.tensor(self.train.topic_weights[rows, None])
        return binary_cross_entropy_with_logits(topic_logits, targets, weights, reduction="sum")

    def _epoch_rows(self) -> NDArray[np.int64]:
        is_scarce = self.train.kinds == scarce_kind(self.train.kinds)
        share = self.recipe.scarce_kind_share
        repeats = round(share / (1 - share) * (~is_scarce).sum() / is_scarce.sum())
        return np.repeat(
            np.arange(len(is_scarce)), np.where(is_scarce, min(max(repeats, 1), _MAX_REPEATS), 1)
        )


@torch.no_grad()
def predict(network: BiLstm, tokens: Tokens) -> tuple[Tensor, Tensor]:
    """The network's class and topic logits for every text, in order."""
    network.eval()
    device = network.dense.weight.device
    batches = list(batches_by_length(tokens.lengths, EVALUATION_BATCH_TOKENS))
    outputs = [network(*(torch.from_numpy(a).to(device) for a in tokens.padded(rows))) for rows in batches]
    order = np.concatenate(batches).argsort()
    class_logits, topic_logits = (torch.cat(output)[order] for output in zip(*outputs, strict=True))
    return class_logits, topic_logits
