"""Reads a recipe's rows: two, three or five classes from a label, stars, a binned number or a lexicon."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files import FileOptions, Row
from moodwatch.ingest.files.known_columns import plain
from moodwatch.mention import star_sentiment
from moodwatch.scoring.bundle import POLARITIES, Polarity
from moodwatch.training.baselines import vader_probabilities
from moodwatch.training.datasets import DataSet, Example, Use, cell, label_cell, read_sets
from moodwatch.training.recipes.settings import Settings

CLASSES = {
    2: ("negative", "positive"),
    3: POLARITIES,
    5: ("very negative", *POLARITIES, "very positive"),
}
_SPELLINGS = {
    **{plain(name): name for name in CLASSES[5]},
    **{name[:3]: name for name in POLARITIES},
    "extremelynegative": "very negative",
    "extremelypositive": "very positive",
}
_NO_LABEL = "it has neither a label nor a rating (1 to 5); --label-from and --bins make one of a number"
# With fewer rows, a column could separate the classes by chance.
_MIN_ROWS_TO_SHOW_A_LEAK = 30

log = logging.getLogger(__name__)


def polarity(name: str) -> Polarity:
    return next(each for each in POLARITIES if name.endswith(each))


class LabelReader:
    """An example's label indexes CLASSES[settings.classes]."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._classes = settings, CLASSES[settings.classes]
        # The number that labels were made of, if any were.
        self._made_from: str | None = None
        self._neutral_rows = 0

    def read(self, paths: Sequence[Path], options: FileOptions, splits: Sequence[str]) -> list[DataSet]:
        settings = self._settings
        binned = (settings.label_from,) if settings.label_from and settings.bins else ()
        sets = read_sets(paths, options.for_features(settings.features + binned), splits, self._example)
        if not (sets := [data for data in sets if data.use in ("labels", "check")]):
            raise MoodwatchError("none of these sets has sentiment labels; name a set's own folder")
        for data in sets:
            self._settle_unlabelled(data)
        if self._neutral_rows:
            log.info("left out %s neutral rows, since there are two classes", f"{self._neutral_rows:,}")
        return sets

    def refuse_leak(self, examples: Sequence[Example]) -> None:
        """A label that was made of a number must not be learned from that number, under any name."""
        for name in self._settings.features if self._made_from else ():
            if plain(name) == plain(self._made_from or "") or _separates(examples, name):
                raise MoodwatchError(
                    f"the label is made from {self._made_from}, and the feature {name!r} gives it away, so "
                    f"the model would score almost 100% and learn nothing; drop --feature {name}"
                )

    def _example(self, row: Row, use: Use) -> Example | str | None:
        settings, mention = self._settings, row.mention
        numbers = mention.features or {}
        example = Example(mention.text if settings.text else "", mention.kind, subject=mention.subject)
        example.features = {name: numbers[name] for name in settings.features if name in numbers} or None
        example.topic = cell(row.columns, "topic") if settings.topics else None
        try:
            name = self._class_name(row) if use in ("labels", "check") else "neutral"
        except ValueError as error:
            return str(error)
        if name is None:
            return example if settings.lexicon_labels else _NO_LABEL
        return example if self._label(example, name) or use not in ("labels", "check") else None

    def _class_name(self, row: Row) -> str | None:
        settings, rating = self._settings, row.mention.rating
        if settings.label_from and settings.bins:
            if (number := (row.mention.features or {}).get(settings.label_from)) is None:
                raise ValueError(f"it has no number in {settings.label_from!r} to make a label of")
            self._made_from = repr(settings.label_from)
            return self._classes[bisect_left(settings.bins, number)]
        if settings.label_from:
            if (label := cell(row.columns, settings.label_from)) is None:
                raise ValueError(f"it has no label in {settings.label_from!r}")
        else:
            label = label_cell(row.columns)
        if label is not None and plain(label) not in _SPELLINGS:
            raise ValueError(
                f"its label is {label[:40]!r}; use {', '.join(self._classes)}, or --label-from with --bins"
            )
        name = None if label is None else _SPELLINGS[plain(label)]
        # A label outranks a rating. But "negative" may be one of three, and stars that agree say more.
        refines = settings.classes == 5 and not settings.label_from
        if rating is None or (name and not (refines and name == star_sentiment(rating))):
            return name
        if not 1 <= rating <= 5:
            raise ValueError(f"its rating is {rating}; it must be from 1 to 5 stars")
        self._made_from = "the rating"
        return CLASSES[5][int(rating - 0.5)] if settings.classes == 5 else star_sentiment(rating)

    def _label(self, example: Example, name: str) -> bool:
        """False for a neutral row where there is no such class."""
        name = name if name in self._classes else polarity(name)
        if name not in self._classes:
            self._neutral_rows += 1
            return False
        example.label = self._classes.index(name)
        return True

    def _settle_unlabelled(self, data: DataSet) -> None:
        """The lexicon labels a file that has no labels at all. It never fills the gaps among people's."""
        for split, examples in data.splits.items():
            labelled = [example for example in examples if example.label is not None]
            if not labelled and examples:
                log.info("%s has no labels for %s, so VADER's lexicon gives them", data.name, split)
                guesses = vader_probabilities([example.text for example in examples]).argmax(axis=1)
                labelled = [
                    e for e, guess in zip(examples, guesses, strict=True) if self._label(e, POLARITIES[guess])
                ]
            elif missing := len(examples) - len(labelled):
                log.warning("%s: %s rows have neither a label nor a rating", data.name, f"{missing:,}")
                data.bad_rows += missing
            data.splits[split] = labelled


def _separates(examples: Sequence[Example], feature: str) -> bool:
    """Whether each class has a range of the feature to itself."""
    by_class: dict[int | None, list[float]] = {}
    for example in examples:
        if example.features and feature in example.features:
            by_class.setdefault(example.label, []).append(example.features[feature])
    if len(by_class) < 2 or sum(map(len, by_class.values())) < _MIN_ROWS_TO_SHOW_A_LEAK:
        return False
    ranges = sorted((min(values), max(values)) for values in by_class.values())
    return all(lower[1] < upper[0] for lower, upper in pairwise(ranges))
