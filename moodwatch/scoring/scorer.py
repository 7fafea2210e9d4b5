"""Texts in, sentiments out."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwatch.errors import MoodwatchError
from moodwatch.mention import KINDS, SENTIMENTS, Kind, Sentiment
from moodwatch.scoring.bundle import GRAPH_FILE, POLARITIES, SHIPPED_MODEL, TOKENIZER_FILE, TOPICS, Bundle
from moodwatch.scoring.runtime import CPU, Runtime
from moodwatch.scoring.tokens import UNKNOWN, TextEncoder

# Enough texts to fill batches of one length; few enough to keep memory flat and share between threads.
_CPU_CHUNK_TEXTS = 2_048
_GPU_CHUNK_TEXTS = 16_384
# Cleaning holds the interpreter's lock for about a quarter of the work, so more threads only wait.
_MAX_DEFAULT_THREADS = 4
_KIND_NUMBERS = {kind: number for number, kind in enumerate(KINDS)}
_SENTIMENT_NAMES = np.array(SENTIMENTS, object)


class Score(msgspec.Struct, frozen=True, gc=False):
    """The probabilities are None only for an empty text. For another unscored text they are a guess."""

    sentiment: Sentiment
    negative: float | None
    neutral: float | None
    positive: float | None
    # Only the beginning and the end of the text were read.
    truncated: bool = False
    bug_report: bool = False
    feature_request: bool = False
    # From a recipe's model alone: its own class, such as "very negative", and the topic that it chose.
    label: str | None = None
    topic: str | None = None


class WordWeight(msgspec.Struct, frozen=True):
    """How far a word moved the log-odds of positive against negative."""

    word: str
    weight: float


_EMPTY = Score("unscored", None, None, None)


class Scorer:
    """Scores texts with a model folder, by default the shipped one. Threads can share one scorer."""

    def __init__(
        self,
        model: str | os.PathLike[str] | Bundle | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        if threads is not None and threads < 1:
            raise MoodwatchError(f"threads is {threads}; it must be at least 1")
        bundle = model if isinstance(model, Bundle) else Bundle.read(Path(model or SHIPPED_MODEL))
        self._threads = threads or min(os.cpu_count() or 1, _MAX_DEFAULT_THREADS)
        self.manifest = bundle.manifest
        self.model_version: str = bundle.version
        # The numbers that the model takes from a mention's `features`.
        self.feature_names: tuple[str, ...] = ()
        self._recipe_model = None
        if bundle.manifest.recipe:
            # NLTK takes a while to import, and the default model has no use for it.
            from moodwatch.scoring.recipes.model import RecipeModel

            self._recipe_model = RecipeModel(bundle, device)
            self.feature_names = tuple(bundle.manifest.recipe.features)
            self.provider: str = self._recipe_model.provider
            return
        self._runtime = Runtime(bundle.files[GRAPH_FILE], device)
        self._encoder = TextEncoder(bundle.files[TOKENIZER_FILE].decode(), bundle.manifest.preparation)
        self._language_weights = bundle.language_weights
        self.provider = self._runtime.provider

    def score(
        self,
        texts: Iterable[str],
        kind: Kind | Sequence[Kind] = "review",
        features: Sequence[Mapping[str, float] | None] | None = None,
    ) -> list[Score]:
        """One result per text, in order. `kind` is one kind for all, or one for each text. `features` has
        each text's numbers by name, for a model that takes some."""
        keys = _paired(texts, kind)
        if features is not None and len(features) != len(keys):
            raise ValueError(f"there are {len(keys)} texts and features for {len(features)}; give as many")
        if self._recipe_model:
            texts, numbers = [text for text, _ in keys], features or [None] * len(keys)
            return [Score(*each) for each in self._recipe_model.score_fields(texts, numbers, self._threads)]
        scores = dict.fromkeys(keys, _EMPTY)
        distinct = [key for key in scores if key[0] and not key[0].isspace()]
        size = _CPU_CHUNK_TEXTS if self.provider == CPU else _GPU_CHUNK_TEXTS
        chunks = [distinct[start : start + size] for start in range(0, len(distinct), size)]
        if len(chunks) > 1 and self._threads > 1:
            with ThreadPoolExecutor(self._threads) as pool:
                results = list(pool.map(self._score_chunk, chunks))
        else:
            results = [self._score_chunk(chunk) for chunk in chunks]
        scores.update(zip(distinct, chain.from_iterable(results), strict=True))
        return [scores[key] for key in keys]

    def explain(
        self, text: str, kind: Kind = "review", limit: int = 5, features: Mapping[str, float] | None = None
    ) -> list[WordWeight]:
        """The words that weighed most, heaviest first, found by scoring the text without each in turn."""
        words = text.split()
        half = self.manifest.preparation.max_tokens // 2
        if len(words) > 2 * half:
            words = words[:half] + words[-half:]
        without_each = [" ".join(words[:index] + words[index + 1 :]) for index in range(len(words))]
        whole, *others = self.score([text, *without_each], kind, [features] * (len(words) + 1))
        if whole.sentiment == "unscored":
            return []
        weights = [
            WordWeight(word, round(_log_odds(whole) - _log_odds(other), 3))
            for word, other in zip(words, others, strict=True)
        ]
        return sorted(weights, key=lambda entry: -abs(entry.weight))[:limit]

    def count_unknown_tokens(self, texts: Sequence[str]) -> tuple[int, int]:
        """How many tokens are unknown, or the rest of a word that had to be split; and how many in all."""
        if self._recipe_model:
            return self._recipe_model.count_unknown_words(texts)
        tokens = self._encoder.encode(texts)
        return int(self._is_unknown[tokens.ids].sum()), int(tokens.lengths.sum())

    @cached_property
    def _is_unknown(self) -> NDArray[np.bool_]:
        vocabulary = self._encoder.tokenizer.get_vocab()
        ids = [number for token, number in vocabulary.items() if token == UNKNOWN or token.startswith("##")]
        return np.isin(np.arange(len(vocabulary)), ids)

    def _score_chunk(self, keys: list[tuple[str, int]]) -> list[Score]:
        texts, kinds = zip(*keys, strict=True)
        tokens = self._encoder.encode(texts)
        output = self._runtime.run(tokens, np.array(kinds, np.int32))

        classes, topics = self.manifest.classes, self.manifest.topics
        probabilities = np.zeros((len(POLARITIES), len(texts)), np.float32)
        for column, polarity in enumerate(classes.values()):
            probabilities[POLARITIES.index(polarity)] += output[:, column]
        readable = (tokens.lengths > 0) & (tokens.sums(self._language_weights) <= 0)
        sentiments = np.where(readable, probabilities.argmax(axis=0), SENTIMENTS.index("unscored"))
        tags = np.zeros((len(TOPICS), len(texts)), np.bool_)
        for column, topic in enumerate(topics, len(classes)):
            tags[TOPICS.index(topic)] = readable & (output[:, column] > 0.5)
        fields = (_SENTIMENT_NAMES[sentiments], *probabilities, tokens.truncated, *tags)
        return list(map(Score, *(field.tolist() for field in fields)))


def _paired(texts: Iterable[str], kind: Kind | Sequence[Kind]) -> list[tuple[str, int]]:
    if isinstance(texts, str | bytes):
        raise TypeError("texts must be a list of strings; for one text, call score([text])")
    texts = list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f'texts[{index}] is {type(text).__name__}, not str; use "" for a missing text')
    try:
        if isinstance(kind, str):
            numbers = [_KIND_NUMBERS[kind]] * len(texts)
        else:
            numbers = [_KIND_NUMBERS[each] for each in kind]
    except KeyError as error:
        raise ValueError(f"kind is {error}; use 'review' or 'post'") from None
    if len(numbers) != len(texts):
        raise ValueError(f"there are {len(texts)} texts and {len(numbers)} kinds; give one kind per text")
    return list(zip(texts, numbers, strict=True))


def _log_odds(score: Score) -> float:
    # The floor keeps a missing or vanishing probability finite.
    return math.log(((score.positive or 0) + 1e-6) / ((score.negative or 0) + 1e-6))
