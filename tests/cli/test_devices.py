import pytest

from moodwatch.cli.devices import GPU_FILE_BYTES, with_device_for
from moodwatch.settings import Settings


@pytest.mark.parametrize(
    ("asked", "size", "taken"),
    [("auto", 100, "cpu"), ("auto", GPU_FILE_BYTES, "auto"), ("cuda", 100, "cuda")],
)
def test_auto_leaves_the_gpu_alone_for_a_small_file(tmp_path, asked, size, taken):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(size)
    assert with_device_for(str(tmp_path / "a.csv"), Settings(device=asked)).device == taken


def test_standard_input_is_scored_on_the_cpu():
    assert with_device_for("-", Settings()).device == "cpu"
