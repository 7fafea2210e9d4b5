"""Reaches the broker and creates moodwatch's topics if they are missing."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from kafka import KafkaAdminClient
from kafka.errors import KafkaError, KafkaTimeoutError, TopicAlreadyExistsError

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.kafka_security import security_options, sign_in_problem
from moodwatch.settings import Settings

MENTION_PARTITIONS = 12
MAX_REPLICAS = 3
RETENTION = timedelta(days=30)
CONNECT_TIMEOUT_MILLISECONDS = 15_000
# The client's own 30 seconds would leave it idle long after a broker is back.
_MAX_RECONNECT_MILLISECONDS = 1_000


class BrokerError(MoodwatchError):
    """Kafka is unreachable or refused a request."""


def servers(settings: Settings) -> list[str]:
    if not settings.broker:
        raise MoodwatchError(
            "no Kafka broker is set; pass --broker HOST:PORT, or use `moodwatch run` without one"
        )
    if "@" in settings.broker:
        raise MoodwatchError(
            "the broker's address holds a user name; set broker_username and broker_password"
        )
    addresses = [server.strip().removeprefix("kafka://") for server in settings.broker.split(",")]
    with suppress(ValueError):
        if all(
            (url := urlsplit(f"//{each}")).hostname and url.port != 0 and not url.path for each in addresses
        ):
            return addresses
    raise BrokerError(f"the broker {settings.broker!r} is not HOST:PORT")


def client_options(settings: Settings) -> dict[str, Any]:
    """What every kafka-python client needs to connect."""
    return {
        "bootstrap_servers": servers(settings),
        "bootstrap_timeout_ms": CONNECT_TIMEOUT_MILLISECONDS,
        "reconnect_backoff_max_ms": _MAX_RECONNECT_MILLISECONDS,
        **security_options(settings),
    }


@contextmanager
def broker_errors(settings: Settings, action: str) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise BrokerError(f"cannot {action} Kafka at {settings.broker}: {error}") from error


def connect_admin(settings: Settings) -> KafkaAdminClient:
    options = client_options(settings)
    if problem := sign_in_problem(servers(settings), settings):
        raise BrokerError(f"cannot use Kafka at {settings.broker}: {problem}")
    with broker_errors(settings, "reach"):
        try:
            return KafkaAdminClient(**options)
        except KafkaTimeoutError as error:
            raise BrokerError(
                f"cannot reach Kafka at {settings.broker} over {options['security_protocol']}; check the "
                "address, and that broker_tls, broker_certificate_file and broker_username suit that listener"
            ) from error


def _partitions(settings: Settings) -> dict[str, int]:
    partitions = {settings.mentions_topic: MENTION_PARTITIONS, settings.dead_letters_topic: 1}
    if settings.scored_topic:
        partitions[settings.scored_topic] = MENTION_PARTITIONS
    if len(partitions) < 2 + bool(settings.scored_topic):
        raise MoodwatchError("mentions_topic, dead_letters_topic and scored_topic must all differ")
    return partitions


def ensure_topics(settings: Settings) -> None:
    partitions = _partitions(settings)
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
        admin.delete_topics(list(_partitions(settings)))
