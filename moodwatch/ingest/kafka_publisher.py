"""Publishes mentions and copies of dead letters, and waits until Kafka has them."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec
from kafka import KafkaProducer
from kafka.errors import KafkaTimeoutError

from moodwatch.admission import admit
from moodwatch.dead_letter import DeadLetter
from moodwatch.ingest.kafka_topics import broker_errors, ensure_topics, servers
from moodwatch.mention import Mention
from moodwatch.records import envelopes
from moodwatch.settings import Settings
from moodwatch.store.database import Store
from moodwatch.store.dead_letters import add_dead_letters

DEAD_LETTER_COPY_CHARACTERS = 16_000
DELIVERY_TIMEOUT_SECONDS = 45
CLOSE_TIMEOUT_SECONDS = 1


class KafkaPublisher:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._store = store
        ensure_topics(settings)
        with broker_errors(settings, "reach"):
            self._producer = KafkaProducer(
                bootstrap_servers=servers(settings),
                compression_type="lz4",
                delivery_timeout_ms=DELIVERY_TIMEOUT_SECONDS * 1000,
                max_block_ms=DELIVERY_TIMEOUT_SECONDS * 1000,
                allow_auto_create_topics=False,
            )

    def publish(self, mentions: Sequence[Mention]) -> None:
        # Refused here rather than by the worker, since an oversized mention would never get there.
        admitted, refused = admit(mentions)
        if refused:
            with self._store.writing() as connection:
                add_dead_letters(connection, refused)
            self.copy_dead_letters(refused)
        self._send(self._settings.mentions_topic, envelopes(admitted))

    def copy_dead_letters(self, letters: Sequence[DeadLetter]) -> None:
        """The store has each letter whole; the topic gets a copy that always fits."""
        copies = (
            {
                field: value[:DEAD_LETTER_COPY_CHARACTERS]
                for field, value in msgspec.structs.asdict(letter).items()
                if value is not None
            }
            for letter in letters
        )
        self._send(self._settings.dead_letters_topic, map(msgspec.json.encode, copies))

    def close(self) -> None:
        # Whatever is still unsent was never reported as delivered.
        with suppress(KafkaTimeoutError):
            self._producer.close(timeout=CLOSE_TIMEOUT_SECONDS)

    def _send(self, topic: str, records: Iterable[bytes]) -> None:
        # The producer's own timeout does not run while it cannot connect.
        deadline = time.monotonic() + DELIVERY_TIMEOUT_SECONDS
        with broker_errors(self._settings, "publish to"):
            # No key: the store's result does not depend on order, so a busy subject can use every partition.
            for delivery in [self._producer.send(topic, record) for record in records]:
                delivery.get(timeout=max(0.001, deadline - time.monotonic()))
