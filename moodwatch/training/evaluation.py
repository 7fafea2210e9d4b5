"""Scores a model on labelled sets, beside baselines that are fitted to the sets' training splits."""

import logging
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from moodwatch.errors import MoodwatchError
from moodwatch.mention import KINDS, Kind
from moodwatch.scoring.bundle import POLARITIES, TOPICS
from moodwatch.scoring.scorer import Score, Scorer
from moodwatch.training.baselines import TfidfBaselines, vader_probabilities
from moodwatch.training.corpus import Floats
from moodwatch.training.datasets import DataSet, Example, Use, held_out_keys, text_key
from moodwatch.training.metrics import ClassScores, Metrics, class_scores, measure
from moodwatch.training.topics import linear_topic_logits

MODEL = "model"
MAJORITY = "Majority class"
VADER = "VADER"
_LINEAR_TOPICS = "TF-IDF, logistic regression"

log = logging.getLogger(__name__)


class SetReport(msgspec.Struct, omit_defaults=True):
    name: str
    rows: int
    # The share that the model turned away as unreadable. Their guesses still count in the scores.
    unscored: float
    unscored_by_language: dict[str, float] = {}
    methods: dict[str, Metrics] = {}
    # By topic, then by method.
    topics: dict[str, dict[str, ClassScores]] = {}


def sets_to_score(sets: Sequence[DataSet], split: str) -> list[DataSet]:
    scored_sets = [data for data in sets if data[split] and data.use != "text"]
    if not scored_sets:
        raise MoodwatchError(f"there is no {split} split to score; name a file, or choose another --split")
    return scored_sets


def evaluate(scorer: Scorer, sets: Sequence[DataSet], split: str, baselines: bool = True) -> list[SetReport]:
    scored_sets = sets_to_score(sets, split)
    held_out = held_out_keys(sets) if baselines else set()

    def training_rows(use: Use) -> list[Example]:
        found = (example for data in sets if baselines and data.use == use for example in data["train"])
        return [example for example in found if text_key(example.text) not in held_out]

    fitted, topic_rows = dict(_fit_baselines(training_rows("labels"))), training_rows("topics")
    reports = []
    for data in scored_sets:
        examples = data[split]
        scores = scorer.score([e.text for e in examples], [e.kind for e in examples])
        report = SetReport(data.name, len(scores), _unscored(scores))
        if data.use == "topics":
            report.topics = _topic_scores(examples, scores, topic_rows)
        elif data.use == "foreign":
            report.unscored_by_language = {
                language: _unscored([s for s, e in zip(scores, examples, strict=True) if e.lang == language])
                for language in sorted({example.lang for example in examples if example.lang})
            }
        else:
            methods = {
                MODEL: np.array([[getattr(s, name) for name in POLARITIES] for s in scores], np.float32)
            }
            methods |= _baseline_probabilities(examples, fitted) if baselines else {}
            labels = np.array([example.label for example in examples])
            report.methods = {name: measure(labels, probabilities) for name, probabilities in methods.items()}
        reports.append(report)
    return reports


def _unscored(scores: list[Score]) -> float:
    return float(np.mean([score.sentiment == "unscored" for score in scores]))


def _fit_baselines(examples: list[Example]) -> Iterator[tuple[Kind, TfidfBaselines]]:
    for kind in KINDS:
        of_kind = [example for example in examples if example.kind == kind]
        if len({example.label for example in of_kind}) > 1:
            log.info("fitting the baselines to %s %ss", f"{len(of_kind):,}", kind)
            texts, labels = [e.text for e in of_kind], [e.label or 0 for e in of_kind]
            # Like the model, they take a post's classes as equally likely.
            yield kind, TfidfBaselines(texts, labels, len(POLARITIES), balanced=kind == "post")


def _baseline_probabilities(examples: list[Example], fitted: dict[Kind, TfidfBaselines]) -> dict[str, Floats]:
    results = {VADER: vader_probabilities([example.text for example in examples])}
    kinds = {example.kind for example in examples}
    for kind in kinds if kinds <= fitted.keys() else ():
        rows = [row for row, example in enumerate(examples) if example.kind == kind]
        for name, probabilities in fitted[kind].probabilities([examples[row].text for row in rows]).items():
            results.setdefault(name, np.zeros_like(results[VADER]))[rows] = probabilities
    return results


def _topic_scores(
    examples: list[Example], scores: list[Score], training_rows: list[Example]
) -> dict[str, dict[str, ClassScores]]:
    actual = np.array([example.topics for example in examples])
    methods = {MODEL: np.array([[getattr(score, topic) for topic in TOPICS] for score in scores])}
    if training_rows:
        methods[_LINEAR_TOPICS] = linear_topic_logits(training_rows, [e.text for e in examples]) > 0
    return {
        topic: {name: class_scores(actual[:, column], flags[:, column]) for name, flags in methods.items()}
        for column, topic in enumerate(TOPICS)
    }
