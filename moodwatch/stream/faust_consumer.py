"""Faust's consumer, changed to cope with other producers' transactions and with gaps in offsets."""

import logging
from typing import Any

from faust.transport.drivers import aiokafka as driver
from faust.types import TP

# Under this module's name, Faust's chatter would show at moodwatch's level.
_FAUST_LOG = logging.getLogger("faust.consumer")


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = _FAUST_LOG

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # Faust sets this only together with its own transactions, which lose records.
        consumer._isolation_level = "read_committed"
        return consumer


class InOrderConsumer(driver.Consumer):
    """For an agent that acknowledges in order, so that its latest offset is always safe to commit."""

    logger = _FAUST_LOG

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def _new_offset(self, tp: TP) -> int | None:
        # Faust's own waits for consecutive offsets, and so stops for good at a gap that it missed.
        self._acked_index[tp].clear()
        acked, self._acked[tp] = self._acked[tp], []
        return max(acked) + 1 if acked else None

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """Gaps need no record, which would take memory for every missing offset."""
