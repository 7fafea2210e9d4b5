"""A worker's own health. Counts of mentions by sentiment come from the store instead."""

from pathlib import Path

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)

_BATCH_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class WorkerMetrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="moodwatch_worker", registry=registry)

        def counter(name: str, description: str) -> Counter:
            return Counter(name, description, namespace="moodwatch_worker", registry=registry)

        def gauge(name: str, description: str) -> Gauge:
            return Gauge(name, description, namespace="moodwatch_worker", registry=registry)

        self.mentions = counter("mentions", "Mentions processed, repeats and deletions included.")
        self.dead_letters = counter("dead_letters", "Items that this worker set aside.")
        self.sampled_tokens = counter("sampled_tokens", "Tokens in a sample of the readable texts.")
        self.unknown_tokens = counter(
            "unknown_tokens", "Those that are unknown, or the rest of a split word."
        )
        self.batch_duration = Histogram(
            "moodwatch_worker_batch_duration_seconds",
            "Time to decode, score and store one batch.",
            buckets=_BATCH_SECONDS,
            registry=registry,
        )
        self.last_batch = gauge("last_batch_timestamp_seconds", "When the last batch was stored.")
        self.lag_records = gauge("lag_records", "Kafka records that the consumer group has yet to commit.")
        self.lag_seconds = gauge("lag_seconds", "Age of the record last stored, while others are waiting.")
        self.expired = counter("expired_records", "Kafka records lost to retention before they were read.")
        self.last_expiry = gauge("last_expiry_timestamp_seconds", "When such a loss was last seen.")
        gauge("gpu_present", "1 if this host has an NVIDIA device.").set(
            any(Path("/dev").glob("nvidia[0-9]*"))
        )
        self.model = Info(
            "moodwatch_worker_model", "The model and provider really in use.", registry=registry
        )
        self.model_refused = gauge("model_refused", "1 while the promoted model cannot be loaded here.")
