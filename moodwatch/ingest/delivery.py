"""Takes one page from a source to the sink, then saves what was delivered."""

import hashlib
import logging
from collections.abc import Callable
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
    hashes: dict[str, int] = {}
    news = [mention for mention in mentions if mention.from_file]
    if len(news) < len(mentions) or page.deleted_prefixes:
        with store.reading() as connection:
            news, hashes = _changes(connection, source, mentions, page, now)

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
        deleted = (mention.id for mention in news if mention.deleted and not mention.from_file)
        stored.drop_revisions(connection, source.name, deleted)
        position = msgspec.json.encode(page.position).decode()
        stored.save_position(connection, source.name, position, newest and min(newest, now))
    for letter in letters[:_LOGGED_ROWS_PER_PAGE]:
        logger.warning("set aside a row of %s: %s", letter.origin, letter.reason)
    if (more := len(letters) - _LOGGED_ROWS_PER_PAGE) > 0:
        logger.warning("set aside %d more rows of %s as dead letters", more, source.name)
    return len(letters)


def _changes(
    connection: Connection, source: Source, mentions: list[Mention], page: Page, now: datetime
) -> tuple[list[Mention], dict[str, int]]:
    """The mentions to publish, and the hashes to save afterwards."""
    known = stored.load_revisions(connection, source.name, {mention.id for mention in mentions})
    touch_before = to_microseconds(now - _TOUCH_EVERY)
    news: list[Mention] = []
    hashes: dict[str, int] = {}
    deleted = {mention.id for mention in mentions if mention.deleted}
    # A page can hold a post and its edit. Only the edit counts, as it would in the store.
    by_time = sorted(mentions, key=lambda mention: mention.revised_at or now)
    for mention in {mention.id: mention for mention in by_time if mention.id not in deleted}.values():
        revision = int.from_bytes(
            hashlib.blake2b(msgspec.json.encode(mention), digest_size=8).digest(), signed=True
        )
        published, seen_at = known.get(mention.id, (None, 0))
        if revision != published:
            news.append(msgspec.structs.replace(mention, fetched_at=now))
            hashes[mention.id] = revision
        elif seen_at < touch_before:
            hashes[mention.id] = revision
    # A firehose reports everyone's deletions. Those of this very page's items count too, because
    # a crash may have come between publishing them and saving their hashes.
    ours = known.keys() | {mention.id for mention in mentions if not mention.deleted}
    deleted &= ours
    for prefix in page.deleted_prefixes:
        deleted.update(stored.published_ids(connection, source.name, prefix))
        deleted.update(id for id in ours if id.startswith(prefix))
    news += [
        Mention(text="", id=id, subject=source.subject, source=source.source, deleted=True, fetched_at=now)
        for id in sorted(deleted)
    ]
    return news, hashes
