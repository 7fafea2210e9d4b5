"""Each configured source's position, health, published revisions and spending."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column

from moodwatch.store.migrations.types import Text

revision = "0002"
down_revision = "0001"

_COUNTERS = ("consecutive_failures", "errors", "success", "empty", "partial", "failed")
_TIMES = ("last_attempt_at", "last_success_at", "newest_mention_at")


def upgrade() -> None:
    op.create_table(
        "feeds",
        Column("feed", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("subject", "source", "fingerprint")),
        *(Column(name, Text) for name in ("position", "roster", "last_error")),
        Column("watched", Boolean, nullable=False),
        *(Column(name, BigInteger, nullable=False) for name in ("configured_at", "stale_at")),
        *(Column(name, BigInteger) for name in (*_TIMES, "budget_microdollars")),
        *(Column(name, BigInteger, nullable=False, server_default="0") for name in _COUNTERS),
    )
    op.create_table(
        "feed_revisions",
        *(Column(name, Text, primary_key=True) for name in ("feed", "id")),
        *(Column(name, BigInteger, nullable=False) for name in ("hash", "seen_at")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "spending",
        *(Column(name, Text, primary_key=True) for name in ("source", "month")),
        Column("microdollars", BigInteger, nullable=False),
    )
