"""The runner with a broker: a Faust agent moves Kafka records to the batch function.

It stores, then acknowledges, in order, and stops on any failure. Faust's `take()` acknowledges
failed batches and its Tables lose records in recovery, so neither is used.
"""

import asyncio
import logging
import tempfile
import threading
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import faust
import mode

from moodwatch.ingest.kafka_publisher import KafkaPublisher
from moodwatch.ingest.kafka_topics import BrokerError, broker_errors, servers
from moodwatch.records import ENVELOPE_BYTES
from moodwatch.settings import Settings
from moodwatch.stream.faust_consumer import InOrderConsumer
from moodwatch.stream.lag import LagWatcher
from moodwatch.stream.processor import Processor, Record

# How long a killed worker keeps its partitions from its replacement.
SESSION_TIMEOUT_SECONDS = 10
STOP_CHECK_SECONDS = 0.1

log = logging.getLogger(__name__)


class _Inbox:
    """Records that arrive while a batch is being stored. They become the next batch."""

    def __init__(self) -> None:
        self._events: list[faust.EventT[bytes]] = []
        self._bytes = 0
        self._has_events = asyncio.Event()
        self._has_room = asyncio.Event()

    async def put(self, event: faust.EventT[bytes]) -> None:
        self._events.append(event)
        # An empty record takes room too.
        self._bytes += len(event.message.value or b"") + 64
        self._has_events.set()
        if self._bytes >= ENVELOPE_BYTES:
            self._has_room.clear()
            await self._has_room.wait()

    async def take(self, timeout_seconds: float) -> list[faust.EventT[bytes]]:
        try:
            await asyncio.wait_for(self._has_events.wait(), timeout_seconds)
        except TimeoutError:
            return []
        events, self._events, self._bytes = self._events, [], 0
        self._has_events.clear()
        self._has_room.set()
        return events


class FaustRunner:
    def __init__(self, processor: Processor, settings: Settings) -> None:
        self._processor = processor
        self._settings = settings
        # Named after the store, so that a new store fills from the earliest offset.
        self.group = settings.consumer_group or f"moodwatch-{processor.store.id}"
        self._publisher = KafkaPublisher(settings, processor.store)
        self._lag = LagWatcher(settings, self.group, processor.metrics)

    def run(self, stop: threading.Event) -> None:
        """Consume until `stop` is set, then finish the batch in hand and commit."""
        # Once before consuming: the first commit would hide what expired while no worker ran.
        self.records_waiting()
        threading.Thread(target=self._lag.run, args=(stop,), name="lag", daemon=True).start()
        with closing(self._publisher), tempfile.TemporaryDirectory(prefix="moodwatch-faust-") as folder:
            asyncio.run(self._consume(folder, stop))

    def records_waiting(self) -> int:
        with broker_errors(self._settings, "read offsets from"):
            return self._lag.measure()

    async def _consume(self, data_folder: str, stop: threading.Event) -> None:
        app = self._app(data_folder)
        app.transport.Consumer = InOrderConsumer  # type: ignore[misc]
        inbox = _Inbox()

        @app.agent(app.topic(self._settings.mentions_topic, value_serializer="raw"), name="mentions")
        async def receive(stream: Any) -> None:
            async for event in stream.noack().events():
                await inbox.put(event)

        # Starting lasts until the group is joined, and a stop must not wait for that.
        starting = asyncio.create_task(app.start())
        log.info("consuming %s as group %s", self._settings.mentions_topic, self.group)
        try:
            while not stop.is_set():
                if failure := app.crash_reason or (starting.done() and starting.exception()):
                    raise BrokerError(f"the Kafka consumer failed: {failure!r}") from failure
                if events := await inbox.take(STOP_CHECK_SECONDS):
                    await asyncio.to_thread(self._deliver, [_record(event) for event in events])
                    for event in events:
                        event.ack()
        except Exception as error:
            # Said and signalled first, since stopping Faust hangs while the broker is down.
            log.error("the worker is stopping: %s", error)
            stop.set()
            raise
        finally:
            await app.stop()

    def _deliver(self, records: list[Record]) -> None:
        outcome = self._processor.process_records(records)
        if letters := outcome.dead_letters:
            log.warning(
                "set aside %d, the first being %s: %r", len(letters), letters[0].origin, letters[0].reason
            )
            self._publisher.copy_dead_letters(letters)
        self._lag.last_stored_timestamp = records[-1].timestamp.timestamp()

    def _app(self, data_folder: str) -> faust.App:
        return faust.App(
            self.group,
            broker=[f"kafka://{server}" for server in servers(self._settings)],
            datadir=data_folder,
            web_enabled=False,
            agent_supervisor=mode.CrashingSupervisor,
            consumer_auto_offset_reset="earliest",
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            broker_commit_interval=1,
            broker_session_timeout=SESSION_TIMEOUT_SECONDS,
            broker_heartbeat_interval=1,
            # A record may be a whole envelope, so Faust's usual 4,096 could hold gigabytes.
            stream_buffer_maxsize=16,
            # Records left unacknowledged are read again; waiting for them would hang a stop.
            stream_wait_empty=False,
            stream_recovery_delay=0,
        )


def _record(event: faust.EventT[bytes]) -> Record:
    message = event.message
    place = f"{message.topic}:{message.partition}:{message.offset}"
    return Record(message.value, place, datetime.fromtimestamp(message.timestamp, UTC))
