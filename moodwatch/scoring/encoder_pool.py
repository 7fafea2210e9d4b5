"""Prepares texts in other processes, since one core cannot clean text as fast as a GPU scores it."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

# Unlike multiprocessing's, its processes do not run the caller's script again.
from loky import ProcessPoolExecutor
from tokenizers import set_max_threads

from moodwatch.scoring.bundle import Preparation
from moodwatch.scoring.tokens import TextEncoder, Tokens

# Then they exit, to give their memory back, and the next large call starts new ones.
_IDLE_SECONDS = 60


class EncoderPool:
    def __init__(self, tokenizer_json: str, preparation: Preparation, processes: int) -> None:
        self._executor = ProcessPoolExecutor(processes, timeout=_IDLE_SECONDS)
        # The tokenizer goes with each chunk. Sent at the start, it makes the processes start one by one.
        self._encode = partial(_encode, tokenizer_json.encode(), preparation)

    def encode(self, chunks: Sequence[list[str]]) -> Iterator[Tokens]:
        """In order, each as soon as it is ready."""
        encoded: Iterator[Tokens] = self._executor.map(self._encode, chunks)
        return encoded


def _encode(tokenizer_json: bytes, preparation: Preparation, texts: list[str]) -> Tokens:
    return _encoder(tokenizer_json, preparation).encode(texts)


@cache
def _encoder(tokenizer_json: bytes, preparation: Preparation) -> TextEncoder:
    set_max_threads(1)
    return TextEncoder(tokenizer_json.decode(), preparation)
