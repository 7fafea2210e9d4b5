"""A small table for the newest key hashes, so that a small batch changes few pages."""

from alembic import op
from sqlalchemy import Column

from moodwatch.store.migrations.types import Integer

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    # Under the old name, a process of the last release that still runs would miss the newest keys unawares.
    op.rename_table("key_hashes", "older_key_hashes")
    op.create_table(
        "recent_key_hashes",
        Column("hash", Integer, primary_key=True),
        Column("number", Integer, primary_key=True),
        sqlite_with_rowid=False,
    )
