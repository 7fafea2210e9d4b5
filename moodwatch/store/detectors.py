"""What the detector keeps between passes. Its state is opaque JSON here, and holds no text."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Double,
    Row,
    Table,
    Text,
    delete,
    func,
    select,
    update,
)

from moodwatch.store.dialect import insert, least
from moodwatch.store.schema import metadata, streams

BEFORE_ANY_TIME = -(2**63)


class Stream(NamedTuple):
    subject: str
    source: str

    def rows_of(self, table: Table) -> ColumnElement[bool]:
        return (table.c.subject == self.subject) & (table.c.source == self.source)


detectors = Table(
    "detectors",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    # The event time from which `history` is out of date, or null if it is current.
    Column("stale_from", BigInteger),
    # The clock time of the last pass that found old mentions arriving.
    Column("backfilled_at", BigInteger),
    # Rises with each change to `stale_from`, so that a pass can tell that another has overtaken it.
    Column("claims", BigInteger, nullable=False, server_default="0"),
    Column("mentions", BigInteger, nullable=False, server_default="0"),
    Column("threshold", Double),
    # Null while the detector is learning.
    Column("baseline_share", Double),
    Column("history", Text),
)

# Each state has seen every mention up to and including its time.
checkpoints = Table(
    "detector_checkpoints",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("time", BigInteger, primary_key=True),
    Column("state", Text, nullable=False),
)

runs = Table("detector_runs", metadata, Column("finished_at", BigInteger, primary_key=True))

summaries = Table(
    "subject_summaries",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("summary", Text, nullable=False),
)


def claim_changes(connection: Connection, threshold: float) -> Sequence[Row[Any]]:
    """The rows of `detectors` that are out of date.

    The writer's marks move into this table before the long read starts. So a write during the read
    leaves a new mark, a crash loses none, and a stream that is never quiet still makes progress.
    """
    is_changed = streams.c.changed_from.is_not(None)
    changed = select(streams.c.subject, streams.c.source, streams.c.changed_from).where(is_changed)
    claim = insert(connection, detectors).from_select(["subject", "source", "stale_from"], changed)
    earliest = least(detectors.c.stale_from, claim.excluded.stale_from)
    claims = detectors.c.claims + 1
    connection.execute(
        claim.on_conflict_do_update(
            index_elements=detectors.primary_key, set_={"stale_from": earliest, "claims": claims}
        )
    )
    connection.execute(update(streams).where(is_changed).values(changed_from=None))
    retuned = detectors.c.threshold != threshold
    connection.execute(update(detectors).where(retuned).values(stale_from=BEFORE_ANY_TIME, claims=claims))
    stale = select(detectors).where(detectors.c.stale_from.is_not(None))
    return connection.execute(stale.order_by(*detectors.primary_key)).all()


def has_unseen_changes(connection: Connection) -> bool:
    marks = (streams.c.changed_from, detectors.c.stale_from)
    return any(connection.execute(select(func.count(mark))).scalar() for mark in marks)


def last_threshold(connection: Connection) -> float | None:
    threshold: float | None = connection.execute(select(func.max(detectors.c.threshold))).scalar()
    return threshold


def checkpoint_before(connection: Connection, stream: Stream, time: int) -> Row[int, str] | None:
    return connection.execute(
        select(checkpoints.c.time, checkpoints.c.state)
        .where(stream.rows_of(checkpoints), checkpoints.c.time < time)
        .order_by(checkpoints.c.time.desc())
        .limit(1)
    ).first()


def replace_checkpoints(
    connection: Connection, stream: Stream, after: int, states: Mapping[int, str]
) -> None:
    connection.execute(delete(checkpoints).where(stream.rows_of(checkpoints), checkpoints.c.time > after))
    if states:
        rows = [{**stream._asdict(), "time": time, "state": state} for time, state in states.items()]
        connection.execute(checkpoints.insert(), rows)


def save_detector(connection: Connection, stream: Stream, claims: int, **values: object) -> bool:
    """Saves nothing, and returns False, if more changes have been claimed since `claims`."""
    unchanged = stream.rows_of(detectors) & (detectors.c.claims == claims)
    return (
        connection.execute(update(detectors).where(unchanged).values(stale_from=None, **values)).rowcount > 0
    )


def detectors_of(connection: Connection, subject: str) -> Sequence[Row[Any]]:
    has_run = detectors.c.history.is_not(None)
    return connection.execute(
        select(detectors).where(detectors.c.subject == subject, has_run).order_by(detectors.c.source)
    ).all()


def mark_all_backfilled(connection: Connection, time: int) -> None:
    connection.execute(update(detectors).values(backfilled_at=time))


def backfilled_since(connection: Connection, time: int) -> set[Stream]:
    query = select(detectors.c.subject, detectors.c.source).where(detectors.c.backfilled_at > time)
    return {Stream(*row) for row in connection.execute(query)}


def baselines(connection: Connection) -> dict[Stream, float | None]:
    """Every stream's usual negative share, or None while the detector is still learning it."""
    same_stream = (streams.c.subject == detectors.c.subject) & (streams.c.source == detectors.c.source)
    rows = connection.execute(
        select(streams.c.subject, streams.c.source, detectors.c.baseline_share).select_from(
            streams.outerjoin(detectors, same_stream)
        )
    )
    return {Stream(subject, source): share for subject, source, share in rows}


def record_run(connection: Connection, time: int) -> None:
    connection.execute(delete(runs))
    connection.execute(runs.insert().values(finished_at=time))


def last_run(connection: Connection) -> int | None:
    return connection.execute(select(runs.c.finished_at)).scalar()


def save_summaries(connection: Connection, fresh: Mapping[str, str], keep: Collection[str]) -> None:
    connection.execute(delete(summaries).where(summaries.c.subject.not_in(set(keep) - set(fresh))))
    if fresh:
        connection.execute(summaries.insert(), [{"subject": key, "summary": fresh[key]} for key in fresh])


def load_summaries(connection: Connection) -> dict[str, str]:
    return {row.subject: row.summary for row in connection.execute(select(summaries))}
