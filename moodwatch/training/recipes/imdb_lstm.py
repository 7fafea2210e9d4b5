"""Two small LSTMs over the lemmas of a film review, without its stop words."""

from torch import Tensor

from moodwatch.scoring.bundle import Step
from moodwatch.training.recipes.classifier import Body, Inputs
from moodwatch.training.recipes.embeddings import WordEmbedding
from moodwatch.training.recipes.sequences import StackedLstm
from moodwatch.training.recipes.settings import Classes, Count, Settings, Size, Sizes, Tokens


class ImdbLstm(Settings, kw_only=True, frozen=True):
    name = "imdb-lstm"

    classes: Classes = 2
    steps: tuple[Step, ...] = ("clean", "no-punctuation", "no-stop-words", "lemmas")
    max_tokens: Tokens = 80
    max_vocabulary: Count = 10_000
    embedding_size: Size = 50
    hidden_size: Size = 64
    second_hidden_size: Size = 32
    epochs: Count = 5

    def body(self, sizes: Sizes) -> Body:
        hidden_sizes = (self.hidden_size, self.second_hidden_size)
        return WordLstm(sizes.vocabulary, self.embedding_size, hidden_sizes, self.dropout)


class WordLstm(Body):
    def __init__(
        self, vocabulary: int, embedding: int, hidden_sizes: tuple[int, ...], dropout: float
    ) -> None:
        super().__init__()
        self.words = WordEmbedding(vocabulary, embedding)
        self.lstm = StackedLstm(embedding, hidden_sizes, dropout)
        self.size = self.lstm.size

    def forward(self, inputs: Inputs) -> Tensor:
        vector: Tensor = self.lstm(self.words(inputs["tokens"]), inputs["lengths"])
        return vector
