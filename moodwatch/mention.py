"""The record that every part passes around: one review or post."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal, get_args

import msgspec

Kind = Literal["review", "post"]
Sentiment = Literal["negative", "neutral", "positive", "unscored"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SENTIMENTS: tuple[Sentiment, ...] = get_args(Sentiment)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Mention(msgspec.Struct, omit_defaults=True, gc=False):
    """One revision of a review or post, keyed by subject, source and id. Times are in UTC."""

    text: str
    id: str = ""
    subject: str = "default"
    source: str = "file"
    kind: Kind = "review"
    created_at: datetime | None = None
    updated_at: datetime | None = None
    rating: int | float | None = None
    version: str | None = None
    lang: str | None = None
    url: str | None = None
    deleted: bool = False
    features: dict[str, float] | None = None
    # Set by ingest. Of two revisions with the same time, the later fetch wins.
    fetched_at: datetime | None = None
    # A file has no fetch order, so its rows cannot win such a tie, and may stay undated.
    from_file: bool = False

    def __post_init__(self) -> None:
        if self.created_at and self.created_at.tzinfo is not UTC:
            self.created_at = in_utc(self.created_at)
        if self.updated_at:
            time = in_utc(self.updated_at)
            # Many languages write an unset time as zero, which would put the mention outside every window.
            self.updated_at = time if time and time > _EPOCH else None
        if self.fetched_at and self.fetched_at.tzinfo is not UTC:
            self.fetched_at = in_utc(self.fetched_at)

    @property
    def revised_at(self) -> datetime | None:
        """Where this revision sits in event time."""
        return self.updated_at or self.created_at


def star_sentiment(rating: float) -> Sentiment:
    """One or two stars are negative, three neutral, four or five positive."""
    return "negative" if rating < 2.5 else "neutral" if rating < 3.5 else "positive"


def whole_characters(text: str) -> str:
    """Cutting a text short can leave half an emoji, which cannot be encoded. That half becomes "?"."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def to_microseconds(time: datetime) -> int:
    """The store's form of a time: exact, ordered, and the same in every database."""
    return (time - _EPOCH) // _MICROSECOND


def from_microseconds(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def optional_time(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else from_microseconds(microseconds)


def parse_moment(text: str) -> datetime:
    """An ISO 8601 date or time, UTC unless it says otherwise, or a span back from now."""
    units = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
    try:
        if span := re.fullmatch(r"(\d+)([mhdw])", text):
            return datetime.now(UTC) - timedelta(**{units[span[2]]: int(span[1])})
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{text[:40]!r} is neither a date such as 2026-03-31 nor a span such as 12h or 30d"
        ) from error


def in_utc(time: datetime | None) -> datetime | None:
    """A time without a zone is taken to be in UTC."""
    if time is None or time.tzinfo is UTC:
        return time
    try:
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except OverflowError as error:
        raise ValueError(f"the time {time.isoformat()} is out of range") from error
