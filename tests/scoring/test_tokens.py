import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from moodwatch.scoring.bundle import SHIPPED_MODEL, TOKENIZER_FILE, Preparation
from moodwatch.scoring.cleaning import clean
from moodwatch.scoring.encoder_pool import EncoderPool
from moodwatch.scoring.tokens import SEPARATOR, TextEncoder

TOKENIZER_JSON = (SHIPPED_MODEL / TOKENIZER_FILE).read_text(encoding="utf-8")
ENCODER = TextEncoder(TOKENIZER_JSON, Preparation(max_tokens=2_000))
WHOLE_TOKENIZER = Tokenizer.from_str(TOKENIZER_JSON).compile()


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.text(st.characters(max_codepoint=127), max_size=40) | st.text(max_size=40), min_size=1))
def test_skipping_the_normaliser_for_plain_texts_changes_no_token(texts):
    texts = [*texts, "Très BIEN\tmerci", "plain and\nsimple"]
    tokens = ENCODER.encode(texts)
    for text, start, length in zip(texts, tokens.starts, tokens.lengths, strict=True):
        expected = WHOLE_TOKENIZER.encode(clean(text).replace(SEPARATOR, " "), add_special_tokens=False).ids
        assert tokens.ids[start : start + length].tolist() == expected


def test_other_processes_make_the_same_tokens_in_the_same_order():
    chunks = [[f"review {number} is sooo GOOD 😊", "café", ""] for number in range(8)]
    encoded = list(EncoderPool(TOKENIZER_JSON, Preparation(), 2).encode(chunks))
    assert len(encoded) == len(chunks)
    for chunk, tokens in zip(chunks, encoded, strict=True):
        assert np.array_equal(tokens.ids, ENCODER.encode(chunk).ids)
