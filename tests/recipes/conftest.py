"""Tiny stand-ins for NLTK's data and for a pretrained encoder, in their real formats."""

import json
import string

import nltk
import pytest
import safetensors.torch
import torch
from nltk.corpus.util import LazyCorpusLoader

from moodwatch.errors import MoodwatchError
from moodwatch.training import environment
from moodwatch.training.recipes import frozen, tables
from tests.support import unavailable
from tests.training.samples import FILLER, WORDS

_LEMMAS = {"verb": ["run", "crash", "be"], "noun": ["screen", "menu", "cat"], "adj": ["rare"], "adv": []}


@pytest.fixture(scope="session")
def nltk_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nltk_data")
    stop_words, wordnet = folder / "corpora/stopwords", folder / "corpora/wordnet"
    stop_words.mkdir(parents=True)
    (stop_words / "english").write_text("the\nis\nthis\nmy\nand\nbut\nnot\ndon't\n")
    wordnet.mkdir()
    for part, lemmas in _LEMMAS.items():
        (wordnet / f"index.{part}").write_text("".join(f"{w} {part[0]} 1 0 1 0 00000000\n" for w in lemmas))
        (wordnet / f"{part}.exc").write_text("running run\nwas be\n" if part == "verb" else "")
        (wordnet / f"data.{part}").write_text("  1 WordNet 3.0 Copyright\n")
    for name in ("lexnames", "index.sense"):
        (wordnet / name).touch()
    return folder


@pytest.fixture(autouse=True)
def nltk_data(nltk_folder, monkeypatch):
    """NLTK's readers keep what they load, so each test gets its own."""
    monkeypatch.setattr(nltk.data, "path", [str(nltk_folder)])
    stop_words = LazyCorpusLoader("stopwords", nltk.corpus.WordListCorpusReader, "english")
    monkeypatch.setattr(tables, "stopwords", stop_words)
    monkeypatch.setattr(
        tables, "wordnet", LazyCorpusLoader("wordnet", nltk.corpus.WordNetCorpusReader, object())
    )


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a BERT with one small layer. `transformers` makes up the weights that it lacks."""
    try:
        environment.shared_python()
    except MoodwatchError as error:
        unavailable(f"needs transformers: {error}")
    folder, cache = tmp_path_factory.mktemp("encoder"), tmp_path_factory.mktemp("cache")
    words = [*FILLER, *(word for each in WORDS.values() for word in each), *string.ascii_lowercase]
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *words,
        *(f"##{c}" for c in string.ascii_lowercase),
    ]
    (folder / "vocab.txt").write_text("\n".join(tokens))
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    (folder / "config.json").write_text(
        json.dumps({"model_type": "bert", "vocab_size": len(tokens), **shape})
    )
    table = torch.randn(len(tokens), 8, generator=torch.Generator().manual_seed(0))
    safetensors.torch.save_file({"embeddings.word_embeddings.weight": table}, folder / "model.safetensors")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frozen, "cache_folder", lambda *key: cache / environment.cache_folder(*key).name)
        yield folder
