"""Quix Streams in place of Faust, in front of moodwatch's own batch function.

    python -m benchmarks.peer_quix RECORDS_PER_BATCH

It takes its settings from the environment.
"""

import sys
from pathlib import Path

from quixstreams import Application
from quixstreams.sinks import BaseSink

from moodwatch.cli import tune_garbage_collection
from moodwatch.mention import from_microseconds
from moodwatch.settings import load_settings
from moodwatch.store.database import Store
from moodwatch.stream.processor import Processor, Record


class StoreSink(BaseSink):
    """One batch for each checkpoint. Quix's own BatchingSink would make a smaller one for each partition."""

    def __init__(self, processor: Processor) -> None:
        super().__init__()
        self._processor = processor
        self._records: list[Record] = []

    def add(
        self,
        value: bytes,
        key: object,
        timestamp: int,
        headers: object,
        topic: str,
        partition: int,
        offset: int,
    ) -> None:
        self._records.append(
            Record(value, f"{topic}:{partition}:{offset}", from_microseconds(timestamp * 1000))
        )

    def flush(self) -> None:
        records, self._records = self._records, []
        if records:
            self._processor.start_records(records)()


def main() -> None:
    tune_garbage_collection()
    settings = load_settings(None)
    app = Application(
        settings.broker,
        consumer_group=settings.mentions_topic,
        auto_offset_reset="earliest",
        commit_every=int(sys.argv[1]),
        commit_interval=1,
        state_dir=Path(settings.store).with_name("quix"),
        loglevel="WARNING",
    )
    topic = app.topic(settings.mentions_topic, value_deserializer="bytes")
    app.dataframe(topic).sink(StoreSink(Processor.configured(Store(settings.store), settings)))
    app.run()


if __name__ == "__main__":
    main()
