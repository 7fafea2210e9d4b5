"""How good a set of predictions is."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwatch.scoring.bundle import POLARITIES

_BOOTSTRAP_SAMPLES = 1_000
_CALIBRATION_BINS = 15


class Estimate(msgspec.Struct):
    """A value with its 95% bootstrap interval."""

    value: float
    low: float
    high: float


class ClassScores(msgspec.Struct):
    precision: float
    recall: float
    f1: float
    rows: int


class Metrics(msgspec.Struct):
    accuracy: Estimate
    # Over the classes that have rows.
    macro_recall: Estimate
    # Each class counts by its rows.
    weighted_f1: float
    # On rows labelled negative or positive, whether the right one of the two was likelier.
    binary_accuracy: Estimate | None
    # The mean gap between confidence and accuracy, over bins of confidence.
    calibration_error: float
    classes: dict[str, ClassScores]
    # Rows are labels and columns are predictions.
    confusion: list[list[int]]


def measure(
    labels: NDArray[np.int64], probabilities: NDArray[np.float32], names: Sequence[str] = POLARITIES
) -> Metrics:
    size = len(names)
    predictions = probabilities.argmax(axis=1)
    confusion = np.bincount(labels * size + predictions, minlength=size * size).reshape(size, size)
    # Resampling rows only redraws the cells' counts, so the bootstrap's cost does not grow with the data.
    random = np.random.default_rng(0)
    redrawn = random.multinomial(len(labels), confusion.ravel() / len(labels), _BOOTSTRAP_SAMPLES)
    matrices = np.concatenate([confusion[None], redrawn.reshape(-1, size, size)])
    right, rows = matrices.diagonal(axis1=1, axis2=2), matrices.sum(axis=2)

    classes = {name: class_scores(labels == c, predictions == c) for c, name in enumerate(names)}
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(np.int64), _CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, (predictions == labels) - confidence)
    return Metrics(
        accuracy=_estimate(right.sum(axis=1) / len(labels)),
        macro_recall=_estimate((right / np.maximum(rows, 1)).sum(axis=1) / (rows > 0).sum(axis=1)),
        weighted_f1=sum(each.f1 * each.rows for each in classes.values()) / len(labels),
        binary_accuracy=_binary_accuracy(labels, probabilities, names, random),
        calibration_error=float(np.abs(gaps).sum() / len(labels)),
        classes=classes,
        confusion=confusion.tolist(),
    )


def _binary_accuracy(
    labels: NDArray[np.int64],
    probabilities: NDArray[np.float32],
    names: Sequence[str],
    random: np.random.Generator,
) -> Estimate | None:
    """With five classes, each side has two."""
    negative, positive = (
        np.array([name.endswith(side) for name in names]) for side in ("negative", "positive")
    )
    polar = (negative | positive)[labels]
    if not (count := int(polar.sum())):
        return None
    leans_positive = probabilities[polar] @ positive > probabilities[polar] @ negative
    share = float(np.mean(leans_positive == positive[labels[polar]]))
    return _estimate(np.append(share, random.binomial(count, share, _BOOTSTRAP_SAMPLES) / count))


def class_scores(actual: NDArray[np.bool_], predicted: NDArray[np.bool_]) -> ClassScores:
    right, rows, claimed = int((actual & predicted).sum()), int(actual.sum()), int(predicted.sum())
    return ClassScores(
        right / max(claimed, 1), right / max(rows, 1), 2 * right / max(rows + claimed, 1), rows
    )


def _estimate(value_then_samples: NDArray[np.float64]) -> Estimate:
    low, high = np.percentile(value_then_samples[1:], [2.5, 97.5])
    return Estimate(float(value_then_samples[0]), float(low), float(high))
