"""Joins the steps: bytes, records, mentions, ids."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from moodwatch.dead_letter import DeadLetter
from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files.blocks import BlockParser, Parsed, as_dict
from moodwatch.ingest.files.formats import read_records
from moodwatch.ingest.files.identity import RowIds
from moodwatch.ingest.files.opening import Input
from moodwatch.ingest.files.options import FileOptions
from moodwatch.ingest.files.progress import Progress
from moodwatch.ingest.files.records import FileError, Record
from moodwatch.mention import Mention, whole_characters

_DEFAULTS = FileOptions()
# Enough to share the cost of setting up each column, and few enough to stay in the processor's cache.
_BLOCK_ROWS = 500


class Row(NamedTuple):
    """`columns` holds all of the row's cells, under the file's own names."""

    mention: Mention
    columns: dict[str, Any]


def read_mentions(
    path: Path | str,
    options: FileOptions = _DEFAULTS,
    *,
    progress: bool = False,
    refuse: Callable[[Mention], str | None] | None = None,
    on_wait: Callable[[Iterable[Mention | DeadLetter]], None] | None = None,
    patience_seconds: float = 0,
) -> Generator[Mention | DeadLetter, None, None]:
    """Each row of a file, or of standard input for "-", in order, as a mention with an id or a dead letter.

    A mention for which `refuse` gives a reason becomes a dead letter that names its line. Once a pipe has
    been quiet for `patience_seconds`, `on_wait` must take all the rows that have arrived but were not
    yielded. Raises MoodwatchError if the file as a whole is unreadable or ambiguous; rows yielded before
    that are right.
    """

    def finished(block: Iterable[Parsed]) -> Iterator[Mention | DeadLetter]:
        for record, row in block:
            if isinstance(row, Mention):
                row.id = row.id or ids.assign(row)
                if refuse and (reason := refuse(row)):
                    row = DeadLetter.of(row, reason, f"{_name(path)}:{record[0]}")
            yield row

    hand_over = (lambda block: on_wait(finished(block))) if on_wait else None
    rows = _read(path, options, progress, hand_over, patience_seconds)
    with closing(RowIds()) as ids, closing(rows):
        yield from finished(rows)


def read_rows(
    path: Path | str, options: FileOptions = _DEFAULTS, *, make_ids: bool = False
) -> Iterator[Row | DeadLetter]:
    """As `read_mentions`, with the other columns too. Ids are made only on request: training needs none."""
    with closing(RowIds()) as ids:
        for record, row in _read(path, options):
            if isinstance(row, DeadLetter):
                yield row
                continue
            if make_ids:
                row.id = row.id or ids.assign(row)
            yield Row(row, as_dict(record))


def _read(
    path: Path | str,
    options: FileOptions,
    progress: bool = False,
    on_wait: Callable[[Iterable[Parsed]], None] | None = None,
    patience_seconds: float = 0,
) -> Generator[Parsed, None, None]:
    name = _name(path)
    block: list[Record] = []

    def take() -> Iterator[Parsed]:
        records = block.copy()
        block.clear()
        if progress:
            shown.advance(len(records))
        return parser.parse(records)

    try:
        file = Input(path, (lambda: on_wait(take())) if on_wait else None, patience_seconds)
        with file, Progress(name, file.fraction_read) as shown:
            parser = BlockParser(path, name, options, can_reopen=file.can_reopen)
            records, bytes_read = read_records(file, options, parser.columns), file.bytes_read
            try:
                for record in records:
                    block.append(record)
                    # A block ends with its chunk of the file, so long lines make short blocks.
                    if len(block) == _BLOCK_ROWS or file.bytes_read != bytes_read:
                        bytes_read = file.bytes_read
                        yield from take()
            except FileError:
                yield from take()
                raise
            yield from take()
            parser.finish()
    except FileError as error:
        raise MoodwatchError(f"cannot read {name}: {error}") from error


def _name(path: Path | str) -> str:
    return "stdin" if str(path) == "-" else whole_characters(str(path))
