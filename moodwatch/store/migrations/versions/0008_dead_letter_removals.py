"""How many dead letters have been replayed or cleared, so that their counter never falls."""

from alembic import op
from sqlalchemy import BigInteger, Column

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table("dead_letter_removals", Column("letters", BigInteger, nullable=False))
