"""Takes one page from a source to the sink, then saves what was delivered."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

import msgspec
from sqlalchemy import Connection

from moodwatch.dead_letter import DeadLetter
from moodwatch.errors import MoodwatchError
from moodwatch.ingest.sink import Sink
from moodwatch.ingest.source import Page, Source
from moodwatch.mention import Mention, to_microseconds
from moodwatch.store import sources as stored
from moodwatch.store.database import Store
from moodwatch.store.dead_letters import add_dead_letters

logger = logging.getLogger(__name__)

# An unchanged item's hash is touched this often, which spares a write at every poll.
_TOUCH_EVERY = timedelta(days=1)
_LOGGED_ROWS_PER_PAGE = 5


class DeliveryError(MoodwatchError):
    """The sink did not take a page. The source is not at fault, and its position has not moved."""


def deliver(
    source: Source,
    page: Page,
    sink: Sink,
    store: Store,
    now: datetime,
    require_lease: Callable[[Connection], None],
) -> int:
    """Return how many of the page's rows were rejected."""
    mentions = [item for item in page.items if isinstance(item, Mention)]
    letters = [item for item in page.items if isinstance(item, DeadLetter)]

    # 1. Leave out what is already published. A file tracks that in its position instead.
    live = [mention for mention in mentions if not mention.from_file]
    with store.reading() as connection:
        deleted = _our_deletions(connection, source, live, page.deleted_prefixes)
        current = [mention for mention in live if not mention.deleted and mention.id not in deleted]
        news, hashes = _revisions(connection, source, current, now)
    news += [mention for mention in mentions if mention.from_file]
    news += [
        Mention(text="", id=id, subject=source.subject, source=source.source, deleted=True, fetched_at=now)
        for id in sorted(deleted)
    ]

    # 2. Publish. A crash after this step repeats the page, which the store counts once.
    if news:
        try:
            sink.publish(news)
        except Exception as error:
            raise DeliveryError(f"cannot publish: {str(error) or type(error).__name__}") from error

    # 3. Only now move the position.
    newest = max((mention.revised_at for mention in news if mention.revised_at), default=None)
    with store.writing() as connection:
        require_lease(connection)
        add_dead_letters(connection, letters)
        stored.save_revisions(connection, source.name, hashes, now)
        stored.drop_revisions(connection, source.source, deleted)
        position = msgspec.json.encode(page.position).decode()
        stored.save_position(connection, source.name, position, newest and min(newest, now))
    for letter in letters[:_LOGGED_ROWS_PER_PAGE]:
        logger.warning("set aside a row of %s: %s", letter.origin, letter.reason)
    if (more := len(letters) - _LOGGED_ROWS_PER_PAGE) > 0:
        logger.warning("set aside %d more rows of %s as dead letters", more, source.name)
    return len(letters)


def _our_deletions(
    connection: Connection, source: Source, mentions: list[Mention], prefixes: Sequence[str]
) -> set[str]:
    """A firehose reports everyone's deletions; only those of our own mentions are worth a record."""
    reported = {mention.id for mention in mentions if mention.deleted}
    # This page's own mentions count as published: a crash may have come before their hashes were saved.
    return stored.published_ids(connection, source.source, reported, prefixes) | {
        mention.id
        for mention in mentions
        if not mention.deleted and (mention.id in reported or mention.id.startswith(tuple(prefixes)))
    }


def _revisions(
    connection: Connection, source: Source, mentions: list[Mention], now: datetime
) -> tuple[list[Mention], dict[str, int]]:
    """The new or changed mentions, and the hashes to save once they are published."""
    # A page can hold a post and its edit. Only the edit counts, as it would in the store.
    latest = {
        mention.id: mention for mention in sorted(mentions, key=lambda mention: mention.revised_at or now)
    }
    known = stored.load_revisions(connection, source.name, latest)
    touch_before = to_microseconds(now - _TOUCH_EVERY)
    news, hashes = [], {}
    for id, mention in latest.items():
        digest = hashlib.blake2b(msgspec.json.encode(mention), digest_size=8).digest()
        revision = int.from_bytes(digest, signed=True)
        published, seen_at = known.get(id, (None, 0))
        if revision != published:
            # An undated entry of a feed sits where it was first seen.
            created_at = mention.created_at if mention.revised_at else now
            news.append(msgspec.structs.replace(mention, created_at=created_at, fetched_at=now))
        if revision != published or seen_at < touch_before:
            hashes[id] = revision
    return news, hashes
