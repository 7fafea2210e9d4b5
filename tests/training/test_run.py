import json
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
from msgspec.structs import replace

from moodwatch import Scorer
from moodwatch.errors import MoodwatchError
from moodwatch.export.exporter import export
from moodwatch.ingest.files import FileOptions
from moodwatch.scoring.bundle import SHIPPED_MODEL, Bundle
from moodwatch.training.datasets import read_sets
from moodwatch.training.loop import Trainer
from moodwatch.training.recipe import FINE_TUNING
from moodwatch.training.run import train
from tests.scoring.test_behaviour import GROUPS
from tests.training.samples import FILLER, TINY, WORDS, rows, write_rows

# Stands in for an interpreter with transformers: a teacher that knows one word more than the labels do.
FAKE_TEACHER = """
import json, pathlib, sys, numpy
verb, folder = sys.argv[3], pathlib.Path(sys.argv[4])
if verb == "fit":
    (folder / "teacher").mkdir()
else:
    words = [["awful", "broken", "wretched"], ["middling", "average"], ["lovely", "superb"]]
    texts = json.loads((folder / "texts.json").read_bytes())
    logits = [[5 * any(word in text for word in each) for each in words] for text in texts]
    numpy.save(folder / "logits.npy", numpy.array(logits, "float32"))
"""


@pytest.fixture
def data(tmp_path):
    write_rows(tmp_path / "data" / "mine" / "train.jsonl", rows(500))
    return tmp_path / "data"


def run(path, folder, recipe=TINY, **options):
    return train(read_sets([path], FileOptions()), folder, recipe, device="cpu", **options)


def sentiments(trained, texts, kind="review"):
    return [score.sentiment for score in Scorer(export(trained)[0]).score(texts, kind)]


@pytest.mark.parametrize("kind", ["review", "post"])
def test_a_model_learns_its_labels_for_either_kind_of_text(data, tmp_path, kind):
    unseen = list(rows(30, seed=1))
    trained = run(data, tmp_path / "run")
    assert sentiments(trained, [row["text"] for row in unseen], kind) == [row["label"] for row in unseen]


def test_a_model_can_be_trained_in_another_script(tmp_path):
    words = {"negative": ["ужасно"], "positive": ["很好"]}
    trained = run(write_rows(tmp_path / "a.jsonl", rows(500, words=words)), tmp_path / "run")
    assert sentiments(trained, ["the app ужасно", "the app 很好"]) == ["negative", "positive"]


def test_an_interrupted_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    unbroken = run(data, tmp_path / "unbroken")
    train_epoch, started = Trainer._train_epoch, []

    def interrupted_once(self, epoch):
        started.append(epoch)
        if len(started) == 3:
            raise KeyboardInterrupt
        return train_epoch(self, epoch)

    monkeypatch.setattr(Trainer, "_train_epoch", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        run(data, tmp_path / "broken")
    resumed = run(data, tmp_path / "broken")
    assert started == [0, 1, 2, 2, 3]
    assert export(resumed)[0].version == export(unbroken)[0].version


def test_a_folder_with_another_runs_work_is_left_alone(data, tmp_path):
    run(data, tmp_path / "run", replace(TINY, epochs=1))
    with pytest.raises(MoodwatchError, match="other data or settings"):
        run(data, tmp_path / "run", replace(TINY, epochs=1, seed=1))


def test_training_stops_when_dev_loss_stops_falling(data, tmp_path):
    opposite = {"negative": WORDS["positive"], "positive": WORDS["negative"]}
    write_rows(data / "mine" / "dev.jsonl", rows(40, seed=1, words=opposite))
    trained = run(data, tmp_path / "run", replace(TINY, epochs=20, patience_epochs=2))
    assert len(trained.manifest.training["epochs"]) == 3


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (list(rows(20)), "at least 50"),
        (list(rows(200, words={"positive": ["lovely"]})), "every text is positive"),
    ],
)
def test_hopeless_data_is_a_plain_message(tmp_path, examples, message):
    with pytest.raises(MoodwatchError, match=message):
        run(write_rows(tmp_path / "a.jsonl", examples), tmp_path / "run")


def test_pretrained_embeddings_carry_over_to_words_that_training_never_showed(data, tmp_path):
    tokens = ["[UNK]", *FILLER, *(word for words in WORDS.values() for word in words), "wretched"]
    table = torch.randn(len(tokens), 24, generator=torch.Generator().manual_seed(0))
    table[-1] = table[tokens.index("awful")]
    encoder = tmp_path / "encoder"
    encoder.mkdir()
    vocabulary = {token: index for index, token in enumerate(tokens)}
    (encoder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    safetensors.torch.save_file({"embeddings.word_embeddings.weight": table}, encoder / "model.safetensors")
    trained = run(data, tmp_path / "run", replace(TINY, embeddings=str(encoder), embedding_decay=10))
    assert sentiments(trained, ["the app is wretched"]) == ["negative"]


def test_unusable_embeddings_name_the_way_out(data, tmp_path):
    with pytest.raises(MoodwatchError, match="--embeddings none"):
        run(data, tmp_path / "run", replace(TINY, embeddings=str(tmp_path)))


def test_a_student_learns_what_only_its_teacher_knew(data, tmp_path):
    python = tmp_path / "python"
    python.write_text(f"#!{sys.executable}{FAKE_TEACHER}")
    python.chmod(0o755)
    texts = [{"text": row["text"]} for row in rows(200, seed=2, words={"any": ["wretched"]})]
    write_rows(data / "goemotions" / "train.jsonl", texts)
    trained = run(data, tmp_path / "run", replace(TINY, teacher="any"), teacher_python=python)
    assert sentiments(trained, ["the app is wretched", "the app is lovely"]) == ["negative", "positive"]


def test_foreign_and_topic_sets_teach_the_language_check_and_the_second_head(data, tmp_path):
    foreign = [{"text": f"aplikasi bagus sekali {number}"} for number in range(50)]
    write_rows(data / "apps-non-english" / "train.jsonl", foreign)
    topics = [row | {"topic": "bug_report" if "broken" in row["text"] else "rating"} for row in rows(200, 3)]
    requests = [{"text": f"please add {word}", "topic": "feature_request|rating"} for word in FILLER]
    write_rows(data / "topics-maalej" / "train.jsonl", topics + requests * 3)
    scorer = Scorer(export(run(data, tmp_path / "run"))[0])
    other, broken, awful = scorer.score(["bagus sekali", "the app is broken", "the app is awful"])
    assert (other.sentiment, broken.bug_report, awful.bug_report) == ("unscored", True, False)


def test_fine_tuning_the_shipped_model_learns_new_words_and_keeps_general_text(tmp_path):
    jargon = {"negative": ["granite"], "neutral": ["marble"], "positive": ["basalt"]}
    path = write_rows(tmp_path / "a.jsonl", rows(600, words=jargon))
    tuned = run(path, tmp_path / "run", FINE_TUNING, start=Bundle.read(SHIPPED_MODEL))
    assert sentiments(tuned, [f"my phone is {word}" for [word] in jargon.values()]) == list(jargon)

    general = [text for group in GROUPS.values() for texts in group.values() for text in texts]
    general.append("Die App stürzt ständig ab")
    before = [score.sentiment for score in Scorer().score(general)]
    assert np.mean(np.array(sentiments(tuned, general)) == before) > 0.93
