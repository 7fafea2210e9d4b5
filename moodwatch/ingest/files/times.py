"""Dates and times in their usual spellings, with no guess at which number is the month."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, get_args
from zoneinfo import ZoneInfo

from moodwatch.ingest.files.options import DateOrder
from moodwatch.ingest.files.records import FileError
from moodwatch.ingest.files.values import MISSING
from moodwatch.mention import from_microseconds

_NUMBER = re.compile(r"\d{1,19}(?:[.,]\d+)?")
_GROUPED_NUMBER = re.compile(r"\d{1,3}(?:[, .'\u00a0\u202f]\d{3}){3,4}")
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})?")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?!\d)日?")
_YEAR_UNCLEAR = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_CLOCK = re.compile(r"[ ,T]*(?:(\d\d?)[:.](\d\d)(?:[:.](\d\d))?(?:\s*([AaPp])\.?[Mm]\.?)?)?")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
# dateutil would read GMT+2 the POSIX way, as two hours west, and cannot read JavaScript's zone names.
_ZONE_NOISE = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)|(?<=[+-]\d{4}) \([A-Za-z ]+\)$")
# CST, IST and BST are left out, since each names several zones.
_ZONE_HOURS = {
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "CET": 1,
    "CEST": 2,
}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_NOT_A_TIME = "it must be a date, such as 2024-03-31 or 2024-03-31T14:05:00Z, or epoch seconds; see --column"


class Times:
    """`all_times` reads the file's time cells afresh, by line; it is None for a pipe."""

    def __init__(
        self, zone: str, order: DateOrder | None, all_times: Callable[[], Iterable[tuple[int, Any]]] | None
    ) -> None:
        self._zone = _find_zone(zone)
        self._order = order
        self._orders_in_file: set[DateOrder] | None = None
        self._all_times = all_times

    def parse(self, cell: Any) -> datetime | None:
        try:
            time = self._parse_text(cell.strip()) if isinstance(cell, str) else _from_value(cell)
            return time and self._in_utc(time)
        except OverflowError as error:
            raise ValueError("it is out of range") from error

    def parse_all_iso(self, cells: Sequence[Any]) -> list[datetime]:
        """As `parse`, for a column in ISO 8601 with dashes. It raises an error for any other."""
        times = list(map(datetime.fromisoformat, cells))
        # Without dashes, it could have been a count of seconds.
        if set(map(itemgetter(4), cells)) != {"-"}:
            raise ValueError(_NOT_A_TIME)
        return [time if time.tzinfo is UTC else self._in_utc(time) for time in times]

    def _in_utc(self, time: datetime) -> datetime:
        if time.tzinfo is None:
            # Several times as fast as `replace`.
            time = datetime.combine(time, time.time(), self._zone)
        return time if time.tzinfo is UTC else time.astimezone(UTC)

    def _parse_text(self, text: str) -> datetime | None:
        if text[4:5] == "-" or text[8:9] == "T":
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        if text in MISSING:
            return None
        if len(text) > 100:
            raise ValueError(_NOT_A_TIME)
        if _NUMBER.fullmatch(text):
            return _from_number(int(text) if text.isdigit() else Decimal(text.replace(",", ".")))
        if _GROUPED_NUMBER.fullmatch(text):
            return _from_number(int(re.sub(r"\D", "", text)))
        if match := _YEAR_FIRST.search(text):
            day = date(*map(int, match.groups()))
        elif match := _YEAR_UNCLEAR.search(text):
            day = self._settle(text, _readings(match[1], match[3], match[4]))
        elif _MONTH_NAME.search(text):
            return _parse_words(text)
        else:
            raise ValueError(_NOT_A_TIME)
        return _at_clock(day, text[: match.start()] + text[match.end() :])

    def _settle(self, text: str, readings: dict[DateOrder, date]) -> date:
        if self._order:
            if self._order not in readings:
                raise ValueError(f"it is not a date with the {_ORDER_WORDS[self._order]}; see --date-order")
            return readings[self._order]
        if not readings:
            raise ValueError("there is no such date")
        if self._all_times and len(set(readings.values())) > 1:
            # The whole file is consulted before any row depends on the answer.
            orders = self._orders_in_file = self._orders_in_file or _orders_that_fit(self._all_times())
            readings = {order: day for order, day in readings.items() if order in orders}
        if len(days := set(readings.values())) == 1:
            return days.pop()
        choices = " or ".join(f"--date-order {order} for {day}" for order, day in readings.items())
        raise FileError(f"the date {text!r} is ambiguous; give {choices}")


def _orders_that_fit(times: Iterable[tuple[int, Any]]) -> set[DateOrder]:
    orders: set[DateOrder] = set(get_args(DateOrder))
    witness = ""
    for line, cell in times:
        match = _YEAR_UNCLEAR.search(cell) if isinstance(cell, str) else None
        readings = _readings(match[1], match[3], match[4]) if match else {}
        if match and readings and not orders <= readings.keys():
            here = f"{match[0]} on line {line}"
            if not (orders := orders & readings.keys()):
                raise FileError(f"{witness} and {here} differ in order; choose one with --date-order")
            witness = here
    return orders


@lru_cache(maxsize=4096)
def _readings(first: str, second: str, third: str) -> dict[DateOrder, date]:
    candidates: dict[DateOrder, tuple[str, str, str]] = {
        "dmy": (third, second, first),
        "mdy": (third, first, second),
    }
    if len(first) == len(second) == len(third) and int(first) <= datetime.now(UTC).year % 100:
        candidates["ymd"] = (first, second, third)
    readings = {}
    for order, (year, month, day) in candidates.items():
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        try:
            readings[order] = date(century + int(year), int(month), int(day))
        except ValueError:
            continue
    return readings


def _at_clock(day: date, rest: str) -> datetime:
    if not (clock := _CLOCK.fullmatch(rest)):
        if ":" not in rest and re.search(r"\d(?!\d| ?[AaPp][Mm])", rest):
            raise ValueError(_NOT_A_TIME)
        return _parse_words(f"{day} {rest.lstrip('T')}")
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    if clock[4] and hour <= 12:
        hour = hour % 12 + (12 if clock[4] in "Pp" else 0)
    return datetime(day.year, day.month, day.day, hour, minute, second)  # noqa: DTZ001


def _from_value(cell: Any) -> datetime | None:
    if isinstance(cell, datetime):
        return cell
    if isinstance(cell, date):
        return datetime.combine(cell, datetime.min.time())
    if isinstance(cell, int | float | Decimal):
        return None if math.isnan(cell) else _from_number(cell)
    raise ValueError(_NOT_A_TIME)


def _from_number(number: int | float | Decimal) -> datetime:
    if compact := _COMPACT.fullmatch(str(number).removesuffix(".0")):
        return datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}")
    # A spreadsheet's count of days, from 1982 to 2064.
    if 30_000 <= number < 60_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    # From 1973 to 2286, counts of seconds, milliseconds, microseconds and nanoseconds cannot be confused.
    for per_second in (1, 10**3, 10**6, 10**9):
        if 10**8 * per_second <= number < 10**10 * per_second:
            return from_microseconds(round(number * 10**6) // per_second)
    raise ValueError(_NOT_A_TIME)


def _parse_words(text: str) -> datetime:
    from dateutil import parser

    parse = partial(parser.parse, _ZONE_NOISE.sub("", text), tzinfos=_zone_offset_seconds)
    try:
        # dateutil fills what is missing from the default, so a result that depends on it is no date.
        time = parse(default=datetime.min)  # noqa: DTZ901
        if time.year >= 1900 and (time.day != 1 or time == parse(default=datetime.min.replace(day=2))):  # noqa: DTZ901
            return time
    except (parser.ParserError, ArithmeticError):
        pass
    raise ValueError(_NOT_A_TIME)


def _zone_offset_seconds(name: str | None, offset_seconds: int | None) -> Any:
    if name is None or offset_seconds is not None:
        return offset_seconds
    if name not in _ZONE_HOURS:
        raise ValueError(f"the zone {name} is unknown or ambiguous; remove it and give --timezone")
    return _ZONE_HOURS[name] * 3600


def _find_zone(name: str) -> tzinfo:
    try:
        if name[:1] in "+-":
            return datetime.strptime(name, "%z").tzinfo or UTC
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise FileError(f"--timezone {name} is unknown; give one such as Europe/Paris or +05:30") from error
