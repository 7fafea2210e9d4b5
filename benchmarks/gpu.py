"""Checks the CUDA path against the CPU, and times it beside the same network in eager PyTorch.

    python benchmarks/gpu.py TEXTS [--model DIR]

TEXTS has one text a line; half a million distinct ones make a fair run. It needs PyTorch, onnx and
moodwatch.scoring, and exits with 1 if a check fails.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch.nn.functional import linear
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from moodwatch.scoring.bundle import GRAPH_FILE, SHIPPED_MODEL, Bundle
from moodwatch.scoring.default_model import MAX_CHUNK_TEXTS
from moodwatch.scoring.runtime import BATCH_TOKENS, CUDA, batches_by_length, onnxruntime
from moodwatch.scoring.scorer import Score, Scorer
from moodwatch.scoring.tokens import Tokens

CHECKED_TEXTS = 20_000
MAX_DIFFERENCE = 1e-4
ROUNDS = 3
CALL_SIZES = (1, 32, 128, 512, 2_048, 16_384)
JOB_SIZES = (1, 30_000, 90_000, 400_000)
WHOLE_JOB = """
import itertools, sys
from moodwatch import Scorer
model, device, file, count = sys.argv[1:]
Scorer(model, device).score(list(itertools.islice(open(file, encoding="utf-8"), int(count))))
"""


class EagerNetwork:
    """The graph's weights in PyTorch's own two-way LSTM, with the head for reviews."""

    def __init__(self, graph: bytes, device: str) -> None:
        self.device = device
        self.weights = {
            tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)).float().to(device)
            for tensor in onnx.load_from_string(graph).graph.initializer
        }
        sizes = (self.weights[f"forwards.weight_{part}_l0"].shape[1] for part in ("ih", "hh"))
        self.lstm = torch.nn.LSTM(*sizes, bidirectional=True, device=device)
        for name, weight in self.lstm.named_parameters():
            direction = "backwards" if name.endswith("_reverse") else "forwards"
            weight.data.copy_(self.weights[f"{direction}.{name.removesuffix('_reverse')}"])

    @torch.inference_mode()
    def run(self, tokens: Tokens) -> NDArray[np.float32]:
        weights, probabilities = self.weights, np.empty((len(tokens.lengths), 3), np.float32)
        for rows in batches_by_length(tokens.lengths, BATCH_TOKENS[CUDA]):
            longest_first = rows[::-1]
            ids, lengths = map(torch.from_numpy, tokens.padded(longest_first))
            packed = pack_padded_sequence(weights["embedding.weight"][ids.to(self.device)], lengths)
            states = pad_packed_sequence(self.lstm(packed)[0])[0]
            pooled = torch.cat([states.amax(0).relu(), states.sum(0) / lengths.to(self.device)[:, None]], 1)
            dense = linear(pooled, weights["dense.weight"], weights["dense.bias"]).relu()
            logits = linear(dense, weights["heads.weight"], weights["heads.bias"])
            probabilities[longest_first] = logits[:, :3].softmax(1).cpu().numpy()
        return probabilities

    def score(self, chunks: Iterable[Tokens]) -> list[list[float]]:
        return [row for tokens in chunks for row in self.run(tokens).tolist()]


def probabilities_of(scores: Iterable[Score]) -> NDArray[np.float64]:
    return np.array([(score.negative, score.neutral, score.positive) for score in scores])


def best_seconds(work: Callable[..., object], *arguments: object, rounds: int = ROUNDS) -> float:
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        result = work(*arguments)
        times.append(time.perf_counter() - started)
        del result
    return min(times)


def check_parity(texts: list[str], cpu: Scorer, gpu: Scorer, half: Scorer, eager: EagerNetwork) -> bool:
    expected, actual = probabilities_of(cpu.score(texts)), probabilities_of(gpu.score(texts))
    alone = probabilities_of(gpu.score([text])[0] for text in texts[:300])
    halved = probabilities_of(half.score(texts))
    differences = {
        "CUDA against the CPU": np.abs(actual - expected).max(),
        "CUDA, a text alone against in a batch": np.abs(alone - actual[: len(alone)]).max(),
        "PyTorch against the CPU": np.abs(eager.run(cpu._model.encoder.encode(texts)) - expected).max(),
    }
    for name, difference in differences.items():
        print(f"{name}: at most {difference:.1e}")
    changed = (halved.argmax(axis=1) != expected.argmax(axis=1)).sum()
    print(f"cuda-fp16: at most {np.abs(halved - expected).max():.1e}")
    print(f"cuda-fp16 changes {changed} of {len(texts):,} sentiments")
    return max(differences.values()) <= MAX_DIFFERENCE


def check_placement(graph: bytes, provider: str) -> bool:
    with TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(graph, options, [provider])
        ones = np.ones(1, np.int32)
        session.run(None, {"tokens": ones[None], "lengths": ones, "kinds": ones})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    nodes = [(each["args"]["op_name"], each["args"]["provider"]) for each in events if each["cat"] == "Node"]
    elsewhere = sorted(operator for operator, place in nodes if place != provider)
    print(f"{len(nodes) - len(elsewhere)} of {len(nodes)} nodes run on {provider}; not: {elsewhere}")
    return ("LSTM", provider) in nodes


def time_rates(texts: list[str], cpu: Scorer, gpu: Scorer, half: Scorer, eager: EagerNetwork) -> None:
    model = gpu._model
    chunks = [texts[start : start + MAX_CHUNK_TEXTS] for start in range(0, len(texts), MAX_CHUNK_TEXTS)]
    encoded = list(model._pool.encode(chunks))

    def network_alone(scorer: Scorer) -> object:
        return [scorer._model.runtime.run(each, np.zeros_like(each.lengths)) for each in encoded]

    methods: dict[str, tuple[Callable[[], object], int]] = {
        "Scorer, cuda": (lambda: gpu.score(texts), ROUNDS),
        "Scorer, cuda-fp16": (lambda: half.score(texts), ROUNDS),
        "Scorer, cpu": (lambda: cpu.score(texts), 1),
        "PyTorch, texts prepared in one process": (lambda: eager.score(map(model.encoder.encode, chunks)), 1),
        "PyTorch, with Scorer's processes": (lambda: eager.score(model._pool.encode(chunks)), ROUNDS),
        "Network alone, cuda": (lambda: network_alone(gpu), ROUNDS),
        "Network alone, cuda-fp16": (lambda: network_alone(half), ROUNDS),
        "Network alone, PyTorch": (lambda: list(map(eager.run, encoded)), ROUNDS),
    }
    print("\n| Method | Texts a second |\n|---|--:|")
    for name, (method, rounds) in methods.items():
        print(f"| {name} | {len(texts) / best_seconds(method, rounds=rounds):,.0f} |", flush=True)


def time_sizes(texts: list[str], cpu: Scorer, gpu: Scorer, model: Path, file: Path) -> None:
    print("\n| Texts | CPU | CUDA |\n|---|--:|--:|")
    for size in CALL_SIZES:
        times = (f"{1_000 * best_seconds(scorer.score, texts[:size]):.1f} ms" for scorer in (cpu, gpu))
        print(f"| {size:,} in a call | {' | '.join(times)} |")
    for size in JOB_SIZES:
        jobs = ([sys.executable, "-c", WHOLE_JOB, model, each.device, file, str(size)] for each in (cpu, gpu))
        times = (f"{best_seconds(subprocess.check_call, job, rounds=1):.1f} s" for job in jobs)
        print(f"| {size:,} in a new process | {' | '.join(times)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    arguments = parser.parse_args()
    lines = arguments.texts.read_text(encoding="utf-8").split("\n")
    texts = list(dict.fromkeys(filter(str.strip, lines)))
    bundle = Bundle.read(arguments.model)
    cpu, gpu, half = (Scorer(bundle, device) for device in ("cpu", "cuda", "cuda-fp16"))
    torch.backends.cudnn.allow_tf32 = False
    eager = EagerNetwork(bundle.files[GRAPH_FILE], "cuda")

    print(
        f"{torch.cuda.get_device_name()}, ONNX Runtime {onnxruntime.__version__}, "
        f"PyTorch {torch.__version__}; model {bundle.version}\n"
        f"{len(texts):,} distinct texts of {np.mean(list(map(len, texts))):.0f} characters on average\n"
    )
    same = check_parity(texts[:CHECKED_TEXTS], cpu, gpu, half, eager)
    placed = check_placement(bundle.files[GRAPH_FILE], gpu.provider)
    time_rates(texts, cpu, gpu, half, eager)
    time_sizes(texts, cpu, gpu, arguments.model, arguments.texts)
    if not (same and placed):
        sys.exit("a check failed: " + ("the LSTM is not on the GPU" if same else "the devices disagree"))


if __name__ == "__main__":
    main()
