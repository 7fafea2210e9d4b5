"""The recipes by name, and their settings from a user's words."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import msgspec

from moodwatch.errors import MoodwatchError
from moodwatch.scoring.recipes.encoder import MAX_PIECES
from moodwatch.training.recipes.deep_multiclass_lstm import DeepMulticlassLstm
from moodwatch.training.recipes.hierarchical_attention import HierarchicalAttention
from moodwatch.training.recipes.imdb_lstm import ImdbLstm
from moodwatch.training.recipes.labels import CLASSES
from moodwatch.training.recipes.pooled_lstm import PooledLstm
from moodwatch.training.recipes.settings import Settings
from moodwatch.training.recipes.stacked_attention import StackedAttention
from moodwatch.training.recipes.tfidf_positional_lstm import TfidfPositionalLstm

RECIPES: dict[str, type[Settings]] = {
    recipe.name: recipe
    for recipe in (
        ImdbLstm,
        TfidfPositionalLstm,
        HierarchicalAttention,
        StackedAttention,
        DeepMulticlassLstm,
        PooledLstm,
    )
}


def configure(name: str, changes: Mapping[str, Any]) -> Settings:
    """A value may be text, as on a command line: a list is then separated by commas, and "none" is none."""
    if name not in RECIPES:
        raise MoodwatchError(f"there is no recipe {name!r}; choose one of {', '.join(RECIPES)}")
    defaults = msgspec.structs.asdict(RECIPES[name]())
    values = {}
    for setting, value in changes.items():
        if setting not in defaults:
            raise MoodwatchError(f"{name} has no setting {setting!r}; it has {', '.join(sorted(defaults))}")
        if isinstance(value, str) and isinstance(defaults[setting], tuple):
            value = [item.strip() for item in value.split(",") if item.strip() not in ("", "none")]
        values[setting] = None if value == "none" else value
    if bins := values.get("bins"):
        values.setdefault("classes", len(bins) + 1 if len(bins) + 1 in CLASSES else 3)
    try:
        settings = msgspec.convert(values, RECIPES[name], strict=False)
    except msgspec.ValidationError as error:
        raise MoodwatchError(f"a setting of {name} is wrong: {error}") from error
    if problem := _problem(settings):
        raise MoodwatchError(problem)
    return settings


def _problem(settings: Settings) -> str | None:
    bins = settings.bins
    if bins and not settings.label_from:
        return "--bins needs --label-from, the column of the number to bin"
    if bins and (len(bins) != settings.classes - 1 or not all(low < high for low, high in pairwise(bins))):
        return "--bins must be 1, 2 or 4 rising numbers, one fewer than the classes, such as 50,75"
    if not settings.text and settings.inputs():
        return f"{settings.name} needs text; {DeepMulticlassLstm.name} learns from numbers alone"
    if not settings.text and (settings.adversarial or not settings.features):
        return "without text, name columns of numbers with --feature, and leave adversarial at 0"
    if settings.frozen_encoder() and settings.max_tokens > MAX_PIECES:
        return f"max_tokens is {settings.max_tokens}, and an encoder reads at most {MAX_PIECES}"
    return None
