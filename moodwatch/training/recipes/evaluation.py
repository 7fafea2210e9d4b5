"""Scores a recipe's model on its own classes and topics, beside the majority class and TF-IDF."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from moodwatch.ingest.files import FileOptions
from moodwatch.scoring.bundle import Bundle
from moodwatch.scoring.recipes.model import RecipeModel
from moodwatch.training.baselines import TfidfBaselines
from moodwatch.training.corpus import Floats
from moodwatch.training.datasets import DataSet, Example, training_examples
from moodwatch.training.evaluation import MAJORITY, MODEL, SetReport, sets_to_score
from moodwatch.training.metrics import measure
from moodwatch.training.recipes.labels import CLASSES, LabelReader
from moodwatch.training.recipes.trained import settings_of


def read_evaluation_sets(
    bundle: Bundle, paths: Sequence[Path], options: FileOptions, splits: Sequence[str]
) -> list[DataSet]:
    """Labelled as they were for training, but never by the lexicon, which cannot judge its own pupil."""
    return LabelReader(replace(settings_of(bundle.manifest), lexicon_labels=False)).read(
        paths, options, splits
    )


def evaluate_recipe(
    bundle: Bundle, device: str, sets: Sequence[DataSet], split: str, baselines: bool = True
) -> list[SetReport]:
    """A report for each set, and a second for its topics."""
    manifest, scored_sets = bundle.manifest, sets_to_score(sets, split)
    assert manifest.recipe
    model, classes = RecipeModel(bundle, device), CLASSES[settings_of(manifest).classes]
    train = training_examples(sets) if baselines else []
    every_topic = {
        example.topic for data in sets for examples in data.splits.values() for example in examples
    }
    topics = sorted({*manifest.recipe.topics, *filter(None, every_topic)}) if manifest.recipe.topics else []
    sentiment = _Head(classes, list(manifest.classes), lambda e: classes[e.label or 0], train)
    topic = _Head(topics, manifest.recipe.topics, lambda e: e.topic, train) if topics else None

    reports = []
    for data in scored_sets:
        examples = data[split]
        prediction = model.predict([e.text for e in examples], [e.features for e in examples])
        unscored = 1 - float(np.mean(prediction.readable))
        reports.append(sentiment.report(data.name, examples, prediction.classes, unscored))
        if topic and any(example.topic for example in examples):
            reports.append(topic.report(f"{data.name}-topics", examples, prediction.topics, unscored))
    return reports


class _Head:
    """`names` are all the answers there are, and `learned` those that the model has a column for."""

    def __init__(
        self,
        names: Sequence[str],
        learned: Sequence[str],
        answer: Callable[[Example], str | None],
        train: Sequence[Example],
    ) -> None:
        self._names, self._answer = names, answer
        self._columns = [names.index(name) for name in learned]
        rows, labels = self._labels(train)
        self._counts = Counter(labels)
        texts = [train[row].text for row in rows]
        has_text = len(self._counts) > 1 and any(map(str.strip, texts))
        self._tfidf = TfidfBaselines(texts, labels, len(names), balanced=False) if has_text else None

    def report(self, name: str, examples: Sequence[Example], output: Floats, unscored: float) -> SetReport:
        rows, labels = self._labels(examples)
        methods = {MODEL: np.zeros((len(rows), len(self._names)), np.float32)}
        methods[MODEL][:, self._columns] = output[rows]
        if self._counts:
            shares = [self._counts[label] / self._counts.total() for label in range(len(self._names))]
            methods[MAJORITY] = np.tile(np.array(shares, np.float32), (len(rows), 1))
        if self._tfidf:
            methods |= self._tfidf.probabilities([examples[row].text for row in rows])
        scores = {method: measure(np.array(labels), each, self._names) for method, each in methods.items()}
        return SetReport(name, len(rows), unscored, methods=scores)

    def _labels(self, examples: Sequence[Example]) -> tuple[list[int], list[int]]:
        """The rows that have an answer, and its number."""
        answers = {row: answer for row, example in enumerate(examples) if (answer := self._answer(example))}
        return list(answers), [self._names.index(answer) for answer in answers.values()]
