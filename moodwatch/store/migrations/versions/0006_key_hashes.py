"""In SQLite, a narrow table of hashes takes the place of the index on source, id and subject."""

from zlib import crc32

from alembic import op
from sqlalchemy import Column

from moodwatch.store.migrations.types import Integer

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    if is_sqlite:
        # First, so that the table reuses its pages.
        op.drop_index("mentions_by_key")
    op.create_table(
        "key_hashes",
        Column("hash", Integer, primary_key=True),
        Column("number", Integer, primary_key=True),
        sqlite_with_rowid=False,
    )
    if is_sqlite:
        op.get_bind().connection.create_function("key_hash", 2, _key_hash)
        op.execute("INSERT INTO key_hashes SELECT key_hash(source, id), number FROM mentions ORDER BY 1, 2")


def _key_hash(source: str, mention_id: str) -> int:
    return crc32(mention_id.encode(), crc32(source.encode())) >> 2
