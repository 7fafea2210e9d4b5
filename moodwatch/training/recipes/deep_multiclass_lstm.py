"""Two small LSTMs and a dense layer, for three or five classes, over text, numbers or both."""

from torch import Tensor

from moodwatch.scoring.bundle import Input, Step
from moodwatch.training.recipes.classifier import Body, Inputs
from moodwatch.training.recipes.imdb_lstm import WordLstm
from moodwatch.training.recipes.sequences import StackedLstm
from moodwatch.training.recipes.settings import BatchRows, Count, Settings, Size, Sizes


class DeepMulticlassLstm(Settings, kw_only=True, frozen=True):
    name = "deep-multiclass-lstm"

    steps: tuple[Step, ...] = ("no-handles-or-hashtags", "clean", "contractions", "spelling", "lemmas")
    embedding_size: Size = 100
    hidden_size: Size = 64
    second_hidden_size: Size = 32
    dense_sizes: tuple[Size, ...] = (32,)
    epochs: Count = 30
    batch_rows: BatchRows = 128
    smote: bool = True

    def inputs(self) -> tuple[Input, ...]:
        return ("tokens",) if self.text else ()

    def body(self, sizes: Sizes) -> Body:
        hidden_sizes = (self.hidden_size, self.second_hidden_size)
        if self.text:
            return WordLstm(sizes.vocabulary, self.embedding_size, hidden_sizes, self.dropout)
        return NumberLstm(sizes.numbers, hidden_sizes, self.dropout)


class NumberLstm(Body):
    """Reads a row's numbers as a sequence of one step."""

    def __init__(self, numbers: int, hidden_sizes: tuple[int, ...], dropout: float) -> None:
        super().__init__()
        self.lstm = StackedLstm(numbers, hidden_sizes, dropout)
        self.size = self.lstm.size

    def forward(self, inputs: Inputs) -> Tensor:
        vector: Tensor = self.lstm(inputs["numbers"].unsqueeze(0), inputs["lengths"])
        return vector
