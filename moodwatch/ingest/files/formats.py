"""Decides a file's format and starts the module that reads it."""

import re
from collections.abc import Iterator

from moodwatch.ingest.files import delimited, json_records
from moodwatch.ingest.files.columns import Columns
from moodwatch.ingest.files.opening import Input
from moodwatch.ingest.files.options import FileOptions, Format
from moodwatch.ingest.files.records import Record
from moodwatch.ingest.files.text import Text

_BY_SUFFIX: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
}
# Narrow enough that a review such as "[Update] still broken" stays a plain line.
_JSON_START = re.compile(r'\s*(?:\[\s*(?:[\["{\]]|\Z)|\{\s*(?:["\'}]|\Z))')
_JSON_LINE = re.compile(r'^\{".*\}\r?$', re.MULTILINE)


def read_records(file: Input, options: FileOptions, columns: Columns) -> Iterator[Record]:
    file.open()
    format = file.container or options.format or _BY_SUFFIX.get(file.suffix)
    # These two libraries take longer to import than a small file takes to score.
    if format == "xlsx":
        from moodwatch.ingest.files import spreadsheet

        return spreadsheet.read(file.seekable(), options.sheet, columns)
    if format == "parquet":
        from moodwatch.ingest.files import parquet

        return parquet.read(file.seekable(), columns)

    text = Text(file.chunks(), options.encoding, is_pipe=not file.can_reopen)
    format = format or _format_of(text.head, columns)
    if format in ("json", "jsonl"):
        return json_records.read(text, columns, expect_lines=format == "jsonl")
    if format in ("csv", "tsv"):
        return delimited.read(text, columns)
    lines = enumerate(text.lines(), 1)
    return ((number, ("text",), (line.rstrip("\r\n"),)) for number, line in lines if line.strip())


def _format_of(head: str, columns: Columns) -> Format:
    if _JSON_START.match(head):
        return "json"
    if delimited.has_header(head, columns):
        return "csv"
    if _JSON_LINE.search(head):
        return "jsonl"
    # Plain lines have no columns to name.
    return "csv" if columns.named else "lines"
