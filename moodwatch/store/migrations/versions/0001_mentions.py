"""Mentions, their aggregates, dead letters and leases."""

import uuid
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, text

from moodwatch.store.migrations.types import Integer, Text

revision = "0001"
down_revision = None

_SENTIMENTS = ("negative", "neutral", "positive", "unscored")


def upgrade() -> None:
    identity = op.create_table("identity", *_key("store_id"))
    op.bulk_insert(identity, [{"store_id": uuid.uuid4().hex}])
    op.create_table(
        "mentions",
        Column("number", Integer, primary_key=True),
        *_required(Text, "subject", "source", "id", "kind"),
        *_optional(BigInteger, "created_at", "updated_at", "revised_at", "fetched_at"),
        *_required(Text, "sentiment", "predicted", "model"),
        *_required(Boolean, "truncated", "bug_report", "feature_request", "confirms_model"),
        *_optional(Double, "rating", "negative", "neutral", "positive"),
        *_optional(Text, "version", "lang", "url", "features", "correction"),
        # Last, so that reading the other columns never follows a long text's overflow pages.
        *_required(Text, "text"),
    )
    op.create_index("mentions_by_key", "mentions", ["source", "id", "subject"], unique=True)
    is_postgres = op.get_bind().dialect.name == "postgresql"
    # Undated mentions come first, as they do in SQLite.
    time = text("revised_at NULLS FIRST") if is_postgres else "revised_at"
    op.create_index("mentions_by_time", "mentions", ["subject", "source", time])
    op.create_table("deletions", *_key("source", "id"))
    op.create_table(
        "streams",
        *_key("subject", "source"),
        *_required(BigInteger, *_SENTIMENTS, *(f"received_{name}" for name in _SENTIMENTS)),
        *_optional(BigInteger, "changed_from"),
    )
    op.create_table(
        "buckets",
        *_key("subject", "source"),
        Column("starts_at", BigInteger, primary_key=True),
        *_required(BigInteger, *_SENTIMENTS, "unreadable", "score_sum"),
        *_required(BigInteger, "bug_report", "feature_request", "rated", "agreeing"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "dead_letters",
        *_key("key"),
        *_required(BigInteger, "received_at"),
        *_required(Text, "origin", "reason", "payload"),
        *_optional(Text, "source", "id"),
    )
    # A refused id can be longer than PostgreSQL's ordered indexes allow.
    columns = ["id"] if is_postgres else ["source", "id"]
    op.create_index("dead_letters_by_mention", "dead_letters", columns, postgresql_using="hash")
    op.create_table("leases", *_key("name"), *_required(Text, "owner"), *_required(BigInteger, "expires_at"))


def _key(*names: str) -> list[Column[Any]]:
    return [Column(name, Text, primary_key=True) for name in names]


def _required(type_: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, type_, nullable=False) for name in names]


def _optional(type_: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, type_) for name in names]
