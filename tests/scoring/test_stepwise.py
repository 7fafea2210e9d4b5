import numpy as np
import onnx
import pytest

from moodwatch import Scorer
from moodwatch.scoring import stepwise
from moodwatch.scoring.bundle import GRAPH_FILE, SHIPPED_MODEL, STEPWISE_FILE, Bundle
from tests.scoring.test_scorer import made_up_texts, probabilities

# No tokens at all, another script, and more tokens than are read.
ODD_TEXTS = ["https://example.com", "Приложение не работает", "awful " * 500, "😡"]


@pytest.fixture
def batch_sizes(monkeypatch):
    sizes = []

    def step_inputs(tokens, rows):
        sizes.append(len(rows))
        return stepwise.step_inputs(tokens, rows)

    monkeypatch.setattr("moodwatch.scoring.runtime.step_inputs", step_inputs)
    return sizes


@pytest.mark.parametrize("kind", ["review", "post"])
def test_a_wide_batch_gives_each_text_the_score_that_it_has_alone(scorer, batch_sizes, kind):
    texts = list(dict.fromkeys([*ODD_TEXTS, *made_up_texts(1_000)]))
    together = scorer.score(texts, kind)
    assert sum(batch_sizes) == len(texts)
    alone = [scorer.score([text], kind)[0] for text in texts]
    assert sum(batch_sizes) == len(texts)
    assert np.abs(probabilities(together) - probabilities(alone)).max() < 1e-5
    assert [score.sentiment for score in together] == [score.sentiment for score in alone]


def test_a_folder_without_the_stepwise_graph_is_the_same_model(scorer, batch_sizes, tmp_path):
    shipped = Bundle.read(SHIPPED_MODEL)
    files = {name: content for name, content in shipped.files.items() if name != STEPWISE_FILE}
    Bundle.of(shipped.manifest, files).write(tmp_path)
    without, texts = Scorer(tmp_path, "cpu"), made_up_texts(1_000, longest=30)
    scores = without.score(texts)
    assert not batch_sizes
    assert without.model_version == scorer.model_version
    assert np.abs(probabilities(scores) - probabilities(scorer.score(texts))).max() < 1e-5


def test_a_stepwise_graph_that_was_made_for_another_main_graph_is_not_used(scorer, batch_sizes):
    shipped = Bundle.read(SHIPPED_MODEL)
    edited = onnx.load_from_string(shipped.files[GRAPH_FILE])
    edited.producer_name = "moves every weight by some bytes"
    bundle = Bundle.of(shipped.manifest, {**shipped.files, GRAPH_FILE: edited.SerializeToString()})
    texts = made_up_texts(1_000, longest=30)
    scores = Scorer(bundle, "cpu").score(texts)
    assert not batch_sizes
    assert np.abs(probabilities(scores) - probabilities(scorer.score(texts))).max() < 1e-5


def test_one_long_text_sends_only_its_own_batch_to_the_main_graph(scorer, batch_sizes):
    texts = [*(f"good {number}" for number in range(1_599)), "awful " * 120]
    scores = scorer.score(texts)
    assert batch_sizes == [800]
    assert [score.sentiment for score in scores[-2:]] == ["positive", "negative"]


def test_texts_that_all_lack_tokens_are_unscored(scorer):
    scores = scorer.score([f"https://example.com/{number}" for number in range(900)])
    assert {score.sentiment for score in scores} == {"unscored"}
