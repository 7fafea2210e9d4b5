"""Runs a recipe's model folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwatch.scoring.bundle import (
    ENCODER_FILE,
    GRAPH_FILE,
    POLARITIES,
    TOKENIZER_FILE,
    TOPICS,
    WORDS_FILE,
    Bundle,
)
from moodwatch.scoring.recipes.encoder import FrozenEncoder
from moodwatch.scoring.recipes.reading import Numbers, Reader, never_empty
from moodwatch.scoring.recipes.words import Tables, WordReader
from moodwatch.scoring.runtime import BATCH_TOKENS, CPU, batches_by_length, cores_to_use, open_session
from moodwatch.scoring.score import Pending, Score

_CHUNK_TEXTS = 2_048
# An encoder's vectors take kilobytes a word.
_ENCODER_CHUNK_TEXTS = 256
# Attention's memory grows with the square of a text's length.
_MAX_BATCH_WORDS = 16_384
# With fewer of its words known, a text is most likely in another language.
_MIN_KNOWN_SHARE = 0.5


@dataclass(frozen=True)
class Prediction:
    classes: NDArray[np.float32]  # (text, class)
    topics: NDArray[np.float32]  # (text, topic)
    readable: list[bool]
    truncated: list[bool]


class RecipeModel:
    def __init__(self, bundle: Bundle, device: str, threads: int | None = None) -> None:
        assert bundle.manifest.recipe
        self._classes, self._recipe = bundle.manifest.classes, bundle.manifest.recipe
        self._reads_text = "tokens" in self._recipe.inputs or "subwords" in self._recipe.inputs
        self._session = open_session(bundle.files[GRAPH_FILE], device)
        tables = msgspec.json.decode(bundle.files[WORDS_FILE], type=Tables)
        self._words = WordReader(bundle.manifest.preparation, tables)
        self._reader = Reader(self._recipe, tables)
        self._encoder = None
        if "vectors" in self._recipe.inputs:
            tokenizer_json = bundle.files[TOKENIZER_FILE].decode()
            self._encoder = FrozenEncoder(bundle.files[ENCODER_FILE], tokenizer_json, device)
        self.provider: str = self._session.get_providers()[0]
        self._threads = cores_to_use(threads, CPU)

    def start(self, texts: list[str], _kinds: object, numbers: Sequence[Numbers] | None) -> Pending:
        return lambda: list(starmap(Score, self._score_fields(texts, numbers or [None] * len(texts))))

    def _score_fields(self, texts: Sequence[str], numbers: Sequence[Numbers]) -> Iterator[tuple[Any, ...]]:
        prediction = self.predict(texts, numbers, self._threads)
        names, topics = list(self._classes), self._recipe.topics
        by_polarity = prediction.classes @ np.equal.outer(list(self._classes.values()), POLARITIES)
        for row, probabilities in enumerate(by_polarity.tolist()):
            if prediction.readable[row]:
                sentiment = POLARITIES[probabilities.index(max(probabilities))]
                topic = topics[prediction.topics[row].argmax()] if topics else None
                label = names[prediction.classes[row].argmax()]
                tags = (topic == tag for tag in TOPICS)
                yield sentiment, *probabilities, prediction.truncated[row], *tags, label, topic
            elif texts[row].strip():
                yield "unscored", *probabilities, prediction.truncated[row]
            else:
                yield "unscored", None, None, None

    def predict(self, texts: Sequence[str], numbers: Sequence[Numbers], threads: int = 1) -> Prediction:
        classes = len(self._classes)
        if self._recipe.features:
            numbers = list(map(self._under_own_names, numbers))
        output = np.empty((len(texts), classes + len(self._recipe.topics)), np.float32)
        readable: list[bool] = []
        truncated: list[bool] = []
        size = _ENCODER_CHUNK_TEXTS if self._encoder else _CHUNK_TEXTS
        for start in range(0, len(texts), size):
            chunk = slice(start, start + size)
            read = [self._words.read(text if self._reads_text else "") for text in texts[chunk]]
            words = [each for each, _ in read]
            truncated += [cut for _, cut in read]
            readable += map(self._is_readable, words, numbers[chunk])
            self._run(words, numbers[chunk], threads, output[chunk])
        return Prediction(output[:, :classes], output[:, classes:], readable, truncated)

    def count_unknown_tokens(self, texts: Sequence[str]) -> tuple[int, int]:
        words = [word for text in texts if self._reads_text for word in self._words.read(text)[0]]
        return sum(word not in self._reader.ids for word in words), len(words)

    def _run(
        self, words: list[list[str]], numbers: Sequence[Numbers], threads: int, output: NDArray[np.float32]
    ) -> None:
        reading = self._reader.read(words, numbers)
        if self._encoder:
            reading.by_word["vectors"] = self._encoder.vectors(never_empty(words), threads)
        for rows in batches_by_length(reading.lengths, min(BATCH_TOKENS[self.provider], _MAX_BATCH_WORDS)):
            [output[rows]] = self._session.run(None, reading.batch(rows))

    def _under_own_names(self, numbers: Numbers) -> Numbers:
        """As in a file's header, case, spaces and punctuation do not matter."""
        if not numbers or numbers.keys() >= self._recipe.features.keys():
            return numbers
        others = {_letters(name): each for name, each in numbers.items() if name not in self._recipe.features}
        return {
            name: others[_letters(name)] for name in self._recipe.features if _letters(name) in others
        } | {**numbers}

    def _is_readable(self, words: list[str], numbers: Numbers) -> bool:
        if numbers and any(numbers.get(name) is not None for name in self._recipe.features):
            return True
        # Emoji and marks belong to no language, so they count only where there is nothing else.
        counted = [word for word in words if word[0].isalpha()] or words
        known = sum(word in self._reader.ids for word in counted)
        return known > 0 and known >= _MIN_KNOWN_SHARE * len(counted)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
