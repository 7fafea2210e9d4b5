"""Applies a batch so that repeats, edits and deletions count once, in any order of arrival."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import msgspec
from sqlalchemy import ColumnElement, Connection, Table, delete, or_, select, update

from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import SENTIMENTS, Mention
from moodwatch.store.aggregates import AggregateChanges
from moodwatch.store.bulk import insert_rows
from moodwatch.store.dead_letters import add_dead_letters
from moodwatch.store.dialect import (
    MAX_POSTGRES_KEY_BYTES,
    Insert,
    among,
    fits_index,
    is_postgres,
    without_nul,
)
from moodwatch.store.revision import COLUMNS, Revision
from moodwatch.store.schema import dead_letters, deletions, mentions, streams

# Each pair of subject and source is a few dozen metric series.
MAX_STREAMS = 1_000

_CLASH = (
    "this id is already stored with other text, and the row has no later time; "
    "give it a later updated_at if it is an edit, or use another --source if the ids only coincide"
)


class Outcome(msgspec.Struct):
    added: int = 0
    edited: int = 0
    deleted: int = 0
    unchanged: int = 0
    dead_letters: list[DeadLetter] = []

    @property
    def refused(self) -> int:
        return len(self.dead_letters)


def write_batch(
    connection: Connection,
    revisions: Sequence[Revision],
    deleted: Sequence[Mention] = (),
    letters: Sequence[DeadLetter] = (),
) -> Outcome:
    outcome = Outcome(dead_letters=list(letters))
    changes = AggregateChanges()
    if is_postgres(connection):
        revisions = _fit_for_postgres(connection, revisions, outcome)
    _save_winners(connection, revisions, changes, outcome)
    add_dead_letters(connection, outcome.dead_letters)
    _delete(connection, deleted, changes, outcome)
    changes.write(connection)
    return outcome


def _fit_for_postgres(
    connection: Connection, revisions: Sequence[Revision], outcome: Outcome
) -> list[Revision]:
    """As they will be read back, so that a repeat compares equal. A key too long to index is set aside."""
    fitting = []
    for revision in revisions:
        if b"\\u0000" in msgspec.json.encode(revision):
            revision = Revision._make(without_nul(v) if isinstance(v, str) else v for v in revision)
        if fits_index(connection, *revision[:3]):
            fitting.append(revision)
        else:
            reason = f"subject, source and id are over PostgreSQL's limit of {MAX_POSTGRES_KEY_BYTES:,} bytes"
            outcome.dead_letters.append(DeadLetter.of(revision.mention(), reason))
    return fitting


def _save_winners(
    connection: Connection, revisions: Sequence[Revision], changes: AggregateChanges, outcome: Outcome
) -> None:
    current = _stored(connection, revisions)
    gone = {
        tuple(row)
        for source, ids in _ids_by_source(revisions)
        for row in connection.execute(select(deletions).where(_named(connection, deletions, source, ids)))
    }
    in_use = or_(*(streams.c[sentiment] > 0 for sentiment in SENTIMENTS))
    known_streams = set(
        map(tuple, connection.execute(select(streams.c.subject, streams.c.source).where(in_use)))
    )

    winners: dict[tuple[str, ...], Revision] = {}
    for revision in revisions:
        key = revision[:3]
        stored = current.get(key)
        if stored is None:
            if gone and (revision.source, revision.id) in gone:
                outcome.unchanged += 1
                continue
            if len(known_streams) >= MAX_STREAMS and key[:2] not in known_streams:
                reason = f"the store already has {MAX_STREAMS:,} pairs of subject and source, its limit"
                outcome.dead_letters.append(DeadLetter.of(revision.mention(), reason))
                continue
            known_streams.add(key[:2])
            changes.receive(revision)
            outcome.added += 1
        elif revision.clashes_with(stored):
            outcome.dead_letters.append(DeadLetter.of(revision.mention(), _CLASH))
            continue
        elif not revision.outranks(stored):
            outcome.unchanged += 1
            continue
        elif revision.repeats(stored):
            # The newer fetch time is kept, or a revision fetched in between could still win.
            revision = stored._replace(fetched_at=revision.fetched_at)
            outcome.unchanged += 1
        else:
            if stored.correction and revision.text == stored.text:
                revision = revision.with_correction_of(stored)
            changes.replace(stored, revision)
            outcome.edited += 1
        current[key] = winners[key] = revision
    insert_rows(connection, mentions, Revision._fields, list(winners.values()), _replace_revision)


def rewrite(connection: Connection, seen: Sequence[Revision], change: Callable[[Revision], Revision]) -> int:
    """Change how mentions are judged, and return how many. Any whose text has since changed is left."""
    current, changes, rewritten = _stored(connection, seen), AggregateChanges(), []
    for key, text in {revision[:3]: revision.text for revision in seen}.items():
        if (stored := current.get(key)) and stored.text == text:
            rewritten.append(change(stored))
            changes.replace(stored, rewritten[-1])
    insert_rows(connection, mentions, Revision._fields, rewritten, _replace_revision)
    changes.write(connection)
    return len(rewritten)


def _stored(connection: Connection, revisions: Sequence[Revision]) -> dict[tuple[str, ...], Revision]:
    return {
        row[:3]: Revision(*row)
        for source, ids in _ids_by_source(revisions)
        for row in connection.execute(select(*COLUMNS).where(_named(connection, mentions, source, ids)))
    }


def _delete(
    connection: Connection, deleted: Sequence[Mention], changes: AggregateChanges, outcome: Outcome
) -> None:
    for source, ids in _ids_by_source(deleted):
        keys = [(source, mention_id) for mention_id in ids if fits_index(connection, source, mention_id)]
        insert_rows(connection, deletions, deletions.c.keys(), keys, _keep_first)
        connection.execute(
            update(dead_letters).where(_named(connection, dead_letters, source, ids)).values(payload="")
        )
        for row in connection.execute(
            delete(mentions).where(_named(connection, mentions, source, ids)).returning(*COLUMNS)
        ):
            changes.count(Revision(*row), -1)
            outcome.deleted += 1


def _ids_by_source(items: Iterable[Revision | Mention]) -> Iterable[tuple[str, list[str]]]:
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for item in items:
        ids[item.source].append(item.id)
    return ids.items()


def _named(connection: Connection, table: Table, source: str, ids: list[str]) -> ColumnElement[bool]:
    return (table.c.source == source) & among(connection, table.c.id, ids)


def _keep_first(statement: Insert) -> Insert:
    return statement.on_conflict_do_nothing()


def _replace_revision(statement: Insert) -> Insert:
    return statement.on_conflict_do_update(
        index_elements=["source", "id", "subject"],
        set_={field: statement.excluded[field] for field in Revision._fields[3:]},
    )
