"""Reads whole mentions: those that a search finds, and those that rescoring and retraining need."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from moodwatch.store.dialect import is_postgres
from moodwatch.store.revision import COLUMNS, Revision
from moodwatch.store.schema import TEXT_EXPIRED, mentions
from moodwatch.store.search_blocks import indexed_share
from moodwatch.store.search_fields import FIELDS, TopicFinder, has_word_in_sqlite
from moodwatch.store.search_terms import Search as Search
from moodwatch.store.search_terms import as_filter


def find_mentions(
    connection: Connection, search: Search, topics: TopicFinder | None = None
) -> Iterator[Revision]:
    """In the order of `match`. Only a search by topic needs `topics`."""
    needs_scan = search.topic or search.id is not None or is_postgres(connection)
    if not needs_scan and indexed_share(connection) < 0.5:
        return _in_one_query(connection, search)
    # Late, since loading NumPy takes longer than the query above does on most stores.
    from moodwatch.store.matching import load_mentions, match, scan_for

    return load_mentions(connection, match(scan_for(connection, search, topics), search).numbers)


def _in_one_query(connection: Connection, search: Search) -> Iterator[Revision]:
    """Without the search index, which a store that was never served lacks, SQLite alone is quickest."""
    wanted = as_filter(search)
    # Bare columns, so that the table's own index can be used.
    fields = {name: mentions.c.get(name, field.expression) for name, field in FIELDS.items()}
    fields["time"] = mentions.c.revised_at
    order = fields["certainty"] if search.queue == "uncertain" else fields["time"].desc().nulls_last()
    statement = (
        select(*COLUMNS)
        .where(*(compare(fields[field], value) for field, compare, value in wanted.conditions))
        .where(*map(has_word_in_sqlite, wanted.words))
        .order_by(order, mentions.c.number)
        .limit(search.limit)
    )
    return map(Revision._make, connection.execute(statement).yield_per(1_000))


def scored_by_others(connection: Connection, model: str, after: int, limit: int) -> dict[int, Revision]:
    """The next page of mentions that another model scored, by row number. An expired text keeps its score."""
    statement = (
        select(mentions.c.number, *COLUMNS)
        .where(mentions.c.number > after, mentions.c.model != model, ~TEXT_EXPIRED)
        .order_by(mentions.c.number)
        .limit(limit)
    )
    return {number: Revision(*row) for number, *row in connection.execute(statement)}


def labelled_mentions(connection: Connection, most_rated: int) -> Iterator[Revision]:
    """Every corrected mention, and the newest of the others that have stars."""
    is_corrected = mentions.c.correction.is_not(None)
    rated = (
        select(*COLUMNS)
        .where(~is_corrected, mentions.c.rating.is_not(None), mentions.c.predicted != "unscored")
        .order_by(mentions.c.revised_at.desc().nulls_last())
        .limit(most_rated)
    )
    for statement in (select(*COLUMNS).where(is_corrected), rated):
        yield from (Revision(*row) for row in connection.execute(statement))
