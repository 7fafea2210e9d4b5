"""Faust's consumer, changed to move records in runs and to commit only what the runner has stored."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from faust.types.tuples import ConsumerMessage

from moodwatch.stream.unpacking import replace_unpacking

FETCH_BYTES = 512 * 1024
_MANY_RECORDS = 32
# Under this module's name, Faust's chatter would show at moodwatch's level.
_FAUST_LOG = logging.getLogger("faust.consumer")


@dataclass(frozen=True)
class Run:
    """Consecutive records of a partition. Faust's cost is per message, so they travel as one.

    `next_offset` also passes transaction markers and aborted records, so a run may hold no record.
    """

    partition: TP
    records: list[Any]
    next_offset: int
    size_bytes: int


def _next_fetch(records_taken: int) -> tuple[int, int]:
    """How many bytes the broker waits for, and for at most how many milliseconds."""
    # A fetch costs as much as a hundred small records, so a stream of them is left to gather a little.
    if records_taken >= _MANY_RECORDS:
        return FETCH_BYTES // 4, 25
    # A fetch leaves out a partition whose last records are still unread, so it must not wait long either.
    return 1, 100 if records_taken else 1_500


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = _FAUST_LOG

    def _create_worker_consumer(self, transport: Any) -> Any:
        replace_unpacking()
        self._positions: dict[TP, int] = {}
        consumer = super()._create_worker_consumer(transport)
        # Faust sets this only together with its own transactions, which lose records.
        consumer._isolation_level = "read_committed"
        return consumer

    async def _fetch_records(
        self, consumer: Any, active_partitions: set[TP], timeout: float | None = None, max_records: Any = None
    ) -> Any:
        records: defaultdict[TP, list[Any]] = defaultdict(list)
        sizes: defaultdict[TP, int] = defaultdict(int)
        # A parcel at a time, since only what is taken gets unpacked. No call but the first can wait, so no
        # rebalance comes between them.
        room_bytes, take_next = FETCH_BYTES, consumer._fetcher.fetched_records
        taken = await super()._fetch_records(consumer, active_partitions, timeout, 1)
        while taken:
            ((partition, (parcel,)),) = taken.items()
            records[partition] += parcel.records
            sizes[partition] += parcel.size_bytes
            room_bytes -= parcel.size_bytes
            taken = await take_next(active_partitions, 0, 1) if room_bytes > 0 else {}
        fetcher = consumer._fetcher
        fetcher._fetch_min_bytes, fetcher._fetch_max_wait_ms = _next_fetch(sum(map(len, records.values())))
        return {
            partition: [Run(partition, records[partition], position, sizes[partition])]
            for partition, position in self._moved(consumer, set(records))
        }

    def _moved(self, consumer: Any, with_records: set[TP]) -> Iterator[tuple[TP, int]]:
        subscription = consumer._subscription.subscription
        if assignment := subscription and subscription.assignment:
            for partition in assignment.tps:
                state = assignment.state_value(partition)
                if state.has_valid_position and (
                    partition in with_records or state.position != self._positions.get(partition, 0)
                ):
                    self._positions[partition] = state.position
                    yield partition, state.position


class InOrderConsumer(driver.Consumer):
    """Faust's own acknowledgements play no part: they stop for good at a gap in offsets that it missed."""

    logger = _FAUST_LOG

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # None while this worker is not in the group.
        self.partitions: frozenset[int] | None = None
        self._stored: dict[TP, int] = {}

    def mark_stored(self, run: Run) -> None:
        """Call in the order of arrival.

        A mark outlives a rebalance, or a worker that is evicted during each batch would never get on. That
        is safe because a rebalance drops only the last runs read, and reading resumes at the last commit.
        """
        self._stored[run.partition] = run.next_offset

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        # Faust leaves the flow running in a worker that had no partition, yet empties its queue later.
        self.stop_flow()
        self.partitions = None
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await super().on_partitions_assigned(assigned, generation_id)
        self.partitions = frozenset(partition for _, partition in assigned)

    def on_buffer_full(self, tp: TP) -> None:
        """A full queue already stops the fetching. Faust would also pause, for a second at a time."""

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        return ConsumerMessage(
            *tp,
            offset=record.next_offset - 1,
            timestamp=0,
            timestamp_type=0,
            headers=None,
            key=None,
            value=record,
            checksum=None,
            serialized_value_size=record.size_bytes,
            tp=tp,
            generation_id=self.app.consumer_generation_id,
        )

    def _filter_tps_with_pending_acks(self, topics: Any = None) -> Iterator[TP]:
        return iter(self._stored.keys() & self.assignment() if self._stored and self.flow_active else ())

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        if succeeded := await super()._commit(offsets):
            self._stored = {tp: offset for tp, offset in self._stored.items() if offset != offsets.get(tp)}
        return succeeded

    def _new_offset(self, tp: TP) -> int | None:
        return self._stored[tp]

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """Gaps need no record, which would take memory for every missing offset."""
