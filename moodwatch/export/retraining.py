"""Joins training to export: fine-tune the promoted model, and promote the result if it is better."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch

from moodwatch.errors import MoodwatchError
from moodwatch.export.exporter import export
from moodwatch.scoring.scorer import Scorer
from moodwatch.store import models
from moodwatch.store.database import Store
from moodwatch.stream.promoted import promoted_bundle
from moodwatch.training.comparison import Comparison, compare
from moodwatch.training.datasets import DataSet, Example
from moodwatch.training.feedback import TooLittleDataError, hold_out_newest, readable, store_examples
from moodwatch.training.recipe import Recipe
from moodwatch.training.run import train
from moodwatch.training.trained import require_default_network

log = logging.getLogger(__name__)


class Result(msgspec.Struct, frozen=True):
    outcome: models.RetrainOutcome
    message: str
    candidate: str | None = None
    comparison: Comparison | None = None


def retrain(store: Store, more_examples: Sequence[Example], recipe: Recipe, device: str) -> Result:
    with store.reading() as connection:
        started_under = models.promotion_stack(connection)[0]
    start = promoted_bundle(store)
    require_default_network(start)
    current = Scorer(start, "cpu")
    fair, mistakes = store_examples(store)
    try:
        learned, held_out = hold_out_newest(
            readable([*fair, *more_examples], current), readable(mistakes, current)
        )
    except TooLittleDataError as error:
        return Result("too-little-data", f"Kept model {start.version}: {error}.")

    log.info("fine-tuning model %s; the %s newest texts are held out", start.version, f"{len(held_out):,}")
    # Batches this small gain little from more threads, which stall badly beside a busy worker.
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory(prefix="moodwatch-retrain-") as folder:
        feedback = DataSet("feedback", splits={"train": learned})
        candidate, _ = export(train([feedback], Path(folder), recipe, start=start, device=device))
    comparison = compare(current, Scorer(candidate, "cpu"), held_out)

    with store.writing() as connection:
        if models.promotion_stack(connection)[0] != started_under:
            raise MoodwatchError(
                "another model was promoted during retraining; run it again to start from that"
            )
        note = f"retrained from {start.version}: {comparison}"
        models.add_model(connection, candidate.version, candidate.contents(), note)
        if comparison.is_better:
            models.promote(connection, candidate.version)
    if comparison.is_better:
        return Result(
            "promoted", f"Promoted model {candidate.version}: {comparison}.", candidate.version, comparison
        )
    message = (
        f"Kept model {start.version}. Candidate {candidate.version} is not clearly better: {comparison}."
    )
    return Result("not-better", message, candidate.version, comparison)
