"""Reads a request's parameters or body into a checked type. The page and the API take the same ones."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from moodwatch.mention import parse_moment
from moodwatch.signals.overview import Period
from moodwatch.store.matching import Place
from moodwatch.store.search_terms import Search

MAX_PAGE_MENTIONS = 1_000

Parsed = TypeVar("Parsed", bound=msgspec.Struct)
Page = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]


class SubjectQuery(msgspec.Struct, kw_only=True):
    subject: str | None = None


class OverviewQuery(SubjectQuery, kw_only=True):
    period: Period | None = None
    page: Page = 1


class ReleasesQuery(SubjectQuery, kw_only=True):
    version: str | None = None
    page: Page = 1


class MentionsQuery(Search, kw_only=True, frozen=True):
    # Named as on the command line.
    words: str | None = msgspec.field(default=None, name="search")
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_PAGE_MENTIONS)] = 25
    after: Annotated[str, msgspec.Meta(pattern=r"^-?\d{1,20}(\.\d+)?(e[+-]\d\d)?_\d{1,18}$")] | None = None

    @property
    def place(self) -> Place | None:
        key, _, number = (self.after or "").partition("_")
        return Place(float(key), int(number)) if self.after else None


class ExportQuery(Search, kw_only=True, frozen=True):
    words: str | None = msgspec.field(default=None, name="search")
    limit: Annotated[int, msgspec.Meta(ge=0)] | None = None
    format: Literal["csv", "jsonl"] = "csv"


def cursor(place: Place) -> str:
    return f"{place.key!r}_{place.number}"


def parse_query(request: Request, shape: type[Parsed]) -> Parsed:
    """An empty parameter counts as not given, which is how a form sends a field that was left alone."""
    given: dict[str, Any] = {name: value for name, value in request.query_params.items() if value}
    try:
        moments = {name: parse_moment(given[name]) for name in ("since", "until") if name in given}
        return msgspec.convert(given | moments, shape, strict=False)
    except ValueError as error:
        raise HTTPException(400, f"bad parameter: {error}") from error


def parse_strictly(request: Request, shape: type[Parsed]) -> Parsed:
    """To a program, a misspelt filter would otherwise return everything without a word."""
    known = shape.__struct_encode_fields__
    if unknown := request.query_params.keys() - known:
        raise HTTPException(400, f"there is no parameter {min(unknown)[:40]!r}; use {', '.join(known)}")
    return parse_query(request, shape)


async def parse_body(request: Request, shape: type[Parsed]) -> Parsed:
    try:
        return msgspec.json.decode(await request.body(), type=shape)
    except ValueError as error:
        raise HTTPException(422, f"bad JSON body: {error}") from error
