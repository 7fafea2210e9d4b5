"""What CSV files and spreadsheets share: a header, perhaps below a title, and rows of cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from moodwatch.ingest.files.columns import Columns
from moodwatch.ingest.files.records import Record

HEADER_SEARCH_ROWS = 50
_TOTAL_LABELS = frozenset({"Total", "TOTAL", "Totals", "Total:", "Grand Total", "Grand total"})
_FIGURE = re.compile(r"[\d.,% -]*")
_ONE_CELL = "it has one cell where the header has {}; it may be a note, or part of a row"


def names_in(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell).replace("\ufeff", "").strip() for cell in cells]


def header_rank(cells: Sequence[Any], columns: Columns) -> tuple[int, bool]:
    """The earliest row of the highest rank is the header. A lone word such as "Feedback" may be a title."""
    names = [name for name in names_in(cells) if name]
    return columns.count_known(names), len(names) > 1 or names == ["text"]


def to_records(
    header: list[str], rows: Iterable[tuple[int, list[Any] | str]], columns: Columns
) -> Iterator[Record]:
    columns.check_header(header)
    names, width = tuple(header), len(header)
    last_place, last_name = [(place, name) for place, name in enumerate(header) if name][-1]
    is_text_first = columns.has_text(header[:1])
    for line, cells in rows:
        if isinstance(cells, str):
            yield line, None, cells
            continue
        # A quoted empty cell is how writers tell a one-column table's empty text from a blank line.
        if _is_blank(cells) and not (width == 1 and cells == [""]):
            continue
        if (count := len(cells)) != width:
            if count > width and not _is_blank(cells[width:]):
                yield line, None, f"it has {count} cells where the header has {width}; check its quotes"
                continue
            if count == 1 and not is_text_first:
                yield line, None, _ONE_CELL.format(width)
                continue
            # Excel, among others, can leave out the empty cells at the end of a row.
            cells = (cells + [""] * width)[:width]
        if width > 1 and cells[0] in _TOTAL_LABELS and all(map(_FIGURE.fullmatch, names_in(cells[1:]))):
            yield line, None, "it is a row of totals, not a mention"
        # Files joined with `cat` repeat their header.
        elif not (cells[last_place] == last_name and width > 1 and names_in(cells) == header):
            yield line, names, cells


def _is_blank(cells: list[Any]) -> bool:
    for cell in cells:  # noqa: SIM110 (twice as fast as all() on the usual row)
        if cell is not None and (not isinstance(cell, str) or cell.strip()):
            return False
    return True
