"""Models kept in the store, so that every worker can load the promoted one; and how retraining went."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple, get_args

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    LargeBinary,
    Row,
    Table,
    Text,
    delete,
    insert,
    select,
)

from moodwatch.mention import to_microseconds
from moodwatch.store.schema import RowNumber, metadata

RetrainOutcome = Literal["promoted", "not-better", "too-little-data", "failed"]
RETRAIN_OUTCOMES: tuple[RetrainOutcome, ...] = get_args(RetrainOutcome)
# A nightly job would otherwise add a few megabytes a day for good.
KEPT_UNPROMOTED_MODELS = 3

models = Table(
    "models",
    metadata,
    Column("version", Text, primary_key=True),
    Column("added_at", BigInteger, nullable=False),
    Column("note", Text, nullable=False),
)

model_files = Table(
    "model_files",
    metadata,
    Column("version", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# A stack: the last row is in use, and a rollback removes it. A null version is the shipped model.
promotions = Table(
    "promotions",
    metadata,
    Column("number", RowNumber, primary_key=True),
    Column("version", Text),
    Column("promoted_at", BigInteger, nullable=False),
)

retrains = Table(
    "retrains",
    metadata,
    Column("number", RowNumber, primary_key=True),
    Column("finished_at", BigInteger, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("message", Text, nullable=False),
)


class Promotion(NamedTuple):
    version: str | None
    promoted_at: int


SHIPPED = Promotion(None, 0)
# Built once, since every batch asks.
_LATEST_FIRST = select(promotions.c.version, promotions.c.promoted_at).order_by(promotions.c.number.desc())


def add_model(connection: Connection, version: str, files: Mapping[str, bytes], note: str) -> None:
    """Adding a version again replaces its files, which mends a damaged copy."""
    unpromoted = (
        select(models.c.version)
        .where(models.c.version.not_in(select(promotions.c.version).where(promotions.c.version.is_not(None))))
        .order_by(models.c.added_at.desc())
        .offset(KEPT_UNPROMOTED_MODELS - 1)
    )
    dropped = [version, *connection.scalars(unpromoted)]
    for table in (models, model_files):
        connection.execute(delete(table).where(table.c.version.in_(dropped)))
    connection.execute(insert(models).values(version=version, added_at=_now(), note=note))
    rows = [{"version": version, "name": name, "content": content} for name, content in files.items()]
    connection.execute(insert(model_files), rows)


def list_models(connection: Connection) -> Sequence[Row[Any]]:
    return connection.execute(select(models).order_by(models.c.added_at)).all()


def load_files(connection: Connection, version: str) -> dict[str, bytes]:
    rows = connection.execute(select(model_files).where(model_files.c.version == version))
    return {row.name: row.content for row in rows}


def promotion_stack(connection: Connection) -> list[Promotion]:
    """The one in use first, then those that rollbacks would return to."""
    return [*(Promotion(*row) for row in connection.execute(_LATEST_FIRST)), SHIPPED]


def promote(connection: Connection, version: str | None) -> None:
    # Promoting the one in use again only makes workers reload it.
    if promotion_stack(connection)[0].version == version:
        roll_back(connection)
    connection.execute(insert(promotions).values(version=version, promoted_at=_now()))


def roll_back(connection: Connection) -> bool:
    """False if nothing was promoted."""
    last = select(promotions.c.number).order_by(promotions.c.number.desc()).limit(1).scalar_subquery()
    return connection.execute(delete(promotions).where(promotions.c.number == last)).rowcount > 0


def record_retrain(
    connection: Connection,
    outcome: RetrainOutcome,
    message: str,
    *,
    replacing: int | None = None,
    counts_after: timedelta = timedelta(0),
) -> int:
    """Returns the record's number."""
    connection.execute(delete(retrains).where(retrains.c.number == replacing))
    finished_at = to_microseconds(datetime.now(UTC) + counts_after)
    record = insert(retrains).values(finished_at=finished_at, outcome=outcome, message=message)
    number: int = connection.execute(record.returning(retrains.c.number)).scalar_one()
    return number


def last_retrain(connection: Connection) -> Row[Any] | None:
    finished = select(retrains).where(retrains.c.finished_at <= _now())
    return connection.execute(finished.order_by(retrains.c.number.desc()).limit(1)).first()


def _now() -> int:
    return to_microseconds(datetime.now(UTC))
