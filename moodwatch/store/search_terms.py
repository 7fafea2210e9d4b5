"""What a search asks for. The page, the API and the command line all ask through this."""

import operator
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from moodwatch.errors import MoodwatchError
from moodwatch.mention import Sentiment, to_microseconds, whole_characters
from moodwatch.store.search_fields import UNDATED

Queue = Literal["uncertain", "disagreeing", "corrected"]

# A prediction with a lower probability is worth a person's look.
UNCERTAIN_BELOW = 0.6
# Enough to paste a whole review, and within the 1,000 conditions that SQLite takes.
MAX_WORDS = 900
_COMPARED = ("subject", "source", "sentiment", "version", "rating", "bug_report", "feature_request")


class SearchError(MoodwatchError):
    pass


class Search(msgspec.Struct, kw_only=True, frozen=True):
    """Every condition that is given must hold."""

    words: str | None = None
    id: str | None = None
    subject: str | None = None
    source: str | None = None
    sentiment: Sentiment | None = None
    topic: str | None = None
    version: str | None = None
    rating: Annotated[int, msgspec.Meta(ge=1, le=5)] | None = None
    bug_report: bool | None = None
    feature_request: bool | None = None
    queue: Queue | None = None
    since: datetime | None = None
    until: datetime | None = None
    limit: int | None = None


class Condition(NamedTuple):
    """The comparison is an operator, so it means the same to an array and to SQL."""

    field: str
    compare: Callable[[Any, Any], Any]
    value: str | float


class Filter(NamedTuple):
    conditions: Sequence[Condition] = ()
    words: Sequence[str] = ()
    topic: str | None = None


def split_words(text: str) -> list[str]:
    return whole_characters(text).casefold().split()


def as_filter(search: Search) -> Filter:
    # The longest is likely to be the rarest, and spares looking for the others.
    words = sorted(set(split_words(search.words or "")), key=len, reverse=True)
    if len(words) > MAX_WORDS:
        raise SearchError(f"the search has {len(words):,} words; use at most {MAX_WORDS}")
    return Filter(list(_conditions(search)), words, search.topic)


def _conditions(search: Search) -> Iterator[Condition]:
    for field in _COMPARED:
        if (value := getattr(search, field)) is not None:
            yield Condition(field, operator.eq, value if isinstance(value, str) else int(value))
        # A missing string is held as an empty one, which must not be found as one.
        if value == "":
            yield Condition(field, operator.ne, "")
    if search.queue == "uncertain":
        yield Condition("certainty", operator.lt, UNCERTAIN_BELOW)
    elif search.queue:
        yield Condition(search.queue, operator.eq, 1)
    if search.since:
        yield Condition("time", operator.ge, to_microseconds(search.since))
    if search.until:
        yield Condition("time", operator.gt, UNDATED)
        yield Condition("time", operator.lt, to_microseconds(search.until))
