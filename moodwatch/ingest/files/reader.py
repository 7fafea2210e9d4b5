"""Joins the steps: bytes, records, mentions, ids."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from moodwatch.dead_letter import DeadLetter
from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files.columns import Columns, no_text_column
from moodwatch.ingest.files.formats import read_records
from moodwatch.ingest.files.identity import RowIds
from moodwatch.ingest.files.opening import Input
from moodwatch.ingest.files.options import FileOptions
from moodwatch.ingest.files.progress import with_progress
from moodwatch.ingest.files.records import FileError
from moodwatch.ingest.files.rows import NoTextError, RowError, RowParser, mapped_cells
from moodwatch.ingest.files.times import Times
from moodwatch.mention import Mention, whole_characters

_DEFAULTS = FileOptions()
# JSON has no header. When this many of its first rows lack a text, the file is at fault, not the rows.
_MAX_LEADING_ROWS_WITHOUT_TEXT = 100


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
    on_wait: Callable[[], None] | None = None,
) -> Generator[Mention | DeadLetter, None, None]:
    """Each row of a file, or of standard input for "-", in order, as a mention with an id or a dead letter.

    A mention for which `refuse` gives a reason becomes a dead letter that names its line. `on_wait` is
    called before waiting for a pipe, so that the caller can finish the rows that it holds. Raises
    MoodwatchError if the file as a whole is unreadable or ambiguous; rows yielded before that are right.
    """
    with closing(RowIds()) as ids, closing(_read(path, options, progress, on_wait)) as rows:
        for row in rows:
            if isinstance(row, DeadLetter):
                yield row
                continue
            line, mention, _ = row
            mention.id = mention.id or ids.assign(mention)
            if refuse and (reason := refuse(mention)):
                yield DeadLetter.of(mention, reason, f"{_name(path)}:{line}")
            else:
                yield mention


def read_rows(
    path: Path | str, options: FileOptions = _DEFAULTS, *, make_ids: bool = False
) -> Iterator[Row | DeadLetter]:
    """As `read_mentions`, with the other columns too. Ids are made only on request: training needs none."""
    with closing(RowIds()) as ids:
        for row in _read(path, options):
            if isinstance(row, DeadLetter):
                yield row
                continue
            _, mention, columns = row
            if make_ids:
                mention.id = mention.id or ids.assign(mention)
            yield Row(mention, columns)


def _read(
    path: Path | str, options: FileOptions, progress: bool = False, on_wait: Callable[[], None] | None = None
) -> Generator[tuple[int, Mention, dict[str, Any]] | DeadLetter, None, None]:
    name = _name(path)
    try:
        with Input(path, on_wait) as file:
            columns = Columns(options)
            all_times = partial(_all_times, path, options) if file.can_reopen else None
            parser = RowParser(columns, Times(options.timezone, options.date_order, all_times))
            records = read_records(file, options, columns)
            if progress:
                records = file.enter_context(closing(with_progress(records, name, file.fraction_read)))

            held: list[DeadLetter] = []
            has_text = False
            last_record: dict[str, Any] = {}
            unseen = set(columns.named)
            for line, record in records:
                result: tuple[int, Mention, dict[str, Any]] | DeadLetter
                if isinstance(record, str):
                    result = DeadLetter(origin=f"{name}:{line}", reason=record, payload="")
                else:
                    last_record = record
                    if unseen:
                        unseen -= columns.fields_in(record)
                    # JSON rows may leave keys out, so only the whole file shows that a name is misspelt.
                    if unseen and file.can_reopen and (unseen := _never_found(path, options, unseen)):
                        break
                    try:
                        result = line, parser.parse(record), record
                        has_text = True
                    except RowError as error:
                        result = parser.dead_letter(f"{name}:{line}", str(error), record)
                        if not isinstance(error, NoTextError):
                            has_text = True
                        elif not has_text:
                            held.append(result)
                            if len(held) == _MAX_LEADING_ROWS_WITHOUT_TEXT:
                                break
                            continue
                    except FileError as error:
                        raise FileError(f"on line {line}, {error}") from error
                if held:
                    yield from held
                    held.clear()
                yield result
            if last_record and unseen:
                raise columns.no_such_column(unseen, last_record)
            if held:
                raise FileError(no_text_column(last_record))
    except FileError as error:
        raise MoodwatchError(f"cannot read {name}: {error}") from error


def _never_found(path: Path | str, options: FileOptions, fields: set[str]) -> set[str]:
    for _, record, columns in _read_ahead(path, options):
        if not (fields := fields - columns.fields_in(record)):
            break
    return fields


def _all_times(path: Path | str, options: FileOptions) -> Iterator[tuple[int, Any]]:
    for line, record, columns in _read_ahead(path, options):
        cells = mapped_cells(columns.layout(tuple(record)), record)
        yield line, cells.get("created_at")
        yield line, cells.get("updated_at")


def _read_ahead(path: Path | str, options: FileOptions) -> Iterator[tuple[int, dict[str, Any], Columns]]:
    columns = Columns(options)
    with Input(path) as file:
        for line, record in read_records(file, options, columns):
            if not isinstance(record, str):
                yield line, record, columns


def _name(path: Path | str) -> str:
    return "stdin" if str(path) == "-" else whole_characters(str(path))
