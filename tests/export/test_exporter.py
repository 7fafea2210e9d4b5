import msgspec
import numpy as np
import onnx
import pytest
import torch

from moodwatch import Scorer
from moodwatch.errors import MoodwatchError
from moodwatch.export import exporter, graph, stepwise
from moodwatch.scoring.bundle import GRAPH_FILE, SHIPPED_MODEL, STEPWISE_FILE, Bundle
from moodwatch.training.network import BiLstm
from moodwatch.training.recipe import Shape
from moodwatch.training.trained import Trained


@pytest.fixture
def shipped():
    return Trained.from_bundle(Bundle.read(SHIPPED_MODEL))


def test_the_shipped_model_survives_a_trip_through_pytorch(shipped, tmp_path):
    shipped.write(tmp_path)
    bundle, difference = exporter.export(Trained.read(tmp_path))
    assert difference < 1e-5
    texts = ["Crashes on start", "Lovely", "Muito bom"]
    assert Scorer(bundle).score(texts) == Scorer().score(texts)


def test_pytorch_ignores_padding_too(shipped):
    ids, lengths, kinds = torch.randint(500, (9, 2)), torch.tensor([9, 3]), torch.tensor([0, 1])
    padded = shipped.network.probabilities(ids, lengths, kinds)[1]
    assert torch.allclose(
        padded, shipped.network.probabilities(ids[:3, 1:], lengths[1:], kinds[1:]), atol=1e-5
    )


def test_a_graph_that_reads_padding_fails_the_export(shipped, monkeypatch):
    model = onnx.load_from_string(graph.build_graph(shipped.network))
    [lstm] = (node for node in model.graph.node if node.op_type == "LSTM")
    lstm.input.remove("lengths")
    monkeypatch.setattr(exporter, "build_graph", lambda network: model.SerializeToString())
    with pytest.raises(MoodwatchError, match="differs from PyTorch"):
        exporter.export(shipped)


def test_a_wrong_stepwise_graph_fails_the_export(shipped, monkeypatch):
    monkeypatch.setattr(stepwise, "DIRECTIONS", graph.DIRECTIONS[::-1])
    with pytest.raises(MoodwatchError, match="differs from PyTorch"):
        exporter.export(shipped)


def test_the_shipped_stepwise_graph_is_what_an_export_writes_and_holds_no_weights(shipped):
    files = Bundle.read(SHIPPED_MODEL).files
    written = stepwise.build_stepwise_graph(shipped.network, files[GRAPH_FILE])
    assert onnx.load_from_string(written).graph == onnx.load_from_string(files[STEPWISE_FILE]).graph
    assert len(written) < 20_000


def test_weights_that_are_not_numbers_fail_the_export(shipped):
    shipped.network.heads.bias.data[0] = np.nan
    with pytest.raises(MoodwatchError, match="differs from PyTorch by nan"):
        exporter.export(shipped)


def test_a_models_own_classes_add_up_to_the_three_sentiments(shipped):
    classes = {"1": "negative", "2": "negative", "3": "neutral", "4": "positive", "5": "positive"}
    shipped.manifest = msgspec.structs.replace(shipped.manifest, classes=classes, topics=())
    shipped.network = BiLstm(Shape(4, 5, 6), len(shipped.language_weights), classes=5, topics=0)
    for weight in shipped.network.heads.parameters():
        weight.data.zero_()
    [score] = Scorer(exporter.export(shipped)[0]).score(["anything"])
    assert (score.negative, score.neutral, score.positive) == pytest.approx((0.4, 0.2, 0.4))
    assert not score.bug_report
