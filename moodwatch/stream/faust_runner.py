"""The runner with a broker: a Faust agent moves Kafka records to the batch function.

It stores, publishes, then acknowledges, in order. It waits out a store or broker that fails, and stops on
any other failure. Faust's `take()` acknowledges failed batches and its Tables lose records in recovery,
so neither is used.
"""

import asyncio
import logging
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from functools import partial
from typing import Any, TypeVar, cast

import faust
import mode

from moodwatch.dead_letter import DeadLetter
from moodwatch.ingest.kafka_publisher import KafkaPublisher
from moodwatch.ingest.kafka_security import security_options
from moodwatch.ingest.kafka_topics import BrokerError, broker_errors, servers
from moodwatch.settings import Settings
from moodwatch.store.database import StoreError
from moodwatch.store.writer import Outcome
from moodwatch.stream.faust_consumer import InOrderConsumer, Run
from moodwatch.stream.inbox import BATCH_BYTES, Inbox, records_of
from moodwatch.stream.lag import LagWatcher
from moodwatch.stream.processor import Processor, Record

T = TypeVar("T")
InHand = deque[tuple[asyncio.Task[None], list[Run]]]

# How long a killed worker keeps its partitions from its replacement.
SESSION_TIMEOUT_SECONDS = 10
STOP_CHECK_SECONDS = 0.1
MAX_RETRY_SECONDS = 5
# One is scored while the other is written.
BATCHES_IN_HAND = 2
# A second batch starts once this much is waiting. A smaller one would mostly take the interpreter's lock
# from the first, and both would finish later.
SECOND_BATCH_BYTES = 256 * 1024

log = logging.getLogger(__name__)


class FaustRunner:
    def __init__(self, processor: Processor, settings: Settings) -> None:
        self._processor = processor
        self._settings = settings
        # Named after the store, so that a new store fills from the earliest offset.
        self.group = settings.consumer_group or f"moodwatch-{processor.store.id}"
        self._publisher = KafkaPublisher(settings, processor.store)
        self._lag = LagWatcher(settings, self.group, processor.metrics)
        # When a batch was last stored, or there was nothing to store; and how far in time that reached.
        self._progress_at = time.monotonic()
        self._reached_timestamp = time.time()
        self._is_behind = False
        # Two threads at full load would spend a tenth more CPU time, passing the interpreter's lock.
        self._backlog_thread = ThreadPoolExecutor(1, "backlog")
        processor.metrics.lag_seconds.set_function(self._lag_seconds)

    def run(self, stop: threading.Event) -> None:
        """Consume until `stop` is set, then finish the batches in hand and commit."""
        # Once before consuming: the first commit would hide what expired while no worker ran.
        self.records_waiting()
        threading.Thread(target=self._lag.run, args=(stop,), name="lag", daemon=True).start()
        with (
            closing(self._publisher),
            self._backlog_thread,
            tempfile.TemporaryDirectory(prefix="moodwatch-faust-") as folder,
        ):
            asyncio.run(self._consume(folder, stop))

    def records_waiting(self) -> int:
        with broker_errors(self._settings, "read offsets from"):
            return self._lag.measure()

    def stall(self) -> str | None:
        """What has kept this worker from its work for longer than `stall_seconds`, if anything."""
        for since, problem in (
            (self._lag.answered_at, "Kafka has not answered"),
            (self._progress_at, "records are waiting and the worker has stored none"),
        ):
            if (seconds := time.monotonic() - since) > self._settings.stall_seconds:
                return f"{problem} for {seconds:.0f} seconds"
        return None

    def _lag_seconds(self) -> float:
        behind = time.time() - self._reached_timestamp if self._is_behind else 0
        # Records may be waiting in a broker that does not answer, so a long silence counts as lag.
        silent = time.monotonic() - self._lag.answered_at
        return max(0, behind, silent if silent > self._settings.stall_seconds else 0)

    async def _consume(self, data_folder: str, stop: threading.Event) -> None:
        app = self._app(data_folder)
        app.transport.Consumer = InOrderConsumer  # type: ignore[misc]
        inbox = Inbox()

        @app.agent(app.topic(self._settings.mentions_topic, value_serializer="raw"), name="mentions")
        async def receive(stream: Any) -> None:
            async for event in stream.noack().events():
                await inbox.put(event.value)

        # Starting lasts until the group is joined, and a stop must not wait for that.
        starting = asyncio.create_task(app.start())
        log.info("consuming %s as group %s", self._settings.mentions_topic, self.group)
        consumer = cast(InOrderConsumer, app.consumer)
        in_hand: InHand = deque()
        was_full = False
        try:
            while in_hand or not stop.is_set():
                if failure := app.crash_reason or (starting.done() and starting.exception()):
                    raise BrokerError(f"the Kafka consumer failed: {failure!r}") from failure
                # Behind a full batch there is a backlog, and small ones would cost more for each mention.
                second_bytes = BATCH_BYTES if was_full else SECOND_BATCH_BYTES
                if not in_hand:
                    if not await inbox.wait(STOP_CHECK_SECONDS):
                        self._note_idle(consumer)
                elif len(in_hand) < BATCHES_IN_HAND and not stop.is_set():
                    arrival = asyncio.create_task(inbox.wait(STOP_CHECK_SECONDS, second_bytes))
                    await self._acknowledge(in_hand, consumer, arrival)
                    arrival.cancel()
                else:
                    await self._acknowledge(in_hand, consumer)
                has_room = len(in_hand) < BATCHES_IN_HAND and not stop.is_set()
                if has_room and inbox.holds(second_bytes if in_hand else 0):
                    was_full = inbox.holds(BATCH_BYTES)
                    runs, self._is_behind = inbox.take(), True
                    delivery = self._deliver(runs, stop, self._backlog_thread if was_full else None)
                    in_hand.append((asyncio.create_task(delivery), runs))
            # Before Faust stops, which suspends the flow and with it all commits.
            await consumer.maybe_wait_for_commit_to_finish()
            await consumer.commit()
        except Exception as error:
            # Said and signalled first, since stopping Faust hangs while the broker is down.
            log.error("the worker is stopping: %s", error)
            stop.set()
            await asyncio.gather(*(delivery for delivery, _ in in_hand), return_exceptions=True)
            raise
        finally:
            await app.stop()

    async def _acknowledge(
        self, in_hand: InHand, consumer: InOrderConsumer, *others: asyncio.Task[Any]
    ) -> None:
        """In order, after waiting a moment for the oldest batch, or for one of `others`."""
        awaited = [in_hand[0][0], *others]
        await asyncio.wait(awaited, timeout=STOP_CHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        while in_hand and in_hand[0][0].done():
            delivery, runs = in_hand.popleft()
            delivery.result()
            for run in runs:
                consumer.mark_stored(run)
            self._progress_at = time.monotonic()

    def _note_idle(self, consumer: InOrderConsumer) -> None:
        # Another worker's backlog says nothing about this one.
        own, behind = consumer.partitions, self._lag.partitions_behind
        self._is_behind = bool(behind if own is None else behind & own)
        if not self._is_behind:
            self._progress_at, self._reached_timestamp = time.monotonic(), time.time()

    async def _deliver(self, runs: list[Run], stop: threading.Event, threads: Executor | None) -> None:
        """In two steps, so that one thread can start the next batch while the network scores this one."""
        in_thread = partial(asyncio.get_running_loop().run_in_executor, threads)
        await in_thread(await in_thread(self._start, runs, stop))

    def _start(self, runs: list[Run], stop: threading.Event) -> Callable[[], None]:
        items = [item for run in runs for item in records_of(run)]
        letters = [item for item in items if isinstance(item, DeadLetter)]
        if letters:
            _patiently(lambda: self._processor.process(letters), stop)
        records = [item for item in items if isinstance(item, Record)]
        store = _patiently(lambda: self._processor.start_records(records), stop) if records else None
        return partial(self._finish, store, letters, records[-1].timestamp if records else None, stop)

    def _finish(
        self,
        store: Callable[[], Outcome] | None,
        letters: list[DeadLetter],
        reached: datetime | None,
        stop: threading.Event,
    ) -> None:
        if store and reached:
            outcome = _patiently(store, stop)
            letters += outcome.dead_letters
            if self._settings.scored_topic:
                _patiently(lambda: self._publisher.publish_scored(outcome.current, outcome.deletions), stop)
            self._reached_timestamp = reached.timestamp()
        if letters:
            log.warning(
                "set aside %d, the first being %s: %r", len(letters), letters[0].origin, letters[0].reason
            )
            _patiently(lambda: self._publisher.copy_dead_letters(letters), stop)

    def _app(self, data_folder: str) -> faust.App:
        return faust.App(
            self.group,
            broker=[f"kafka://{server}" for server in servers(self._settings)],
            broker_credentials=_credentials(self._settings),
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
            # A message is a run of records, so Faust's usual 4,096 could hold gigabytes.
            stream_buffer_maxsize=4,
            # Records left unacknowledged are read again; waiting for them would hang a stop.
            stream_wait_empty=False,
            stream_recovery_delay=0,
        )


def _patiently(step: Callable[[], T], stop: threading.Event) -> T:
    """Exiting would not mend the store or broker, and would make the whole group rebalance."""
    pause_seconds = 0.25
    while True:
        try:
            return step()
        except (StoreError, BrokerError) as error:
            log.warning("%s; trying again", error)
            if stop.wait(pause_seconds):
                raise
            pause_seconds = min(2 * pause_seconds, MAX_RETRY_SECONDS)


def _credentials(settings: Settings) -> faust.auth.Credentials | None:
    context = security_options(settings)["ssl_context"]
    if not settings.broker_username:
        return faust.SSLCredentials(context) if context else None
    return faust.SASLCredentials(
        username=settings.broker_username,
        password=settings.broker_password,
        mechanism=settings.broker_sasl_mechanism,
        ssl_context=context,
    )
