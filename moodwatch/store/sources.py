"""What ingest keeps about each configured source, or feed: position, health, revisions and spending."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, get_args

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Table,
    Text,
    case,
    delete,
    or_,
    select,
    update,
)

from moodwatch.mention import from_microseconds, optional_time, to_microseconds
from moodwatch.store.bulk import insert_rows
from moodwatch.store.dialect import Insert, among, fits_index, insert
from moodwatch.store.schema import metadata

Outcome = Literal["success", "empty", "partial", "failed"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
MICRODOLLARS = 1_000_000
# How long a feed whose process is gone keeps alerting while other ingest processes run.
ABANDONED_AFTER = timedelta(days=7)

feeds = Table(
    "feeds",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("source", Text, nullable=False),
    # A hash of the settings that decide what is read. A position is void under any other.
    Column("fingerprint", Text, nullable=False),
    Column("position", Text),
    # Shared by the feeds of one long-running process. Null if only single runs have polled the feed.
    Column("roster", Text),
    Column("last_error", Text),
    # False once the feed has left the configuration. Its position stays, in case it returns.
    Column("watched", Boolean, nullable=False),
    Column("configured_at", BigInteger, nullable=False),
    Column("stale_at", BigInteger, nullable=False),
    Column("last_attempt_at", BigInteger),
    Column("last_success_at", BigInteger),
    Column("newest_mention_at", BigInteger),
    Column("budget_microdollars", BigInteger),
    *(
        Column(name, BigInteger, nullable=False, server_default="0")
        for name in ("consecutive_failures", "errors", *OUTCOMES)
    ),
)

# A hash of the last revision published under each id.
feed_revisions = Table(
    "feed_revisions",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("hash", BigInteger, nullable=False),
    Column("seen_at", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# By source, not by feed: an edited query is another feed, and must not bring a fresh budget.
spending = Table(
    "spending",
    metadata,
    Column("source", Text, primary_key=True),
    Column("month", Text, primary_key=True),
    Column("microdollars", BigInteger, nullable=False),
)


@dataclass(frozen=True, kw_only=True)
class SourceHealth:
    feed: str
    subject: str
    source: str
    last_attempt_at: datetime | None
    last_success_at: datetime | None
    stale_at: datetime
    newest_mention_at: datetime | None
    consecutive_failures: int
    # Why the latest poll failed; None once one has succeeded.
    last_error: str | None
    errors: int
    polls: dict[Outcome, int]
    # Spent by all feeds of its source this calendar month, in UTC. The budget is None for a free source.
    spent_dollars: float
    budget_dollars: float | None


def source_health(connection: Connection, now: datetime | None = None) -> list[SourceHealth]:
    """Every feed that is still configured, by name."""
    now = now or datetime.now(UTC)
    return [
        SourceHealth(
            feed=row.feed,
            subject=row.subject,
            source=row.source,
            last_attempt_at=optional_time(row.last_attempt_at),
            last_success_at=optional_time(row.last_success_at),
            stale_at=from_microseconds(row.stale_at),
            newest_mention_at=optional_time(row.newest_mention_at),
            consecutive_failures=row.consecutive_failures,
            last_error=row.last_error,
            errors=row.errors,
            polls={outcome: getattr(row, outcome) for outcome in OUTCOMES},
            spent_dollars=spent_microdollars(connection, row.source, now) / MICRODOLLARS,
            budget_dollars=None
            if row.budget_microdollars is None
            else row.budget_microdollars / MICRODOLLARS,
        )
        for row in connection.execute(select(feeds).where(feeds.c.watched).order_by(feeds.c.feed)).all()
    ]


def register(
    connection: Connection,
    feed: str,
    *,
    subject: str,
    source: str,
    fingerprint: str,
    budget_microdollars: int | None,
    stale_after: timedelta,
    now: datetime,
) -> None:
    """A restart does not postpone staleness, or a process that keeps crashing would never alert."""
    known = connection.execute(select(feeds).where(feeds.c.feed == feed)).first()
    values = {
        "subject": subject,
        "source": source,
        "fingerprint": fingerprint,
        "budget_microdollars": budget_microdollars,
        "watched": True,
        "configured_at": to_microseconds(now),
    }
    stale_at = to_microseconds(now + stale_after)
    if known is None:
        connection.execute(feeds.insert().values(feed=feed, stale_at=stale_at, **values))
        return
    if known.fingerprint != fingerprint:
        values["position"] = None
    if not known.watched:
        values["stale_at"] = stale_at
    connection.execute(update(feeds).where(feeds.c.feed == feed).values(values))


def retire_replaced(connection: Connection, names: Collection[str]) -> None:
    """Stop watching the feeds that a starting process, configured with `names`, no longer has.

    Its earlier self is whichever process had one of these feeds. If none did, the whole configuration
    changed and every other feed goes; a process that is still alive claims its own back.
    """
    watched = connection.execute(select(feeds.c.feed, feeds.c.roster).where(feeds.c.watched)).all()
    earlier = {row.roster for row in watched if row.feed in names and row.roster}
    gone = [row.feed for row in watched if row.feed not in names and (not earlier or row.roster in earlier)]
    connection.execute(update(feeds).where(feeds.c.feed.in_(gone)).values(watched=False))


def claim(connection: Connection, names: Collection[str], roster: str, now: datetime) -> None:
    """A long-running process says that these feeds are still configured, and retires those of no one."""
    alive = {"watched": True, "roster": roster, "configured_at": to_microseconds(now)}
    connection.execute(update(feeds).where(feeds.c.feed.in_(names)).values(alive))
    abandoned = or_(feeds.c.roster.is_(None), feeds.c.configured_at < to_microseconds(now - ABANDONED_AFTER))
    connection.execute(update(feeds).where(feeds.c.watched, abandoned).values(watched=False))


def load_position(connection: Connection, feed: str) -> str | None:
    position: str | None = connection.scalar(select(feeds.c.position).where(feeds.c.feed == feed))
    return position


def save_position(connection: Connection, feed: str, position: str, newest: datetime | None) -> None:
    values: dict[str, object] = {"position": position}
    if newest:
        before, time = feeds.c.newest_mention_at, to_microseconds(newest)
        values["newest_mention_at"] = case((before > time, before), else_=time)
    connection.execute(update(feeds).where(feeds.c.feed == feed).values(values))


def record_poll(
    connection: Connection,
    feed: str,
    outcome: Outcome,
    *,
    error: str | None,
    retries: int,
    stale_after: timedelta,
    now: datetime,
) -> None:
    values: dict[str, object] = {
        outcome: feeds.c[outcome] + 1,
        "errors": feeds.c.errors + retries + int(error is not None),
        "last_attempt_at": to_microseconds(now),
        "last_error": error,
        "consecutive_failures": feeds.c.consecutive_failures + 1 if error else 0,
    }
    if error is None:
        values |= {"last_success_at": to_microseconds(now), "stale_at": to_microseconds(now + stale_after)}
    connection.execute(update(feeds).where(feeds.c.feed == feed).values(values))


def load_revisions(connection: Connection, feed: str, ids: Collection[str]) -> dict[str, tuple[int, int]]:
    """For each of these ids that the feed has published: its hash, and when it was last seen."""
    these = among(connection, feed_revisions.c.id, ids)
    rows = connection.execute(select(feed_revisions).where(feed_revisions.c.feed == feed, these))
    return {row.id: (row.hash, row.seen_at) for row in rows}


def published_ids(
    connection: Connection, source: str, ids: Collection[str], prefixes: Iterable[str]
) -> set[str]:
    """Which of `ids`, and which under `prefixes`, any present or past feed of the source has published."""
    query = select(feed_revisions.c.id).where(_of_source(source))
    under = [feed_revisions.c.id.between(prefix, prefix + "\U0010ffff") for prefix in prefixes]
    listed = among(connection, feed_revisions.c.id, ids)
    return {id for these in (listed, *under) for id in connection.scalars(query.where(these))}


def save_revisions(connection: Connection, feed: str, hashes: Mapping[str, int], now: datetime) -> None:
    seen_at = to_microseconds(now)
    # An id with a NUL is refused as a mention, and PostgreSQL would take it for another.
    rows = [
        (feed, id, hash, seen_at)
        for id, hash in hashes.items()
        if "\0" not in id and fits_index(connection, feed, id)
    ]
    insert_rows(connection, feed_revisions, feed_revisions.c.keys(), rows, _replace_hash)


def drop_revisions(connection: Connection, source: str, ids: Collection[str]) -> None:
    these = among(connection, feed_revisions.c.id, ids)
    connection.execute(delete(feed_revisions).where(_of_source(source), these))


def prune_revisions(connection: Connection, feed: str, unseen_since: datetime) -> None:
    unseen = feed_revisions.c.seen_at < to_microseconds(unseen_since)
    connection.execute(delete(feed_revisions).where(feed_revisions.c.feed == feed, unseen))


def spent_microdollars(connection: Connection, source: str, now: datetime) -> int:
    this_month = select(spending.c.microdollars).filter_by(source=source, month=f"{now:%Y-%m}")
    return connection.scalar(this_month) or 0


def add_spending(connection: Connection, source: str, microdollars: int, now: datetime) -> None:
    """A negative amount gives back the unused part of a reservation made at `now`."""
    first = insert(connection, spending).values(
        source=source, month=f"{now:%Y-%m}", microdollars=microdollars
    )
    total = {"microdollars": spending.c.microdollars + microdollars}
    connection.execute(first.on_conflict_do_update(index_elements=["source", "month"], set_=total))


def _replace_hash(statement: Insert) -> Insert:
    latest = {name: statement.excluded[name] for name in ("hash", "seen_at")}
    return statement.on_conflict_do_update(index_elements=feed_revisions.primary_key, set_=latest)


def _of_source(source: str) -> ColumnElement[bool]:
    return feed_revisions.c.feed.in_(select(feeds.c.feed).where(feeds.c.source == source))
