"""A scored mention as the store holds it, and which of two revisions wins."""

import hashlib
import unicodedata
from typing import NamedTuple, Protocol

import msgspec

from moodwatch.mention import Kind, Mention, Sentiment, optional_time, star_sentiment
from moodwatch.store.schema import mentions

_BEFORE_ANY_TIME = -(2**63)
SCORE_DETAILS = ("negative", "neutral", "positive", "truncated", "bug_report", "feature_request")


class Score(Protocol):
    """What the store needs of a scorer's result."""

    @property
    def sentiment(self) -> Sentiment: ...
    @property
    def negative(self) -> float | None: ...
    @property
    def neutral(self) -> float | None: ...
    @property
    def positive(self) -> float | None: ...
    @property
    def truncated(self) -> bool: ...
    @property
    def bug_report(self) -> bool: ...
    @property
    def feature_request(self) -> bool: ...


class Revision(NamedTuple):
    """A row of `mentions`, in the order of its columns."""

    subject: str
    source: str
    id: str
    kind: Kind
    text: str
    created_at: int | None
    updated_at: int | None
    revised_at: int | None
    fetched_at: int | None
    rating: float | None
    version: str | None
    lang: str | None
    url: str | None
    features: str | None
    predicted: Sentiment
    negative: float | None
    neutral: float | None
    positive: float | None
    truncated: bool
    bug_report: bool
    feature_request: bool
    model: str
    correction: Sentiment | None
    confirms_model: bool
    sentiment: Sentiment

    @property
    def from_stars(self) -> bool:
        return self.predicted == "unscored" and self.rating is not None and self.correction is None

    def corrected(self, correction: Sentiment | None) -> "Revision":
        sentiment = correction or uncorrected(self.predicted, self.rating)
        return self._replace(
            correction=correction, confirms_model=correction == self.predicted, sentiment=sentiment
        )

    def with_correction_of(self, other: "Revision") -> "Revision":
        return self.corrected(other.correction)._replace(confirms_model=other.confirms_model)

    def rescored(self, score: Score, model: str) -> "Revision":
        details = {name: getattr(score, name) for name in SCORE_DETAILS}
        return self._replace(predicted=score.sentiment, model=model, **details).with_correction_of(self)

    def mention(self) -> Mention:
        return Mention(
            text=self.text,
            id=self.id,
            subject=self.subject,
            source=self.source,
            kind=self.kind,
            created_at=optional_time(self.created_at if self._is_dated() else self.revised_at),
            updated_at=optional_time(self.updated_at),
            rating=int(self.rating) if self.rating and self.rating.is_integer() else self.rating,
            version=self.version,
            lang=self.lang,
            url=self.url,
            features=msgspec.json.decode(self.features) if self.features else None,
            from_file=self.fetched_at is None,
        )

    def repeats(self, other: "Revision") -> bool:
        """Whether the source said the same, at the same time."""
        return self._content() == other._content() and self._stated_times() == other._stated_times()

    def seen_again(self, repeat: "Revision") -> "Revision":
        """Keeps the later fetch, or one in between could still win. If undated, it sits at the first."""
        if self.fetched_at == repeat.fetched_at and self.revised_at == repeat.revised_at:
            return self
        times = [time for time in (self.revised_at, repeat.revised_at) if time is not None]
        fetches = [time for time in (self.fetched_at, repeat.fetched_at) if time is not None]
        revised_at, fetched_at = min(times, default=None), max(fetches, default=None)
        if (revised_at, fetched_at) == (self.revised_at, self.fetched_at):
            return self
        return self._replace(revised_at=revised_at, fetched_at=fetched_at)

    def outranks(self, other: "Revision") -> bool:
        """Decided by the two revisions alone, so that the winner does not depend on the order of arrival."""
        if self._is_dated() != other._is_dated() and self._content() == other._content():
            # Sent again without its date, it is still the same mention, not an edit made today.
            return self._is_dated()
        mine, theirs = self._rank(), other._rank()
        if mine != theirs or self.repeats(other):
            return mine > theirs
        return self._digest() > other._digest()

    def clashes_with(self, stored: "Revision") -> bool:
        """A file row with other text and no new time is more likely a reused id than an edit."""
        return (
            self.fetched_at is None
            and wording(self.text) != wording(stored.text)
            and self.revised_at in (None, stored.revised_at)
        )

    def _content(self) -> tuple[object, ...]:
        return (self.kind, self.text, self.rating, self.version, self.lang, self.url, self.features)

    def _stated_times(self) -> tuple[int | None, int | None]:
        return (self.created_at, self.updated_at)

    def _is_dated(self) -> bool:
        return self._stated_times() != (None, None)

    def _rank(self) -> tuple[int, ...]:
        times = (self.revised_at if self._is_dated() else self.fetched_at, self.fetched_at)
        return tuple(_BEFORE_ANY_TIME if time is None else time for time in times)

    def _digest(self) -> bytes:
        return hashlib.blake2b(msgspec.json.encode((self._content(), self._stated_times()))).digest()


COLUMNS = [mentions.c[field] for field in Revision._fields]


def uncorrected(predicted: Sentiment, rating: float | None) -> Sentiment:
    return star_sentiment(rating) if predicted == "unscored" and rating is not None else predicted


def wording(text: str) -> list[str]:
    """Without what saving a file again can change: line ends, spacing and Unicode form."""
    return unicodedata.normalize("NFC", text).split()
