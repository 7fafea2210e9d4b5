"""A file's text, as it arrives."""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain

import webencodings

from moodwatch.ingest.files.records import MAX_ROW_CHARACTERS, FileError

_HEAD_CHARACTERS = 65_536
_MAX_HEAD_CHARACTERS = 1_000_000
_OTHER_LINE_BREAKS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_REMEDY = "name its encoding with --encoding, such as cp1252 or utf-16-le, or save it as UTF-8"


class Text:
    """`head` holds the first line at least. Of a pipe it holds only what had arrived by then."""

    def __init__(self, chunks: Iterable[bytes], encoding: str, *, is_pipe: bool) -> None:
        self._rest = _decode(chunks, encoding)
        self.head = ""
        for chunk in self._rest:
            self.head += chunk
            start = self.head.lstrip()
            is_enough = ("\n" in start or "\r" in start) and (is_pipe or len(start) >= _HEAD_CHARACTERS)
            if is_enough or len(self.head) > _MAX_HEAD_CHARACTERS:
                break
        if "\0" in self.head.lstrip()[:4] or self.head.count("\0") > len(self.head) / 10:
            raise FileError(f"it is not {encoding} text, since it holds zero bytes; {_REMEDY}")

    def chunks(self) -> Iterator[str]:
        return chain([self.head], self._rest)

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self._lines_by_chunk())

    def _lines_by_chunk(self) -> Iterator[list[str]]:
        unfinished = ""
        for chunk in self.chunks():
            if "\n" in chunk or "\r" in chunk:
                lines = split_lines(unfinished + chunk)
                # A final CR may be the first half of a CRLF.
                unfinished = "" if lines[-1].endswith("\n") else lines.pop()
                yield lines
            else:
                unfinished += chunk
            if len(unfinished) > MAX_ROW_CHARACTERS:
                raise FileError(f"a line has more than {MAX_ROW_CHARACTERS:,} characters")
        yield split_lines(unfinished)


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this breaks only at CR and LF."""
    if any(character in text for character in _OTHER_LINE_BREAKS):
        return io.StringIO(text, newline="").readlines()
    return text.splitlines(keepends=True)


def _decode(chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    try:
        "".encode(encoding)
    except LookupError as error:
        raise FileError(f"--encoding {encoding} is not a text encoding; try utf-8 or cp1252") from error
    line = 1
    try:
        codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
        for chunk in webencodings.iter_decode(chunks, codec, errors="strict")[0]:
            line += chunk.count("\n")
            yield chunk
    except UnicodeDecodeError as error:
        line += error.object[: error.start].count(b"\n")
        raise FileError(f"line {line} is not {error.encoding} text; {_REMEDY}") from error
    except UnicodeError as error:
        raise FileError(f"{error}; {_REMEDY}") from error
