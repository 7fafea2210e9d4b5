"""From a text to its words, by the steps that a manifest names and the tables in the model's folder."""

import re
import string
from collections.abc import Callable, Sequence
from functools import lru_cache

import msgspec
from nltk.stem import PorterStemmer
from nltk.tokenize import RegexpTokenizer

from moodwatch.scoring.bundle import Preparation, Step
from moodwatch.scoring.cleaning import clean
from moodwatch.scoring.tokens import MAX_CHARACTERS_PER_TOKEN, both_ends

_HANDLE_OR_HASHTAG = re.compile(r"(?<![\w&])[@#]\w+")
_TEXT_STEPS: dict[str, Callable[[str], str]] = {
    "no-handles-or-hashtags": lambda text: _HANDLE_OR_HASHTAG.sub(" ", text),
    "clean": clean,
}
# Longer runs are cut up, which bounds the work on a word.
_TOKENIZER = RegexpTokenizer(r"\w{1,40}(?:'\w{1,10})?|[^\w\s]")
# Shorter words are one edit from too many others.
_REPAIRED_LENGTHS = range(4, 21)
_CACHED_WORDS = 200_000


class Tables(msgspec.Struct, omit_defaults=True):
    """Everything about words that training looked up or counted, so that serving needs no other data."""

    # Commonest first. A word's id is its place counted from 1; every other word is 0.
    vocabulary: list[str] = []
    # The inverse document frequency of each id.
    idf: list[float] = []
    contractions: dict[str, str] = {}
    slang: dict[str, str] = {}
    # Words that are taken as rightly spelt, with how often training saw them.
    spellings: dict[str, int] = {}
    stop_words: list[str] = []
    lemmas: dict[str, str] = {}
    sentiment_words: list[str] = []
    # 1 for a word that continues a thought, -1 for one that turns against it.
    conjunctions: dict[str, int] = {}


class WordReader:
    """Steps on the whole text come first; then it is split, and each word goes through the other steps."""

    def __init__(self, preparation: Preparation, tables: Tables) -> None:
        self._max_words = preparation.max_tokens
        self._text_steps = [_TEXT_STEPS[step] for step in preparation.steps if step in _TEXT_STEPS]
        word_steps = _word_steps(tables)
        self._word_steps = [word_steps[step] for step in preparation.steps if step not in _TEXT_STEPS]
        self._prepared = lru_cache(_CACHED_WORDS)(self._prepare_word)

    def read(self, text: str) -> tuple[list[str], bool]:
        """The words, and whether the middle of a long text was left out."""
        tokens, was_shortened = self.split(text)
        words, had_too_many = self.prepare(tokens)
        return words, was_shortened or had_too_many

    def split(self, text: str) -> tuple[list[str], bool]:
        max_characters = self._max_words * MAX_CHARACTERS_PER_TOKEN
        if len(text) > max_characters:
            text = both_ends(text, max_characters)
        truncated = len(text) > max_characters
        for step in self._text_steps:
            text = step(text)
        return _TOKENIZER.tokenize(text), truncated

    def prepare(self, tokens: list[str]) -> tuple[list[str], bool]:
        words = [word for token in tokens for word in self._prepared(token)]
        if len(words) <= self._max_words:
            return words, False
        tail = self._max_words // 2
        return words[: self._max_words - tail] + words[-tail:], True

    def _prepare_word(self, token: str) -> Sequence[str]:
        words = [token]
        for step in self._word_steps:
            words = [result for word in words for result in step(word).split()]
        return words


def _word_steps(tables: Tables) -> dict[Step, Callable[[str], str]]:
    """Each gives a word's replacement: nothing, one word or several. A changed step needs a new name."""
    stop_words = frozenset(tables.stop_words)
    return {
        "no-punctuation": lambda word: word if word[0].isalnum() else "",
        "no-numbers": lambda word: "" if word.isdigit() else word,
        "contractions": lambda word: tables.contractions.get(word, word),
        "slang": lambda word: tables.slang.get(word, word),
        "spelling": lambda word: _repaired(word, tables.spellings),
        "no-stop-words": lambda word: "" if word in stop_words else word,
        "lemmas": lambda word: tables.lemmas.get(word, word),
        "stems": PorterStemmer().stem,
    }


def _repaired(word: str, spellings: dict[str, int]) -> str:
    """The commonest word that is one insertion, deletion, change or swap away from an unknown word."""
    if word in spellings or len(word) not in _REPAIRED_LENGTHS or not (word.isascii() and word.isalpha()):
        return word
    splits = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    edits = {left + right[1:] for left, right in splits}
    edits |= {left + right[1::-1] + right[2:] for left, right in splits}
    for letter in string.ascii_lowercase:
        edits.update(left + letter + rest for left, right in splits for rest in (right, right[1:]))
    common = (edit for edit in sorted(edits & spellings.keys()) if spellings[edit])
    return max(common, key=spellings.__getitem__, default=word)
