"""Incidents and their unsent notifications. Neither holds any text of a mention."""

from collections.abc import Collection
from dataclasses import asdict, dataclass

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Index,
    Table,
    Text,
    delete,
    func,
    insert,
    select,
    update,
)

from moodwatch.store.schema import RowNumber, metadata

_LARGEST_ID = 2**63 - 1

incidents = Table(
    "incidents",
    metadata,
    Column("id", RowNumber, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("finding", Text, nullable=False),
    Column("started_at", BigInteger, nullable=False),
    Column("found_at", BigInteger, nullable=False),
    Column("pages", BigInteger, nullable=False),
    Column("resolved_at", BigInteger),
    Column("paged_through", BigInteger),
    Column("acknowledged_at", BigInteger),
    Column("announced", Boolean, nullable=False),
    Index("incidents_by_subject", "subject", "started_at"),
    # An id is in links, so it is never reused.
    sqlite_autoincrement=True,
)

notifications = Table(
    "notifications",
    metadata,
    Column("id", RowNumber, primary_key=True),
    Column("incident", RowNumber, nullable=False),
    Column("event", Text, nullable=False),
    # Short hashes of the targets that have it, separated by spaces. The URLs themselves are secrets.
    Column("delivered_to", Text, nullable=False),
    sqlite_autoincrement=True,
)


@dataclass(kw_only=True)
class IncidentRow:
    # Zero until it is saved.
    id: int = 0
    subject: str
    # What the detector found, as JSON, with its event times repeated for queries.
    finding: str
    started_at: int
    resolved_at: int | None
    # The clock time at which it was last seen to open, rise or end.
    found_at: int
    pages: int = 0
    # The event time of the latest alarm that has paged.
    paged_through: int | None = None
    acknowledged_at: int | None = None
    # It has paged, and its end has not been announced since.
    announced: bool = False


@dataclass(frozen=True)
class Notification:
    id: int
    incident: int
    event: str
    delivered_to: str


def find_incidents(
    connection: Connection, *, subject: str | None = None, open_only: bool = False, limit: int | None = None
) -> list[IncidentRow]:
    """The latest to start comes first."""
    query = select(incidents).order_by(incidents.c.started_at.desc(), incidents.c.id.desc()).limit(limit)
    if subject is not None:
        query = query.where(incidents.c.subject == subject)
    if open_only:
        query = query.where(incidents.c.resolved_at.is_(None))
    return [IncidentRow(**row._asdict()) for row in connection.execute(query)]


def find_incident(connection: Connection, incident_id: int) -> IncidentRow | None:
    if not 0 < incident_id <= _LARGEST_ID:
        return None
    row = connection.execute(select(incidents).where(incidents.c.id == incident_id)).first()
    return IncidentRow(**row._asdict()) if row else None


def active_incidents(connection: Connection) -> list[IncidentRow]:
    """Those that are open, or whose end has yet to be announced. The earliest to start comes first."""
    is_active = incidents.c.resolved_at.is_(None) | incidents.c.announced
    query = select(incidents).where(is_active).order_by(incidents.c.started_at, incidents.c.id)
    rows = connection.execute(query)
    return [IncidentRow(**row._asdict()) for row in rows]


def save_incident(connection: Connection, row: IncidentRow) -> None:
    values = asdict(row)
    if values.pop("id"):
        connection.execute(update(incidents).where(incidents.c.id == row.id).values(values))
    else:
        row.id = connection.execute(insert(incidents).values(values).returning(incidents.c.id)).scalar_one()


def delete_incident(connection: Connection, incident_id: int) -> None:
    connection.execute(delete(incidents).where(incidents.c.id == incident_id))


def add_notification(connection: Connection, incident_id: int, event: str) -> None:
    connection.execute(insert(notifications).values(incident=incident_id, event=event, delivered_to=""))


def pending_notifications(connection: Connection) -> list[Notification]:
    rows = connection.execute(select(notifications).order_by(notifications.c.id))
    return [Notification(**row._asdict()) for row in rows]


def count_notifications(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(notifications)).scalar_one()


def mark_delivered(connection: Connection, notification_id: int, target: str) -> None:
    delivered_to = notifications.c.delivered_to + f" {target}"
    connection.execute(
        update(notifications).where(notifications.c.id == notification_id).values(delivered_to=delivered_to)
    )


def drop_delivered(connection: Connection, targets: Collection[str]) -> None:
    """Forget the notifications that all of `targets` have."""
    has_it = (notifications.c.delivered_to.contains(target) for target in targets)
    connection.execute(delete(notifications).where(*has_it))
