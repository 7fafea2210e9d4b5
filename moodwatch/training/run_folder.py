"""The folder that a training run works in, and the result that it leaves there."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from moodwatch.errors import MoodwatchError

CHECKPOINT_FILE = "checkpoint.pt"
RESULT_FILE = "trained.safetensors"
_MIN_TRAINING_TEXTS = 50
_WORK = ("*.pt", "teacher/checkpoint.pt", "teacher/teacher")


def require_enough(train_rows: int, dev_rows: int, classes: Sequence[str]) -> None:
    """Asked before a folder is claimed."""
    if train_rows < _MIN_TRAINING_TEXTS or not dev_rows:
        raise MoodwatchError(
            f"there are {train_rows} distinct texts to train on and {dev_rows} to check with; training "
            f"needs at least {_MIN_TRAINING_TEXTS} and 1, and thousands to be good"
        )
    if len(classes) == 1:
        raise MoodwatchError(f"every text is {classes[0]}; training needs at least two classes")


def claim(folder: Path, identity: str) -> None:
    """A folder belongs to one run, so that no checkpoint is resumed with other data or settings."""
    marker = folder / "run-id"
    # Until there is a checkpoint or a teacher, a run has nothing to lose.
    has_work = any(any(folder.glob(pattern)) for pattern in _WORK)
    try:
        if has_work and marker.read_text() != identity:
            raise MoodwatchError(f"{folder} holds a run with other data or settings; choose another --out")
        folder.mkdir(parents=True, exist_ok=True)
        marker.write_text(identity)
    except OSError as error:
        raise MoodwatchError(
            f"cannot use {folder} as a run folder ({error}); choose another --out"
        ) from error


def write_result(run: Path, weights: dict[str, Tensor], metadata: dict[str, str]) -> None:
    partial = (run / RESULT_FILE).with_suffix(".partial")
    partial.write_bytes(safetensors.torch.save(weights, metadata))
    partial.replace(run / RESULT_FILE)


def read_result(run: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safetensors.safe_open(run / RESULT_FILE, "pt") as file:
            metadata = file.metadata()
        return safetensors.torch.load_file(run / RESULT_FILE), metadata
    except (OSError, SafetensorError) as error:
        raise MoodwatchError(
            f"{run} holds no finished training run ({error}); `moodwatch train --out {run}` makes or "
            "resumes one"
        ) from error
