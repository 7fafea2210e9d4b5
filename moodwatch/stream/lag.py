"""Watches how far the consumer group is behind, and whether retention has overtaken it."""

import logging
import threading
import time

from kafka import TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError

from moodwatch.ingest.kafka_topics import connect_admin
from moodwatch.settings import Settings
from moodwatch.stream.metrics import WorkerMetrics

INTERVAL_SECONDS = 3
# A new or restarted broker takes a while to load its groups, and says so with an error.
PATIENCE_SECONDS = 60

log = logging.getLogger(__name__)


class LagWatcher:
    """Asks the broker rather than the consumer, so that a stuck consumer still shows as lag."""

    def __init__(self, settings: Settings, group: str, metrics: WorkerMetrics) -> None:
        # On the monotonic clock.
        self.answered_at = time.monotonic()
        self.partitions_behind: set[int] = set()
        self._admin = connect_admin(settings)
        self._topic = settings.mentions_topic
        self._group = group
        self._metrics = metrics
        self._lock = threading.Lock()
        self._is_closed = False
        self._waiting = 0
        self._expired_up_to: dict[TopicPartition, int] = {}

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(INTERVAL_SECONDS):
            try:
                self.measure()
            except KafkaError as error:
                log.warning("cannot measure consumer lag: %s", error)
        self.close()

    def close(self) -> None:
        with self._lock:
            self._admin.close()
            self._is_closed = True

    def measure(self) -> int:
        """Update the metrics and return the number of records waiting."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                with self._lock:
                    if not self._is_closed:
                        self._measure()
                    return self._waiting
            except KafkaError as error:
                if not error.retriable or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def _measure(self) -> None:
        (topic,) = self._admin.describe_topics([self._topic])
        partitions = [TopicPartition(self._topic, entry["partition_index"]) for entry in topic["partitions"]]
        # Read before the commits, so that a record both read and expired in between is no loss.
        first = self._admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.EARLIEST))
        committed = self._admin.list_group_offsets(self._group)[self._group]
        # What lies in or behind another producer's open transaction cannot be read yet.
        end = self._admin.list_partition_offsets(
            dict.fromkeys(partitions, OffsetSpec.LATEST), "read_committed"
        )
        waiting = {}
        for partition in partitions:
            position = first[partition].offset
            if partition in committed:
                self._count_expired(partition, committed[partition].offset, position)
                position = max(position, committed[partition].offset)
            if end[partition].offset > position:
                waiting[partition.partition] = end[partition].offset - position
        self.answered_at, self.partitions_behind = time.monotonic(), set(waiting)
        self._waiting = sum(waiting.values())
        self._metrics.lag_records.set(self._waiting)

    def _count_expired(self, partition: TopicPartition, committed: int, first: int) -> None:
        expired = first - max(committed, self._expired_up_to.get(partition, 0))
        if expired > 0:
            log.error(
                "%d records of partition %d expired before they were read", expired, partition.partition
            )
            self._expired_up_to[partition] = first
            self._metrics.expired.inc(expired)
            self._metrics.last_expiry.set_to_current_time()
