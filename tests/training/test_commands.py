import json
import sys

import pytest
from click.testing import CliRunner

from moodwatch.cli import main
from tests.training.samples import rows, write_rows


def moodwatch(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def test_train_export_and_evaluate(tmp_path):
    write_rows(tmp_path / "mine" / "train.jsonl", rows(500))
    write_rows(tmp_path / "mine" / "test.jsonl", rows(60, seed=1))
    assert moodwatch("train", "mine", "--embeddings", "none", "--hidden-size", 8).exit_code == 0
    assert "differs from PyTorch by at most" in moodwatch("export", "runs/latest", "model").stdout

    [report] = json.loads(moodwatch("evaluate", "model", "mine", "--json", "--pictures", "pictures").stdout)
    accuracy = {name: metrics["accuracy"]["value"] for name, metrics in report["methods"].items()}
    assert len(accuracy) == 6
    assert min(accuracy["model"], accuracy["TF-IDF, logistic regression"]) > 0.95
    for name in ("confusion-mine.png", "training-curves.png"):
        assert (tmp_path / "pictures" / name).read_bytes().startswith(b"\x89PNG")


def test_a_lone_file_is_scored_beside_vader_and_bad_rows_fail_the_command_at_the_end(tmp_path):
    good = [{"text": "I love it", "rating": 5}, {"text": "I hate it", "rating": 1}]
    result = moodwatch("evaluate", "shipped", write_rows(tmp_path / "a.jsonl", [*good, {"text": "no label"}]))
    assert "a.jsonl: 2 rows" in result.stdout
    assert "VADER" in result.stdout
    assert "TF-IDF" not in result.stdout
    assert result.exit_code == 1
    assert "1 bad rows" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("export", "nowhere", "model"), "no finished training run"),
        (("train", ".", "--from", "shipped", "--hidden-size", 8), "keeps that model's shape"),
        (("evaluate", "nowhere", "."), "not a usable model folder"),
    ],
)
def test_mistakes_get_a_message(arguments, message):
    result = moodwatch(*arguments)
    assert result.exit_code != 0
    assert message in result.stderr


def test_without_pytorch_the_message_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "moodwatch.training.trained", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert ".[train]" in moodwatch("export", "run", "model").stderr
