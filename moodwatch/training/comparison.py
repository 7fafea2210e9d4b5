"""Whether a candidate beats the current model by more than noise."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from moodwatch.scoring.bundle import POLARITIES
from moodwatch.scoring.scorer import Scorer
from moodwatch.training.datasets import Example
from moodwatch.training.metrics import class_scores

# A nightly job tries often, so a lucky draw must be rare.
MAX_P_VALUE = 0.01
# Where nearly all is praise, a model could gain accuracy by missing the complaints that alerts are for.
MAX_NEGATIVE_F1_LOSS = 0.01


class Comparison(msgspec.Struct, frozen=True):
    held_out: int
    current_accuracy: float
    candidate_accuracy: float
    current_negative_f1: float
    candidate_negative_f1: float
    # McNemar's exact test, one-sided: the chance of so many more wins if the two were equally good.
    p_value: float

    @property
    def is_better(self) -> bool:
        keeps_complaints = self.candidate_negative_f1 >= self.current_negative_f1 - MAX_NEGATIVE_F1_LOSS
        return self.p_value <= MAX_P_VALUE and keeps_complaints

    def __str__(self) -> str:
        return (
            f"on the {self.held_out:,} newest texts, accuracy went from {self.current_accuracy:.1%} to "
            f"{self.candidate_accuracy:.1%} (p = {self.p_value:.2g}) and F1 of negatives from "
            f"{self.current_negative_f1:.1%} to {self.candidate_negative_f1:.1%}"
        )


def compare(current: Scorer, candidate: Scorer, held_out: Sequence[Example]) -> Comparison:
    labels = np.array([POLARITIES[example.label or 0] for example in held_out])
    before, after = sentiments(current, held_out), sentiments(candidate, held_out)
    was_right, is_right = before == labels, after == labels
    wins, losses = int((is_right & ~was_right).sum()), int((was_right & ~is_right).sum())
    return Comparison(
        len(labels),
        float(was_right.mean()),
        float(is_right.mean()),
        class_scores(labels == "negative", before == "negative").f1,
        class_scores(labels == "negative", after == "negative").f1,
        float(binomtest(wins, wins + losses, alternative="greater").pvalue) if wins else 1.0,
    )


def sentiments(scorer: Scorer, examples: Sequence[Example]) -> NDArray[np.str_]:
    scores = scorer.score([example.text for example in examples], [example.kind for example in examples])
    return np.array([score.sentiment for score in scores])
