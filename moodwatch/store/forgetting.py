"""Erases a mention or a whole subject on request. `compaction` then clears what is left in the files."""

import json
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, delete, select, true, update

from moodwatch.errors import MoodwatchError
from moodwatch.store.bulk import insert_rows
from moodwatch.store.counting import AggregateChanges
from moodwatch.store.database import Store
from moodwatch.store.detectors import checkpoints, detectors, summaries
from moodwatch.store.dialect import among, keep_first
from moodwatch.store.erased import BLANK_LETTER, PAGE_ROWS, PAUSE_SECONDS, forgotten, key_digest, subject_in
from moodwatch.store.incidents import incidents, notifications
from moodwatch.store.keys import Keys, with_ids
from moodwatch.store.revision import COLUMNS, Revision
from moodwatch.store.schema import buckets, dead_letters, mentions, streams
from moodwatch.store.sources import feed_revisions, feeds

# A shorter text could be anyone's.
_DISTINCTIVE_CHARACTERS = 30


class Erased(NamedTuple):
    mentions: int
    dead_letters: int


def forget_mentions(
    store: Store, ids: Collection[str], subject: str | None = None, source: str | None = None
) -> Erased:
    """All or nothing. A post that is stored under several subjects goes from each, unless one is given."""
    with store.writing() as connection:
        named = with_ids(connection, ids, source)
        if subject is not None:
            named &= mentions.c.subject == subject
        found = [Revision._make(row) for row in connection.execute(select(*COLUMNS).where(named))]
        _refuse_ambiguous(found)
        its_letters = among(connection, dead_letters.c.id, ids)
        if source is not None:
            its_letters &= dead_letters.c.source == source
        known = {row.id for row in found} | set(
            connection.scalars(select(dead_letters.c.id).where(its_letters))
        )
        if unknown := [mention_id for mention_id in ids if mention_id not in known]:
            raise MoodwatchError(
                f"no mention has the id {unknown[0][:80]!r}, so nothing was erased; it may be gone already. "
                "`moodwatch mentions --search WORDS` shows ids"
            )
        _remove(connection, named)
        letters = _blank_letters(connection, its_letters, _may_be_of(subject))
        # Input too broken to have an id can still quote one, or the text.
        quotes = [json.dumps(mention_id) for mention_id in ids]
        for text in (row.text for row in found if len(row.text) >= _DISTINCTIVE_CHARACTERS):
            quotes += [text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]]
        letters += _blank_letters(
            connection,
            dead_letters.c.id.is_(None),
            lambda letter: any(quote in letter.payload for quote in quotes),
        )
    return Erased(len(found), letters)


def forget_subject(store: Store, subject: str) -> Erased:
    """In short transactions, so that workers carry on. If it is interrupted, run it again."""
    with store.reading() as connection:
        sources = connection.scalars(select(streams.c.source).where(streams.c.subject == subject)).all()
    count = letters = 0
    while True:
        with store.writing() as connection:
            page = select(mentions.c.number).where(mentions.c.subject == subject).limit(PAGE_ROWS)
            removed = _remove(connection, mentions.c.number.in_(connection.scalars(page).all()))
            count += len(removed)
            for source, ids in Keys.of(removed).by_source.items():
                named = (dead_letters.c.source == source) & among(connection, dead_letters.c.id, ids)
                letters += _blank_letters(connection, named, _may_be_of(subject))
            # Each time, or the detector would find incidents in what is left of the history.
            _drop_signals(connection, subject)
            if len(removed) < PAGE_ROWS:
                letters += _drop_the_rest(connection, subject)
                break
        time.sleep(PAUSE_SECONDS)
    if not (sources or letters):
        raise MoodwatchError(f"the store has no subject {subject[:80]!r}; it may be gone already")
    return Erased(count, letters)


def watching_feeds(connection: Connection, subject: str) -> Sequence[str]:
    """Those that would bring the subject new mentions."""
    return connection.scalars(select(feeds.c.feed).where(feeds.c.subject == subject, feeds.c.watched)).all()


def _refuse_ambiguous(found: Sequence[Revision]) -> None:
    first: dict[str, Revision] = {}
    for row in found:
        other = first.setdefault(row.id, row)
        if (other.source, other.text, other.revised_at) != (row.source, row.text, row.revised_at):
            places = " and ".join(f"subject {one.subject!r}, source {one.source!r}" for one in (other, row))
            raise MoodwatchError(
                f"different mentions have the id {row.id[:80]!r} ({places}); give --subject and --source"
            )


def _remove(connection: Connection, which: ColumnElement[bool]) -> list[Revision]:
    removed = [
        Revision._make(row) for row in connection.execute(delete(mentions).where(which).returning(*COLUMNS))
    ]
    _remember(connection, [key_digest(*row[:3]) for row in removed])
    changes = AggregateChanges()
    for row in removed:
        changes.count(row, -1)
    changes.write(connection)
    return removed


def _remember(connection: Connection, digests: Collection[str]) -> None:
    insert_rows(connection, forgotten, ["digest"], [(digest,) for digest in digests], keep_first)


def _drop_signals(connection: Connection, subject: str) -> None:
    its_incidents = select(incidents.c.id).where(incidents.c.subject == subject)
    connection.execute(delete(notifications).where(notifications.c.incident.in_(its_incidents)))
    for table in (incidents, detectors, checkpoints, summaries):
        connection.execute(delete(table).where(table.c.subject == subject))
    connection.execute(update(streams).where(streams.c.subject == subject).values(changed_from=None))


def _drop_the_rest(connection: Connection, subject: str) -> int:
    """Returns how many dead letters it blanked."""
    its_feeds = set(connection.scalars(select(feeds.c.feed).where(feeds.c.subject == subject)))
    # A feed that is still configured keeps its position, or it would fetch, and pay for, everything again.
    retired = its_feeds - set(watching_feeds(connection, subject))
    for table in (feed_revisions, feeds):
        connection.execute(delete(table).where(table.c.feed.in_(retired)))
    for table in (buckets, streams):
        connection.execute(delete(table).where(table.c.subject == subject))
    escapings = {json.dumps(subject, ensure_ascii=escaped) for escaped in (True, False)}
    fields = [f'"subject"{colon}{name}' for colon in (":", ": ") for name in escapings]

    def is_about_it(letter: Row[Any]) -> bool:
        if letter.origin in its_feeds:
            return True
        named = subject_in(letter.payload)
        return named == subject if named else any(field in letter.payload for field in fields)

    return _blank_letters(connection, true(), is_about_it)


def _blank_letters(
    connection: Connection, among_these: ColumnElement[bool], is_about_it: Callable[[Row[Any]], bool]
) -> int:
    query = select(dead_letters).where(among_these, dead_letters.c.payload != "")
    keys, digests = [], set()
    for letter in filter(is_about_it, connection.execute(query.execution_options(yield_per=1_000))):
        keys.append(letter.key)
        if letter.id:
            digests.add(key_digest(subject_in(letter.payload), letter.source, letter.id))
    _remember(connection, digests)
    connection.execute(
        update(dead_letters).where(among(connection, dead_letters.c.key, keys)).values(BLANK_LETTER)
    )
    return len(keys)


def _may_be_of(subject: str | None) -> Callable[[Row[Any]], bool]:
    """An id can belong to another subject's mention as well."""
    return lambda letter: subject is None or subject_in(letter.payload) in (subject, None)
