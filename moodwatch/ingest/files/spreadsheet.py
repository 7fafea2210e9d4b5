"""Finds the table in an Excel workbook."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any, NamedTuple

from moodwatch.ingest.files import tables
from moodwatch.ingest.files.columns import Columns
from moodwatch.ingest.files.records import FileError, Record
from moodwatch.ingest.files.workbook import Sheet, Workbook


class _Table(NamedTuple):
    sheet: Sheet
    header_row: int
    header: list[str]


def read(file: IO[bytes], sheet_name: str | None, columns: Columns) -> Iterator[Record]:
    with Workbook() as workbook:
        with _reading():
            workbook.open(file)
        if table := _find_table(workbook, sheet_name, columns):
            width = len(table.header)
            # A cell is in its column whatever the row's length, so notes beside the table do no harm.
            rows = (
                (number, cells[:width] + [None] * (width - len(cells)))
                for number, cells in _rows(workbook, table.sheet)
                if number > table.header_row
            )
            yield from tables.to_records(table.header, rows, columns)


def _find_table(workbook: Workbook, name: str | None, columns: Columns) -> _Table | None:
    sheets = [sheet for sheet in workbook.sheets if (sheet.title == name if name else sheet.is_visible)]
    if name and not sheets:
        raise FileError(f"it has no sheet {name!r}; --sheet takes {_titles(workbook.sheets)}")
    found = []
    for sheet in sheets:
        filled = (row for row in _rows(workbook, sheet) if any(tables.names_in(row[1])))
        if head := list(islice(filled, tables.HEADER_SEARCH_ROWS)):
            number, cells = max(head, key=lambda row: tables.header_rank(row[1], columns))
            found.append(_Table(sheet, number, tables.names_in(cells)))
    with_text = [table for table in found if columns.has_text(table.header)]
    if len(with_text) > 1:
        titles = _titles([table.sheet for table in with_text])
        raise FileError(f"several sheets have a text column; choose one with --sheet: {titles}")
    return next(iter(with_text or found), None)


def _titles(sheets: list[Sheet]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _rows(workbook: Workbook, sheet: Sheet) -> Iterator[tuple[int, list[Any]]]:
    with _reading():
        yield from workbook.rows(sheet)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    # Damage can show as an error of the archive, of the XML, of a number or of a look-up.
    except Exception as error:
        raise FileError(f"it is not a readable .xlsx workbook ({error}); see --input-format") from error
