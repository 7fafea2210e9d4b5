"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from moodwatch.ingest.files import tables
from moodwatch.ingest.files.columns import Columns
from moodwatch.ingest.files.records import FileError, Record
from moodwatch.ingest.files.values import SpelledNumber

_FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")


def read(file: IO[bytes], sheet_name: str | None, columns: Columns) -> Iterator[Record]:
    # Its warnings are about styles and extensions that would be lost on saving.
    warnings.filterwarnings("ignore", module="openpyxl")
    with _reading():
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    with closing(workbook):
        if chosen := _choose_sheet(workbook.worksheets, sheet_name, columns):
            sheet, header_row, header = chosen
            # A cell is in its column whatever the row's length, so notes beside the table do no harm.
            rows = islice(_rows(sheet, len(header)), header_row, None)
            yield from tables.to_records(header, rows, columns)


def _choose_sheet(sheets: list[Any], name: str | None, columns: Columns) -> tuple[Any, int, list[str]] | None:
    wanted = [sheet for sheet in sheets if (sheet.title == name if name else sheet.sheet_state == "visible")]
    if name and not wanted:
        raise FileError(f"it has no sheet {name!r}; --sheet takes {_titles(sheets)}")
    found = []
    for sheet in wanted:
        # Some writers state a size of one cell, which would hide the rest.
        sheet.reset_dimensions()
        head = [
            row for row in islice(_rows(sheet), tables.HEADER_SEARCH_ROWS) if any(tables.names_in(row[1]))
        ]
        if head:
            number, cells = max(head, key=lambda row: tables.header_rank(row[1], columns))
            found.append((sheet, number, tables.names_in(cells)))
    with_text = [table for table in found if columns.has_text(table[2])]
    if len(with_text) > 1:
        titles = _titles([sheet for sheet, _, _ in with_text])
        raise FileError(f"several sheets have a text column; choose one with --sheet: {titles}")
    return next(iter(with_text or found), None)


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _rows(sheet: Any, width: int | None = None) -> Iterator[tuple[int, list[Any]]]:
    with _reading():
        for number, cells in enumerate(sheet.iter_rows(max_col=width), 1):
            yield number, [_shown_value(cell) for cell in cells]


def _shown_value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n") if value else None
    # The number 4.1 shown as 4.10 is version 4.10, and 7 shown as 007 is id 007.
    if type(value) in (int, float) and (digits := _FIXED_DIGITS.fullmatch(cell.number_format)):
        shown = f"{value:0{len(digits[0])}.{len(digits[2] or '')}f}"
        if float(shown) == value and abs(value) < 1e15:
            return SpelledNumber.parse(shown)
    # Excel keeps 15 digits, so a longer whole number is no more exact than a float.
    return float(value) if type(value) is int and abs(value) >= 1e15 else value


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    # openpyxl has no error of its own for a damaged file: zip, XML and look-up errors all come through.
    except Exception as error:
        raise FileError(f"it is not a readable .xlsx workbook ({error}); see --input-format") from error
