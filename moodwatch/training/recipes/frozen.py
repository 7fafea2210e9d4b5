"""Fetches a pretrained encoder as an ONNX graph, once per user, and encodes a run's texts with it, once."""

import hashlib
import logging
from pathlib import Path

import msgspec
import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray

from moodwatch.scoring.bundle import ENCODER_FILE, TOKENIZER_FILE
from moodwatch.scoring.recipes.encoder import FrozenEncoder
from moodwatch.training.environment import cache_folder, run_program

_PROGRAM = Path(__file__).with_name("encoder_program.py")
_CHUNK_TEXTS = 2_048

log = logging.getLogger(__name__)


def encoder_files(name: str, python: Path | None) -> dict[str, bytes]:
    """What goes into the model's folder. `name` is a Hugging Face name or a folder."""
    local = sorted(Path(name).resolve().iterdir()) if Path(name).is_dir() else []
    folder = cache_folder("encoder", name, [(path, path.lstat().st_mtime_ns) for path in local])
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / ENCODER_FILE).exists():
            log.info("converting %s to ONNX in %s, once", name, folder)
            run_program(f"converting the encoder {name}", _PROGRAM, name, str(folder), python=python)
    return {file: (folder / file).read_bytes() for file in (ENCODER_FILE, TOKENIZER_FILE)}


def cached_vectors(
    files: dict[str, bytes], texts: list[list[str]], run: Path, device: str
) -> NDArray[np.float16]:
    """The vectors of the texts' words, end to end. They stay in the run folder and are read from there."""
    identity = hashlib.sha256(files[ENCODER_FILE])
    identity.update(msgspec.json.encode(texts))
    path = run / f"vectors-{identity.hexdigest()[:12]}.npy"
    if not path.exists():
        encoder = FrozenEncoder(files[ENCODER_FILE], files[TOKENIZER_FILE].decode(), device)
        _encode(encoder, texts, path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
    vectors: NDArray[np.float16] = np.load(path, mmap_mode="c")
    return vectors


def _encode(encoder: FrozenEncoder, texts: list[list[str]], path: Path) -> None:
    places: dict[tuple[str, ...], list[int]] = {}
    total = 0
    for words in texts:
        places.setdefault(tuple(words), []).append(total)
        total += len(words)
    vectors = np.lib.format.open_memmap(path, "w+", np.float16, (total, encoder.size))
    distinct = list(places)
    for done in range(0, len(distinct), _CHUNK_TEXTS):
        log.info("encoding texts: %s of %s done", f"{done:,}", f"{len(distinct):,}")
        chunk = distinct[done : done + _CHUNK_TEXTS]
        ends = np.cumsum([len(text) for text in chunk])
        encoded = np.split(encoder.vectors(chunk, torch.get_num_threads()), ends[:-1])
        for text, own in zip(chunk, encoded, strict=True):
            for start in places[text]:
                vectors[start : start + len(text)] = own
    vectors.flush()
