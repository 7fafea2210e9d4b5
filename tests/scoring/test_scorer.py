import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwatch import Score, Scorer
from moodwatch.errors import MoodwatchError

WORDS = ["good", "bad", "not", "app", "crashes", "love", "the", "update", "😡", "slow", "but", "!"]


@pytest.fixture(scope="module")
def scorer():
    return Scorer(device="cpu")


def made_up_texts(count, longest=200):
    chooser = random.Random(0)
    return [" ".join(chooser.choices(WORDS, k=chooser.randint(1, longest))) for _ in range(count)]


def probabilities(scores):
    return np.array([[score.negative, score.neutral, score.positive] for score in scores])


def test_results_come_in_order_with_repeats_and_empty_texts_in_place(scorer):
    scores = scorer.score(["I love it", "", "I hate it", " \n", "I love it"])
    assert [s.sentiment for s in scores] == ["positive", "unscored", "negative", "unscored", "positive"]
    assert scores[1] == scores[3] == Score("unscored", None, None, None)
    assert type(scores[0].positive) is float
    assert scorer.score([]) == []


def test_a_score_is_the_same_alone_and_in_any_batch(scorer):
    texts = made_up_texts(150)
    alone = probabilities(scorer.score([text])[0] for text in texts)
    assert np.abs(alone - probabilities(scorer.score(texts))).max() < 1e-5
    assert np.abs(alone[::-7] - probabilities(scorer.score(texts[::-7]))).max() < 1e-5


def test_each_text_can_have_its_own_kind(scorer):
    text = "the new version is out on Monday"
    mixed = probabilities(scorer.score([text, text], ["review", "post"]))
    separate = probabilities(scorer.score([text], "review") + scorer.score([text], "post"))
    assert mixed == pytest.approx(separate, abs=1e-5)
    assert mixed[1, 1] > mixed[0, 1] + 0.1


def test_started_calls_can_finish_in_any_order(scorer, monkeypatch):
    monkeypatch.setattr("moodwatch.scoring.default_model.MAX_CHUNK_TEXTS", 150)
    calls = [["", *made_up_texts(2_000, longest) * 2] for longest in (8, 9)]
    first, second = (scorer.start(texts) for texts in calls)
    assert [second(), first(), first()] == [scorer.score(calls[place]) for place in (1, 0, 0)]


def test_threads_change_nothing(scorer):
    texts = made_up_texts(5_000, longest=12)
    expected = Scorer(device="cpu", threads=1).score(texts)
    assert Scorer(device="cpu", threads=3).score(texts) == expected
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(scorer.score, [texts] * 3)) == [expected] * 3


@pytest.mark.parametrize("repeats", [60, 4_000])
def test_a_long_text_is_read_at_both_ends_and_marked(scorer, repeats):
    filler = "we opened the menu and then "
    ending = " It is terrible, useless and broken. Worst app ever, I hate it."
    texts = [filler * repeats + ending, ending + filler * repeats, filler * repeats, *["fine"] * 29]
    late, early, plain, *short = scorer.score(texts)
    assert late.sentiment == early.sentiment == "negative"
    assert min(late.negative, early.negative) > plain.negative
    assert [late.truncated, early.truncated, *{score.truncated for score in short}] == [True, True, False]


def test_words_between_long_runs_of_spaces_are_read(scorer):
    assert scorer.score([" " * 9_000 + "I hate it" + " " * 9_000]) == scorer.score(["I hate it"])


@pytest.mark.parametrize(
    "unit", ["\ud800", "\0", "¦", " ¦ ", "a", "@a", "<a ", "#A", ":(", "&", "ﷺ", "😀", "A "]
)
def test_odd_text_neither_raises_nor_disturbs_its_neighbours(scorer, unit):
    scores = scorer.score(["I love it", unit, unit * 100_000, "I hate it"])
    assert (scores[0].sentiment, scores[3].sentiment) == ("positive", "negative")
    assert probabilities(scores).sum(axis=1) == pytest.approx(1, abs=1e-5)


@settings(deadline=None, database=None)
@given(st.lists(st.text(st.characters(), max_size=30), max_size=5))
def test_any_strings_get_one_result_each(scorer, texts):
    scores = scorer.score(texts)
    assert [score.negative is None for score in scores] == [not text.strip() for text in texts]


def test_a_text_with_nothing_to_read_is_unscored(scorer):
    assert scorer.score(["https://example.com/page"])[0].sentiment == "unscored"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("one text",), r"score\(\[text\]\)"),
        ((["fine", float("nan")],), r"texts\[1\] is float"),
        ((["fine"], "tweet"), "kind is 'tweet'"),
        ((["fine"], ["post", "post"]), "1 texts and 2 kinds"),
    ],
)
def test_misuse_is_named(scorer, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        scorer.score(*arguments)


def test_bad_settings_are_named():
    with pytest.raises(MoodwatchError, match="'tpu'"):
        Scorer(device="tpu")
    with pytest.raises(MoodwatchError, match="threads is 0"):
        Scorer(threads=0)


def test_explain_puts_the_deciding_word_first_with_its_direction(scorer):
    first = scorer.explain("The new search page is horrible")[0]
    assert first.word == "horrible"
    assert first.weight < 0
    assert scorer.explain("wonderful")[0].weight > 0
    assert len(scorer.explain("very nice " * 20_000, limit=3)) == 3
    assert scorer.explain("") == scorer.explain("Приложение не работает") == []


def test_scoring_is_silent_and_needs_no_training_library():
    program = (
        "import sys; from moodwatch import Scorer; Scorer().score(['fine']);"
        "assert not {'torch', 'onnx', 'sklearn', 'huggingface_hub'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout + result.stderr == ""
