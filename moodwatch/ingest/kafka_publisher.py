"""Publishes mentions, scored mentions and copies of dead letters, and waits until Kafka has them."""

import io
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import msgspec
from kafka import KafkaProducer
from kafka.errors import KafkaTimeoutError

from moodwatch.admission import admit
from moodwatch.dead_letter import DeadLetter
from moodwatch.ingest.kafka_topics import broker_errors, client_options, ensure_topics
from moodwatch.mention import Mention
from moodwatch.records import envelopes
from moodwatch.settings import Settings
from moodwatch.store.database import Store
from moodwatch.store.dead_letters import add_dead_letters
from moodwatch.store.exporting import write_json_lines
from moodwatch.store.revision import Revision

DEAD_LETTER_COPY_CHARACTERS = 16_000
DELIVERY_TIMEOUT_SECONDS = 45
CLOSE_TIMEOUT_SECONDS = 1
# The producer itself would buffer any number.
_RECORDS_IN_FLIGHT = 5_000
_BATCH_BYTES = 256 * 1024


class KafkaPublisher:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._store = store
        ensure_topics(settings)
        with broker_errors(settings, "reach"):
            self._producer = KafkaProducer(
                **client_options(settings),
                batch_size=_BATCH_BYTES,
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
        # No key: the store's result does not depend on order, so a busy subject can use every partition.
        self._send(self._settings.mentions_topic, ((None, envelope) for envelope in envelopes(admitted)))

    def publish_scored(self, current: Iterable[Revision], deletions: Sequence[Mention]) -> None:
        """Keyed as a deletion is, so that it reaches the partition of what it deletes."""
        assert self._settings.scored_topic
        revisions, lines = list(current), io.BytesIO()
        write_json_lines(revisions, lines)
        values = chain(
            lines.getvalue().splitlines(),
            (
                msgspec.json.encode({"source": gone.source, "id": gone.id, "deleted": True})
                for gone in deletions
            ),
        )
        items: list[Revision | Mention] = [*revisions, *deletions]
        keys = (f"{item.source}:{item.id}".encode() for item in items)
        self._send(self._settings.scored_topic, zip(keys, values, strict=True))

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
        self._send(self._settings.dead_letters_topic, ((None, msgspec.json.encode(copy)) for copy in copies))

    def close(self) -> None:
        # Whatever is still unsent was never reported as delivered.
        with suppress(KafkaTimeoutError):
            self._producer.close(timeout=CLOSE_TIMEOUT_SECONDS)

    def _send(self, topic: str, records: Iterator[tuple[bytes | None, bytes]]) -> None:
        with broker_errors(self._settings, "publish to"):
            while deliveries := [
                self._producer.send(topic, value, key) for key, value in islice(records, _RECORDS_IN_FLIGHT)
            ]:
                # The producer's own timeout does not run while it cannot connect.
                deadline = time.monotonic() + DELIVERY_TIMEOUT_SECONDS
                for delivery in deliveries:
                    delivery.get(timeout=max(0.001, deadline - time.monotonic()))
