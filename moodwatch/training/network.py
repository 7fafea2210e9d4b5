"""The default network: embeddings, one bidirectional LSTM, pooling, and a head for each kind of text."""

import torch
from torch import Tensor, nn

from moodwatch.mention import KINDS
from moodwatch.training.recipe import Shape


class BiLstm(nn.Module):
    def __init__(self, shape: Shape, vocabulary_size: int, classes: int, topics: int) -> None:
        super().__init__()
        self.classes = classes
        self.embedding: nn.Module = nn.Embedding(vocabulary_size, shape.embedding_size)
        # Two one-way LSTMs, because a two-way one needs packed sequences to ignore padding, and those
        # miss PyTorch's fast CPU kernels.
        self.forwards = nn.LSTM(shape.embedding_size, shape.hidden_size)
        self.backwards = nn.LSTM(shape.embedding_size, shape.hidden_size)
        self.dense = nn.Linear(4 * shape.hidden_size, shape.dense_size)
        self.heads = nn.Linear(shape.dense_size, len(KINDS) * classes + topics)
        self.dropout = nn.Dropout(0.0)
        self.word_dropout = 0.0

    def forward(self, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """From (time, text) ids to class logits (text, kind, class) and topic logits (text, topic)."""
        steps = torch.arange(len(tokens), device=tokens.device)[:, None]
        real = (steps < lengths)[..., None]
        embedded = self.embedding(tokens)  # (time, text, embedding)
        if self.training:
            # One mask a text and one a word: a mask per value would cost as much as the LSTM.
            kept_words = torch.rand_like(embedded[..., :1]) >= self.word_dropout
            embedded = embedded * kept_words * self.dropout(torch.ones_like(embedded[:1]))
        mirrored = (lengths - 1 - steps).clamp(min=0)[..., None].expand_as(embedded)
        maxima, means = [], []
        for lstm, inputs in ((self.forwards, embedded), (self.backwards, embedded.gather(0, mirrored))):
            states = lstm(inputs)[0] * real  # (time, text, hidden)
            # Floored at zero, the maximum is the same with and without padding, which ONNX makes zero too.
            maxima.append(states.max(dim=0).values.relu())
            means.append(states.sum(dim=0) / lengths[:, None])
        pooled = self.dropout(torch.cat(maxima + means, dim=1))
        logits = self.heads(self.dense(pooled).relu()).float()
        split = len(KINDS) * self.classes
        return logits[:, :split].unflatten(1, (len(KINDS), self.classes)), logits[:, split:]

    @torch.no_grad()
    def copy_head(self, kind: int) -> None:
        """Use one kind's head for every kind, since a head that saw no text would answer at random."""
        for weight in self.heads.parameters():
            by_kind = weight[: len(KINDS) * self.classes].view(len(KINDS), -1)
            by_kind[:] = by_kind[kind].clone()

    def probabilities(self, tokens: Tensor, lengths: Tensor, kinds: Tensor) -> Tensor:
        """What the exported graph returns: the classes for each text's kind, then the topics."""
        class_logits, topic_logits = self(tokens, lengths)
        chosen = class_logits[torch.arange(len(kinds)), kinds]
        return torch.cat([chosen.softmax(dim=1), topic_logits.sigmoid()], dim=1)


class ProjectedEmbedding(nn.Module):
    """Fixed pretrained vectors through a learned projection, plus a learned correction per token.

    What the projection learns from common words carries over to words that training never showed.
    """

    pretrained: Tensor

    def __init__(self, pretrained: Tensor, size: int) -> None:
        super().__init__()
        self.register_buffer("pretrained", pretrained, persistent=False)
        self.projection = nn.Linear(pretrained.shape[1], size, bias=False)
        self.correction = nn.Parameter(torch.zeros(len(pretrained), size))

    def forward(self, tokens: Tensor) -> Tensor:
        distinct, positions = torch.unique(tokens, return_inverse=True)
        vectors = self.projection(self.pretrained[distinct]) + nn.functional.embedding(
            distinct, self.correction
        )
        return nn.functional.embedding(positions, vectors)

    @torch.no_grad()
    def merged(self) -> nn.Embedding:
        table = self.projection(self.pretrained) + self.correction
        return nn.Embedding(len(table), table.shape[1], _weight=table)
