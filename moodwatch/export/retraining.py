"""Joins training to export: fine-tune a model, and promote the result if it is better."""

import logging
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import msgspec
import torch

from moodwatch.errors import MoodwatchError
from moodwatch.export.exporter import export
from moodwatch.scoring.bundle import Bundle
from moodwatch.scoring.scorer import Scorer
from moodwatch.store import models
from moodwatch.store.database import Store
from moodwatch.stream.promoted import promoted_bundle, stored_bundle
from moodwatch.training.comparison import Comparison, compare
from moodwatch.training.datasets import DataSet, Example
from moodwatch.training.feedback import TooLittleDataError, divide, store_labels
from moodwatch.training.recipe import Recipe
from moodwatch.training.run import train
from moodwatch.training.trained import require_default_network

# In a retrained model's record of training: the files that it learned from, besides the store.
_FILES = "retrained_on_files"

log = logging.getLogger(__name__)


class Result(msgspec.Struct, frozen=True):
    outcome: models.RetrainOutcome
    message: str
    candidate: str | None = None
    comparison: Comparison | None = None


def retrain(store: Store, files: Mapping[str, Sequence[Example]], recipe: Recipe, device: str) -> Result:
    """`files` has more examples, by the full path of their file."""
    with store.reading() as connection:
        started_under = models.promotion_stack(connection)[0]
    promoted = promoted_bundle(store)
    require_default_network(promoted)
    current = Scorer(promoted, "cpu")
    labels = store_labels(store)
    labels.picked.extend(example for examples in files.values() for example in examples)
    try:
        learned, held_out = divide(labels, current)
    except TooLittleDataError as error:
        return Result("too-little-data", f"Kept model {promoted.version}: {error}.")

    start = starting_point(store, promoted, files)
    log.info("fine-tuning model %s; the %s newest texts are held out", start.version, f"{len(held_out):,}")
    # Batches this small gain little from more threads, which stall badly beside a busy worker.
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory(prefix="moodwatch-retrain-") as folder:
        feedback = DataSet("feedback", splits={"train": learned})
        trained = train([feedback], Path(folder), recipe, start=start, device=device)
    trained.manifest.training[_FILES] = sorted(files)
    candidate, _ = export(trained)
    comparison = compare(current, Scorer(candidate, "cpu"), held_out)

    with store.writing() as connection:
        if models.promotion_stack(connection)[0] != started_under:
            raise MoodwatchError(
                "another model was promoted during retraining; run it again to start from that"
            )
        note = f"retrained from {start.version}: {comparison}"
        # The same data gives the same model again.
        if candidate.version != promoted.version:
            models.add_model(connection, candidate.version, candidate.contents(), note)
        if comparison.is_better:
            models.promote(connection, candidate.version)
    if comparison.is_better:
        return Result(
            "promoted", f"Promoted model {candidate.version}: {comparison}.", candidate.version, comparison
        )
    if candidate.version == promoted.version:
        message = f"Kept model {promoted.version}: it has already learned from these texts."
        return Result("not-better", message, candidate.version, comparison)
    message = (
        f"Kept model {promoted.version}. Candidate {candidate.version} is not clearly better: {comparison}."
    )
    return Result("not-better", message, candidate.version, comparison)


def starting_point(store: Store, model: Bundle, files: Collection[str]) -> Bundle:
    """The model as it was before any retrainings whose data this one has too.

    Each fine-tuning costs a little on general text, so a weekly job must not build on its own results.
    """
    shipped = stored_bundle(store, None)
    with store.reading() as connection:
        stored = {row.version for row in models.list_models(connection)}
    while _FILES in (record := model.manifest.training) and set(record[_FILES]) <= set(files):
        if record["started_from"] == shipped.version:
            return shipped
        if record["started_from"] not in stored:
            break
        model = stored_bundle(store, record["started_from"])
    return model
