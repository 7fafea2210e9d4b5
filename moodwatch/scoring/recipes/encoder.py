"""A frozen pretrained encoder, as an ONNX graph, that gives each word a vector in its context."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from moodwatch.scoring.runtime import CPU, batches_by_length, open_session

# Encoders have 512 positions, a few of them for their own markers.
MAX_PIECES = 500
_MAX_PIECES_PER_WORD = 8
_CPU_BATCH_PIECES = 512
_GPU_BATCH_PIECES = 16_384
_CACHED_WORDS = 100_000


class FrozenEncoder:
    def __init__(self, graph: bytes, tokenizer_json: str, device: str) -> None:
        self._session = open_session(graph, device)
        self._tokenizer = Tokenizer.from_str(tokenizer_json).compile()
        self._pieces = lru_cache(_CACHED_WORDS)(self._split)
        marked, word = self._tokenizer.encode(" a", add_special_tokens=True).ids, self._split("a")
        start = marked.index(word[0])
        self._before, self._after = marked[:start], marked[start + len(word) :]
        self.size: int = self._run([marked]).shape[2]

    def vectors(self, texts: Sequence[Sequence[str]], threads: int = 1) -> NDArray[np.float32]:
        """(word, size) for the texts' words, end to end: the mean over each word's pieces."""
        starts = np.cumsum([0, *map(len, texts)])
        vectors = np.empty((starts[-1], self.size), np.float32)
        split = [
            [self._pieces(word)[: min(_MAX_PIECES_PER_WORD, MAX_PIECES // len(words))] for word in words]
            for words in texts
        ]
        ids = [[*self._before, *(each for word in text for each in word), *self._after] for text in split]

        def encode(rows: NDArray[np.int64]) -> None:
            for row, states in zip(rows, self._run([ids[row] for row in rows]), strict=True):
                sizes = np.array([len(word) for word in split[row]], np.int64)
                own = states[len(self._before) :][: sizes.sum()]
                sums = np.add.reduceat(own, sizes.cumsum() - sizes)
                vectors[starts[row] : starts[row + 1]] = sums / sizes[:, None]

        batch_pieces = _CPU_BATCH_PIECES if self._session.get_providers()[0] == CPU else _GPU_BATCH_PIECES
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(encode, batches_by_length(np.array(list(map(len, ids)), np.int32), batch_pieces)))
        return vectors

    def _split(self, word: str) -> list[int]:
        # Byte-level vocabularies spell the start of a word as a space. Some normalisers drop a word whole.
        return self._tokenizer.encode(f" {word}", add_special_tokens=False).ids or self._split("?")

    def _run(self, texts: list[list[int]]) -> NDArray[np.float32]:
        lengths = np.array([len(text) for text in texts])
        real = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(real.shape, np.int64)
        ids[real] = np.concatenate(texts)
        states: NDArray[np.float32]
        [states] = self._session.run(None, {"input_ids": ids, "attention_mask": real.astype(np.int64)})
        return states
