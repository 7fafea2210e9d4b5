"""Prepares texts in other processes, since one core cannot clean text as fast as a GPU scores it."""

from collections.abc import Iterator, Sequence

# Unlike multiprocessing's, its processes do not run the caller's script again.
from loky import ProcessPoolExecutor
from tokenizers import set_max_threads

from moodwatch.scoring.bundle import Preparation
from moodwatch.scoring.tokens import TextEncoder, Tokens

# Then they exit, to give their memory back, and the next large call starts new ones.
_IDLE_SECONDS = 60

_encoder: TextEncoder


class EncoderPool:
    def __init__(self, tokenizer_json: str, preparation: Preparation, processes: int) -> None:
        self._executor = ProcessPoolExecutor(
            processes, timeout=_IDLE_SECONDS, initializer=_start, initargs=(tokenizer_json, preparation)
        )

    def encode(self, chunks: Sequence[list[str]]) -> Iterator[Tokens]:
        """In order, each as soon as it is ready."""
        encoded: Iterator[Tokens] = self._executor.map(_encode, chunks)
        return encoded


def _start(tokenizer_json: str, preparation: Preparation) -> None:
    global _encoder
    set_max_threads(1)
    _encoder = TextEncoder(tokenizer_json, preparation)


def _encode(texts: list[str]) -> Tokens:
    return _encoder.encode(texts)
