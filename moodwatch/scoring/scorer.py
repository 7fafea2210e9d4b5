"""Texts in, sentiments out."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from moodwatch.errors import MoodwatchError
from moodwatch.mention import KINDS, Kind
from moodwatch.scoring.bundle import SHIPPED_MODEL, Bundle
from moodwatch.scoring.default_model import DefaultModel
from moodwatch.scoring.runtime import CPU
from moodwatch.scoring.score import Pending, Score

if TYPE_CHECKING:
    from moodwatch.scoring.recipes.model import RecipeModel

__all__ = ["Score", "Scorer", "WordWeight"]


class WordWeight(msgspec.Struct, frozen=True):
    """How far a word moved the log-odds of positive against negative."""

    word: str
    weight: float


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
        self.manifest = bundle.manifest
        self.model_version: str = bundle.version
        # The numbers that the model takes from a mention's `features`.
        self.feature_names: tuple[str, ...] = ()
        self._model: DefaultModel | RecipeModel
        if bundle.manifest.recipe:
            # NLTK takes a while to import, and the default model has no use for it.
            from moodwatch.scoring.recipes import model as recipes

            self._model = recipes.RecipeModel(bundle, device, threads)
            self.feature_names = tuple(bundle.manifest.recipe.features)
        else:
            self._model = DefaultModel(bundle, device, threads)
        self.provider: str = self._model.provider
        # What was asked for, or what "auto" took.
        self.device = device if device != "auto" else "cpu" if self.provider == CPU else "cuda"

    def score(
        self,
        texts: Iterable[str],
        kind: Kind | Sequence[Kind] = "review",
        features: Sequence[Mapping[str, float] | None] | None = None,
    ) -> list[Score]:
        """One result per text, in order. `kind` is one kind for all, or one for each text. `features` has
        each text's numbers by name, for a model that takes some."""
        return self.start(texts, kind, features)()

    def start(
        self,
        texts: Iterable[str],
        kind: Kind | Sequence[Kind] = "review",
        features: Sequence[Mapping[str, float] | None] | None = None,
    ) -> Pending:
        """As `score`, but returns a function that gives the results. Other cores work on them meanwhile."""
        texts = _checked_texts(texts)
        kinds = _checked_kinds(kind, len(texts))
        if features is not None and len(features) != len(texts):
            raise ValueError(f"there are {len(texts)} texts and features for {len(features)}; give as many")
        return self._model.start(texts, kinds, features)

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
        return self._model.count_unknown_tokens(texts)


def _checked_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes):
        raise TypeError("texts must be a list of strings; for one text, call score([text])")
    texts = list(texts)
    if not all(map(isinstance, texts, repeat(str))):
        index, found = next((i, type(each)) for i, each in enumerate(texts) if not isinstance(each, str))
        raise TypeError(f'texts[{index}] is {found.__name__}, not str; use "" for a missing text')
    return texts


def _checked_kinds(kind: Kind | Sequence[Kind], texts: int) -> Kind | list[Kind]:
    """One kind, if all the texts have the same."""
    kinds = [kind] if isinstance(kind, str) else list(dict.fromkeys(kind))
    for each in kinds:
        if each not in KINDS:
            raise ValueError(f"kind is {each!r}; use 'review' or 'post'")
    if not isinstance(kind, str) and len(kind) != texts:
        raise ValueError(f"there are {texts} texts and {len(kind)} kinds; give one kind per text")
    return kinds[0] if len(kinds) == 1 else list(kind)  # type: ignore[arg-type]


def _log_odds(score: Score) -> float:
    # The floor keeps a missing or vanishing probability finite.
    return math.log(((score.positive or 0) + 1e-6) / ((score.negative or 0) + 1e-6))
