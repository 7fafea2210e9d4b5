"""Three kinds of word vector side by side, through multi-head attention, into a recurrent layer."""

from typing import Literal

import torch
from torch import Tensor, nn

from moodwatch.scoring.bundle import Input
from moodwatch.training.recipes.attention import SelfAttention
from moodwatch.training.recipes.classifier import Body, Inputs
from moodwatch.training.recipes.embeddings import FrozenVectors, SubwordEmbedding
from moodwatch.training.recipes.language_model import LanguageModel
from moodwatch.training.recipes.sequences import Recurrent, SequenceDropout, maxima_and_means
from moodwatch.training.recipes.settings import Count, EncoderSettings, Share, Size, Sizes


class StackedAttention(EncoderSettings, kw_only=True, frozen=True):
    name = "stacked-attention"

    topics: bool = True
    encoder: str | None = "FacebookAI/roberta-base"
    # Of each of the three kinds of vector.
    embedding_size: Size = 128
    language_model_epochs: Count = 4
    attention_layers: Count = 2
    attention_heads: Count = 4
    head_size: Size = 48
    recurrent: Literal["bilstm", "gru", "bigru"] = "bigru"
    hidden_size: Size = 96
    dropout: Share = 0.3
    epochs: Count = 8

    def inputs(self) -> tuple[Input, ...]:
        return ("subwords", *self.encoder_inputs())

    def body(self, sizes: Sizes) -> Body:
        return Stack(self, sizes)


class Stack(Body):
    def __init__(self, settings: StackedAttention, sizes: Sizes) -> None:
        super().__init__()
        embedding, width = settings.embedding_size, settings.attention_heads * settings.head_size
        self.words = SubwordEmbedding(embedding)
        self.language_model = LanguageModel(sizes.vocabulary, embedding, settings.language_model_epochs)
        self.frozen = FrozenVectors(sizes.encoder, embedding, settings.dropout) if sizes.encoder else None
        self.dropout = SequenceDropout(settings.dropout)
        self.join = nn.Linear(self.language_model.size + embedding * (2 if self.frozen else 1), width)
        self.attention = nn.ModuleList(
            SelfAttention(width, settings.attention_heads) for _ in range(settings.attention_layers)
        )
        self.recurrent = Recurrent(
            width,
            settings.hidden_size,
            "forward" if settings.recurrent == "gru" else "bidirectional",
            "lstm" if settings.recurrent == "bilstm" else "gru",
        )
        self.pooled_dropout = nn.Dropout(settings.dropout)
        self.size = 2 * self.recurrent.size

    def forward(self, inputs: Inputs) -> Tensor:
        subwords, lengths = inputs["subwords"], inputs["lengths"]
        stacked = [self.words(subwords), self.language_model(subwords, lengths)]
        if self.frozen:
            stacked.append(self.frozen(inputs["vectors"]))
        sequence = self.join(self.dropout(torch.cat(stacked, dim=2)))
        for layer in self.attention:
            sequence = layer(sequence, lengths)
        states = self.recurrent(self.dropout(sequence), lengths)
        vector: Tensor = self.pooled_dropout(maxima_and_means(states, lengths))
        return vector
