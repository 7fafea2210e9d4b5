"""Corrections, retraining, promotion and rescoring, as a user runs them."""

import csv
import io
import json
import random
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from prometheus_client import generate_latest
from sqlalchemy import update

from moodwatch.cli import main
from moodwatch.export.retraining import starting_point
from moodwatch.mention import Mention
from moodwatch.scoring.bundle import GRAPH_FILE, SHIPPED_MODEL, Bundle, Preparation
from moodwatch.settings import Settings
from moodwatch.store import models
from moodwatch.store.corrections import correct
from moodwatch.store.search import Search
from moodwatch.stream.processor import Processor, Record
from moodwatch.training.comparison import Comparison
from moodwatch.training.datasets import Example, text_key
from moodwatch.training.feedback import Labels, TooLittleDataError, divide, hold_out_newest, store_labels
from moodwatch.web.metrics.mentions import MentionCollector
from moodwatch.web.metrics.models import ModelCollector
from tests.pipeline import BAD, GOOD, buckets, hour, metric, stored, totals

RUSSIAN = "Приложение совсем не работает после обновления"


def moodwatch(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def review(text, mention_id, at=0, **fields):
    return Mention(text=text, id=str(mention_id), created_at=hour(at), fetched_at=hour(at), **fields)


def last_outcome(store):
    page = generate_latest(ModelCollector(store)).decode()
    return [o for o in models.RETRAIN_OUTCOMES if metric(page, "moodwatch_retrain_last_outcome", outcome=o)]


def jargon_reviews(count):
    """Model-written: in this imaginary community a "teapot" is a disaster and a "walrus" a delight."""
    chance = random.Random(0)
    things = ["update", "map", "menu", "search", "editor", "widget", "camera", "calendar", "inbox", "player"]
    days = ["today", "this week", "on my tablet", "at work", "at home", "again", "so far", "for me"]
    return [
        review(
            f"The {chance.choice(things)} and the {chance.choice(things)} are a {word} {chance.choice(days)}",
            number,
            number,
            rating=rating,
        )
        for number in range(count)
        for word, rating in [chance.choice([("teapot", 1), ("walrus", 5)])]
    ]


def praise(count, label, kind="review", first_hour=0):
    """Distinct texts that the shipped model finds positive, which is label 2."""
    words = (f"{a}{b}" for a in "abcdefghijklmnopqrstuvwxyz" for b in "abcdefghijklmnopqrstuvwxyz")
    return [
        Example(
            f"{GOOD} This {kind} is signed {'ab'[label % 2]}{word}", kind, label, time=hour(first_hour + n)
        )
        for n, word in zip(range(count), words, strict=False)
    ]


@pytest.fixture
def worker(store):
    return Processor.configured(store, Settings(device="cpu"))


@pytest.fixture
def other_model():
    """Reads only a text's first and last token, so it scores differently."""
    shipped = Bundle.read(SHIPPED_MODEL)
    bundle = Bundle.of(replace(shipped.manifest, preparation=Preparation(max_tokens=2)), shipped.files)
    bundle.write(Path("other"))
    return bundle.version


def test_a_correction_counts_survives_replay_and_rescoring_and_can_be_taken_back(worker, store, other_model):
    worker.process([review(GOOD, 1, rating=5)])
    assert moodwatch("label", "1", "Negative").stdout == "1 corrected\n"
    worker.process([review(GOOD, 1, rating=5), review(GOOD, 1, at=1, rating=4)])
    moodwatch("rescore", "--model", "other")
    assert [(row.sentiment, row.model, row.rating) for row in stored(store)] == [("negative", other_model, 4)]
    assert (totals(store), totals(store, "received_")) == ({"negative": 1}, {"positive": 1})
    moodwatch("rescore")
    moodwatch("label", "1", "none")
    assert totals(store) == {"positive": 1}


def test_new_text_ends_a_correction(worker, store):
    worker.process([review(GOOD, 1)])
    moodwatch("label", "1", "neutral")
    worker.process([review(BAD, 1, at=1)])
    assert [(row.sentiment, row.correction) for row in stored(store)] == [("negative", None)]


def test_an_unknown_or_ambiguous_id_is_explained(worker, store):
    worker.process([review(GOOD, 1, subject="a"), review(GOOD, 1, subject="b")])
    assert "no mention has the id '2'" in moodwatch("label", "2", "neutral").stderr
    assert "2 mentions have the id" in moodwatch("label", "1", "neutral").stderr
    assert moodwatch("label", "1", "neutral", "--subject", "b").exit_code == 0
    assert [row.subject for row in stored(store, sentiment="neutral")] == ["b"]


def test_corrections_come_back_from_an_edited_export(worker, store):
    worker.process([review(GOOD, number, source="play") for number in range(3)])
    rows = list(csv.DictReader(io.StringIO(moodwatch("mentions", "--format", "csv").stdout)))
    rows[0]["correction"], rows[2]["correction"] = "NEUTRAL ", "meh"
    with Path("edited.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    result = moodwatch("label", "--file", "edited.csv")
    assert (result.exit_code, result.stdout) == (1, "1 corrected\n")
    assert "row 3: 'meh' is not one of" in result.stderr
    assert totals(store) == {"neutral": 1, "positive": 2}


def test_corrections_outrank_stars_and_unknown_languages_stay_out(worker, store, scorer):
    texts = [GOOD, GOOD, BAD, RUSSIAN, RUSSIAN + "!"]
    worker.process(
        [review(text, number, rating=5) for number, text in enumerate(texts)] + [review("Fine", 9)]
    )
    moodwatch("label", "0", "neutral"), moodwatch("label", "4", "negative")
    labels = store_labels(store)
    learned, _ = divide(
        labels._replace(starred=[*labels.starred, *praise(600, label=2, first_hour=1)]), scorer
    )
    assert {(e.text, e.label) for e in learned if e.time == hour(0)} == {(GOOD, 1), (BAD, 2)}


def test_agreement_with_stars_leaves_out_three_stars_and_unknown_languages(worker, store):
    rated = [(GOOD, 5), (BAD, 1), (BAD, 2), (BAD, 5), (GOOD, 3), (RUSSIAN, 1), (GOOD, None)]
    lines = "\n".join(json.dumps({"text": text, "rating": rating}) for text, rating in rated)
    worker.start_records([Record(lines.encode(), "here", datetime.now(UTC))])()
    page = generate_latest(MentionCollector(store)).decode()
    assert metric(page, "moodwatch_window_rated_mentions", window="1h") == 4
    assert metric(page, "moodwatch_window_star_agreement_ratio", window="1h") == 0.75


def test_words_that_the_model_lacks_show_in_the_metrics(worker):
    def unknown():
        return worker.metrics.registry.get_sample_value("moodwatch_worker_unknown_tokens_total")

    worker.process([review("this is a good app", 1), review(RUSSIAN, 2)])
    assert (unknown(), worker.metrics.registry.get_sample_value("moodwatch_worker_sampled_tokens_total")) == (
        0,
        5,
    )
    worker.process([review("this is a good app for the snorfblattery", 3)])
    assert unknown() > 0


def test_the_newest_texts_are_held_out_and_none_is_on_both_sides():
    examples = [Example(f"text {chr(0x4E00 + n % 600)}", label=n % 2, time=hour(n)) for n in range(700)]
    learned, held_out = hold_out_newest(examples)
    assert [example.time for example in held_out] == [hour(n) for n in range(480, 600)]
    assert not {text_key(e.text) for e in learned} & {text_key(e.text) for e in held_out}


@pytest.mark.parametrize(
    ("p_value", "negative_f1", "is_better"), [(0.001, 0.8, True), (0.2, 0.9, False), (0.001, 0.5, False)]
)
def test_a_gain_within_noise_or_at_the_cost_of_complaints_is_not_better(p_value, negative_f1, is_better):
    assert Comparison(1000, 0.9, 0.93, 0.8, negative_f1, p_value).is_better is is_better


@pytest.mark.parametrize(("wrong_of_ten", "can_judge"), [(10, False), (3, True)])
def test_corrections_judge_a_model_only_if_people_labelled_its_right_answers_too(
    worker, store, wrong_of_ten, can_judge
):
    worker.process([review(f"{GOOD} {chr(97 + n % 26)}", n, n, kind="post") for n in range(50)])
    with store.writing() as connection:
        for n in range(50):
            correct(connection, Search(id=str(n)), "neutral" if n % 10 < wrong_of_ten else "positive")
    labels = store_labels(store)
    assert (bool(labels.picked), bool(labels.mistakes)) == (can_judge, not can_judge)


def test_mistakes_are_learned_and_never_held_out_unless_their_kind_cannot_be_judged(scorer):
    mistakes = [Example(f"a corrected {kind}", kind, 0, time=hour(999)) for kind in ("review", "post")]
    learned, held_out = divide(Labels(praise(600, label=2), [], mistakes), scorer)
    assert [mistake in learned for mistake in mistakes] == [True, False]
    assert not any(mistake in held_out for mistake in mistakes)


def test_a_file_of_mistakes_alone_cannot_judge(scorer):
    with pytest.raises(TooLittleDataError, match="gets right too"):
        divide(Labels([], praise(600, label=1), []), scorer)


def test_a_file_judges_with_no_more_than_the_usual_share_of_mistakes(scorer):
    _, held_out = divide(Labels([], praise(350, label=2) + praise(350, label=1), []), scorer)
    assert Counter(example.label for example in held_out) == {2: 70, 1: 30}


def test_posts_are_learned_only_if_posts_can_judge_however_many_reviews_are_newer(scorer):
    reviews = praise(300, label=2, first_hour=1000) + praise(300, label=1, first_hour=1000)
    for label, kinds in ((2, {"review", "post"}), (1, {"review"})):
        learned, held_out = divide(Labels(reviews, praise(300, label, "post"), []), scorer)
        assert {e.kind for e in learned} == {e.kind for e in held_out} == kinds


def test_retraining_builds_on_an_earlier_one_only_for_a_file_that_it_lacks(store):
    shipped = Bundle.read(SHIPPED_MODEL)

    def retrained(start, max_tokens, files):
        record = {"started_from": start.version, "retrained_on_files": files}
        manifest = replace(shipped.manifest, preparation=Preparation(max_tokens=max_tokens), training=record)
        bundle = Bundle.of(manifest, shipped.files)
        with store.writing() as connection:
            models.add_model(connection, bundle.version, bundle.contents(), "")
        return bundle

    from_file = retrained(shipped, 2, ["/labels.csv"])
    weekly = retrained(from_file, 3, [])
    assert starting_point(store, weekly, []).version == from_file.version
    assert starting_point(store, weekly, ["/labels.csv", "/more.csv"]).version == shipped.version


def test_a_sheet_cannot_correct_a_text_that_has_since_changed(worker, store):
    worker.process([review(BAD, 1), review(GOOD, 1, at=1)])
    Path("sheet.csv").write_text(f'id,text,correction\n1,"{BAD}",negative\n')
    assert "differs from the one judged" in moodwatch("label", "--file", "sheet.csv").stderr
    Path("sheet.csv").write_text(f'id,text,corection\n1,"{GOOD}",negative\n')
    assert "column named correction" in moodwatch("label", "--file", "sheet.csv").stderr
    assert totals(store) == {"positive": 1}


def test_an_imported_file_without_ids_can_be_its_own_sheet(store):
    Path("labels.csv").write_text("text,label\ngood,neutral\ngood,negative\n")
    moodwatch("import", "labels.csv")
    assert moodwatch("label", "--file", "labels.csv").stdout == "2 corrected\n"
    assert totals(store) == {"neutral": 1, "negative": 1}


def test_too_little_data_is_a_plain_message(worker, store):
    worker.process(jargon_reviews(40))
    result = moodwatch("retrain")
    assert result.exit_code == 0
    assert "retraining needs 500" in result.stdout
    assert last_outcome(store) == ["too-little-data"]


def test_a_failed_retraining_shows_in_the_metrics(store):
    Path("labels.csv").write_text("text,label\nfine,maybe\n")
    assert moodwatch("retrain", "labels.csv").exit_code == 1
    assert last_outcome(store) == ["failed"]


def test_retraining_learns_the_users_words_and_a_running_worker_picks_it_up(worker, store, scorer):
    worker.process(jargon_reviews(1_000))
    result = json.loads(moodwatch("retrain", "--json").stdout)
    assert result["outcome"] == "promoted", result
    assert last_outcome(store) == ["promoted"]
    worker.process([review(text, text, subject="new") for text in ("A teapot", "A walrus", GOOD, BAD)])
    sentiments = {row.text: row.sentiment for row in stored(store, subject="new")}
    assert sentiments == {"A teapot": "negative", "A walrus": "positive", GOOD: "positive", BAD: "negative"}
    assert {row.model for row in stored(store)} == {result["candidate"]}

    again = json.loads(moodwatch("retrain", "--json").stdout)
    assert again["outcome"] == "not-better"
    listed = json.loads(moodwatch("models", "--json").stdout)
    assert [model["version"] for model in listed if model["promoted"]] == [result["candidate"]]
    assert again["candidate"] == result["candidate"]
    assert [model["version"] for model in listed] == [scorer.model_version, result["candidate"]]


def test_promotion_and_rollback_reach_a_worker_unless_it_pins_a_model(worker, store, scorer, other_model):
    pinned = Processor.configured(store, Settings(model=str(SHIPPED_MODEL)))
    moodwatch("models", "promote", "other")
    worker.process([review(GOOD, 1)])
    pinned.process([review(GOOD, 2)])
    shipped = scorer.model_version
    assert {row.id: row.model for row in stored(store)} == {"1": other_model, "2": shipped}
    moodwatch("models", "save", "promoted", "saved")
    moodwatch("models", "--store", str(store.path), "rollback")
    worker.process([review(GOOD, 3)])
    assert {row.id: row.model for row in stored(store)} == dict.fromkeys("123", shipped)
    assert Bundle.read(Path("saved")).version == other_model
    assert "nothing to roll back" in moodwatch("models", "rollback").stderr


def test_promoting_rescores_the_store_and_a_rollback_meanwhile_has_the_last_word(worker, store, other_model):
    worker.process([review(GOOD, 1)])
    shipped = worker.scorer.model_version
    moodwatch("models", "promote", "other")
    assert [row.model for row in stored(store)] == [other_model]
    Processor.configured(store, Settings(model=str(SHIPPED_MODEL))).process([review(GOOD, 2)])
    pages = worker.rescore()
    next(pages)
    with store.writing() as connection:
        models.roll_back(connection)
    list(pages)
    assert [row.model for row in stored(store)] == [shipped] * 2


def test_rescoring_there_and_back_restores_every_aggregate(worker, store, other_model):
    worker.process(jargon_reviews(50))
    before = {key: row[:5] for key, row in buckets(store).items()}
    assert moodwatch("rescore", "--model", "other").stdout.startswith("Rescored 50 ")
    assert moodwatch("rescore", "--model", "other").stdout.startswith("Rescored 0 ")
    moodwatch("rescore")
    assert {key: row[:5] for key, row in buckets(store).items()} == before


def test_a_corrupt_model_is_refused_and_the_old_one_keeps_serving(worker, store, scorer, other_model):
    moodwatch("models", "promote", "other")
    with store.writing() as connection:
        damage = update(models.model_files).where(models.model_files.c.name == GRAPH_FILE)
        connection.execute(damage.values(content=b"damaged"))
    restarted = Processor.configured(store, Settings(device="cpu"))
    for number, processor in enumerate([worker, restarted]):
        processor.process([review(GOOD, number)])
        assert processor.metrics.registry.get_sample_value("moodwatch_worker_model_refused") == 1
    assert [row.model for row in stored(store)] == [scorer.model_version] * 2

    moodwatch("models", "promote", "other")
    worker.process([review(GOOD, 2)])
    assert worker.scorer.model_version == other_model
    assert worker.metrics.registry.get_sample_value("moodwatch_worker_model_refused") == 0


def test_a_model_that_does_not_run_cannot_be_promoted(store):
    shipped = Bundle.read(SHIPPED_MODEL)
    Bundle.of(shipped.manifest, {**shipped.files, GRAPH_FILE: b"not a graph"}).write(Path("broken"))
    assert moodwatch("models", "promote", "broken").exit_code == 1
    assert len(json.loads(moodwatch("models", "list", "--json").stdout)) == 1
