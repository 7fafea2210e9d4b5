"""Where labels come from, and models that take numbers."""

import csv
import json
import random

import pytest

from moodwatch import Scorer
from moodwatch.ingest.files import FileOptions
from moodwatch.training.recipes import run as recipe_run
from moodwatch.training.recipes.catalogue import configure
from moodwatch.training.recipes.labels import CLASSES
from tests.recipes.support import changes, json_lines, run, trained_model
from tests.training.samples import rows, write_rows

pytestmark = pytest.mark.recipes

DEEP = "deep-multiclass-lstm"
BINNED = ["--label-from", "percent", "--bins", "50,75"]


@pytest.fixture
def table(tmp_path):
    """`hours` nearly tells the percentage, and `share` is the percentage under another name."""
    chooser, path = random.Random(0), tmp_path / "table.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["percent", "share", "hours"])
        for percent in (chooser.triangular(0, 100, 30) for _ in range(500)):
            writer.writerow([percent, percent / 100, 1e6 + 1e3 * chooser.gauss(percent, 4)])
    return path


def labels(tmp_path, recipe, file_rows, **settings):
    chosen = configure(recipe, settings)
    [data] = recipe_run.read_training_sets(
        [write_rows(tmp_path / "rows.jsonl", file_rows)], FileOptions(), chosen
    )
    return [CLASSES[chosen.classes][example.label] for example in data["train"]], data.bad_rows


def test_stars_make_two_three_or_five_classes(tmp_path):
    rated = [{"text": "x", "rating": stars} for stars in range(1, 6)]
    assert labels(tmp_path, DEEP, rated, classes=5) == (list(CLASSES[5]), 0)
    assert labels(tmp_path, DEEP, rated)[0] == ["negative", "negative", "neutral", "positive", "positive"]
    assert labels(tmp_path, DEEP, rated, classes=2) == (["negative", "negative", "positive", "positive"], 0)


def test_for_five_classes_stars_refine_a_plain_label_but_not_a_fine_one(tmp_path):
    both = [
        {"text": "x", "label": "negative", "rating": 1},
        {"text": "x", "label": "Very_Positive", "rating": 4},
    ]
    assert labels(tmp_path, DEEP, both, classes=5)[0] == ["very negative", "very positive"]


def test_a_bin_includes_its_upper_edge(tmp_path):
    scored = [{"text": "x", "nps": number} for number in (6, 6.5, 8, 9, None)]
    found = labels(tmp_path, DEEP, scored, label_from="nps", bins="6,8")
    assert found == (["negative", "neutral", "neutral", "positive"], 1)


def test_the_lexicon_labels_only_a_file_without_any_labels(tmp_path):
    plain = [{"text": "I love it"}, {"text": "I hate it"}, {"text": "a table"}]
    assert labels(tmp_path, "tfidf-positional-lstm", plain) == (["positive", "negative", "neutral"], 0)
    assert labels(tmp_path, "tfidf-positional-lstm", [*plain, {"text": "x", "rating": 1}]) == (
        ["negative"],
        3,
    )


@pytest.mark.parametrize("leak", ["percent", "share"])
def test_a_label_that_training_made_is_not_learned_from_its_own_number(table, leak):
    result = run(
        "train", table, "--recipe", DEEP, *BINNED, "--feature", "hours", "--feature", leak, exit_code=1
    )
    assert f"drop --feature {leak}" in result.stderr


def test_nor_are_stars_learned_from_the_stars(tmp_path):
    file = write_rows(tmp_path / "a.jsonl", [{"text": f"{n}", "stars": n % 5 + 1} for n in range(99)])
    assert "gives it away" in run("train", file, "--recipe", DEEP, "--feature", "stars", exit_code=1).stderr


def test_numbers_alone_are_scaled_resampled_and_scored_into_a_store(table, tmp_path, monkeypatch):
    seen, task = [], recipe_run.LabelTask

    def watched(network, train, dev, *arguments, **keywords):
        seen.extend(each.targets[:, 0].tolist() for each in (train, dev))
        return task(network, train, dev, *arguments, **keywords)

    monkeypatch.setattr(recipe_run, "LabelTask", watched)
    model = trained_model(tmp_path, DEEP, table, *BINNED, "--feature", "hours")
    train, dev = seen
    assert train.count(0) == train.count(1) == train.count(2)
    assert dev.count(0) > 2 * dev.count(2)
    [report] = json.loads(run("evaluate", model, table, "--json").stdout)
    assert report["methods"]["model"]["accuracy"]["value"] > 0.8

    new = tmp_path / "new.csv"
    new.write_text("id,hours\na,1010000\nb,1095000\nc,\n")
    expected = ["negative", "positive", "unscored"]
    assert [row["sentiment"] for row in json_lines("score", new, "--model", model)] == expected
    assert Scorer(model).score([""], features=[{"hours": 1e308}])[0].positive > 0.5
    respelled, exact = Scorer(model).score(["", ""], features=[{" Hours": 9}, {"hours": 9, "HOURS": 0}])
    assert respelled.sentiment == exact.sentiment != "unscored"
    assert respelled.positive == pytest.approx(exact.positive)

    store = tmp_path / "store.db"
    run("import", new, "--store", store, "--model", model)
    assert stored_sentiments(store) == expected
    run("rescore", "--store", store)
    assert stored_sentiments(store) == ["unscored"] * 3
    run("rescore", "--store", store, "--model", model)
    assert stored_sentiments(store) == expected


def stored_sentiments(store):
    found = json_lines("mentions", "--store", store, "--format", "jsonl")
    return [row["sentiment"] for row in sorted(found, key=lambda row: row["id"])]


def test_five_classes_from_a_text_and_a_number_together(tmp_path):
    def rated():
        for number, row in enumerate(rows(700)):
            side = {"negative": -1, "neutral": 0, "positive": 1}[row["label"]]
            yield {
                "text": row["text"],
                "rating": 3 + side * (1 + number % 2),
                "features": {"likes": number % 2},
            }

    file = write_rows(tmp_path / "rated.jsonl", rated())
    model = trained_model(tmp_path, DEEP, file, "--classes", 5, "--feature", "likes", *changes(max_tokens=12))
    new = [{"text": "the app is awful", "features": {"likes": likes}} for likes in (0, 1)]
    scored = json_lines("score", write_rows(tmp_path / "new.jsonl", new), "--model", model, "--explain")
    assert [(row["sentiment"], row["label"]) for row in scored] == [
        ("negative", "negative"),
        ("negative", "very negative"),
    ]
    assert scored[0]["words"][0]["word"] == "awful"
    assert "label" not in json_lines("score", tmp_path / "new.jsonl")[0]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--recipe", "lstm"], "choose one of imdb-lstm"),
        (["--recipe", "imdb-lstm", "--encoder", "bert"], "no setting 'encoder'"),
        (["--recipe", "imdb-lstm", "--set", "dropout=2"], "dropout"),
        (["--recipe", "imdb-lstm", "--set", "steps=clean,stem"], "'stem'"),
        (["--recipe", "imdb-lstm", "--set", "dropout"], "NAME=VALUE"),
        (["--recipe", "imdb-lstm", "--from", "shipped"], "drop --from"),
        (["--recipe", "imdb-lstm", *BINNED, "--feature", "hours"], "needs text"),
        (["--recipe", DEEP, "--bins", "50,75"], "needs --label-from"),
        (["--recipe", DEEP, "--label-from", "percent", "--bins", "75,50"], "rising"),
        (["--recipe", DEEP, *BINNED, "--feature", "hours", "--feature", "age"], "feature 'age'"),
        (["--classes", "5"], "need --recipe"),
    ],
)
def test_wrong_settings_are_named(table, flags, complaint):
    assert complaint in run("train", table, *flags, exit_code=None).stderr
