import json
import shutil

import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.scoring.bundle import SHIPPED_MODEL, Bundle


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED_MODEL, tmp_path / "model")


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_shipped_model_is_under_25_megabytes():
    assert sum(path.stat().st_size for path in SHIPPED_MODEL.iterdir()) < 25e6


def test_a_copy_has_the_same_version(tmp_path):
    shipped = Bundle.read(SHIPPED_MODEL)
    shipped.write(tmp_path / "copy")
    assert Bundle.read(tmp_path / "copy").version == shipped.version


def test_the_version_follows_the_preparation_but_not_the_record_of_training(folder):
    version = Bundle.read(folder).version
    edit_manifest(folder, training={})
    assert Bundle.read(folder).version == version
    edit_manifest(folder, preparation={"max_tokens": 10})
    assert Bundle.read(folder).version != version


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json", "language.npy", "stepwise.onnx"])
def test_a_damaged_file_is_refused_by_name(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-1])
    with pytest.raises(MoodwatchError, match=f"{name} does not match its checksum"):
        Bundle.read(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 99}, "format is 99"),
        ({"checksums": {"../elsewhere": ""}}, "must list exactly"),
        ({"optional_checksums": {"../elsewhere": ""}}, "can list only stepwise.onnx"),
        ({"preparation": {"steps": ["translate"]}}, "translate"),
        ({"topics": ["praise"]}, "praise"),
    ],
)
def test_a_manifest_that_cannot_be_honoured_is_refused(folder, changes, message):
    edit_manifest(folder, **changes)
    with pytest.raises(MoodwatchError, match=message):
        Bundle.read(folder)


def test_a_missing_folder_says_what_makes_one(tmp_path):
    with pytest.raises(MoodwatchError, match="moodwatch export"):
        Bundle.read(tmp_path / "absent")
