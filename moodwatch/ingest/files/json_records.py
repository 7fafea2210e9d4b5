"""JSON Lines and JSON documents, whose rows may be wrapped as an API's reply is."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice, starmap
from typing import Any

import msgspec

from moodwatch.ingest.files.columns import Columns
from moodwatch.ingest.files.records import MAX_ROW_CHARACTERS, FileError, Record
from moodwatch.ingest.files.text import Text
from moodwatch.ingest.files.values import SpelledNumber

_WRAPPER_KEYS = frozenset(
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
# A longer list is taken to hold the rows, without waiting to see what else its object has.
_MAX_UNDECIDED_ROWS = 100
_NOT_AN_OBJECT = 'it is not a JSON object such as {"text": "..."}'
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
                yield number, None, _describe(error)
                continue
        if type(value) is dict and "text" in value:
            yield number, tuple(value), value.values()
        else:
            yield from _unwrap(number, value, columns)


def _unwrap(line: int, value: Any, columns: Columns) -> Iterator[Record]:
    if not isinstance(value, dict):
        yield line, None, _NOT_AN_OBJECT
    elif key := _wrapper_key(value, columns):
        for row in value[key] if isinstance(value[key], list) else [value[key]]:
            yield _record(line, row)
    # X's reply for a page without results has nothing else.
    elif value.keys() != {"meta"}:
        yield _record(line, value)


def _wrapper_key(value: dict[str, Any], columns: Columns) -> str | None:
    """Tells {"message": "ok", "data": [rows]} from a row such as {"comment": "late", "items": [goods]}."""
    if "text" in value or _WRAPPER_KEYS.isdisjoint(value):
        return None
    for key, inner in value.items():
        if key in _WRAPPER_KEYS and isinstance(inner, list | dict):
            first = inner[0] if isinstance(inner, list) and inner else inner
            if isinstance(first, dict) and columns.has_text(first):
                return key
            if not columns.has_text(other for other in value if other != key):
                return key
    return None


def _record(line: int, member: Any) -> Record:
    if isinstance(member, dict):
        return line, tuple(member), member.values()
    return (line, ("text",), (member,)) if isinstance(member, str) else (line, None, _NOT_AN_OBJECT)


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
            if start == "{":
                yield from self._object()
            else:
                for line, member in self._list():
                    row = {"text": member} if isinstance(member, str) else member
                    yield from _unwrap(line, row, self._columns)

    def _list(self) -> Iterator[tuple[int, Any]]:
        for _ in self._members("[", "]"):
            yield self._line, self._value()

    def _object(self) -> Iterator[Record]:
        line, is_streamed = self._line, False
        values: dict[str, Any] = {}
        lists: dict[str | None, list[tuple[int, Any]]] = {}
        for _ in self._members("{", "}"):
            key = str(self._value())
            self._expect(":")
            if key not in _WRAPPER_KEYS or self._peek() != "[":
                values[key] = self._value()
                continue
            members = self._list()
            lists[key] = list(islice(members, _MAX_UNDECIDED_ROWS))
            values[key] = [member for _, member in lists[key]]
            if len(lists[key]) == _MAX_UNDECIDED_ROWS and _wrapper_key(values, self._columns) == key:
                is_streamed = True
                yield from starmap(_record, chain(lists[key], members))
            else:
                values[key] += [member for _, member in members]
        if is_streamed:
            return
        if rows := lists.get(_wrapper_key(values, self._columns)):
            yield from starmap(_record, rows)
        else:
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
                if len(self._buffer) - self._at > MAX_ROW_CHARACTERS:
                    raise FileError(
                        f"the JSON value on line {self._line} does not end within {MAX_ROW_CHARACTERS:,} "
                        f"characters; it is a list under an unknown key, or line {line} is damaged"
                    ) from error
                if not self._read_more():
                    raise FileError(f"on line {line}, {_describe(error)}") from error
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
