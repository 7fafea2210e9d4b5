"""Where ingest hands its mentions: Kafka, or the embedded runner."""

from collections.abc import Sequence
from typing import Protocol

from moodwatch.mention import Mention


class Sink(Protocol):
    def publish(self, mentions: Sequence[Mention]) -> None:
        """Return only once every mention is durable; raise otherwise. Safe to call from any thread.

        Masks contact details, and keeps a mention that the monitor refuses as a dead letter.
        """
