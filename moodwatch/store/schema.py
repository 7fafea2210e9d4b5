"""The tables of the main job. Every time is in microseconds since 1970, UTC."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text

from moodwatch.mention import SENTIMENTS

BUCKET_MICROSECONDS = 300 * 1_000_000
# Scores are summed as integers, so that a sum never depends on the order of arrival.
SCORE_UNITS = 1_000_000

# Current mentions by sentiment, then first arrivals by the sentiment they had then.
STREAM_COUNTERS = (*SENTIMENTS, *(f"received_{sentiment}" for sentiment in SENTIMENTS))
BUCKET_COUNTERS = (
    *SENTIMENTS,
    # The model could not read the text. The counters after this one cover only texts that it could.
    "unreadable",
    # Positive minus negative probability.
    "score_sum",
    "bug_report",
    "feature_request",
    # Mentions with one, two, four or five stars, and those where the model leans the same way.
    "rated",
    "agreeing",
)

# SQLite makes only a plain INTEGER key an alias of the row number.
RowNumber = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData()


def counters(*names: str) -> list[Column[Any]]:
    return [Column(name, BigInteger, nullable=False) for name in names]


identity = Table("identity", metadata, Column("store_id", Text, primary_key=True))

# The winning revision of each mention that has not been deleted.
mentions = Table(
    "mentions",
    metadata,
    Column("number", RowNumber, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("created_at", BigInteger),
    Column("updated_at", BigInteger),
    # Event time: updated_at, else created_at, else when it was first received. Null for an undated file row.
    Column("revised_at", BigInteger),
    Column("fetched_at", BigInteger),
    Column("rating", Double),
    Column("version", Text),
    Column("lang", Text),
    Column("url", Text),
    Column("features", Text),
    Column("predicted", Text, nullable=False),
    Column("negative", Double),
    Column("neutral", Double),
    Column("positive", Double),
    Column("truncated", Boolean, nullable=False),
    Column("bug_report", Boolean, nullable=False),
    Column("feature_request", Boolean, nullable=False),
    Column("model", Text, nullable=False),
    Column("correction", Text),
    # The correction was the model's own answer when it was made.
    Column("confirms_model", Boolean, nullable=False),
    # What counts: the correction, else the prediction, else the stars.
    Column("sentiment", Text, nullable=False),
    # For a row with no time of its own: when retention first saw it.
    Column("noticed_at", BigInteger),
    # Subject comes last because a deletion names only source and id.
    Index("mentions_by_key", "source", "id", "subject", unique=True).ddl_if("postgresql"),
    Index("mentions_by_time", "subject", "source", "revised_at"),
)

# Retention leaves a text truncated to nothing, which tells it from one that was always empty.
TEXT_EXPIRED = (mentions.c.text == "") & mentions.c.truncated

# What SQLite has in place of `mentions_by_key`; see keys.py. Empty in PostgreSQL.
older_key_hashes, recent_key_hashes = (
    Table(
        name,
        metadata,
        Column("hash", RowNumber, primary_key=True),
        Column("number", RowNumber, primary_key=True),
        sqlite_with_rowid=False,
    )
    for name in ("older_key_hashes", "recent_key_hashes")
)

# The keys of deleted mentions, so that a replay brings nothing back.
deletions = Table(
    "deletions", metadata, Column("source", Text, primary_key=True), Column("id", Text, primary_key=True)
)

# All-time totals of one subject on one source.
streams = Table(
    "streams",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    *counters(*STREAM_COUNTERS),
    # The earliest event time touched since the detector last cleared it.
    Column("changed_from", BigInteger),
)

# Current, dated mentions in five-minute steps of event time.
buckets = Table(
    "buckets",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("starts_at", BigInteger, primary_key=True),
    *counters(*BUCKET_COUNTERS),
    sqlite_with_rowid=False,
)

dead_letters = Table(
    "dead_letters",
    metadata,
    # A hash of origin and payload, so that a redelivered record is set aside once.
    Column("key", Text, primary_key=True),
    Column("received_at", BigInteger, nullable=False),
    Column("origin", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("payload", Text, nullable=False),
    Column("source", Text),
    Column("id", Text),
    Index("dead_letters_by_mention", "source", "id"),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)
