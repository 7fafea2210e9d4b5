import numpy as np
import pytest

from moodwatch import Scorer
from moodwatch.errors import MoodwatchError
from moodwatch.scoring import runtime

without_gpu = pytest.mark.skipif(runtime._what_cuda_lacks() is None, reason="this machine has a GPU")


@without_gpu
def test_without_a_gpu_cuda_fails_and_auto_reports_the_cpu():
    with pytest.raises(MoodwatchError, match=r"device is cuda, but .*--device cpu"):
        Scorer(device="cuda")
    assert Scorer(device="auto").provider == "CPUExecutionProvider"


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
