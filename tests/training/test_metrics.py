import numpy as np
import pytest
from sklearn import metrics as reference

from moodwatch.training.metrics import measure


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    labels = random.choice(3, 2_000, p=[0.3, 0.1, 0.6])
    probabilities = np.array([random.dirichlet(1 + np.eye(3)[label]) for label in labels])
    predictions, measured = probabilities.argmax(axis=1), measure(labels, probabilities)

    assert measured.accuracy.value == pytest.approx(reference.accuracy_score(labels, predictions))
    assert measured.macro_recall.value == pytest.approx(
        reference.balanced_accuracy_score(labels, predictions)
    )
    assert measured.confusion == reference.confusion_matrix(labels, predictions).tolist()
    ours = [[each.precision, each.recall, each.f1, each.rows] for each in measured.classes.values()]
    assert np.transpose(ours) == pytest.approx(
        np.array(reference.precision_recall_fscore_support(labels, predictions))
    )
    standard_error = np.sqrt(measured.accuracy.value * (1 - measured.accuracy.value) / len(labels))
    assert measured.accuracy.high - measured.accuracy.low == pytest.approx(3.92 * standard_error, rel=0.1)


def test_binary_accuracy_ignores_neutral_rows_and_the_neutral_probability():
    probabilities = np.array([[0.3, 0.6, 0.1], [0.9, 0.05, 0.05], [0.6, 0.1, 0.3]])
    assert measure(np.array([0, 1, 2]), probabilities).binary_accuracy.value == 0.5
    assert measure(np.array([1]), probabilities[:1]).binary_accuracy is None


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    measured = measure(np.array([0] * 6 + [2] * 4), np.array([[0.9, 0.0, 0.1]] * 10))
    assert measured.calibration_error == pytest.approx(0.3)
    assert measured.macro_recall.value == 0.5
