"""Logs go to standard error."""

import logging
import time

_REPEAT_SECONDS = 30


class _FewRepeats(logging.Filter):
    """Kafka clients report an outage many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(("kafka", "aiokafka")):
            return True
        call, now = (record.pathname, record.lineno), time.monotonic()
        if now < self._quiet_until.get(call, now):
            return False
        self._quiet_until[call] = now + _REPEAT_SECONDS
        return True


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_FewRepeats())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    # It warns whenever scoring keeps its thread waiting for a tenth of a second.
    logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)
    logging.getLogger("moodwatch").setLevel(logging.INFO)
