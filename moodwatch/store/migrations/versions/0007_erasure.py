"""What forgetting and retention keep track of."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column

from moodwatch.store.migrations.types import Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table("forgotten", Column("digest", Text, primary_key=True), sqlite_with_rowid=False)
    upkeep = op.create_table(
        "upkeep",
        Column("has_expired_texts", Boolean, nullable=False),
        Column("compacted_at", BigInteger),
        Column("deletions", BigInteger, nullable=False),
    )
    op.bulk_insert(upkeep, [{"has_expired_texts": False, "deletions": 0}])
    op.add_column("mentions", Column("noticed_at", BigInteger))
    if op.get_bind().dialect.name == "postgresql":
        # The planner's statistics would keep sample texts after their rows have gone.
        for table, columns in (("mentions", ("text", "url")), ("dead_letters", ("payload", "reason"))):
            for column in columns:
                op.execute(f"ALTER TABLE {table} ALTER COLUMN {column} SET STATISTICS 0")
