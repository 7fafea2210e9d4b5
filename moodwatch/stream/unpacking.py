"""Makes aiokafka unpack Kafka's batches within bounds, and hand their records over in parcels.

On its own it would turn one megabyte into gigabytes, and spend ten microseconds on each record.
"""

import gzip
import io
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple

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
_PIECE_BYTES = 64 * 1024
_PARCEL_BYTES = 32 * 1024
_LEAST_RECORD_BYTES = 128
_LEAST_VALUE_BYTES = 24


class Oversized(bytes):
    """The value of the one record that stands for a whole refused batch."""

    reason: str


class Parcel(NamedTuple):
    """Consecutive records, each with an offset, a timestamp and a value. aiokafka takes it for the last."""

    offset: int
    records: list[Any]
    size_bytes: int


class _TooLargeError(Exception):
    pass


def replace_unpacking() -> None:
    """aiokafka has no setting or hook for this, so the names that it looks up are replaced."""
    fetcher.MemoryRecords, fetcher.PartitionRecords = _Batches, _Parcels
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
        # In pieces, since a read reserves all the room that it asks for.
        pieces = iter(partial(stream.read, _PIECE_BYTES), b"")
        unpacked = b"".join(islice(pieces, MAX_BATCH_BYTES // _PIECE_BYTES + 1))
    if len(unpacked) > MAX_BATCH_BYTES:
        raise _TooLargeError
    return unpacked


def _weight_bytes(value: bytes) -> int:
    """A record's size; or more if it is empty or could be a mass of tiny items, which take room too."""
    return max(len(value), _LEAST_RECORD_BYTES, _LEAST_VALUE_BYTES * (value.count(b",") + value.count(b"\n")))


class _Parcels(fetcher.PartitionRecords):  # type: ignore[misc]
    def _consumer_record(self, _partition: object, parcel: Parcel) -> Parcel:
        # Reading can start in the middle of a batch.
        unread = [record for record in parcel.records if record.offset >= self.next_fetch_offset]
        return parcel._replace(records=unread)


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

    def __iter__(self) -> Iterator[Parcel]:
        records, size_bytes = [], 0
        for record in self._records():
            records.append(record)
            size_bytes += _weight_bytes(record.value or b"")
            if size_bytes >= _PARCEL_BYTES:
                yield Parcel(record.offset, records, size_bytes)
                records, size_bytes = [], 0
        if records:
            yield Parcel(records[-1].offset, records, size_bytes)

    def _records(self) -> Iterator[Any]:
        try:
            yield from self._batch
        except _TooLargeError:
            last_offset, value = self._batch.next_offset - 1, Oversized()
            value.reason = (
                f"the compressed batch of offsets {self._batch.base_offset:,} to {last_offset:,} unpacks to "
                f"over {MAX_BATCH_BYTES:,} bytes, the limit; send it again in smaller batches"
            )
            yield SimpleNamespace(offset=last_offset, timestamp=self._batch.max_timestamp, value=value)
