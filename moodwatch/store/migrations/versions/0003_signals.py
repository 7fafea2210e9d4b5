"""The detector's state, incidents, unsent notifications and the figures behind gauges."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double

from moodwatch.store.migrations.types import Integer, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "detectors",
        *(Column(name, Text, primary_key=True) for name in ("subject", "source")),
        *(Column(name, BigInteger) for name in ("stale_from", "backfilled_at")),
        *(Column(name, BigInteger, nullable=False, server_default="0") for name in ("claims", "mentions")),
        Column("threshold", Double),
        Column("baseline_share", Double),
        Column("history", Text),
    )
    op.create_table(
        "detector_checkpoints",
        *(Column(name, Text, primary_key=True) for name in ("subject", "source")),
        Column("time", BigInteger, primary_key=True),
        Column("state", Text, nullable=False),
    )
    op.create_table("detector_runs", Column("finished_at", BigInteger, primary_key=True))
    op.create_table(
        "incidents",
        Column("id", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("subject", "finding")),
        *(Column(name, BigInteger, nullable=False) for name in ("started_at", "found_at", "pages")),
        *(Column(name, BigInteger) for name in ("resolved_at", "paged_through", "acknowledged_at")),
        Column("announced", Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("incidents_by_subject", "incidents", ["subject", "started_at"])
    op.create_table(
        "notifications",
        Column("id", Integer, primary_key=True),
        Column("incident", Integer, nullable=False),
        *(Column(name, Text, nullable=False) for name in ("event", "delivered_to")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "subject_summaries",
        Column("subject", Text, primary_key=True),
        Column("summary", Text, nullable=False),
    )
