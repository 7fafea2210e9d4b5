import numpy as np
import pytest

from moodwatch import Scorer
from moodwatch.errors import MoodwatchError
from moodwatch.scoring import runtime
from moodwatch.scoring.bundle import GRAPH_FILE, SHIPPED_MODEL

without_gpu = pytest.mark.skipif(runtime._what_cuda_lacks() is None, reason="this machine has a GPU")


@without_gpu
def test_without_a_gpu_cuda_fails_and_auto_reports_the_cpu():
    with pytest.raises(MoodwatchError, match=r"device is cuda, but .*--device cpu"):
        Scorer(device="cuda")
    with pytest.raises(MoodwatchError, match="device is cuda-fp16, but"):
        Scorer(device="cuda-fp16")
    scorer = Scorer(device="auto")
    assert (scorer.device, scorer.provider) == ("cpu", "CPUExecutionProvider")


@without_gpu
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_driver_without_working_cuda_is_never_a_silent_fallback(monkeypatch, caplog, capsys):
    monkeypatch.setattr(runtime, "_what_cuda_lacks", lambda: None)
    monkeypatch.setattr(runtime.onnxruntime, "preload_dlls", lambda: print("cannot load a library"))
    with pytest.raises(MoodwatchError, match="CUDA could not run the model"):
        Scorer(device="cuda")
    assert Scorer(device="auto").provider == "CPUExecutionProvider"
    assert "scoring on the CPU" in caplog.text
    assert capsys.readouterr().out == ""


def test_a_graph_that_does_not_load_is_a_plain_error():
    with pytest.raises(MoodwatchError, match="cannot run the model"):
        runtime.Runtime(b"not a graph", "cpu")


def test_batches_hold_every_row_once_and_keep_to_the_budget():
    lengths = np.append(np.random.default_rng(0).integers(0, 60, 500), 300)
    batches = list(runtime.batches_by_length(lengths, 200))
    assert sorted(np.concatenate(batches)) == list(range(501))
    assert all(len(rows) * lengths[rows].max() <= 200 for rows in batches[:-1])
    assert batches[-1].tolist() == [500]


def test_the_half_precision_graph_takes_the_same_inputs_and_nearly_agrees():
    graph = (SHIPPED_MODEL / GRAPH_FILE).read_bytes()
    ids = np.random.default_rng(0).integers(0, 5_000, (30, 20), np.int32)
    batch = (ids, np.arange(11, 31, dtype=np.int32), np.zeros(20, np.int32))
    full, half = (runtime.Runtime(g, "cpu").run_batch(*batch) for g in (graph, runtime.in_float16(graph)))
    assert half.dtype == np.float32
    assert 0 < np.abs(full - half).max() < 0.01
