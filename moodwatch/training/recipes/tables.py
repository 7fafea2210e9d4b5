"""Fills the tables that a recipe's preparation needs, from NLTK's data and from the training text."""

import math
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nltk.corpus import stopwords, wordnet
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwatch.errors import MoodwatchError
from moodwatch.scoring.bundle import Preparation
from moodwatch.scoring.cleaning import clean
from moodwatch.scoring.recipes.words import Tables, WordReader
from moodwatch.training.recipes.settings import Settings

_MIN_WORD_COUNT = 2
# A word that was written this often is taken as meant.
_MIN_SPELLING_COUNT = 3
# WordNet takes "us" and "as" for plurals.
_MIN_NOUN_CHARACTERS = 4
# On VADER's scale from -4 to 4.
_MIN_SENTIMENT_STRENGTH = 1.0


def fit_tables(texts: list[str], settings: Settings) -> tuple[Tables, list[list[str]]]:
    """The tables, and the texts' words."""
    preparation = Preparation(settings.steps, settings.max_tokens)
    lists = tomllib.loads(Path(__file__).with_name("word_lists.toml").read_text())
    conjunctions = dict.fromkeys(lists["continuing"], 1) | dict.fromkeys(lists["contrasting"], -1)
    lexicon = SentimentIntensityAnalyzer().lexicon
    tables = Tables(**{step: lists[step] for step in ("contractions", "slang") if step in settings.steps})
    if "no-stop-words" in settings.steps:
        with _nltk_data():
            listed = {clean(word) for word in stopwords.words("english")}
        # "Don't" and its kin have lost their apostrophe.
        negations = {*lists["negations"], *(word for word in listed if word.endswith("nt")), *conjunctions}
        tables.stop_words = sorted(listed - negations if settings.keep_negations else listed)

    splitter = WordReader(preparation, tables)
    split = [splitter.split(text)[0] for text in texts]
    counts = Counter(token for tokens in split for token in tokens)
    expansions = " ".join([*tables.contractions.values(), *tables.slang.values()]).split()
    if "spelling" in settings.steps:
        tables.spellings = _spellings(counts, [*lexicon, *expansions, *conjunctions])
    if "lemmas" in settings.steps:
        tables.lemmas = _lemmas([*counts, *expansions, *tables.spellings])

    reader = WordReader(preparation, tables)
    words = [reader.prepare(tokens)[0] for tokens in split]
    text_counts = Counter(word for text in words for word in dict.fromkeys(text))
    common = text_counts.most_common(settings.max_vocabulary)
    tables.vocabulary = [word for word, count in common if count >= _MIN_WORD_COUNT]
    if "tfidf" in settings.inputs():
        # Smoothed, so that no weight is zero. The unknown word counts as seen once.
        seen = [1, *(text_counts[word] for word in tables.vocabulary)]
        tables.idf = [round(math.log((len(texts) + 1) / count) + 1e-3, 4) for count in seen]
    if "sentiment_words" in settings.inputs():
        strong = [word for word, score in lexicon.items() if abs(score) >= _MIN_SENTIMENT_STRENGTH]
        prepared = (reader.prepare([word])[0] for word in strong if word.isalpha())
        tables.sentiment_words = sorted({each[0] for each in prepared if len(each) == 1})
    if "conjunctions" in settings.inputs():
        tables.conjunctions = {
            each: relation for word, relation in conjunctions.items() for each in reader.prepare([word])[0]
        }
    return tables, words


def _spellings(counts: Counter[str], known: list[str]) -> dict[str, int]:
    """Known words that training hardly saw count 0: they are left alone, but nothing is changed to them."""
    with _nltk_data():
        rare = [word for word in counts if counts[word] < _MIN_SPELLING_COUNT and wordnet.morphy(word)]
    common = {word: count for word, count in counts.items() if count >= _MIN_SPELLING_COUNT}
    return dict.fromkeys([*known, *rare], 0) | common


def _lemmas(words: Iterable[str]) -> dict[str, str]:
    """A word is tried as a verb and then as a noun."""
    lemmas = {}
    with _nltk_data():
        for word in sorted(filter(str.isalpha, set(words))):
            parts_of_speech = "vn" if len(word) >= _MIN_NOUN_CHARACTERS else "v"
            found = (wordnet.morphy(word, part) for part in parts_of_speech)
            if (lemma := next(filter(None, found), word)) != word:
                lemmas[word] = lemma
    return lemmas


@contextmanager
def _nltk_data() -> Iterator[None]:
    try:
        yield
    except (LookupError, PermissionError) as error:
        raise MoodwatchError(
            "this recipe needs NLTK's stop words and WordNet to train, and cannot read them. Run "
            "`python -m nltk.downloader stopwords wordnet omw-1.4`, or install conda-forge's nltk_data and "
            "set NLTK_DATA to a copy of that folder that only you can write"
        ) from error
