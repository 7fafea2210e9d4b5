"""Runs a model's graph on ONNX Runtime, in batches of similar length, on a device that was seen to work."""

import contextlib
import ctypes
import io
import logging
import os
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from moodwatch.errors import MoodwatchError
from moodwatch.scoring.bundle import GRAPH_FILE
from moodwatch.scoring.helpers import start_jobs
from moodwatch.scoring.stepwise import step_inputs, wide_batches
from moodwatch.scoring.tokens import Tokens

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
DEVICES = ("auto", "cpu", "cuda", "cuda-fp16")
# On a CPU, larger batches spill the LSTM's buffers out of the cache and run up to 1.6 times slower.
BATCH_TOKENS = {CPU: 640, CUDA: 131_072}
# Preparing texts is a third of the work and takes one thread, so more would only wait. Beside a GPU,
# processes prepare them.
_MAX_DEFAULT_CORES = {CPU: 4, CUDA: 16}
_TYPES = {"tensor(int32)": np.int32, "tensor(int64)": np.int64, "tensor(float)": np.float32}

log = logging.getLogger(__name__)


class Runtime:
    """The graph takes `tokens` (time, text), `lengths` and `kinds`. It returns `probabilities`, with a
    column for each class and then one for each topic."""

    def __init__(self, graph: bytes, device: str, stepwise_graph: bytes | None = None) -> None:
        self._session = open_session(graph, device)
        self.provider: str = self._session.get_providers()[0]
        self._columns: int = self._session.get_outputs()[0].shape[1]
        self._graphs = (stepwise_graph, graph) if stepwise_graph and self.provider == CPU else None

    def run(self, tokens: Tokens, kinds: NDArray[np.int32]) -> NDArray[np.float32]:
        return self.start(tokens, kinds, helpers=0)()

    def start(
        self, tokens: Tokens, kinds: NDArray[np.int32], helpers: int
    ) -> Callable[[], NDArray[np.float32]]:
        """What it returns waits for the probabilities, on which so many other threads work meanwhile."""
        batches = list(wide_batches(tokens.lengths)) if self._graphs else []
        jobs = [self.stepwise_job(tokens, rows, kinds[rows]) for rows in batches]
        left = np.arange(len(kinds))
        if batches:
            left = np.delete(left, np.concatenate(batches))
        for places in batches_by_length(tokens.lengths[left], BATCH_TOKENS[self.provider]):
            batches.append(rows := left[places])
            jobs.append(partial(self.run_batch, *tokens.padded(rows), kinds[rows]))
        results = start_jobs(jobs, helpers)

        def finish() -> NDArray[np.float32]:
            probabilities = np.empty((len(kinds), self._columns), np.float32)
            for rows, result in zip(batches, results(), strict=True):
                probabilities[rows] = result
            return probabilities

        return finish

    def run_batch(
        self, tokens: NDArray[np.int32], lengths: NDArray[np.int32], kinds: NDArray[np.int32]
    ) -> NDArray[np.float32]:
        return _probabilities(self._session, {"tokens": tokens, "lengths": lengths, "kinds": kinds})

    def stepwise_job(
        self, tokens: Tokens, rows: NDArray[np.int64], kinds: NDArray[np.int32]
    ) -> Callable[[], NDArray[np.float32]]:
        """It gives the same answers as `run_batch`, for rows that come longest first."""
        return partial(_probabilities, self._stepwise, step_inputs(tokens, rows) | {"kinds": kinds})

    @cached_property
    def _stepwise(self) -> onnxruntime.InferenceSession:
        assert self._graphs
        graph, weights_in = self._graphs
        options = _options()
        # Threads would share the arena's lock and buffers, which costs up to a quarter more CPU time.
        options.enable_cpu_mem_arena = False
        options.add_external_initializers_from_files_in_memory([GRAPH_FILE], [weights_in], [len(weights_in)])
        return onnxruntime.InferenceSession(graph, options, [CPU])


def _probabilities(session: onnxruntime.InferenceSession, inputs: dict[str, Any]) -> NDArray[np.float32]:
    probabilities: NDArray[np.float32] = session.run(["probabilities"], inputs)[0]
    return probabilities


def batches_by_length(lengths: NDArray[np.int32], batch_tokens: int) -> Iterator[NDArray[np.int64]]:
    """Row numbers, shortest texts first, as many a batch as fit in `batch_tokens` once padded."""
    order = np.argsort(lengths, kind="stable")
    ascending: list[int] = np.maximum(lengths[order], 1).tolist()
    start = 0
    while start < len(order):
        fitting = bisect_right(
            range(1, len(order) - start + 1),
            batch_tokens,
            key=lambda count, start=start: count * ascending[start + count - 1],  # type: ignore[misc]
        )
        end = start + max(fitting, 1)
        yield order[start:end]
        start = end


def cores_to_use(threads: int | None, provider: str) -> int:
    return threads or min(os.cpu_count() or 1, _MAX_DEFAULT_CORES[provider])


def open_session(graph: bytes, device: str) -> onnxruntime.InferenceSession:
    if device not in DEVICES:
        raise MoodwatchError(f"device is {device!r}; use one of {', '.join(DEVICES)}")
    if device != "cpu":
        missing = _what_cuda_lacks()
        if missing is None:
            try:
                return _open_cuda(in_float16(graph) if device == "cuda-fp16" else graph)
            # ONNX Runtime's errors share no base class.
            except Exception as error:
                missing = f"CUDA could not run the model ({error}); moodwatch's gpu extra installs it"
                if device == "auto":
                    log.warning("scoring on the CPU: %s", missing)
        if device != "auto":
            raise MoodwatchError(f"device is {device}, but {missing}. Use --device cpu or auto to go without")
    try:
        return _warm_session(graph, CPU, {})
    except Exception as error:
        raise MoodwatchError(f"ONNX Runtime cannot run the model ({error}); export it again") from error


def in_float16(graph: bytes) -> bytes:
    """The same graph, with the same types of inputs and outputs, computing in half precision."""
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    converted = convert_float_to_float16(onnx.load_from_string(graph), keep_io_types=True)
    content: bytes = converted.SerializeToString()
    return content


def _what_cuda_lacks() -> str | None:
    """Asked first, because trying CUDA without a GPU is slow and writes errors to the terminal."""
    if CUDA not in onnxruntime.get_available_providers():
        return "the installed ONNX Runtime has no CUDA provider (it needs onnxruntime-gpu, alone)"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    return None if driver.cuInit(0) == 0 else "the NVIDIA driver found no usable GPU"


def _open_cuda(graph: bytes) -> onnxruntime.InferenceSession:
    # It prints its failures to standard output, where results go; the warm-up finds those that matter.
    with contextlib.redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()
    # With TF32, a score would depend on the shape of its batch.
    return _warm_session(graph, CUDA, {"use_tf32": "0"})


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    # Batches are too small to share between threads, so the scorer gives each thread its own.
    options.intra_op_num_threads = 1
    # It would keep a memory plan for every batch shape ever seen.
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return options


def _warm_session(graph: bytes, provider: str, settings: dict[str, str]) -> onnxruntime.InferenceSession:
    session = onnxruntime.InferenceSession(graph, _options(), [(provider, settings)], enable_fallback=False)
    if session.get_providers()[0] != provider:
        raise RuntimeError(f"ONNX Runtime chose {session.get_providers()[0]}")
    ones = {
        each.name: np.ones([size if isinstance(size, int) else 1 for size in each.shape], _TYPES[each.type])
        for each in session.get_inputs()
    }
    session.run(None, ones)
    return session
