"""Reaches the broker and creates moodwatch's topics if they are missing."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta

from kafka import KafkaAdminClient
from kafka.errors import KafkaError, TopicAlreadyExistsError

from moodwatch.errors import MoodwatchError
from moodwatch.settings import Settings

MENTION_PARTITIONS = 12
MAX_REPLICAS = 3
RETENTION = timedelta(days=30)
CONNECT_TIMEOUT_MILLISECONDS = 15_000


class BrokerError(MoodwatchError):
    """Kafka is unreachable or refused a request."""


def servers(settings: Settings) -> list[str]:
    if not settings.broker:
        raise MoodwatchError(
            "no Kafka broker is set; pass --broker HOST:PORT, or use `moodwatch run` without one"
        )
    return [server.strip().removeprefix("kafka://") for server in settings.broker.split(",")]


@contextmanager
def broker_errors(settings: Settings, action: str) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise BrokerError(f"cannot {action} Kafka at {settings.broker}: {error}") from error


def connect_admin(settings: Settings) -> KafkaAdminClient:
    with broker_errors(settings, "reach"):
        try:
            return KafkaAdminClient(
                bootstrap_servers=servers(settings), bootstrap_timeout_ms=CONNECT_TIMEOUT_MILLISECONDS
            )
        except ValueError as error:
            raise BrokerError(f"the broker {settings.broker!r} is not HOST:PORT") from error


def ensure_topics(settings: Settings) -> None:
    partitions = {settings.mentions_topic: MENTION_PARTITIONS, settings.dead_letters_topic: 1}
    with closing(connect_admin(settings)) as admin, broker_errors(settings, "create topics in"):
        replicas = min(MAX_REPLICAS, len(admin.describe_cluster()["brokers"]))
        for topic in partitions.keys() - set(admin.list_topics()):
            options = {
                "num_partitions": partitions[topic],
                "replication_factor": replicas,
                "configs": {"retention.ms": str(RETENTION // timedelta(milliseconds=1))},
            }
            # Ingest and workers often start together.
            with suppress(TopicAlreadyExistsError):
                admin.create_topics({topic: options})
        admin.wait_for_topics(list(partitions))


def delete_topics(settings: Settings) -> None:
    with closing(connect_admin(settings)) as admin, broker_errors(settings, "delete topics in"):
        admin.delete_topics([settings.mentions_topic, settings.dead_letters_topic])
