"""Word2Vec vectors of stems, weighted by TF-IDF and given positions, into two wide LSTMs."""

from torch import Tensor, nn

from moodwatch.scoring.bundle import Input, Step
from moodwatch.training.recipes.classifier import Body, Inputs
from moodwatch.training.recipes.embeddings import WORD2VEC_DEVIATION, SinusoidalPositions, Word2VecEmbedding
from moodwatch.training.recipes.sequences import StackedLstm
from moodwatch.training.recipes.settings import Count, Settings, Share, Size, Sizes, Weight


class TfidfPositionalLstm(Settings, kw_only=True, frozen=True):
    name = "tfidf-positional-lstm"

    lexicon_labels: bool = True
    steps: tuple[Step, ...] = ("clean", "no-punctuation", "no-numbers", "no-stop-words", "stems")
    embedding_size: Size = 100
    hidden_size: Size = 350
    layers: Count = 2
    dense_sizes: tuple[Size, ...] = (64,)
    epochs: Count = 30
    dropout: Share = 0.3
    weight_decay: Weight = 0.01

    def inputs(self) -> tuple[Input, ...]:
        return ("tokens", "tfidf")

    def body(self, sizes: Sizes) -> Body:
        return WeightedLstm(self, sizes)


class WeightedLstm(Body):
    def __init__(self, settings: TfidfPositionalLstm, sizes: Sizes) -> None:
        super().__init__()
        self.words = Word2VecEmbedding(sizes.vocabulary, settings.embedding_size)
        self.positions = SinusoidalPositions(settings.max_tokens, settings.embedding_size)
        hidden_sizes = (settings.hidden_size,) * settings.layers
        self.lstm = StackedLstm(settings.embedding_size, hidden_sizes, settings.dropout)
        self.size = self.lstm.size
        self.norm = nn.BatchNorm1d(self.size)

    def forward(self, inputs: Inputs) -> Tensor:
        lengths = inputs["lengths"]
        # Scaled to unit variance, or the positions would drown the words.
        weighted = self.words(inputs["tokens"]) * (inputs["tfidf"] / WORD2VEC_DEVIATION).unsqueeze(2)
        vector: Tensor = self.norm(self.lstm(weighted + self.positions(lengths), lengths).float())
        return vector
