"""Watches how far the consumer group is behind, and whether retention has overtaken it."""

import logging
import threading
import time
from contextlib import closing
from dataclasses import dataclass

from kafka import KafkaConsumer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError

from moodwatch.ingest.kafka_topics import connect_admin, servers
from moodwatch.settings import Settings
from moodwatch.stream.metrics import WorkerMetrics

INTERVAL_SECONDS = 3
# A new or restarted broker takes a while to load its groups, and says so with an error.
PATIENCE_SECONDS = 60
# A gap that has not moved for this long is worth reading into.
_STILL_GAP_SECONDS = 15

log = logging.getLogger(__name__)


@dataclass
class _Gap:
    position: int
    end: int
    since: float
    is_empty: bool | None = None


class LagWatcher:
    """Asks the broker rather than the consumer, so that a stuck consumer still shows as lag."""

    def __init__(self, settings: Settings, group: str, metrics: WorkerMetrics) -> None:
        self.last_stored_timestamp = time.time()
        self._admin = connect_admin(settings)
        self._topic = settings.mentions_topic
        self._group = group
        self._metrics = metrics
        self._servers = servers(settings)
        self._gaps: dict[TopicPartition, _Gap] = {}
        self._lock = threading.Lock()
        self._expired_up_to: dict[TopicPartition, int] = {}

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(INTERVAL_SECONDS):
            try:
                self.measure()
            except KafkaError as error:
                log.warning("cannot measure consumer lag: %s", error)
                self._metrics.lag_seconds.set(time.time() - self.last_stored_timestamp)
        self._admin.close()

    def measure(self) -> int:
        """Update the metrics and return the number of records waiting."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                with self._lock:
                    return self._measure()
            except KafkaError as error:
                if not error.retriable or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def _measure(self) -> int:
        (topic,) = self._admin.describe_topics([self._topic])
        partitions = [TopicPartition(self._topic, entry["partition_index"]) for entry in topic["partitions"]]
        # Read before the commits, so that a record both read and expired in between is no loss.
        first = self._admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.EARLIEST))
        committed = self._admin.list_group_offsets(self._group)[self._group]
        end = self._admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))
        waiting = 0
        for partition in partitions:
            position = first[partition].offset
            if partition in committed:
                self._count_expired(partition, committed[partition].offset, position)
                position = max(position, committed[partition].offset)
            if (behind := end[partition].offset - position) > 0 and not self._is_false_gap(
                partition, position, end[partition].offset
            ):
                waiting += behind
        self._metrics.lag_records.set(waiting)
        self._metrics.lag_seconds.set(max(0, time.time() - self.last_stored_timestamp) if waiting else 0)
        return waiting

    def _is_false_gap(self, partition: TopicPartition, position: int, end: int) -> bool:
        """Transactions leave offsets that hold no record, which no commit will ever pass."""
        gap = self._gaps.get(partition)
        if gap is None or (gap.position, gap.end) != (position, end):
            gap = self._gaps[partition] = _Gap(position, end, time.monotonic())
        if gap.is_empty is None and time.monotonic() - gap.since > _STILL_GAP_SECONDS:
            options = {"bootstrap_servers": self._servers, "isolation_level": "read_committed"}
            with closing(KafkaConsumer(**options)) as consumer:
                consumer.assign([partition])
                consumer.seek(partition, position)
                if consumer.poll(timeout_ms=1000, max_records=1):
                    gap.is_empty = False
                elif consumer.position(partition) >= end:
                    gap.is_empty = True
        return bool(gap.is_empty)

    def _count_expired(self, partition: TopicPartition, committed: int, first: int) -> None:
        expired = first - max(committed, self._expired_up_to.get(partition, 0))
        if expired > 0:
            log.error(
                "%d records of partition %d expired before they were read", expired, partition.partition
            )
            self._expired_up_to[partition] = first
            self._metrics.expired.inc(expired)
            self._metrics.last_expiry.set_to_current_time()
