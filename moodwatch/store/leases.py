"""Gives a job one owner among all the processes that share a store."""

import uuid
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, delete, insert, select

from moodwatch.mention import to_microseconds
from moodwatch.store.schema import leases


class Lease:
    """If its owner dies, another process can take over once `duration` has passed."""

    def __init__(self, name: str, duration: timedelta = timedelta(seconds=30)) -> None:
        self._name = name
        self._duration = duration
        self._owner = uuid.uuid4().hex

    def hold(self, connection: Connection, now: datetime | None = None) -> bool:
        """Take or extend the lease. Call it in the transaction whose writes it guards."""
        now = now or datetime.now(UTC)
        this_lease = leases.c.name == self._name
        holder = connection.execute(select(leases).where(this_lease)).first()
        if holder and holder.owner != self._owner and holder.expires_at > to_microseconds(now):
            return False
        connection.execute(delete(leases).where(this_lease))
        expires_at = to_microseconds(now + self._duration)
        connection.execute(insert(leases).values(name=self._name, owner=self._owner, expires_at=expires_at))
        return True

    def release(self, connection: Connection) -> None:
        connection.execute(delete(leases).where(leases.c.name == self._name, leases.c.owner == self._owner))
