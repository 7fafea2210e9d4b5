"""Parquet files, a batch of rows at a time."""

import io
from collections.abc import Iterator
from itertools import chain, count, repeat
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from moodwatch.ingest.files.columns import Columns
from moodwatch.ingest.files.opening import check_unpacking
from moodwatch.ingest.files.records import FileError, Record

_BATCH_ROWS = 4096
# Without a buffer size, a whole row group is loaded, and many files are one row group.
_BUFFER_BYTES = 1 << 20


def read(file: IO[bytes], columns: Columns) -> Iterator[Record]:
    try:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_unpacking(file.seek(0, io.SEEK_END), sum(group.total_byte_size for group in groups))
        names = tuple(table.schema_arrow.names)
        columns.check_header(names)
        batches = table.iter_batches(_BATCH_ROWS, use_threads=False)
        rows = chain.from_iterable(zip(*map(_to_python, batch.columns), strict=True) for batch in batches)
        yield from zip(count(1), repeat(names), rows)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise FileError(f"it is not a readable Parquet file ({error}); see --input-format") from error


def _to_python(column: Any) -> Any:
    if pyarrow.types.is_timestamp(column.type) and column.type.unit == "ns":
        # Python's times end at microseconds.
        column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
    elif pyarrow.types.is_float32(column.type):
        # Widened directly, 4.1 would become 4.099999904632568.
        column = column.cast(pyarrow.string()).cast(pyarrow.float64())
    elif pyarrow.types.is_binary(column.type):
        # Older writers do not mark their strings as text.
        try:
            column = column.cast(pyarrow.string())
        except pyarrow.ArrowInvalid:
            return column.to_pylist()
    return column.to_pylist()
