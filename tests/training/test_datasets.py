import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files import FileOptions
from moodwatch.training.corpus import labelled_corpus
from moodwatch.training.datasets import DataSet, Example, held_out_keys, read_sets, text_key, with_dev_splits
from tests.training.samples import rows, write_rows


def read(*paths):
    return read_sets(paths, FileOptions())


def test_a_label_outranks_a_rating_and_a_rating_stands_in_for_one(tmp_path):
    (tmp_path / "a.csv").write_text("Review,Stars,Sentiment\nbad,5,Negative\nfine,3,\ngood,4,\n")
    [data] = read(tmp_path / "a.csv")
    assert [(example.text, example.label) for example in data["train"]] == [
        ("bad", 0),
        ("fine", 1),
        ("good", 2),
    ]


def test_bad_rows_are_reported_and_the_rest_go_on(tmp_path, caplog):
    bad = [{"text": "a", "label": "angry"}, {"text": "b", "rating": 9}, {"text": "c"}]
    [data] = read(write_rows(tmp_path / "a.jsonl", [*rows(2), *bad]))
    assert (len(data["train"]), data.bad_rows) == (2, 3)
    assert "row 3: its label is 'angry'" in caplog.text


def test_numbered_labels_are_refused_rather_than_guessed(tmp_path):
    with pytest.raises(MoodwatchError, match="label is '0'; use negative, neutral or positive"):
        read(write_rows(tmp_path / "a.jsonl", [{"text": "a", "label": 0}]))


def test_a_folder_without_data_is_an_error(tmp_path):
    with pytest.raises(MoodwatchError, match="holds no data"):
        read(tmp_path)


def test_public_sets_keep_their_parts_and_held_out_apps_stay_out_of_training(tmp_path):
    for name in ("tweets-airline", "imdb", "mine"):
        write_rows(tmp_path / name / "train.jsonl", rows(3))
    write_rows(tmp_path / "replay-threads-2023" / "events.jsonl", rows(3))
    apps = [{"text": name, "rating": 5, "subject": name} for name in ("Duolingo", "ChatGPT")]
    write_rows(tmp_path / "apps-mixed" / "train.jsonl", apps)
    write_rows(tmp_path / "apps-mixed" / "dev.jsonl", apps)

    sets = {data.name: data for data in read(tmp_path)}
    uses = {"apps-mixed": "labels", "mine": "labels", "tweets-airline": "check", "held-out-apps": "check"}
    assert {name: data.use for name, data in sets.items()} == uses
    assert [example.text for example in sets["apps-mixed"]["train"]] == ["ChatGPT"]
    assert [example.text for example in sets["held-out-apps"]["dev"]] == ["Duolingo"]
    [named] = read(tmp_path / "tweets-airline")
    assert (named.use, named["train"][0].kind) == ("labels", "post")


def test_a_made_dev_split_shares_no_text_with_training():
    examples = [Example(spell(row["text"]), label=0) for row in rows(300) for spell in (str, str.title)]
    [data] = with_dev_splits([DataSet("mine", splits={"train": examples})])
    assert 20 < len(data["dev"]) < 120
    assert not {text_key(e.text) for e in data["dev"]} & {text_key(e.text) for e in data["train"]}


def test_repeats_merge_and_any_sets_test_texts_are_dropped():
    train = [
        Example("Good", label=2),
        Example("good", label=2),
        Example("good", label=1),
        Example("Bad", label=0),
    ]
    sets = [
        DataSet("a", splits={"train": train}),
        DataSet("b", "check", {"test": [Example("bad ", label=0)]}),
    ]
    corpus = labelled_corpus(sets[:1], "train", held_out_keys(sets))
    assert (corpus.texts, corpus.class_targets.tolist()) == (["good"], [[0, 1, 2]])
