"""Everything that decides what a training run makes, apart from the data."""

import msgspec

from moodwatch.scoring.bundle import Preparation


class Shape(msgspec.Struct, frozen=True):
    embedding_size: int = 64
    hidden_size: int = 64
    dense_size: int = 128


class Recipe(msgspec.Struct, kw_only=True, frozen=True):
    # A WordPiece encoder, by Hugging Face name or folder, whose vocabulary and embeddings are the start.
    embeddings: str | None = "sentence-transformers/all-MiniLM-L6-v2"
    # An encoder to fine-tune and distil.
    teacher: str | None = None
    preparation: Preparation = Preparation()
    shape: Shape = Shape()

    seed: int = 0
    epochs: int = 6
    patience_epochs: int = 3
    learning_rate: float = 5e-3
    dropout: float = 0.15
    word_dropout: float = 0.08
    # Pulls each token back towards its pretrained embedding.
    embedding_decay: float = 0.3
    # The scarcer kind of text is repeated within an epoch until it makes up this share.
    scarce_kind_share: float = 0.3
    # The teacher's share of a target that also has a label.
    teacher_share: float = 0.6
    topic_weight: float = 0.5
    # How much the head for posts learns from reviews.
    complaint_weight: float = 0.1
    # When fine-tuning, rehearsed texts per labelled text.
    rehearsal_ratio: float = 1.0
    # When fine-tuning, how far the result is moved back towards the model that it started from.
    pull_back: float = 0.4


FINE_TUNING = Recipe(
    embeddings=None, learning_rate=2.5e-3, embedding_decay=0.0, complaint_weight=0.0, epochs=3
)
