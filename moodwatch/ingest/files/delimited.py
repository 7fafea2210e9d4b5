"""CSV and its relatives. The header settles the delimiter, whatever the file is called."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from moodwatch.ingest.files import tables
from moodwatch.ingest.files.columns import Columns
from moodwatch.ingest.files.records import MAX_ROW_CHARACTERS, FileError, Record
from moodwatch.ingest.files.text import Text, split_lines

# In a table of one column, commas are part of the text.
_NO_DELIMITER = "\x1f"
_DELIMITERS = ",;\t|"
_EXPORT_COLUMNS = {"id", "source", "sentiment"}
# `moodwatch mentions` puts an apostrophe before a cell that a spreadsheet would run as a formula.
_FORMULA_GUARD = re.compile(r"'+[=+\-@\t\r]")


class _Header(NamedTuple):
    rank: tuple[int, bool]
    cells: list[str]
    delimiter: str
    first_line: int
    last_line: int

    @property
    def is_padded(self) -> bool:
        return len(self.cells) > 1 and all(cell.startswith(" ") for cell in self.cells[1:])

    @property
    def may_be_prose(self) -> bool:
        """As "Good app, overall" is, though `overall` can name a column."""
        return self.is_padded and self.rank[0] < 2


def has_header(head: str, columns: Columns) -> bool:
    """Whether a file of unknown format is a table. One known word further down is just somebody's text."""
    header = _find_header(head, columns)
    if header is None:
        return False
    is_first = not "".join(split_lines(head)[: header.first_line - 1]).strip()
    if is_first and (len(header.cells) == 1 or header.may_be_prose):
        return columns.has_text(tables.names_in(header.cells)) and header.rank[0] > 0
    return header.rank[0] >= (1 if is_first else 2)


def read(text: Text, columns: Columns) -> Iterator[Record]:
    header = _find_header(text.head, columns)
    if header is None:
        if any(line.strip(_DELIMITERS + ' "\r\n') for line in text.lines()):
            raise FileError("it has no header near its start; remove the empty rows above it")
        return iter(())
    rows = _rows(islice(text.lines(), header.last_line, None), header)
    names = tables.names_in(header.cells)
    if _EXPORT_COLUMNS.issubset(names):
        rows = ((line, _unguard(cells)) for line, cells in rows)
    return tables.to_records(names, rows, columns)


def _find_header(head: str, columns: Columns) -> _Header | None:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = split_lines(head)[: tables.HEADER_SEARCH_ROWS]
    candidates = []
    for delimiter in _DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter)
        first_line = 1
        for cells in reader:
            if any(tables.names_in(cells)):
                rank = tables.header_rank(cells, columns)
                used = delimiter if len(cells) > 1 else _NO_DELIMITER
                candidates.append(_Header(rank, cells, used, first_line, reader.line_num))
            first_line = reader.line_num + 1
    top = min(candidates, key=lambda header: (header.first_line, -len(header.cells)), default=None)
    if top and len(top.cells) == 1 and columns.has_text(tables.names_in(top.cells)):
        candidates = [header for header in candidates if not _is_text_of_one_column(header, lines)]
    return max(candidates, key=lambda header: (header.rank, -header.first_line), default=None)


def _is_text_of_one_column(header: _Header, lines: list[str]) -> bool:
    """Below a lone "Reviews" comes either the real header or somebody's "nice,app"."""
    below = [header.delimiter in line for line in lines[header.last_line :] if line.strip()]
    heads_nothing = len(header.cells) > 1 and 2 * sum(below) < len(below)
    return header.may_be_prose or (heads_nothing and header.rank[0] < 2)


def _rows(lines: Iterator[str], header: _Header) -> Iterator[tuple[int, list[str] | str]]:
    """A stray quote costs one line: those that it swallowed are read again."""
    taken: list[str] = []
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    delimiter, width = header.delimiter, len(header.cells)
    # Such files are often written with no quoting at all, so a quote may be part of the text.
    may_be_unquoted = delimiter in ("\t", _NO_DELIMITER)
    number = header.last_line + 1
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, skipinitialspace=header.is_padded, strict=True
            ):
                if len(taken) > 1:
                    if delimiter == "\t" and all(x.count("\t") == width - 1 for x in taken):
                        break
                    # Line breaks within a cell follow the system that last saved the file.
                    cells = [cell.replace("\r\n", "\n") for cell in cells]
                yield number, cells
                number += len(taken)
                taken.clear()
            else:
                return
        except csv.Error:
            pass
        if may_be_unquoted:
            yield number, taken[0].rstrip("\r\n").split(delimiter)
        else:
            yield number, 'a quoted cell does not end properly; a quote inside one must be doubled, as ""'
        number += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def _unguard(cells: list[str] | str) -> list[str] | str:
    if isinstance(cells, str):
        return cells
    return [cell[1:] if cell[:1] == "'" and _FORMULA_GUARD.match(cell) else cell for cell in cells]
