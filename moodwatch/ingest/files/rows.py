"""Makes mentions, or dead letters, of rows that have the same columns."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, time
from itertools import repeat
from typing import Any

import msgspec

from moodwatch.dead_letter import DeadLetter
from moodwatch.ingest.files import values
from moodwatch.ingest.files.columns import Column, Columns, Layout
from moodwatch.ingest.files.records import FileError, Names
from moodwatch.ingest.files.times import Times
from moodwatch.masking import mask
from moodwatch.mention import Mention

_CLOCK = re.compile(r"\s*\d\d?:\d\d")
_MAX_QUOTED_CHARACTERS = 60
# A replay takes any string for these, and would merge the rows whose ids a spreadsheet has rounded.
_ANY_TEXT_FIELDS = ("id", "version")
# These columns have few different values, so each spelling is converted once.
_REPEATING_FIELDS = ("subject", "source", "kind", "rating", "version", "lang", "deleted")
# Not 1.0 or True, which equal 1 though they are read differently.
_SPELLINGS = {str, int, type(None)}
_DEFAULTS = msgspec.structs.asdict(Mention(text="", from_file=True))

Convert = Callable[[Any], Any]
# The first thing wrong with a row, by its place among the rows.
Problems = dict[int, "RowError | FileError"]


class RowError(Exception):
    """This row cannot become a mention; the others can."""


class NoTextError(RowError):
    pass


class RowParser:
    def __init__(self, columns: Columns, times: Times) -> None:
        self._columns = columns
        self._converters: dict[str, Convert] = {
            "text": values.to_text,
            "title": values.to_name,
            "id": values.to_id,
            "subject": values.to_name,
            "source": values.to_name,
            "kind": values.to_kind,
            "created_at": times.parse,
            "updated_at": times.parse,
            "rating": values.to_rating,
            "version": values.to_version,
            "lang": values.to_optional_name,
            "url": values.to_optional_name,
            "deleted": values.to_flag,
            "features": values.to_features,
        }
        self._shortcuts: dict[str, Callable[[Sequence[Any]], list[Any]]] = {
            "text": values.plain_texts,
            "id": values.plain_ids,
            "created_at": times.parse_all_iso,
            "updated_at": times.parse_all_iso,
        }

    def parse(self, names: Names, rows: Sequence[Collection[Any]]) -> list[Mention | RowError | FileError]:
        """A result for each row; those after a FileError mean nothing. Going by column halves the time."""
        layout = self._columns.layout(names)
        table = dict(zip(names, zip(*rows, strict=True), strict=True))
        problems: Problems = {}
        fields = self._fields(layout, table, problems)
        for feature, name in layout.features.items():
            numbers = _convert(table[name], values.to_number, name, problems)
            fields["features"] = [
                others if number is None else {**(others or {}), feature: number}
                for others, number in zip(fields.get("features", repeat(None)), numbers, strict=False)
            ]
        texts = fields.setdefault("text", [None] * len(rows))
        if titles := fields.pop("title", None):
            fields["text"] = list(map(_with_title, titles, texts))

        defaults = _DEFAULTS | layout.constants
        results: list[Any] = list(map(Mention, *(_filled(fields.get(f), v) for f, v in defaults.items())))
        if "deleted" in fields or not layout.has_text:
            for place, mention in enumerate(results):
                if mention.deleted and not mention.id:
                    problems.setdefault(place, RowError("a deletion needs an id"))
                elif not mention.deleted and not layout.has_text:
                    problems.setdefault(place, NoTextError("it has no text"))
        for place, problem in problems.items():
            results[place] = problem
        return results

    def _fields(
        self, layout: Layout, table: Mapping[str, Sequence[Any]], problems: Problems
    ) -> dict[str, list[Any]]:
        """Each field's values, from the first of its columns that is filled."""
        fields: dict[str, list[Any]] = {}
        clocks = next((table[column.name] for column in layout.columns if column.field == "clock"), None)
        for column in layout.columns:
            if (field := column.field) == "clock" or field in layout.constants:
                continue
            cells = list(map(column.extract, table[column.name])) if column.extract else table[column.name]
            if earlier := fields.get(field):
                cells = [cell if value is None else None for cell, value in zip(cells, earlier, strict=True)]
            if clocks and field == "created_at":
                cells = list(map(_with_clock, cells, clocks))
            found = self._values(column, cells, problems)
            fields[field] = list(map(_either, earlier, found)) if earlier else found
        return fields

    def _values(self, column: Column, cells: Sequence[Any], problems: Problems) -> list[Any]:
        convert = self._converters[column.field]
        # Whatever stops a shortcut is found again cell by cell.
        with suppress(ValueError, TypeError, OverflowError):
            if column.field in _REPEATING_FIELDS and _SPELLINGS.issuperset(map(type, cells)):
                converted = {cell: None if cell in (None, "") else convert(cell) for cell in set(cells)}
                return list(map(converted.__getitem__, cells))
            if column.field in self._shortcuts:
                return self._shortcuts[column.field](cells)
        return _convert(cells, convert, column.name, problems)

    def dead_letter(self, origin: str, reason: str, record: dict[str, Any]) -> DeadLetter:
        """Keeps only the cells that map to fields, since the others may name the author."""
        layout = self._columns.layout(tuple(record))
        cells = mapped_cells(layout, record)
        known = {field: cell for field, cell in cells.items() if not isinstance(cell, dict | list | bytes)}
        # As `parse` would have it, so that a corrected payload replays as the same mention.
        if (clock := cells.pop("clock", None)) and "created_at" in cells:
            cells["created_at"] = _with_clock(cells["created_at"], clock)
        payload: dict[str, Any] = {"text": ""} if layout.has_text and "text" not in cells else {}
        for field, cell in cells.items():
            try:
                payload[field] = self._converters[field](cell)
            except ValueError:
                if field in known:
                    written = values.to_text(cell)
                    payload[field] = {"unreadable": written} if field in _ANY_TEXT_FIELDS else written
        for feature, name in layout.features.items():
            with suppress(ValueError):
                if (number := values.to_number(record[name])) is not None:
                    numbers = payload.get("features") or {}
                    payload["features"] = {**numbers, feature: number} if type(numbers) is dict else numbers
        if title := payload.pop("title", None):
            payload["text"] = _with_title(title, payload.get("text"))
        return DeadLetter(
            origin=origin,
            reason=reason,
            payload=msgspec.json.encode(payload | layout.constants | {"from_file": True}).decode(),
            source=layout.constants.get("source") or values.to_name(known.get("source", "")) or "file",
            id=values.to_name(known.get("id", "")),
        )


def _convert(cells: Sequence[Any], convert: Convert, name: str, problems: Problems) -> list[Any]:
    """None for an empty cell, and for one that is noted in `problems`."""
    converted: list[Any] = []
    for cell in cells:
        try:
            converted.append(None if cell is None or cell == "" else convert(cell))
        except ValueError as error:
            problems.setdefault(len(converted), RowError(f"{name} is {_quoted(cell)}: {error}"))
            converted.append(None)
        except FileError as error:
            problems[len(converted)] = error
            return converted + [None] * (len(cells) - len(converted))
    return converted


def _filled(column: list[Any] | None, default: Any) -> Iterable[Any]:
    if column is None:
        return repeat(default)
    return column if default is None else [default if value is None else value for value in column]


def _either(first: Any, second: Any) -> Any:
    return second if first is None else first


def _with_title(title: str | None, text: str | None) -> str:
    return "\n".join(filter(None, (title, text)))


def mapped_cells(layout: Layout, record: dict[str, Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for field, name, extract in layout.columns:
        cell = extract(record[name]) if extract else record[name]
        if cell is not None and cell != "":
            cells.setdefault(field, cell)
    return cells


def _with_clock(day: Any, clock: Any) -> Any:
    """Joins a `date` column that holds no time of day with the `time` column beside it."""
    if day in (None, "") or not (isinstance(clock, time) or (isinstance(clock, str) and _CLOCK.match(clock))):
        return day
    if isinstance(day, datetime) and day.time() == time.min:
        day = day.date()
    spelling = str(day).strip()
    return day if ":" in spelling or spelling in values.MISSING else f"{spelling} {clock}"


def _quoted(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return "a list" if isinstance(cell, list) else "an object"
    # Masked first, since a cut could leave part of an address that no longer looks like one.
    shown = mask(str(cell))
    return repr(shown if len(shown) <= _MAX_QUOTED_CHARACTERS else f"{shown[:_MAX_QUOTED_CHARACTERS]}…")
