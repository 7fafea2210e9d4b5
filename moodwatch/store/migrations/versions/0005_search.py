"""The search index, and the triggers that drop a block of it when one of its mentions changes or goes."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary

from moodwatch.store.migrations.types import Text

revision = "0005"
down_revision = "0004"

_INDEXED = (
    *("subject", "source", "text", "revised_at", "rating", "version", "predicted"),
    *("negative", "neutral", "positive", "bug_report", "feature_request", "model", "correction", "sentiment"),
)
_DROP_BLOCK = "DELETE FROM search_blocks WHERE block = old.number / 2048;"
# SQLite gives the highest numbers out again once their rows are gone, and inserts have no trigger.
_DROP_REOPENED = (
    "DELETE FROM search_blocks WHERE block >= coalesce((SELECT max(number) FROM mentions), 0) / 2048;"
)


def upgrade() -> None:
    op.create_table(
        "search_blocks",
        Column("block", BigInteger, primary_key=True),
        Column("part", Text, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Unpacking a compressed part would take longer than searching it.
        op.execute("ALTER TABLE search_blocks ALTER content SET STORAGE EXTERNAL")
        op.execute(
            "CREATE FUNCTION drop_search_block() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN {_DROP_BLOCK} RETURN NULL; END $$"
        )
        differs = "IS DISTINCT FROM"
        on_update = on_delete = "EXECUTE FUNCTION drop_search_block()"
    else:
        differs = "IS NOT"
        on_update, on_delete = f"BEGIN {_DROP_BLOCK} END", f"BEGIN {_DROP_BLOCK} {_DROP_REOPENED} END"
    # A mention that is only fetched again is written with the values that it had.
    changed = " OR ".join(f"old.{column} {differs} new.{column}" for column in _INDEXED)
    op.execute(
        f"CREATE TRIGGER search_on_update AFTER UPDATE OF {', '.join(_INDEXED)} ON mentions "
        f"FOR EACH ROW WHEN ({changed}) {on_update}"
    )
    op.execute(f"CREATE TRIGGER search_on_delete AFTER DELETE ON mentions FOR EACH ROW {on_delete}")
