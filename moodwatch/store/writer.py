"""Applies a batch so that repeats, edits and deletions count once, in any order of arrival."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress, count

import msgspec
from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, or_, select, update

from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import SENTIMENTS, Mention
from moodwatch.store.bulk import insert_columns, insert_rows
from moodwatch.store.counting import AggregateChanges
from moodwatch.store.dead_letters import add_dead_letters
from moodwatch.store.dialect import (
    MAX_POSTGRES_KEY_BYTES,
    Insert,
    among,
    fits_index,
    is_postgres,
    keep_first,
    without_nul,
)
from moodwatch.store.erased import BLANK_LETTER, without_erased
from moodwatch.store.keys import Keys, candidates, index_newest, with_ids
from moodwatch.store.revision import COLUMNS, Revision
from moodwatch.store.revisions import Revisions
from moodwatch.store.schema import dead_letters, deletions, mentions, streams

# Each pair of subject and source is a few dozen metric series.
MAX_STREAMS = 1_000

_MAX_CHARACTER_BYTES = 4

# Subject, source and id.
Key = tuple[str, str, str]

_CLASH = (
    "this id is already stored with other text, and the row has no later time; "
    "give it a later updated_at if it is an edit, or use another --source if the ids only coincide"
)
# Built once, since building a statement takes longer than running it on a small batch.
_NUMBERED_ROWS = select(mentions.c.number, *COLUMNS)
_STREAMS_IN_USE = select(streams.c.subject, streams.c.source).where(
    or_(*(streams.c[sentiment] > 0 for sentiment in SENTIMENTS))
)
_ANY_DELETION = select(deletions.c.source).where(deletions.c.source == bindparam("source")).limit(1)


class Outcome(msgspec.Struct):
    added: int = 0
    edited: int = 0
    deleted: int = 0
    unchanged: int = 0
    dead_letters: list[DeadLetter] = []
    # What the store now holds for each key of the batch, whether or not the batch changed it.
    current: Iterable[Revision] = ()
    deletions: list[Mention] = []

    @property
    def refused(self) -> int:
        return len(self.dead_letters)


def write_batch(
    connection: Connection,
    revisions: Iterable[Revision],
    deleted: Sequence[Mention] = (),
    letters: Sequence[DeadLetter] = (),
) -> Outcome:
    outcome = Outcome(dead_letters=list(letters), deletions=list(deleted))
    changes, batch = AggregateChanges(), Revisions.from_rows(revisions)
    if is_postgres(connection):
        batch = _fit_for_postgres(connection, batch, outcome)
    wanted = without_erased(connection, batch)
    outcome.unchanged = len(batch) - len(wanted)
    _save_winners(connection, wanted, changes, outcome)
    add_dead_letters(connection, outcome.dead_letters)
    _delete(connection, deleted, changes, outcome)
    changes.write(connection)
    return outcome


def _fit_for_postgres(connection: Connection, revisions: Revisions, outcome: Outcome) -> Revisions:
    """As they will be read back, so that a repeat compares equal. A key too long to index is set aside."""
    longest_key_characters = sum(max(map(len, column), default=0) for column in revisions.key_columns)
    has_nul = b"\\u0000" in msgspec.json.encode(revisions.columns)
    if not has_nul and longest_key_characters * _MAX_CHARACTER_BYTES <= MAX_POSTGRES_KEY_BYTES:
        return revisions
    fitting = []
    for revision in revisions:
        if has_nul:
            revision = Revision._make(without_nul(v) if isinstance(v, str) else v for v in revision)
        if fits_index(connection, *revision[:3]):
            fitting.append(revision)
        else:
            reason = f"subject, source and id are over PostgreSQL's limit of {MAX_POSTGRES_KEY_BYTES:,} bytes"
            outcome.dead_letters.append(DeadLetter.of(revision.mention(), reason))
    return Revisions.from_rows(fitting)


def streams_in_use(connection: Connection) -> set[tuple[str, str]]:
    """The pairs of subject and source that count towards the limit."""
    return set(map(tuple, connection.execute(_STREAMS_IN_USE).all()))


def _stored(connection: Connection, keys: Keys) -> tuple[dict[Key, Revision], dict[Key, int]]:
    """Every mention with one of these keys, and perhaps a few others; and their row numbers."""
    revisions, numbers = {}, {}
    for number, *values in connection.execute(_NUMBERED_ROWS.where(candidates(connection, keys))).all():
        revision = Revision._make(values)
        key = revision[:3]
        revisions[key], numbers[key] = revision, number
    return revisions, numbers


def _save_winners(
    connection: Connection, revisions: Revisions, changes: AggregateChanges, outcome: Outcome
) -> None:
    stored, numbers = _stored(connection, revisions.keys)
    gone = _deleted_keys(connection, revisions.keys)
    known_streams = streams_in_use(connection)
    in_doubt = _in_doubt(revisions, [key[-1] for key in (*stored, *gone)], known_streams)

    is_new = [True] * len(revisions)
    winners: dict[Key, Revision] = {}
    arrivals: dict[Key, tuple[int, Revision]] = {}
    for place, revision in zip(compress(count(), in_doubt), revisions.where(in_doubt), strict=True):
        key = revision[:3]
        if earlier := winners.get(key) or stored.get(key):
            winners[key] = _winner(earlier, revision, changes, outcome)
        elif key[1:] in gone:
            outcome.unchanged += 1
        elif len(known_streams) >= MAX_STREAMS and key[:2] not in known_streams:
            reason = f"the store already has {MAX_STREAMS:,} pairs of subject and source, its limit"
            outcome.dead_letters.append(DeadLetter.of(revision.mention(), reason))
        else:
            known_streams.add(key[:2])
            winners[key], arrivals[key] = revision, (place, revision)
            continue
        is_new[place] = False

    new = revisions.where(is_new)
    changes.receive(new)
    outcome.added = len(new)
    if overtaken := {
        place: winners[key] for key, (place, one) in arrivals.items() if winners[key] is not one
    }:
        new = revisions.replacing(overtaken).where(is_new)
    known = {key: winner for key, winner in winners.items() if key in stored}
    outcome.current = [*known.values(), *new] if known else new
    _update(connection, [(numbers[key], *one) for key, one in known.items() if one is not stored[key]])
    insert_columns(connection, mentions, new.columns)
    index_newest(connection, new.keys)


def _in_doubt(revisions: Revisions, known_ids: list[str], known_streams: set[tuple[str, str]]) -> list[bool]:
    """False for each revision that is sure to be new, and to have room."""
    subjects, sources, ids = revisions.key_columns
    if len(known_streams.union(zip(subjects, sources, strict=True))) > MAX_STREAMS:
        return [True] * len(ids)
    distinct = set(ids)
    if len(distinct) == len(ids) and distinct.isdisjoint(known_ids):
        return [False] * len(ids)
    counts = Counter(chain(ids, known_ids))
    return [counts[mention_id] > 1 for mention_id in ids]


def _winner(earlier: Revision, revision: Revision, changes: AggregateChanges, outcome: Outcome) -> Revision:
    if revision.repeats(earlier):
        winner = earlier.seen_again(revision)
        if winner.revised_at != earlier.revised_at:
            changes.replace(earlier, winner)
        outcome.unchanged += 1
        return winner
    if revision.clashes_with(earlier):
        outcome.dead_letters.append(DeadLetter.of(revision.mention(), _CLASH))
        return earlier
    if not revision.outranks(earlier):
        outcome.unchanged += 1
        return earlier
    if earlier.correction and revision.text == earlier.text:
        revision = revision.with_correction_of(earlier)
    changes.replace(earlier, revision)
    outcome.edited += 1
    return revision


def rewrite(connection: Connection, seen: Sequence[Revision], change: Callable[[Revision], Revision]) -> int:
    """Change how mentions are judged, and return how many. Any whose text has since changed is left."""
    current, numbers = _stored(connection, Keys.of(seen))
    changes, rewritten = AggregateChanges(), []
    for key, text in {revision[:3]: revision.text for revision in seen}.items():
        if (stored := current.get(key)) and stored.text == text:
            changed = change(stored)
            rewritten.append((numbers[key], *changed))
            changes.replace(stored, changed)
    _update(connection, rewritten)
    changes.write(connection)
    return len(rewritten)


def _update(connection: Connection, numbered_rows: Sequence[tuple[object, ...]]) -> None:
    insert_rows(connection, mentions, ("number", *Revision._fields), numbered_rows, _replace_revision)


def _deleted_keys(connection: Connection, keys: Keys) -> set[tuple[str, str]]:
    # Most sources never report a deletion, and asking that once is cheaper than asking for each id.
    affected = [
        each for each in set(keys.sources) if connection.execute(_ANY_DELETION, {"source": each}).first()
    ]
    named = (_named(connection, deletions, source, keys.by_source[source]) for source in affected)
    return {tuple(row) for these in named for row in connection.execute(select(deletions).where(these))}


def _delete(
    connection: Connection, deleted: Sequence[Mention], changes: AggregateChanges, outcome: Outcome
) -> None:
    removed = set()
    for source, ids in Keys.of(deleted).by_source.items():
        keys = [(source, mention_id) for mention_id in ids if fits_index(connection, source, mention_id)]
        insert_rows(connection, deletions, deletions.c.keys(), keys, keep_first)
        connection.execute(
            update(dead_letters).where(_named(connection, dead_letters, source, ids)).values(BLANK_LETTER)
        )
        for row in connection.execute(
            delete(mentions).where(with_ids(connection, ids, source)).returning(*COLUMNS)
        ):
            changes.count(Revision(*row), -1)
            removed.add(row[:3])
    if removed:
        outcome.deleted = len(removed)
        outcome.current = [revision for revision in outcome.current if revision[:3] not in removed]


def _named(connection: Connection, table: Table, source: str, ids: list[str]) -> ColumnElement[bool]:
    return (table.c.source == source) & among(connection, table.c.id, ids)


def _replace_revision(statement: Insert) -> Insert:
    return statement.on_conflict_do_update(
        index_elements=["number"],
        set_={field: statement.excluded[field] for field in Revision._fields[3:]},
    )
