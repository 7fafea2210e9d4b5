"""Runs a model folder of the default kind, such as the shipped one."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from moodwatch.mention import KINDS, SENTIMENTS, Kind
from moodwatch.scoring.bundle import GRAPH_FILE, POLARITIES, TOKENIZER_FILE, TOPICS, Bundle
from moodwatch.scoring.runtime import CPU, Runtime
from moodwatch.scoring.score import Score
from moodwatch.scoring.tokens import UNKNOWN, TextEncoder, Tokens

if TYPE_CHECKING:
    from moodwatch.scoring.encoder_pool import EncoderPool

# Each thread gets a chunk. Large ones fill batches of one length; the limit keeps memory flat.
MIN_CHUNK_TEXTS = 2_048
MAX_CHUNK_TEXTS = 8_192
# Cleaning holds the interpreter's lock for about a quarter of the work, so more threads only wait.
MAX_DEFAULT_THREADS = 4
# One builds results while the other waits for the GPU.
GPU_THREADS = 2
# A smaller call is over before the processes would have started.
POOL_TEXTS = 150_000
_MAX_DEFAULT_PROCESSES = 16
# Kept for the process that feeds the GPU.
_OWN_CORES = 2
_SENTIMENT_NAMES = np.array(SENTIMENTS, object)
_EMPTY = Score("unscored", None, None, None)

Chunk = TypeVar("Chunk")


class DefaultModel:
    def __init__(self, bundle: Bundle, device: str, threads: int | None) -> None:
        self._manifest = bundle.manifest
        self._tokenizer_json = bundle.files[TOKENIZER_FILE].decode()
        self.runtime = Runtime(bundle.files[GRAPH_FILE], device)
        self.encoder = TextEncoder(self._tokenizer_json, bundle.manifest.preparation)
        self.language_weights = bundle.language_weights
        self.provider = self.runtime.provider
        most = MAX_DEFAULT_THREADS if self.provider == CPU else _MAX_DEFAULT_PROCESSES
        self._cores = threads or min(os.cpu_count() or 1, most)

    def score(self, texts: list[str], kind: Kind) -> list[Score]:
        scores = dict.fromkeys(texts, _EMPTY)
        distinct = list(filter(str.strip, scores))
        results = chain.from_iterable(self._score_in_chunks(distinct, kind))
        if len(distinct) == len(texts):
            return list(results)
        scores.update(zip(distinct, results, strict=True))
        return list(map(scores.__getitem__, texts))

    def count_unknown_tokens(self, texts: Sequence[str]) -> tuple[int, int]:
        tokens = self.encoder.encode(texts)
        return int(self._is_unknown[tokens.ids].sum()), int(tokens.lengths.sum())

    def _score_in_chunks(self, texts: list[str], kind: Kind) -> list[list[Score]]:
        on_cpu = self.provider == CPU
        share = -(-len(texts) // self._cores) if on_cpu else MAX_CHUNK_TEXTS
        size = min(max(share, MIN_CHUNK_TEXTS), MAX_CHUNK_TEXTS)
        chunks = [texts[start : start + size] for start in range(0, len(texts), size)]
        threads = min(self._cores, len(chunks), self._cores if on_cpu else GPU_THREADS)
        if on_cpu or len(texts) < POOL_TEXTS or self._cores <= _OWN_CORES:
            return _map(lambda chunk: self._scores(self.encoder.encode(chunk), kind), chunks, threads)
        return _map(lambda tokens: self._scores(tokens, kind), self._pool.encode(chunks), threads)

    def _scores(self, tokens: Tokens, kind: Kind) -> list[Score]:
        count = len(tokens.lengths)
        output = self.runtime.run(tokens, np.full(count, KINDS.index(kind), np.int32))

        classes, topics = self._manifest.classes, self._manifest.topics
        probabilities = np.zeros((len(POLARITIES), count), np.float32)
        for column, polarity in enumerate(classes.values()):
            probabilities[POLARITIES.index(polarity)] += output[:, column]
        readable = (tokens.lengths > 0) & (tokens.sums(self.language_weights) <= 0)
        sentiments = np.where(readable, probabilities.argmax(axis=0), SENTIMENTS.index("unscored"))
        tags = np.zeros((len(TOPICS), count), np.bool_)
        for column, topic in enumerate(topics, len(classes)):
            tags[TOPICS.index(topic)] = readable & (output[:, column] > 0.5)
        fields = (_SENTIMENT_NAMES[sentiments], *probabilities, tokens.truncated, *tags)
        return list(map(Score, *(field.tolist() for field in fields)))

    @cached_property
    def _pool(self) -> "EncoderPool":
        from moodwatch.scoring.encoder_pool import EncoderPool

        return EncoderPool(self._tokenizer_json, self._manifest.preparation, self._cores - _OWN_CORES)

    @cached_property
    def _is_unknown(self) -> NDArray[np.bool_]:
        vocabulary = self.encoder.tokenizer.get_vocab()
        ids = [number for token, number in vocabulary.items() if token == UNKNOWN or token.startswith("##")]
        return np.isin(np.arange(len(vocabulary)), ids)


def _map(score: Callable[[Chunk], list[Score]], chunks: Iterable[Chunk], threads: int) -> list[list[Score]]:
    if threads <= 1:
        return list(map(score, chunks))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(score, chunks))
