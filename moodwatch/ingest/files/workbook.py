"""Streams the cells of an .xlsx file.

openpyxl and calamine hold 0.5 to 1.3 KB for each row read, so this walks the XML itself and keeps the
shared strings on disk. openpyxl still interprets number formats and dates.
"""

import posixpath
import re
import tempfile
from array import array
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import lru_cache, partial
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape

from moodwatch.ingest.files.opening import check_archive
from moodwatch.ingest.files.values import SpelledNumber

_FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")
# Excel keeps 15 digits, so a longer whole number is no more exact than a float.
_EXACT_BELOW = 1e15
_CACHED_STRINGS = 256
# Room for a link on each of a sheet's 1,048,576 rows.
_MAX_ELEMENTS_HELD = 1_500_000


class Sheet(NamedTuple):
    title: str
    is_visible: bool
    part: str


class Workbook(ExitStack):
    def open(self, file: IO[bytes]) -> None:
        self._archive = self.enter_context(ZipFile(file))
        check_archive(self._archive)
        main_part = next(part for kind, part in self._related("").values() if kind == "officeDocument")
        related = self._related(main_part)
        parts = dict(related.values())
        self.sheets = [
            Sheet(sheet.attrib["name"], sheet.get("state", "visible") == "visible", related[link][1])
            for sheet in self._elements(main_part, "sheet")
            for attribute, link in sheet.items()
            if attribute.endswith("}id")
        ]
        from_1904 = any(x.get("date1904") in ("1", "true") for x in self._elements(main_part, "workbookPr"))
        self._number_readers = self._read_styles(
            parts.get("styles"), MAC_EPOCH if from_1904 else WINDOWS_EPOCH
        )

        self._strings = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._string_ends = array("Q", [0])
        for item in self._elements(parts.get("sharedStrings"), "si"):
            self._string_ends.append(self._string_ends[-1] + self._strings.write(_text(item).encode()))
        self._shared_string = lru_cache(_CACHED_STRINGS)(self._read_string)

    def rows(self, sheet: Sheet) -> Iterator[tuple[int, list[Any]]]:
        """Each stored row's number and cells; an empty cell is None."""
        number = 0
        for row in self._elements(sheet.part, "row"):
            number = int(row.get("r") or number + 1)
            cells: list[Any] = []
            for cell in row:
                if (value := self._value(cell)) is None and "r" in cell.attrib:
                    continue
                if reference := cell.get("r"):
                    column = column_index_from_string(reference.rstrip("0123456789"))
                    cells += [None] * (column - 1 - len(cells))
                cells.append(value)
            yield number, cells

    def _value(self, cell: Element) -> Any:
        if not len(cell):
            return None
        # A formula comes before its result.
        stored = cell[1] if len(cell) > 1 and cell[0].tag.endswith("}f") else cell[0]
        cell_type = cell.get("t", "n")
        if cell_type == "inlineStr":
            return _text(stored) or None
        if stored.tag.endswith("}f") or not stored.text:
            # Scripts write a text that starts with = as a formula, which then has no result.
            is_uncomputed = cell_type == "n" and cell[0].tag.endswith("}f")
            return f"={cell[0].text or ''}" if is_uncomputed else None
        if cell_type == "s":
            return self._shared_string(int(stored.text)) or None
        if cell_type == "n":
            return self._number_readers.get(cell.get("s", "0"), _plain_number)(float(stored.text))
        return stored.text == "1" if cell_type == "b" else _unescaped(stored.text)

    def _read_string(self, index: int) -> str:
        start = self._strings.seek(self._string_ends[index])
        return self._strings.read(self._string_ends[index + 1] - start).decode()

    def _read_styles(self, part: str | None, epoch: datetime) -> dict[str, Callable[[float], Any]]:
        codes = {str(number): code for number, code in BUILTIN_FORMATS.items()}
        for formats in self._elements(part, "numFmts"):
            codes |= {format.attrib["numFmtId"]: format.attrib["formatCode"] for format in formats}
        readers: dict[str, Callable[[float], Any]] = {}
        for styles in self._elements(part, "cellXfs"):
            for index, style in enumerate(styles):
                code = codes.get(style.get("numFmtId", "0"), "General")
                if is_date_format(code):
                    readers[str(index)] = partial(_time, epoch)
                elif digits := _FIXED_DIGITS.fullmatch(code):
                    readers[str(index)] = partial(_as_shown, f"0{len(code)}.{len(digits[2] or '')}f")
        return readers

    def _related(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and path of each part that this one links to, by the link's id."""
        folder, name = posixpath.split(part)
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
            )
            for link in self._elements(posixpath.join(folder, "_rels", f"{name}.rels"), "Relationship")
        }

    def _elements(self, part: str | None, name: str) -> Iterator[Element]:
        """Each is dropped from the tree once it has been used."""
        if part is None:
            return
        with self._archive.open(part) as xml:
            events = iterparse(xml, ("start", "end"))
            ancestors = [next(events)[1]]
            wanted = ancestors[0].tag.partition("}")[0] + "}" + name
            held = before_wanted = 0
            for event, element in events:
                if event == "start":
                    ancestors.append(element)
                    if element.tag == wanted:
                        before_wanted = held
                    if (held := held + 1) > _MAX_ELEMENTS_HELD:
                        raise ValueError(
                            f"{part} has over {_MAX_ELEMENTS_HELD:,} elements in or beside one {name}"
                        )
                elif ancestors.pop().tag == wanted:
                    yield element
                    held = before_wanted
                    ancestors[-1].remove(element)


def _text(item: Element) -> str:
    """Joins runs of formatted text, and leaves out the reading aids of Japanese."""
    runs = (part[-1] if part.tag.endswith("}r") and len(part) else part for part in item)
    return _unescaped("".join([run.text or "" for run in runs if run.tag.endswith("}t")]))


def _unescaped(text: str) -> str:
    if "_x" in text:
        # Some writers escape an emoji as its two UTF-16 halves.
        text = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\r\n", "\n")


def _plain_number(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) < _EXACT_BELOW else number


def _as_shown(specification: str, number: float) -> float:
    """The number 4.1 shown as 4.10 is version 4.10, and 7 shown as 007 is id 007."""
    shown = format(number, specification)
    return SpelledNumber.parse(shown) if float(shown) == number else number


def _time(epoch: datetime, days: float) -> Any:
    try:
        return from_excel(days, epoch)
    except (OverflowError, ValueError):
        return _plain_number(days)
