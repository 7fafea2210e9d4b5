"""A WordPiece vocabulary fitted to the training text, with a pretrained vector for each token."""

import json
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import regex
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from moodwatch.errors import MoodwatchError
from moodwatch.scoring.cleaning import EMOJI_RANGES, EMPHASIS
from moodwatch.scoring.tokens import SEPARATOR, UNKNOWN
from moodwatch.training.brands import BRANDS

_MAX_NEW_WORDS = 5_000
_MAX_FOREIGN_WORDS = 3_000
_MIN_WORD_COUNT = 3
_MAX_WORD_CHARACTERS = 40
_WORD = regex.compile(r"[\p{L}\p{N}]+")


@dataclass(frozen=True)
class Vocabulary:
    """Tokens in order of id, commonest first, and their pretrained vectors (without columns if none)."""

    tokens: list[str]
    vectors: NDArray[np.float32]

    @property
    def tokenizer_json(self) -> str:
        return _tokenizer(self.tokens).to_str()


def fit_vocabulary(texts: list[str], foreign_texts: list[str], encoder: str | None) -> Vocabulary:
    """The encoder's tokens, every emoji, and the prepared texts' common words as single tokens."""
    known, known_vectors = _pretrained(encoder) if encoder else ([UNKNOWN], np.zeros((1, 0), np.float32))
    words, foreign_words = _count_words(texts), _count_words(foreign_texts)
    letters = string.ascii_lowercase + string.digits
    if foreign_texts:
        # An English model leaves every other script unknown, which is how the language check spots it.
        words, foreign_words = _latin_only(words), _latin_only(foreign_words)
    else:
        letters += "".join(sorted(set("".join(words))))
    # Unassigned code points too, since emoji are newer than Python's tables.
    emoji = [chr(code) for first, last in EMOJI_RANGES for code in range(first, last + 1)]
    tokens = dict.fromkeys(
        [
            *(UNKNOWN, SEPARATOR, EMPHASIS, *string.punctuation, *letters, *BRANDS),
            *(f"##{letter}" for letter in letters),
            *emoji,
            *(token for token in known if token[0] != "[" and (token.isascii() or not _WORD.search(token))),
        ]
    )
    tokens |= dict.fromkeys(_commonest(words, tokens, _MAX_NEW_WORDS if encoder else 5 * _MAX_NEW_WORDS))
    tokens |= dict.fromkeys(_commonest(foreign_words, tokens, _MAX_FOREIGN_WORDS))

    counts = _count_tokens(list(tokens), texts)
    ordered = [token for _, token in sorted(zip(-counts, tokens, strict=True))]
    return Vocabulary(ordered, _vectors(ordered, known, known_vectors))


def _tokenizer(tokens: Iterable[str]) -> Tokenizer:
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tokenizer = Tokenizer(
        models.WordPiece(vocabulary, unk_token=UNKNOWN, max_input_chars_per_word=_MAX_WORD_CHARACTERS)
    )
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _pretrained(encoder: str) -> tuple[list[str], NDArray[np.float32]]:
    def fetch(name: str) -> Path:
        return Path(encoder) / name if Path(encoder).is_dir() else Path(hf_hub_download(encoder, name))

    try:
        model = json.loads(fetch("tokenizer.json").read_bytes())["model"]
        with safe_open(fetch("model.safetensors"), "pt") as weights:
            names = [name for name in weights.keys() if name.endswith("word_embeddings.weight")]  # noqa: SIM118
            if not names or UNKNOWN not in model["vocab"]:
                raise ValueError("it is not a WordPiece encoder such as BERT or MiniLM")
            table = weights.get_tensor(names[0]).float().numpy()
    except (OSError, ValueError) as error:
        raise MoodwatchError(
            f"cannot load embeddings from {encoder} ({error}); name another encoder or a folder with "
            "--embeddings, or train without any with --embeddings none"
        ) from error
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    return tokens, table[: len(tokens)]


def _count_words(texts: list[str]) -> Counter[str]:
    # Accents go, as they will in the tokenizer.
    plain = regex.sub(r"\p{Mn}", "", unicodedata.normalize("NFD", "\n".join(texts)))
    return Counter(match[0] for match in _WORD.finditer(plain))


def _latin_only(words: Counter[str]) -> Counter[str]:
    return Counter({word: count for word, count in words.items() if word.isascii()})


def _commonest(words: Counter[str], taken: dict[str, None], limit: int) -> list[str]:
    return [
        word
        for word, count in words.most_common()
        if count >= _MIN_WORD_COUNT and word not in taken and len(word) <= _MAX_WORD_CHARACTERS
    ][:limit]


def _count_tokens(tokens: list[str], texts: list[str]) -> NDArray[np.int64]:
    encoding = _tokenizer(tokens).compile().encode(" ".join(texts))
    return np.bincount(np.from_dlpack(encoding.ids_dlpack), minlength=len(tokens))


def _vectors(tokens: list[str], known: list[str], table: NDArray[np.float32]) -> NDArray[np.float32]:
    """A new word gets the mean vector of its pieces, and an emoji that of the words in its name."""
    rows = {token: row for row, token in enumerate(known)}
    tokenizer = _tokenizer(known).compile()
    vectors = np.empty((len(tokens), table.shape[1]), np.float32)
    for index, token in enumerate(tokens):
        if token in rows:
            vectors[index] = table[rows[token]]
        else:
            spelled = unicodedata.name(token, token) if len(token) == 1 else token
            vectors[index] = table[tokenizer.encode(spelled).ids].mean(axis=0)
    vectors -= vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    return vectors
