"""What the store remembers of erased mentions and texts, so that a replay brings neither back."""

import hashlib
from collections.abc import Sequence

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Connection, Table, Text, exists, select

from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import Mention
from moodwatch.store.dialect import among
from moodwatch.store.keys import candidates
from moodwatch.store.revision import Revision
from moodwatch.store.revisions import Revisions
from moodwatch.store.schema import TEXT_EXPIRED, mentions, metadata

# Unlike a source's deletion, this names the subject: two files can use one id for different mentions.
forgotten = Table("forgotten", metadata, Column("digest", Text, primary_key=True), sqlite_with_rowid=False)

# One row.
upkeep = Table(
    "upkeep",
    metadata,
    Column("has_expired_texts", Boolean, nullable=False),
    # When the monitor last had a turn to rewrite the file, and how many deletions the last rewriting saw.
    Column("compacted_at", BigInteger),
    Column("deletions", BigInteger, nullable=False),
)

# A reason can quote the value that was wrong.
BLANK_LETTER = {"payload": "", "reason": "its text was erased"}

# Erasing goes a page at a time, with a pause in which other processes' writers find SQLite unlocked.
PAGE_ROWS = 5_000
PAUSE_SECONDS = 0.06


class _Named(msgspec.Struct):
    subject: str = Mention(text="").subject


def key_digest(subject: str | None, source: str | None, mention_id: str | None) -> str:
    """A hash, since an id can name the author."""
    return hashlib.blake2b(msgspec.json.encode((subject, source, mention_id)), digest_size=16).hexdigest()


def subject_in(payload: str) -> str | None:
    """The subject of a dead letter, unless it is too broken to tell."""
    try:
        return msgspec.json.decode(payload, type=_Named).subject
    except (ValueError, RecursionError):
        return None


def forgotten_letters(connection: Connection, letters: Sequence[DeadLetter]) -> set[DeadLetter]:
    digests = {
        letter: key_digest(subject_in(letter.payload), letter.source, letter.id)
        for letter in letters
        if letter.id
    }
    gone = _forgotten_among(connection, list(digests.values())) if digests else set()
    return {letter for letter, digest in digests.items() if digest in gone}


def without_erased(connection: Connection, revisions: Revisions) -> Revisions:
    """Those that neither were forgotten nor would restore an expired text."""
    has_forgotten, has_expired = connection.execute(_WHAT_WAS_ERASED).one()
    if has_forgotten:
        digests = list(map(key_digest, *revisions.key_columns))
        gone = _forgotten_among(connection, digests)
        revisions = revisions.where([digest not in gone for digest in digests])
    if has_expired:
        query = select(mentions.c.subject, mentions.c.source, mentions.c.id, mentions.c.revised_at)
        expired = query.where(candidates(connection, revisions.keys), TEXT_EXPIRED)
        if times := {row[:3]: row.revised_at for row in connection.execute(expired)}:
            return revisions.where(
                [one[:3] not in times or _is_later(one, times[one[:3]]) for one in revisions]
            )
    return revisions


def _forgotten_among(connection: Connection, digests: list[str]) -> set[str]:
    return set(connection.scalars(select(forgotten).where(among(connection, forgotten.c.digest, digests))))


def _is_later(revision: Revision, stored_time: int | None) -> bool:
    """With no text to compare, only a later time from the source tells an edit from a repeat."""
    stated = revision.created_at if revision.updated_at is None else revision.updated_at
    return stated is not None and (stored_time is None or stated > stored_time)


_WHAT_WAS_ERASED = select(exists().select_from(forgotten), upkeep.c.has_expired_texts)
