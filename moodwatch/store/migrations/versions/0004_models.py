"""Stored models, the order of their promotion, and the outcome of each retraining."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary

from moodwatch.store.migrations.types import Integer, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "models",
        Column("version", Text, primary_key=True),
        Column("added_at", BigInteger, nullable=False),
        Column("note", Text, nullable=False),
    )
    op.create_table(
        "model_files",
        *(Column(name, Text, primary_key=True) for name in ("version", "name")),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "promotions",
        Column("number", Integer, primary_key=True),
        Column("version", Text),
        Column("promoted_at", BigInteger, nullable=False),
    )
    op.create_table(
        "retrains",
        Column("number", Integer, primary_key=True),
        Column("finished_at", BigInteger, nullable=False),
        *(Column(name, Text, nullable=False) for name in ("outcome", "message")),
    )
