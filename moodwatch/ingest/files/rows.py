"""Makes a mention, or a dead letter, of one row's values."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from moodwatch.dead_letter import DeadLetter
from moodwatch.ingest.files import values
from moodwatch.ingest.files.columns import MAX_CACHED_LAYOUTS, Columns, Layout
from moodwatch.ingest.files.times import Times
from moodwatch.masking import mask
from moodwatch.mention import Mention

_CLOCK = re.compile(r"\s*\d\d?:\d\d")
_MAX_QUOTED_CHARACTERS = 60
# A replay takes any string for these, and would merge the rows whose ids a spreadsheet has rounded.
_ANY_TEXT_FIELDS = ("id", "version")

# These columns have few different values, so each spelling is converted once.
_REPEATING_FIELDS = ("subject", "source", "kind", "rating", "version", "lang")
_MAX_REMEMBERED_SPELLINGS = 1_000
_MAX_REMEMBERED_CHARACTERS = 100

# A row's values gather in the order of a mention's fields, since passing them by name takes twice as long.
_PLACES = {field: place for place, field in enumerate((*Mention.__struct_fields__, "title"))}
_TEXT, _ID, _CREATED_AT, _DELETED, _FEATURES = (
    _PLACES[field] for field in ("text", "id", "created_at", "deleted", "features")
)

# The field's place, its column, how to reach a nested cell, how to convert it, and the spellings converted
# so far.
_Step = tuple[int, str, Callable[[Any], Any] | None, Callable[[Any], Any], dict[str, Any] | None]


class RowError(Exception):
    """This row cannot become a mention; the others can."""


class NoTextError(RowError):
    pass


class RowParser:
    def __init__(self, columns: Columns, times: Times) -> None:
        self._columns = columns
        self._converters: dict[str, Callable[[Any], Any]] = {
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
        self._converted: dict[str, dict[str, Any]] = {field: {} for field in _REPEATING_FIELDS}
        self._plan = lru_cache(MAX_CACHED_LAYOUTS)(self._make_plan)

    def parse(self, record: dict[str, Any]) -> Mention:
        steps, defaults, has_text, clock_column, features = self._plan(tuple(record))
        fields, filled = defaults.copy(), None
        for place, name, extract, convert, converted in steps:
            cell = record[name] if extract is None else extract(record[name])
            if cell is None or place == filled:
                continue
            if converted and type(cell) is str and cell in converted:
                fields[place], filled = converted[cell], place
                continue
            if cell == "":
                continue
            if clock_column and place == _CREATED_AT:
                cell = _with_clock(cell, record[clock_column])
            try:
                if (value := convert(cell)) is None:
                    continue
            except ValueError as error:
                raise RowError(f"{name} is {_quoted(cell)}: {error}") from error
            fields[place], filled = value, place
            if converted is not None and type(cell) is str and len(cell) <= _MAX_REMEMBERED_CHARACTERS:
                if len(converted) >= _MAX_REMEMBERED_SPELLINGS:
                    converted.clear()
                converted[cell] = value
        for feature, name in features:
            try:
                if (number := values.to_number(record[name])) is not None:
                    fields[_FEATURES] = {**(fields[_FEATURES] or {}), feature: number}
            except ValueError as error:
                raise RowError(f"{name} is {_quoted(record[name])}: {error}") from error

        if fields[_DELETED]:
            if not fields[_ID]:
                raise RowError("a deletion needs an id")
        elif not has_text:
            raise NoTextError("it has no text")
        if title := fields.pop():
            fields[_TEXT] = f"{title}\n{fields[_TEXT]}" if fields[_TEXT] else title
        return Mention(*fields)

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
            payload["text"] = "\n".join(filter(None, (title, payload.get("text"))))
        return DeadLetter(
            origin=origin,
            reason=reason,
            payload=msgspec.json.encode(payload | layout.constants | {"from_file": True}).decode(),
            source=layout.constants.get("source") or values.to_name(known.get("source", "")) or "file",
            id=values.to_name(known.get("id", "")),
        )

    def _make_plan(
        self, names: tuple[str, ...]
    ) -> tuple[list[_Step], list[Any], bool, str | None, list[tuple[str, str]]]:
        layout = self._columns.layout(names)
        # The columns of one field are neighbours, so that `parse` need only know which it filled last.
        steps = [
            (_PLACES[field], name, extract, self._converters[field], self._converted.get(field))
            for field in dict.fromkeys(column.field for column in layout.columns)
            if field != "clock" and field not in layout.constants
            for its_field, name, extract in layout.columns
            if its_field == field
        ]
        clock_column = next((column.name for column in layout.columns if column.field == "clock"), None)
        defaults = astuple(replace(Mention(text="", from_file=True), **layout.constants))
        return steps, [*defaults, None], layout.has_text, clock_column, list(layout.features.items())


def mapped_cells(layout: Layout, record: dict[str, Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for field, name, extract in layout.columns:
        cell = extract(record[name]) if extract else record[name]
        if cell is not None and cell != "":
            cells.setdefault(field, cell)
    return cells


def _with_clock(day: Any, clock: Any) -> Any:
    """Joins a `date` column that holds no time of day with the `time` column beside it."""
    if not (isinstance(clock, time) or (isinstance(clock, str) and _CLOCK.match(clock))):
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
