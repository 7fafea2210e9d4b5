"""SMOTE, for training rows alone. It blends neighbouring vectors, so it needs each row as a vector."""

import numpy as np
from imblearn.over_sampling import SMOTE
from numpy.typing import NDArray

from moodwatch.scoring.recipes.reading import Reading
from moodwatch.training.recipes.tasks import NO_TARGET, Labelled

_NEIGHBOURS = 5


def as_rows(name: str, vectors: NDArray[np.float32], targets: NDArray[np.int64]) -> Labelled:
    """Rows whose only input, `name`, is a vector."""
    return Labelled(
        Reading(np.ones(len(vectors), np.int32), np.arange(len(vectors)), {}, {name: vectors}), targets
    )


def with_synthetic_rows(rows: Labelled, seed: int) -> Labelled:
    """Fills each class up to the size of the largest. A class of one row has nothing to blend."""
    [(name, vectors)], labels = rows.reading.by_text.items(), rows.targets[:, 0]
    counts = np.bincount(labels)
    rare = np.flatnonzero((counts > 1) & (counts < counts.max()))
    if not len(rare):
        return rows
    smote = SMOTE(
        sampling_strategy=dict.fromkeys(rare.tolist(), int(counts.max())),
        k_neighbors=min(_NEIGHBOURS, int(counts[rare].min()) - 1),
        random_state=seed % 2**32,
    )
    vectors, labels = smote.fit_resample(vectors, labels)
    # The real rows come first, and only they have topics.
    targets = np.full((len(labels), rows.targets.shape[1]), NO_TARGET)
    targets[: len(rows.targets)], targets[:, 0] = rows.targets, labels
    return as_rows(name, vectors, targets)
