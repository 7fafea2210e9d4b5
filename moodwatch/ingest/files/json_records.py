"""JSON Lines and JSON documents, whose rows may be wrapped as an API's reply is."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from moodwatch.ingest.files.columns import Columns
from moodwatch.ingest.files.records import MAX_ROW_CHARACTERS, FileError, Record
from moodwatch.ingest.files.text import Text
from moodwatch.ingest.files.values import SpelledNumber

_WRAPPERS = frozenset(
    {
        "data",
        "items",
        "mentions",
        "posts",
        "records",
        "results",
        "reviews",
        "rows",
        "statuses",
        "tweet",
        "tweets",
    }
)
_FIRST_LINE = re.compile(r"\s*([^\r\n]*)([\r\n]?)")
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_FAST = msgspec.json.Decoder(float_hook=SpelledNumber.parse)
# Also takes what Python and JavaScript write though the standard forbids it: NaN, and half an emoji.
_LENIENT = json.JSONDecoder(parse_float=SpelledNumber.parse)


def read(text: Text, columns: Columns, *, expect_lines: bool) -> Iterator[Record]:
    match = _FIRST_LINE.match(text.head)
    assert match
    first_line, line_break = match[1].strip(), match[2]
    # A document on one line may be of any size, so it is never read as a line.
    may_be_document = first_line.startswith("[") or first_line.endswith(",") or not line_break
    if first_line.endswith(("[", "{")) or (may_be_document and not expect_lines):
        return _Document(text.chunks(), columns).records()
    return _read_lines(text.lines(), columns)


def _read_lines(lines: Iterator[str], columns: Columns) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        try:
            value = _FAST.decode(line)
        except (msgspec.DecodeError, RecursionError):
            # Files joined with `cat` keep each part's byte-order mark.
            if not (line := line.lstrip("\ufeff").strip()):
                continue
            try:
                value = _LENIENT.decode(line)
            except (ValueError, RecursionError) as error:
                yield number, _describe(error)
                continue
        if type(value) is dict and "text" in value:
            yield number, value
        else:
            yield from _unwrap(number, value, columns)


def _unwrap(line: int, value: Any, columns: Columns) -> Iterator[Record]:
    rows = [value]
    if isinstance(value, dict) and (key := next((key for key in value if key in _WRAPPERS), None)):
        if not columns.layout(tuple(value)).has_text and isinstance(value[key], list | dict):
            rows = value[key] if isinstance(value[key], list) else [value[key]]
    elif isinstance(value, dict) and value.keys() == {"meta"}:
        # X's reply for a page without results.
        rows = []
    for row in rows:
        yield line, row if isinstance(row, dict) else 'it is not a JSON object such as {"text": "..."}'


def _describe(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON: {error.msg.removesuffix(' at')}"
    return "it is JSON with too many digits or levels"


class _Document:
    """Walks the outer list or object, and leaves each row to `json`.

    Streaming parsers neither say on which line a row is nor accept NaN.
    """

    def __init__(self, chunks: Iterator[str], columns: Columns) -> None:
        self._chunks = chunks
        self._columns = columns
        self._buffer = ""
        self._at = 0
        self._line = 1

    def records(self) -> Iterator[Record]:
        while start := self._peek():
            yield from self._object() if start == "{" else self._list()

    def _list(self) -> Iterator[Record]:
        for _ in self._members("[", "]"):
            line, value = self._line, self._value()
            yield from _unwrap(line, {"text": value} if isinstance(value, str) else value, self._columns)

    def _object(self) -> Iterator[Record]:
        line, is_wrapper = self._line, False
        values: dict[str, Any] = {}
        for _ in self._members("{", "}"):
            key = str(self._value())
            self._expect(":")
            if key in _WRAPPERS and self._peek() == "[" and not self._columns.layout(tuple(values)).has_text:
                is_wrapper = True
                yield from self._list()
            else:
                values[key] = self._value()
        if not is_wrapper:
            yield from _unwrap(line, values, self._columns)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        while self._peek() != closing:
            yield
            if self._peek() != closing:
                self._expect(",")
        self._expect(closing)

    def _expect(self, character: str) -> None:
        if not (found := self._peek()):
            raise FileError(f"its JSON is cut short at line {self._line}")
        if found != character:
            raise FileError(f"line {self._line} is not valid JSON: expected {character!r}, found {found!r}")
        self._at += 1

    def _peek(self) -> str:
        while not (match := _NOT_SPACE.search(self._buffer, self._at)):
            self._advance(len(self._buffer))
            if not self._read_more():
                return ""
        self._advance(match.start())
        return match[0]

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _LENIENT.raw_decode(self._buffer, self._at)
            except (ValueError, RecursionError) as error:
                line = self._line + self._buffer.count("\n", self._at, getattr(error, "pos", self._at))
                if len(self._buffer) - self._at > MAX_ROW_CHARACTERS or not self._read_more():
                    raise FileError(f"at line {line}, {_describe(error)}") from error
            else:
                # A number near the end of the buffer may go on in the next chunk.
                may_go_on = isinstance(value, int | float) and end + 2 >= len(self._buffer)
                if not (may_go_on and self._read_more()):
                    self._advance(end)
                    return value

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        if (chunk := next(self._chunks, None)) is None:
            return False
        self._buffer, self._at = self._buffer[self._at :] + chunk, 0
        return True
