"""A scored mention as the store holds it, and which of two revisions wins."""

import hashlib
import unicodedata
from datetime import datetime
from typing import NamedTuple

import msgspec

from moodwatch.mention import Kind, Mention, Sentiment, from_microseconds, to_microseconds
from moodwatch.store.schema import mentions

_BEFORE_ANY_TIME = -(2**63)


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
    sentiment: Sentiment
    from_stars: bool
    negative: float | None
    neutral: float | None
    positive: float | None
    model: str

    @classmethod
    def of(
        cls,
        mention: Mention,
        sentiment: Sentiment,
        from_stars: bool,
        probabilities: tuple[float | None, float | None, float | None],
        model: str,
    ) -> "Revision":
        created_at = to_microseconds(mention.created_at) if mention.created_at else None
        updated_at = to_microseconds(mention.updated_at) if mention.updated_at else None
        return cls(
            mention.subject,
            mention.source,
            mention.id,
            mention.kind,
            mention.text,
            created_at,
            updated_at,
            created_at if updated_at is None else updated_at,
            to_microseconds(mention.fetched_at) if mention.fetched_at else None,
            None if mention.rating is None else float(mention.rating),
            mention.version or None,
            mention.lang or None,
            mention.url or None,
            msgspec.json.encode(mention.features, order="sorted").decode() if mention.features else None,
            sentiment,
            from_stars,
            *probabilities,
            model,
        )

    def mention(self) -> Mention:
        return Mention(
            text=self.text,
            id=self.id,
            subject=self.subject,
            source=self.source,
            kind=self.kind,
            created_at=_time(self.created_at),
            updated_at=_time(self.updated_at),
            rating=int(self.rating) if self.rating and self.rating.is_integer() else self.rating,
            version=self.version,
            lang=self.lang,
            url=self.url,
            features=msgspec.json.decode(self.features) if self.features else None,
            from_file=self.fetched_at is None,
        )

    def content(self) -> tuple[object, ...]:
        """What the source said, without when we fetched it or how we scored it."""
        return (
            *(self.kind, self.text, self.created_at, self.updated_at, self.rating),
            *(self.version, self.lang, self.url, self.features),
        )

    def outranks(self, other: "Revision") -> bool:
        """A total order, so that the winner never depends on the order of arrival."""
        mine, theirs = self._times(), other._times()
        if mine != theirs or self.content() == other.content():
            return mine > theirs
        return self._digest() > other._digest()

    def clashes_with(self, stored: "Revision") -> bool:
        """A file row with other text and no new time is more likely a reused id than an edit."""
        return (
            self.fetched_at is None
            and _wording(self.text) != _wording(stored.text)
            and self.revised_at in (None, stored.revised_at)
        )

    def _times(self) -> tuple[int, ...]:
        return tuple(
            _BEFORE_ANY_TIME if time is None else time for time in (self.revised_at, self.fetched_at)
        )

    def _digest(self) -> bytes:
        return hashlib.blake2b(msgspec.json.encode(self.content())).digest()


COLUMNS = [mentions.c[field] for field in Revision._fields]


def _wording(text: str) -> list[str]:
    """Without what saving a file again can change: line ends, spacing and Unicode form."""
    return unicodedata.normalize("NFC", text).split()


def _time(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else from_microseconds(microseconds)
