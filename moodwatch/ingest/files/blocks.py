"""Parses a file's records a block at a time, and tells a faulty row from a faulty file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from moodwatch.dead_letter import DeadLetter
from moodwatch.ingest.files.columns import Columns, no_text_column
from moodwatch.ingest.files.formats import read_records
from moodwatch.ingest.files.opening import Input
from moodwatch.ingest.files.options import FileOptions
from moodwatch.ingest.files.records import FileError, Names, Record
from moodwatch.ingest.files.rows import NoTextError, RowError, RowParser, mapped_cells
from moodwatch.ingest.files.times import Times
from moodwatch.mention import Mention

Parsed = tuple[Record, Mention | DeadLetter]

# JSON has no header. When this many of its first rows lack a text, the file is at fault, not the rows.
_MAX_LEADING_ROWS_WITHOUT_TEXT = 100


class BlockParser:
    def __init__(self, path: Path | str, name: str, options: FileOptions, *, can_reopen: bool) -> None:
        self.columns = Columns(options)
        self._path, self._name, self._options, self._can_reopen = path, name, options, can_reopen
        times = Times(options.timezone, options.date_order, self._all_times if can_reopen else None)
        self._rows = RowParser(self.columns, times)
        self._unseen_fields = set(self.columns.named)
        self._has_text = False
        self._leading_without_text: list[Parsed] = []
        self._last_names: Names = ()

    def parse(self, records: Sequence[Record]) -> Iterator[Parsed]:
        results = self._results(records)
        parsed = zip(records, results, strict=True)
        if self._has_text and not self._unseen_fields and {Mention}.issuperset(map(type, results)):
            return parsed
        return chain.from_iterable(starmap(self._settle, parsed))

    def finish(self) -> None:
        if self._last_names and self._unseen_fields:
            raise self.columns.no_such_column(self._unseen_fields, self._last_names)
        if self._leading_without_text:
            raise FileError(no_text_column(self._last_names))

    def _results(self, records: Sequence[Record]) -> list[Any]:
        """A mention, an error or the format's own reason for each record."""
        layouts, rows = [record[1] for record in records], [record[2] for record in records]
        if records and layouts[0] is not None and layouts.count(layouts[0]) == len(layouts):
            return self._rows.parse(layouts[0], rows)
        places: defaultdict[Names, list[int]] = defaultdict(list)
        for place, names in enumerate(layouts):
            if names is not None:
                places[names].append(place)
        results: list[Any] = rows.copy()
        for names, alike in places.items():
            for place, result in zip(alike, self._rows.parse(names, [rows[at] for at in alike]), strict=True):
                results[place] = result
        return results

    def _settle(self, record: Record, result: Mention | RowError | FileError | str) -> Iterator[Parsed]:
        if self._unseen_fields:
            self._look_for_named_columns(record)
        line, names, _ = record
        origin = f"{self._name}:{line}"
        row: Mention | DeadLetter
        if isinstance(result, FileError):
            raise FileError(f"on line {line}, {result}") from result
        if isinstance(result, str):
            row = DeadLetter(origin=origin, reason=result, payload="")
        elif isinstance(result, RowError):
            row = self._rows.dead_letter(origin, str(result), as_dict(record))
        else:
            row = result
        if isinstance(result, NoTextError) and not self._has_text:
            self._last_names = names or ()
            self._leading_without_text.append((record, row))
            if len(self._leading_without_text) == _MAX_LEADING_ROWS_WITHOUT_TEXT:
                self.finish()
            return
        self._has_text |= names is not None
        yield from self._leading_without_text
        self._leading_without_text.clear()
        yield record, row

    def _look_for_named_columns(self, record: Record) -> None:
        if record[1] is None:
            return
        self._last_names = record[1]
        self._unseen_fields -= self.columns.fields_in(as_dict(record))
        # JSON rows may leave keys out, so only the whole file shows that a name is misspelt.
        if self._unseen_fields and self._can_reopen:
            for _, cells, columns in self._read_ahead():
                self._unseen_fields -= columns.fields_in(cells)
                if not self._unseen_fields:
                    return
            raise self.columns.no_such_column(self._unseen_fields, self._last_names)

    def _all_times(self) -> Iterator[tuple[int, Any]]:
        for line, cells, columns in self._read_ahead():
            by_field = mapped_cells(columns.layout(tuple(cells)), cells)
            yield line, by_field.get("created_at")
            yield line, by_field.get("updated_at")

    def _read_ahead(self) -> Iterator[tuple[int, dict[str, Any], Columns]]:
        columns = Columns(self._options)
        with Input(self._path) as file:
            for record in read_records(file, self._options, columns):
                if record[1] is not None:
                    yield record[0], as_dict(record), columns


def as_dict(record: Record) -> dict[str, Any]:
    return dict(zip(record[1] or (), record[2], strict=False))
