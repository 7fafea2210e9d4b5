"""Bounds what a compressed Kafka batch may unpack to. aiokafka would turn one megabyte into gigabytes."""

import gzip
import io
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import lz4.frame
from aiokafka.codec import snappy_decode
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.memory_records import MemoryRecords

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BATCH_BYTES = 32 * 1024 * 1024


class Oversized(bytes):
    """The value of the one record that stands for a whole refused batch."""

    reason: str


class _TooLargeError(Exception):
    pass


def bound_unpacking() -> None:
    """aiokafka has no setting or hook for this, so the names that it looks up are replaced."""
    fetcher.MemoryRecords = _Batches
    for codec, opener in {
        "gzip": gzip.open,
        "lz4": lz4.frame.open,
        "zstd": zstd.open,
        # It cannot pack more than about twenty to one, so it is safe to unpack before measuring.
        "snappy": lambda packed: io.BytesIO(snappy_decode(packed.read())),
    }.items():
        setattr(sys.modules[DefaultRecordBatch.__module__], f"{codec}_decode", partial(_unpack, opener))


def _unpack(opener: Callable[[io.BytesIO], Any], packed: bytes) -> bytes:
    with opener(io.BytesIO(packed)) as stream:
        unpacked: bytes = stream.read(MAX_BATCH_BYTES + 1)
    if len(unpacked) > MAX_BATCH_BYTES:
        raise _TooLargeError
    return unpacked


class _Batches:
    def __init__(self, fetched: bytes) -> None:
        self._batches = batches = MemoryRecords(fetched)
        self.has_next, self.size_in_bytes = batches.has_next, batches.size_in_bytes

    def next_batch(self) -> "_Batch":
        return _Batch(self._batches.next_batch())


class _Batch:
    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        return next(self._batch)

    def __iter__(self) -> Iterator[Any]:
        try:
            yield from self._batch
        except _TooLargeError:
            last_offset, value = self._batch.next_offset - 1, Oversized()
            value.reason = (
                f"the compressed batch of offsets {self._batch.base_offset:,} to {last_offset:,} unpacks to "
                f"over {MAX_BATCH_BYTES:,} bytes, the limit; send it again in smaller batches"
            )
            yield SimpleNamespace(
                offset=last_offset,
                timestamp=self._batch.max_timestamp,
                timestamp_type=self._batch.timestamp_type,
                key=None,
                value=value,
                checksum=None,
                headers=(),
            )
