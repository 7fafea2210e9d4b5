"""Fine-tunes a pretrained encoder and labels texts with it. `distillation.py` runs this file.

It runs in an environment of its own, because `transformers` does not install beside moodwatch, so it
imports nothing from the package:

    python teacher_program.py fit FOLDER ENCODER    reads FOLDER/examples.json, writes FOLDER/teacher/
    python teacher_program.py label FOLDER          reads FOLDER/texts.json, writes FOLDER/logits.npy
"""

import json
import random
import sys
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

BATCH_TEXTS = 32
MAX_TOKENS = 96
LEARNING_RATE = 1e-4
STEPS_PER_CHECKPOINT = 200
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# Emulated bfloat16 is several times slower than float32.
USE_BFLOAT16 = DEVICE == "cuda" or torch.cpu._is_avx512_bf16_supported()


def fit(folder: Path, encoder: str) -> None:
    """One pass over the examples. Each has a text, a class and offsets for its set's class mix."""
    torch.manual_seed(0)
    texts, classes, offsets = zip(*json.loads((folder / "examples.json").read_bytes()), strict=True)
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    network = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=3).to(DEVICE)
    _freeze_lowest_third(network)
    tokens = _tokenize(tokenizer, list(texts))
    batches = _batches(tokens)
    random.Random(0).shuffle(batches)
    optimizer = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], fused=True)
    class_tensor, offset_tensor = torch.tensor(classes, device=DEVICE), torch.tensor(offsets, device=DEVICE)

    checkpoint, first_step, losses = folder / "checkpoint.pt", 0, []
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        first_step = state["step"]
    # Left in evaluation mode: one pass cannot overfit, and dropout takes a fifth of a CPU step.
    for step in range(first_step, len(batches)):
        done = (step + 1) / len(batches)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(done / 0.05, (1 - done) / 0.95)
        rows = batches[step]
        logits = _logits(network, tokenizer, [tokens[row] for row in rows])
        loss = torch.nn.functional.cross_entropy(logits + offset_tensor[rows], class_tensor[rows])
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
        if step % 50 == 0:
            print(f"teacher: step {step} of {len(batches)}, loss {np.mean(losses[-50:]):.3f}", flush=True)
        if (step + 1) % STEPS_PER_CHECKPOINT == 0:
            state = {"network": network.state_dict(), "optimizer": optimizer.state_dict(), "step": step + 1}
            torch.save(state, folder / "checkpoint.partial")
            (folder / "checkpoint.partial").replace(checkpoint)
    network.save_pretrained(folder / "teacher.partial")
    tokenizer.save_pretrained(folder / "teacher.partial")
    (folder / "teacher.partial").replace(folder / "teacher")
    checkpoint.unlink(missing_ok=True)


@torch.inference_mode()
def label(folder: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder / "teacher")
    precision = torch.bfloat16 if USE_BFLOAT16 else torch.float32
    network = AutoModelForSequenceClassification.from_pretrained(folder / "teacher").to(DEVICE, precision)
    tokens = _tokenize(tokenizer, json.loads((folder / "texts.json").read_bytes()))
    logits = np.zeros((len(tokens), 3), np.float32)
    batches = _batches(tokens)
    for step, rows in enumerate(batches):
        logits[rows] = _logits(network, tokenizer, [tokens[row] for row in rows]).cpu().numpy()
        if step % 200 == 0:
            print(f"teacher: labelled {step} of {len(batches)} batches", flush=True)
    np.save(folder / "logits.npy", logits)


def _freeze_lowest_third(network: Any) -> None:
    """Saves a third of the backward pass; the lowest layers hardly move in fine-tuning."""
    layers = next(module for module in network.modules() if isinstance(module, torch.nn.ModuleList))
    for part in (getattr(network.base_model, "embeddings", layers[0]), *layers[: len(layers) // 3]):
        part.requires_grad_(False)


def _tokenize(tokenizer: Any, texts: list[str]) -> list[list[int]]:
    # Most encoders have no tokens for emoji, but they can read their names.
    symbols = {symbol for text in texts if not text.isascii() for symbol in text}
    names = {ord(s): unicodedata.name(s).lower() for s in symbols if unicodedata.category(s) == "So"}
    spelled = [text.translate(names) for text in texts]
    return list(tokenizer(spelled, truncation=True, max_length=MAX_TOKENS)["input_ids"])


def _batches(tokens: list[list[int]]) -> list[list[int]]:
    rows = random.Random(0).sample(range(len(tokens)), len(tokens))
    rows.sort(key=lambda row: len(tokens[row]))
    return [rows[start : start + BATCH_TEXTS] for start in range(0, len(rows), BATCH_TEXTS)]


def _logits(network: Any, tokenizer: Any, tokens: list[list[int]]) -> torch.Tensor:
    inputs = tokenizer.pad({"input_ids": tokens}, return_tensors="pt").to(DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16, enabled=USE_BFLOAT16):
        logits: torch.Tensor = network(**inputs).logits
    return logits.float()


if __name__ == "__main__":
    if sys.argv[1] == "fit":
        fit(Path(sys.argv[2]), sys.argv[3])
    else:
        label(Path(sys.argv[2]))
