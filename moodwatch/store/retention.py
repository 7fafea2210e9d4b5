"""Blanks old texts. Their rows stay, with scores and times, so counts and incidents are as they were."""

import threading
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select, update

from moodwatch.mention import to_microseconds
from moodwatch.store.database import Store
from moodwatch.store.erased import BLANK_LETTER, PAGE_ROWS, PAUSE_SECONDS, upkeep
from moodwatch.store.schema import dead_letters, mentions

_HAS_TEXT = mentions.c.text != ""


def expire_texts(store: Store, keep: timedelta, now: datetime, stop: threading.Event) -> int:
    """Returns how many mentions lost their text. What is left when `stop` is set waits for the next call."""
    cutoff = to_microseconds(now - keep)
    age = func.coalesce(mentions.c.revised_at, mentions.c.noticed_at)
    _in_pages(store, _HAS_TEXT & age.is_(None), {"noticed_at": to_microseconds(now)}, stop)
    # A link leads back to the text, and can name its author.
    count = _in_pages(store, _HAS_TEXT & (age < cutoff), {"text": "", "truncated": True, "url": None}, stop)
    with store.writing() as connection:
        old = (dead_letters.c.received_at < cutoff) & (dead_letters.c.payload != "")
        connection.execute(update(dead_letters).where(old).values(BLANK_LETTER))
    return count


def _in_pages(
    store: Store, which: ColumnElement[bool], values: dict[str, object], stop: threading.Event
) -> int:
    """The search is a read, so that only rows that change hold up the workers."""
    count = after = 0
    while not stop.is_set():
        page = select(mentions.c.number).where(mentions.c.number > after, which).order_by(mentions.c.number)
        with store.reading() as connection:
            numbers = connection.scalars(page.limit(PAGE_ROWS)).all()
        if not numbers:
            break
        with store.writing() as connection:
            # An edit may have made it young again since the read.
            changed = update(mentions).where(mentions.c.number.in_(numbers), which).values(values)
            count += connection.execute(changed).rowcount
            connection.execute(update(upkeep).values(has_expired_texts=True))
        after = numbers[-1]
        stop.wait(PAUSE_SECONDS)
    return count
