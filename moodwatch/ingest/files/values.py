"""Turns a cell into a field's value. None means that the cell is empty; ValueError says what is wrong."""

import math
import re
import string
import unicodedata
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from moodwatch.mention import KINDS, Kind, whole_characters

# How databases, pandas and spreadsheets write "no value". In a text or a subject, they are words.
MISSING = frozenset(
    {"", "-", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "None", "none", "NULL", "null", r"\N"}
)
_ROUNDED_ID = re.compile(r"\d[.,]\d+[eE]\+\d\d")
_PLAIN_ID_BYTES = (string.ascii_letters + string.digits + "-_:./=").encode()
_RATING = re.compile(
    r"(-?\d{1,3}(?:[.,]\d+)?(?:e\+?0+)?)(?: ?(?:/|out of|of) ?5(?:[.,]0)?)?[ -]?(?:stars?|★|⭐\ufe0f?)?", re.I
)
_STARS = re.compile(r"((?:[★⭐]\ufe0f?)+)☆*")
_WHOLE_STARS = {spelling: stars for stars in range(1, 6) for spelling in (f"{stars}", f"{stars}.0")}
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_KINDS: dict[str, Kind] = {"tweet": "post", **{kind: kind for kind in KINDS}}


class SpelledNumber(float):
    """A number that remembers how it was written, since version 4.10 is not version 4.1."""

    __slots__ = ("spelling",)
    spelling: str

    @classmethod
    def parse(cls, spelling: str) -> "SpelledNumber":
        number = cls(spelling)
        number.spelling = spelling
        return number

    def __str__(self) -> str:
        return self.spelling


def to_text(cell: Any) -> str | None:
    if type(cell) is str:
        return whole_characters(cell)
    if isinstance(cell, dict | list | bytes):
        raise ValueError("it must be text")
    return None if isinstance(cell, float) and math.isnan(cell) else str(cell)


def plain_texts(cells: Sequence[Any]) -> list[str | None]:
    """A column that `to_text` would leave as it is. It raises an error for any other."""
    deque(map(str.encode, cells), maxlen=0)
    return [cell or None for cell in cells]


def to_name(cell: Any) -> str | None:
    if type(cell) is str and cell.isascii():
        return cell.strip() or None
    # An accent can be written in two ways, which must not make two subjects.
    return unicodedata.normalize("NFC", to_text(cell) or "").strip() or None


def to_optional_name(cell: Any) -> str | None:
    name = cell.strip() if type(cell) is str and cell.isascii() else to_name(cell)
    return None if name in MISSING else name


def to_version(cell: Any) -> str | None:
    if type(cell) is not str and hasattr(cell, "isoformat"):
        raise ValueError("a spreadsheet has turned it into a date; format the column as text")
    return to_optional_name(cell)


def to_id(cell: Any) -> str | None:
    if type(cell) is str and "+" not in cell:
        return to_optional_name(cell)
    is_rounded = abs(cell) >= 1e15 if isinstance(cell, float) else _ROUNDED_ID.fullmatch(str(cell))
    if is_rounded:
        raise ValueError("it has lost its last digits; export ids as text, or ignore them with --column id=")
    # pandas makes floats of a column of whole numbers that has a gap.
    if isinstance(cell, float) and cell.is_integer() and str(cell).endswith(".0"):
        return str(int(cell))
    return to_optional_name(cell)


def plain_ids(cells: Sequence[Any]) -> list[str]:
    """A column that `to_id` would leave as it is. It raises an error for any other."""
    if "".join(cells).encode().translate(None, _PLAIN_ID_BYTES) or not MISSING.isdisjoint(cells):
        raise ValueError("some ids need cleaning")
    return list(cells)


def to_kind(cell: Any) -> Kind | None:
    if (name := to_optional_name(cell)) is None:
        return None
    if name.lower() not in _KINDS:
        raise ValueError("it must be review or post; --kind sets it for every row")
    return _KINDS[name.lower()]


def to_rating(cell: Any) -> int | float | None:
    if type(cell) is int and abs(cell) < 1000:
        return cell
    if type(cell) is str and cell in _WHOLE_STARS:
        return _WHOLE_STARS[cell]
    if (spelling := to_optional_name(cell)) is None:
        return None
    if stars := _STARS.fullmatch(spelling):
        return len(stars[1].replace("\ufe0f", ""))
    if not (number := _RATING.fullmatch(unicodedata.normalize("NFKC", spelling))):
        raise ValueError("it must be a number of stars; --column rating=NAME picks another column")
    rating = float(number[1].replace(",", "."))
    return int(rating) if rating.is_integer() else rating


def to_flag(cell: Any) -> bool | None:
    if (spelling := to_optional_name(cell)) is None:
        return None
    if spelling.lower() not in _TRUTH:
        raise ValueError("it must be true or false")
    return _TRUTH[spelling.lower()]


def to_number(cell: Any) -> float | None:
    if (spelling := to_optional_name(cell)) is None:
        return None
    with suppress(ValueError):
        if math.isfinite(number := float(spelling)):
            return number
    raise ValueError("it must be a number, such as 1234.5")


def to_features(cell: Any) -> dict[str, float] | None:
    if isinstance(cell, str | float) and to_optional_name(cell) is None:
        return None
    try:
        # Parquet gives a map as a list of pairs.
        features = dict(msgspec.json.decode(cell) if isinstance(cell, str) else cell)
        numbers = {name: number for name, number in features.items() if number is not None}
        if all(isinstance(x, int | float | Decimal) and math.isfinite(x) for x in numbers.values()):
            return {to_text(name) or "": float(number) for name, number in numbers.items()} or None
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.DecodeError):
        pass
    raise ValueError('it must be numbers by name, such as {"likes": 3}; --column features= ignores it')
