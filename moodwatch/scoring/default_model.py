"""Runs a model folder of the default kind, such as the shipped one."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain, compress
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from moodwatch.mention import KINDS, SENTIMENTS, Kind
from moodwatch.scoring.bundle import GRAPH_FILE, POLARITIES, TOKENIZER_FILE, TOPICS, Bundle
from moodwatch.scoring.runtime import CPU, Runtime, cores_to_use
from moodwatch.scoring.score import Pending, Score
from moodwatch.scoring.stepwise import MAX_BATCH_TEXTS
from moodwatch.scoring.tokens import UNKNOWN, TextEncoder, Tokens

if TYPE_CHECKING:
    from moodwatch.scoring.encoder_pool import EncoderPool

# Large chunks fill batches of similar length; the limit keeps memory flat.
MAX_CHUNK_TEXTS = 8_192
# Enough for a whole batch of the pipeline to run while the one before it is written.
_MAX_PENDING_CHUNKS = 4
# One builds results while the other waits for the GPU.
GPU_THREADS = 2
# A smaller call is over before the processes would have started.
POOL_TEXTS = 150_000
# Kept for the process that feeds the GPU.
_OWN_CORES = 2
_SENTIMENT_NAMES = np.array(SENTIMENTS, object)
_EMPTY = Score("unscored", None, None, None)

Chunk = TypeVar("Chunk")


class DefaultModel:
    def __init__(self, bundle: Bundle, device: str, threads: int | None) -> None:
        self._manifest = bundle.manifest
        self._tokenizer_json = bundle.files[TOKENIZER_FILE].decode()
        self.runtime = Runtime(bundle.files[GRAPH_FILE], device, bundle.stepwise_graph)
        self.encoder = TextEncoder(self._tokenizer_json, bundle.manifest.preparation)
        self.language_weights = bundle.language_weights
        self.provider = self.runtime.provider
        self._cores = cores_to_use(threads, self.provider)

    def start(self, texts: list[str], kinds: Kind | Sequence[Kind], _numbers: object) -> Pending:
        if isinstance(kinds, str):
            return self._start_kind(texts, kinds)
        pending = {
            each: self._start_kind(list(compress(texts, map(each.__eq__, kinds))), each)
            for each in set(kinds)
        }

        def finish() -> list[Score]:
            by_kind = {kind: iter(scores()) for kind, scores in pending.items()}
            return [next(by_kind[kind]) for kind in kinds]

        return finish

    def count_unknown_tokens(self, texts: Sequence[str]) -> tuple[int, int]:
        tokens = self.encoder.encode(texts)
        pieces = (self.encoder.tokenizer.id_to_token(number) or "" for number in tokens.ids.tolist())
        return sum(piece == UNKNOWN or piece.startswith("##") for piece in pieces), int(tokens.lengths.sum())

    def _start_kind(self, texts: list[str], kind: Kind) -> Pending:
        """Each distinct text is scored once."""
        scores = dict.fromkeys(texts, _EMPTY)
        distinct = list(filter(str.strip, scores))
        chunks = [distinct[at : at + MAX_CHUNK_TEXTS] for at in range(0, len(distinct), MAX_CHUNK_TEXTS)]
        results: list[Score] = []
        pending: deque[Pending] = deque()
        if self.provider == CPU:
            helpers = self._cores - 1 if len(distinct) > MAX_BATCH_TEXTS else 0
            for chunk in chunks:
                pending.append(self._start_chunk(self.encoder.encode(chunk), kind, helpers))
                if len(pending) > _MAX_PENDING_CHUNKS:
                    results += pending.popleft()()
        else:
            results += chain.from_iterable(self._score_on_gpu(chunks, kind))

        def finish() -> list[Score]:
            while pending:
                results.extend(pending.popleft()())
            if len(distinct) == len(texts):
                return results
            scores.update(zip(distinct, results, strict=True))
            return list(map(scores.__getitem__, texts))

        return finish

    def _score_on_gpu(self, chunks: list[list[str]], kind: Kind) -> list[list[Score]]:
        def score(tokens: Tokens) -> list[Score]:
            return self._start_chunk(tokens, kind, helpers=0)()

        threads = min(self._cores, len(chunks), GPU_THREADS)
        if sum(map(len, chunks)) < POOL_TEXTS or self._cores <= _OWN_CORES:
            return _map(lambda chunk: score(self.encoder.encode(chunk)), chunks, threads)
        return _map(score, self._pool.encode(chunks), threads)

    def _start_chunk(self, tokens: Tokens, kind: Kind, helpers: int) -> Pending:
        kinds = np.full(len(tokens.lengths), KINDS.index(kind), np.int32)
        output = self.runtime.start(tokens, kinds, helpers)
        return lambda: self._scores(tokens, output())

    def _scores(self, tokens: Tokens, output: NDArray[np.float32]) -> list[Score]:
        count = len(tokens.lengths)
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


def _map(score: Callable[[Chunk], list[Score]], chunks: Iterable[Chunk], threads: int) -> list[list[Score]]:
    if threads <= 1:
        return list(map(score, chunks))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(score, chunks))
