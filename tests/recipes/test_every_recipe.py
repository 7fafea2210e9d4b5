"""Each recipe, tiny, through train, export, evaluate and the pipeline."""

import json
import subprocess
import sys

import pytest

from moodwatch import Scorer
from moodwatch.training.recipes.catalogue import RECIPES
from tests.recipes.support import changes, json_lines, run, trained_model
from tests.training.samples import rows, write_rows

pytestmark = pytest.mark.recipes

TINY = {
    "imdb-lstm": {"max_tokens": 12},
    "tfidf-positional-lstm": {"max_tokens": 12, "embedding_size": 16},
    "hierarchical-attention": {"max_tokens": 20, "embedding_size": 16, "dense_sizes": 16},
    "stacked-attention": {"max_tokens": 12, "embedding_size": 8, "head_size": 4, "language_model_epochs": 1},
    "deep-multiclass-lstm": {"max_tokens": 12, "embedding_size": 16},
    "pooled-lstm": {"max_tokens": 12, "embedding_size": 16, "adversarial": 1},
}
WITH_ENCODER = ("hierarchical-attention", "stacked-attention")
BAD, GOOD = "the app is really awful today", "lovely update, and this menu is superb!"


def with_topics(count, seed):
    for row in rows(count, seed):
        topic = "screen" if "screen" in row["text"] else "other"
        yield {"text": row["text"] + ".!"[len(row["text"]) % 2], "label": row["label"], "topic": topic}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_rows(folder / "train.jsonl", with_topics(600, seed=0))
    write_rows(folder / "test.jsonl", with_topics(100, seed=1))
    return folder


@pytest.mark.parametrize("recipe", RECIPES)
def test_it_trains_exports_and_scores_into_a_store(recipe, data, tmp_path, request):
    flags = ["--encoder", request.getfixturevalue("encoder")] if recipe in WITH_ENCODER else []
    model = trained_model(tmp_path, recipe, data, *flags, *changes(**TINY[recipe]))

    reports = json.loads(run("evaluate", model, data, "--json", "--pictures", tmp_path).stdout)
    assert len(reports) == 1 + RECIPES[recipe]().topics
    for report in reports:
        accuracy = {name: each["accuracy"]["value"] for name, each in report["methods"].items()}
        assert accuracy["model"] > 0.85 > accuracy["Majority class"]

    texts = [GOOD, BAD, "superb", "awful. but my phone is lovely 😊, and broken " * 9, "", "это плохо"]
    scorer = Scorer(model)
    together, alone = scorer.score(texts), [scorer.score([text])[0] for text in texts]
    assert [score.label for score in together[:2]] == ["positive", "negative"]
    assert [score.positive for score in together] == pytest.approx([s.positive for s in alone], abs=1e-5)
    assert together[3].truncated
    assert [(s.sentiment, s.positive is None) for s in together[4:]] == [
        ("unscored", True),
        ("unscored", False),
    ]

    store, file = tmp_path / "store.db", write_rows(tmp_path / "new.jsonl", [{"text": GOOD}, {"text": BAD}])
    run("models", "promote", model, "--store", store)
    run("import", file, "--store", store)
    stored = json_lines("mentions", "--store", store, "--format", "jsonl")
    assert {row["text"]: row["sentiment"] for row in stored} == {GOOD: "positive", BAD: "negative"}
    assert {row["model"] for row in stored} == {scorer.model_version}
    assert f"made by the recipe {recipe}" in run("retrain", "--store", store, exit_code=1).stderr


def test_serving_needs_no_pytorch_nltk_data_or_encoder_folder(data, encoder, tmp_path):
    recipe = "hierarchical-attention"
    model = trained_model(tmp_path, recipe, data, "--encoder", encoder, *changes(**TINY[recipe]))
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'onnx', 'sklearn', 'scipy']))\n"
        "import nltk; nltk.data.path.clear()\n"
        "from moodwatch import Scorer; print(Scorer(sys.argv[1]).score(['the app is awfull'])[0].label)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, model], text=True).strip() == "negative"
    assert {path.name for path in model.iterdir()} == {
        *("manifest.json", "model.onnx", "words.json", "encoder.onnx", "tokenizer.json")
    }
