"""The interface of a source: a poll yields pages of mentions, each with a position to resume from."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar, Self, TypeVar

import msgspec

from moodwatch.admission import MAX_NAME_CHARACTERS, refusal
from moodwatch.dead_letter import DeadLetter
from moodwatch.ingest.budget import Budget
from moodwatch.ingest.http import Http, SourceError
from moodwatch.mention import Kind, Mention, in_utc, whole_characters

T = TypeVar("T")
Item = Mention | DeadLetter

Label = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_CHARACTERS)]
Interval = Annotated[float, msgspec.Meta(gt=0, le=7 * 86_400)]
Country = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z]{2}$")]
BaseUrl = Annotated[str, msgspec.Meta(pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$")]


@dataclass(frozen=True)
class Page:
    """`position` is saved once `items` are durable, and must encode as JSON."""

    items: Sequence[Item]
    position: object
    # Every published mention whose id starts with one of these has been deleted.
    deleted_prefixes: Sequence[str] = ()
    # The poll stops here only to give new items a turn; the next one should start at once.
    unfinished: bool = False
    # A stream never ends its poll, so it marks the pages that count as a successful one.
    checkpoint: bool = False


@dataclass(frozen=True, kw_only=True)
class Poll:
    """What the runner lends a source for one poll."""

    http: Http
    budget: Budget
    clock: Callable[[], datetime]
    saved_position: str | None = None
    # False for a single run, which must read to the end and return.
    following: bool = False

    def position(self, shape: type[T]) -> T:
        """The position of the last delivered page, or the shape's defaults."""
        return msgspec.json.decode(self.saved_position or "{}", type=shape)


class Source(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, dict=True):
    """A `[[sources]]` table and the code that reads it. The runner waits, retries, publishes and saves."""

    # The table's `type`, and the field that the rest of a shorthand fills.
    type_name: ClassVar[str]
    target_field: ClassVar[str]
    # The `source` and `kind` of its mentions.
    source: ClassVar[str]
    kind: ClassVar[Kind] = "post"
    # If so, the runner remembers every id that it publishes, so as to recognise a deletion.
    reports_deletions: ClassVar[bool] = False

    name: Label = ""
    subject: Label = ""
    interval_seconds: Interval = 300
    since: datetime | None = None

    @classmethod
    def arrange(cls, table: dict[str, Any]) -> dict[str, Any]:
        """Turn a table into the class's fields."""
        return table

    def __post_init__(self) -> None:
        self.since = in_utc(self.since)
        self.subject = self.subject or shorten(self.default_subject())
        self.name = self.name or shorten(f"{self.type_name}:{self.target()}")

    def __repr__(self) -> str:
        return f"<source {self.name}>"

    def poll(self, poll: Poll) -> Iterator[Page]:
        """Read on from the saved position. Raise SourceError rather than end early. May block."""
        raise NotImplementedError

    def probe(self, poll: Poll) -> str:
        """Make one cheap request and say what came back."""
        raise NotImplementedError

    def target(self) -> str:
        """What is being read, without any secret."""
        return str(getattr(self, self.target_field))

    def default_subject(self) -> str:
        return self.target()

    def variants(self) -> list[Self]:
        """One source for each language or country in the table, so that each fails on its own."""
        return [self]

    def secrets(self) -> list[str]:
        """Values that the runner removes from every message."""
        return []

    def budget_dollars(self) -> float | None:
        """A paid source's cap for a calendar month."""
        return None

    def fingerprint(self) -> str:
        """Changes with any setting that makes the saved position meaningless."""
        settings = msgspec.structs.asdict(self)
        harmless = ("name", "interval_seconds", "since", "monthly_budget_dollars")
        reading = {
            field: value
            for field, value in settings.items()
            if field not in harmless and not field.endswith(("_env", "_file"))
        }
        return short_hash(msgspec.json.encode([self.type_name, reading]).decode())

    @property
    def stale_after(self) -> timedelta:
        return max(timedelta(seconds=3 * self.interval_seconds), timedelta(minutes=10))

    def item(self, poll: Poll, required: Sequence[str] = ("id", "created_at"), **fields: Any) -> Item:
        """A mention from a row's values, or a dead letter holding those values and so no author."""
        given = {
            field: whole_characters(value) if isinstance(value, str) else value
            for field, value in fields.items()
            if value not in (None, "")
        }
        names = {"subject": self.subject, "source": self.source, "kind": self.kind}
        try:
            mention = msgspec.convert({"text": ""} | given | names, Mention, strict=False)
            missing = [field for field in required if getattr(mention, field) in (None, "")]
            reason = f"the row has no {missing[0]}" if missing else refusal(mention, poll.clock())
            if reason is None:
                return mention
        except (ValueError, OverflowError) as error:
            reason = str(error)
        # If a row's layout has shifted, a nested value could be the author's.
        kept = {
            field: value for field, value in (given | names).items() if not isinstance(value, list | dict)
        }
        id = given.get("id")
        return DeadLetter(
            origin=self.name,
            reason=reason,
            payload=msgspec.json.encode(kept).decode(),
            source=self.source,
            id=id if isinstance(id, str) else None,
        )


def describe(items: list[Item], kind: str) -> str:
    """What a probe says about one page."""
    mentions = [item for item in items if isinstance(item, Mention)]
    letters = [item for item in items if not isinstance(item, Mention)]
    if letters and not mentions:
        raise SourceError(f"no row could be read: {letters[0].reason}")
    if not mentions:
        return f"reachable; no {kind}s at present"
    times = [mention.revised_at for mention in mentions if mention.revised_at]
    newest = f", the newest from {max(times):%Y-%m-%d %H:%M} UTC" if times else ""
    return f"read {len(mentions):,} {kind}{'s' * (len(mentions) > 1)}{newest}"


def pick(value: Any, *path: str | int) -> Any:
    """The value at a path into decoded JSON, or None."""
    try:
        for step in path:
            value = None if isinstance(value, str) else value[step]
    except (LookupError, TypeError):
        return None
    return value


def titled(title: object, body: object) -> str:
    return "\n".join(str(part).strip() for part in (title, body) if part)


def short_hash(text: str, size_bytes: int = 12) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size_bytes).hexdigest()


def shorten(label: str) -> str:
    """Fit a label on a dashboard, keeping different ones different."""
    return label if len(label) <= 100 else f"{label[:90]}~{short_hash(label, 4)}"
