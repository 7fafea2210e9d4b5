"""The ways to turn a word into a vector."""

import logging

import numpy as np
import torch
from gensim.models import Word2Vec
from torch import Tensor, nn

from moodwatch.scoring.recipes.reading import SUBWORD_BUCKETS
from moodwatch.training.recipes.classifier import Material, Pretrained
from moodwatch.training.recipes.sequences import SequenceDropout, steps

# Small, so that a few steps of the optimiser outweigh a rare word's random start.
_RANDOM_DEVIATION = 0.05
WORD2VEC_DEVIATION = 0.3
# Word2Vec passes over a corpus until it has read about this many words.
_WORD2VEC_WORDS = 15_000_000
_WORD2VEC_EPOCHS = (3, 30)

log = logging.getLogger(__name__)


class WordEmbedding(nn.Module):
    """A learned vector for each word. `word_dropout` is the share that training reads as unknown."""

    def __init__(self, vocabulary_size: int, size: int, word_dropout: float = 0.0) -> None:
        super().__init__()
        self.table = nn.Embedding(vocabulary_size, size)
        nn.init.normal_(self.table.weight, std=_RANDOM_DEVIATION)
        self.word_dropout = word_dropout

    def forward(self, tokens: Tensor) -> Tensor:
        if self.training and self.word_dropout:
            tokens = tokens * (torch.rand_like(tokens, dtype=torch.float32) >= self.word_dropout)
        vectors: Tensor = self.table(tokens)
        return vectors


class Word2VecEmbedding(WordEmbedding, Pretrained):
    """Starts from Word2Vec vectors of the training text."""

    @torch.no_grad()
    def pretrain(self, material: Material) -> None:
        log.info("fitting Word2Vec")
        texts = [[word for word in words if word in material.ids] for words in material.words]
        epochs = int(np.clip(_WORD2VEC_WORDS // (sum(map(len, texts)) + 1), *_WORD2VEC_EPOCHS))
        size, seed = self.table.embedding_dim, material.seed % 2**32
        # With more workers, two runs would differ.
        fitted = Word2Vec(texts, vector_size=size, min_count=1, epochs=epochs, seed=seed, workers=1).wv
        vectors = fitted.get_normed_vectors()
        vectors -= vectors.mean(axis=0)
        vectors *= WORD2VEC_DEVIATION / (vectors.std() + 1e-6)
        self.table.weight[[material.ids[word] for word in fitted.index_to_key]] = torch.from_numpy(vectors)


class SubwordEmbedding(nn.Module):
    """As in fastText, a word is the sum of its runs of characters, so unseen words have vectors too."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.table = nn.Embedding(SUBWORD_BUCKETS, size)
        nn.init.normal_(self.table.weight, std=_RANDOM_DEVIATION)

    def forward(self, subwords: Tensor) -> Tensor:
        if self.training:
            # The same sum, without a vector for every run in memory.
            flat = subwords.flatten(0, 1)
            sums = nn.functional.embedding_bag(flat, self.table.weight, mode="sum", padding_idx=0)
            return sums.unflatten(0, subwords.shape[:2])  # type: ignore[no-any-return,no-untyped-call]
        vectors: Tensor = (self.table(subwords) * (subwords > 0).float().unsqueeze(3)).sum(2)
        return vectors


class FrozenVectors(Pretrained):
    """A frozen encoder's vectors, standardised and projected. Unscaled, a few dimensions drown the rest."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, encoder_size: int, size: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(encoder_size))
        self.register_buffer("deviation", torch.ones(encoder_size))
        self.dropout = SequenceDropout(dropout)
        self.projection = nn.Linear(encoder_size, size)

    def pretrain(self, material: Material) -> None:
        vectors = material.train.by_word["vectors"]
        sample = torch.from_numpy(vectors[:: len(vectors) // 50_000 + 1]).float()
        self.mean.copy_(sample.mean(dim=0))
        self.deviation.copy_(sample.std(dim=0) + 1e-3)

    def forward(self, vectors: Tensor) -> Tensor:
        projected: Tensor = self.projection(self.dropout((vectors.float() - self.mean) / self.deviation))
        return projected


class SinusoidalPositions(nn.Module):
    """The Transformer's fixed encoding of each step, as (time, 1, size)."""

    def __init__(self, max_steps: int, size: int) -> None:
        super().__init__()
        columns = torch.arange(size)
        angles = torch.arange(max_steps)[:, None] / 10_000 ** (columns // 2 * 2 / size)
        table = torch.where(columns % 2 == 0, angles.sin(), angles.cos())
        self.table = nn.Embedding(max_steps, size, _weight=table, _freeze=True)

    def forward(self, lengths: Tensor) -> Tensor:
        positions: Tensor = self.table(steps(lengths))
        return positions
