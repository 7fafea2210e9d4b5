import msgspec
import nltk
import numpy as np
import pytest
import torch

from moodwatch.errors import MoodwatchError
from moodwatch.export import exporter, tracing
from moodwatch.ingest.files import FileOptions
from moodwatch.scoring.bundle import Bundle, Preparation, RecipeInputs
from moodwatch.scoring.recipes.reading import Reader
from moodwatch.scoring.recipes.words import Tables, WordReader
from moodwatch.training.loop import Trainer
from moodwatch.training.recipes.catalogue import configure
from moodwatch.training.recipes.hierarchical_attention import broken_relations, unequal_attention
from moodwatch.training.recipes.run import read_training_sets, train_recipe
from moodwatch.training.recipes.tables import fit_tables
from tests.training.samples import rows, write_rows

pytestmark = pytest.mark.recipes

CORPUS = ["The payment screens crashes, running slowly"] * 3
TINY_STACK = {
    "encoder": None,
    "embedding_size": 4,
    "head_size": 2,
    "hidden_size": 4,
    "max_tokens": 6,
    "language_model_epochs": 1,
    "epochs": 2,
}


@pytest.mark.parametrize(
    ("recipe", "text", "words"),
    [
        ("imdb-lstm", "The screens, <br />don't keep RUNNING!", "screen keep run"),
        ("tfidf-positional-lstm", "The 2 payments crashed http://a.b :(", "payment crash"),
        ("hierarchical-attention", "gr8 but the paymnet is not running :(", "great but payment not run 😞"),
        ("deep-multiclass-lstm", "@bank #fail I don't like the screenz", "i do not like the screen"),
    ],
)
def test_serving_repeats_a_recipes_preparation_from_its_tables(recipe, text, words):
    settings = configure(recipe, {})
    tables = msgspec.json.decode(msgspec.json.encode(fit_tables(CORPUS, settings)[0]), type=Tables)
    assert " ".join(WordReader(Preparation(settings.steps), tables).read(text)[0]) == words


def test_a_known_rare_word_is_not_taken_for_a_misspelling():
    settings = configure("deep-multiclass-lstm", {})
    tables, words = fit_tables(["rate it"] * 3 + ["rare"], settings)
    assert words[-1] == ["rare"]
    assert WordReader(Preparation(settings.steps), tables).read("hate ratte")[0] == ["hate", "rate"]


def test_missing_nltk_data_names_the_remedy(monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [])
    with pytest.raises(MoodwatchError, match=r"nltk\.downloader stopwords wordnet"):
        fit_tables(CORPUS, configure("imdb-lstm", {}))


def test_clauses_sentences_and_weights():
    recipe = RecipeInputs("any", ("clauses", "sentences", "conjunctions", "symbols", "tfidf"))
    reader = Reader(recipe, Tables(["nice", "but"], idf=[1, 2, 3], conjunctions={"but": -1}))
    read = reader.read([["nice", ",", "nice", "but", "slow", "!", "😞", "bye"]], [None]).by_word
    assert read["clauses"].tolist() == [0, 0, 1, 2, 2, 2, 2, 3]
    assert read["sentences"].tolist() == [0, 0, 0, 0, 0, 0, 0, 1]
    assert read["conjunctions"].tolist() == [0, 0, 0, -1, 0, 0, 0, 0]
    assert read["symbols"].tolist() == [0, 1, 0, 0, 0, 1, 1, 0]
    assert (read["tfidf"] * 2).tolist() == [4, 1, 4, 3, 1, 1, 1, 1]


def test_the_constraints_cost_nothing_only_when_kept():
    marked = torch.tensor([[[1.0, 1.0, 0.0]]])
    assert unequal_attention(torch.tensor([[[0.4, 0.4, 0.2]]]), marked) == 0
    assert unequal_attention(torch.tensor([[[0.6, 0.2, 0.2]]]), marked) > 0

    def cost(relation, polarities, attention=(0.5, 0.5)):
        return broken_relations(
            *(torch.tensor(x)[:, None, None] for x in ((0, relation), polarities, attention))
        )

    assert cost(-1, (0.8, -0.8), (0.1, 0.9)) == cost(1, (0.8, 0.8)) == cost(0, (0.8, 0.1)) == 0
    assert min(cost(-1, (0.8, 0.8)), cost(1, (0.8, -0.8)), cost(1, (0.8, 0.8), (0.1, 0.9))) > 0


def stack(folder, **changes):
    settings = configure("stacked-attention", TINY_STACK | changes)
    sets = read_training_sets([write_rows(folder / "rows.jsonl", rows(80))], FileOptions(), settings)
    return train_recipe(sets, folder / "run", settings, "cpu")


@pytest.mark.parametrize("recurrent", ["bilstm", "gru"])
def test_the_other_recurrent_layers_export_too(recurrent, tmp_path):
    assert exporter.export(stack(tmp_path, recurrent=recurrent))[1] < 1e-5


def test_a_traced_graph_that_reads_padding_fails_the_export(tmp_path, monkeypatch):
    trained, recurrent = stack(tmp_path), tracing.Builder.recurrent
    monkeypatch.setattr(tracing.Builder, "recurrent", lambda *arguments: recurrent(*arguments[:-1], ""))
    with pytest.raises(MoodwatchError, match="differs from PyTorch"):
        exporter.export(trained)


def test_a_models_version_covers_what_its_manifest_says_of_its_inputs(tmp_path):
    bundle = exporter.export(stack(tmp_path))[0]
    bundle.write(tmp_path / "model")
    assert Bundle.read(tmp_path / "model").version == bundle.version
    recipe = msgspec.structs.replace(bundle.manifest.recipe, features={"likes": (0.0, 1.0)})
    assert (
        Bundle(msgspec.structs.replace(bundle.manifest, recipe=recipe), bundle.files).version
        != bundle.version
    )


def test_an_interrupted_recipe_resumes_to_the_same_weights(tmp_path, monkeypatch):
    unbroken, train_epoch = stack(tmp_path / "unbroken").network.state_dict(), Trainer._train_epoch

    def interrupted(trainer, epoch):
        if epoch == 1:
            raise KeyboardInterrupt
        return train_epoch(trainer, epoch)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_train_epoch", interrupted)
        with pytest.raises(KeyboardInterrupt):
            stack(tmp_path)
    for name, weight in stack(tmp_path).network.state_dict().items():
        np.testing.assert_array_equal(weight, unbroken[name])
    with pytest.raises(MoodwatchError, match="other data or settings"):
        stack(tmp_path, dropout=0.1)
