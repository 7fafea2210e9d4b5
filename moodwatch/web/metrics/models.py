"""Which model is promoted, and how the last retraining went."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from moodwatch.store.database import Store
from moodwatch.store.models import RETRAIN_OUTCOMES, last_retrain, promotion_stack


class ModelCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with self._store.reading() as connection:
            promoted, last = promotion_stack(connection)[0], last_retrain(connection)
        yield InfoMetricFamily(
            "moodwatch_promoted_model",
            "The model that workers use unless they pin one.",
            {"model": promoted.version or "shipped"},
        )
        yield GaugeMetricFamily(
            "moodwatch_retrain_last_timestamp_seconds",
            "When retraining last finished; 0 if never.",
            last.finished_at / 1e6 if last else 0,
        )
        outcomes = GaugeMetricFamily(
            "moodwatch_retrain_last_outcome", "1 for how retraining last ended.", labels=["outcome"]
        )
        for outcome in RETRAIN_OUTCOMES:
            outcomes.add_metric([outcome], last is not None and last.outcome == outcome)
        yield outcomes
