"""No paper's system, but our own: every word, a pooled BiLSTM, and adversarial training."""

import torch
from torch import Tensor, nn

from moodwatch.scoring.bundle import Input
from moodwatch.training.recipes.classifier import Body, Inputs
from moodwatch.training.recipes.embeddings import FrozenVectors, Word2VecEmbedding
from moodwatch.training.recipes.sequences import Recurrent, SequenceDropout, maxima_and_means
from moodwatch.training.recipes.settings import (
    Count,
    EncoderSettings,
    Rate,
    Share,
    Size,
    Sizes,
    Tokens,
    Weight,
)


class PooledLstm(EncoderSettings, kw_only=True, frozen=True):
    name = "pooled-lstm"

    topics: bool = True
    max_tokens: Tokens = 400
    embedding_size: Size = 128
    hidden_size: Size = 128
    epochs: Count = 8
    learning_rate: Rate = 3e-3
    dropout: Share = 0.3
    word_dropout: Share = 0.1
    adversarial: Weight = 4.0

    def inputs(self) -> tuple[Input, ...]:
        return ("tokens", *self.encoder_inputs())

    def body(self, sizes: Sizes) -> Body:
        return Pooled(self, sizes)


class Pooled(Body):
    def __init__(self, settings: PooledLstm, sizes: Sizes) -> None:
        super().__init__()
        embedding = settings.embedding_size
        self.words = Word2VecEmbedding(sizes.vocabulary, embedding, settings.word_dropout)
        self.frozen = FrozenVectors(sizes.encoder, embedding, settings.dropout) if sizes.encoder else None
        self.dropout = SequenceDropout(settings.dropout)
        self.lstm = Recurrent(embedding * (2 if self.frozen else 1), settings.hidden_size, "bidirectional")
        self.pooled_dropout = nn.Dropout(settings.dropout)
        self.size = 2 * self.lstm.size

    def forward(self, inputs: Inputs) -> Tensor:
        embedded, lengths = self.words(inputs["tokens"]), inputs["lengths"]
        if self.frozen:
            embedded = torch.cat([embedded, self.frozen(inputs["vectors"])], dim=2)
        vector: Tensor = self.pooled_dropout(
            maxima_and_means(self.lstm(self.dropout(embedded), lengths), lengths)
        )
        return vector
