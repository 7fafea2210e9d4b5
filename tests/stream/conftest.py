import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from kafka import KafkaProducer

from moodwatch.ingest.kafka_publisher import KafkaPublisher
from moodwatch.stream.faust_runner import FaustRunner
from moodwatch.stream.processor import Processor
from tests.support import wait_for


@pytest.fixture
def processor(store, scorer):
    return Processor(store, scorer)


@pytest.fixture
def publisher(kafka_settings, store):
    with closing(KafkaPublisher(kafka_settings, store)) as publisher:
        yield publisher


@pytest.fixture
def produce(kafka_settings, publisher):
    """Sends raw records, in order, as someone else's producer would."""

    def send(*records):
        for delivery in [
            producer.send(kafka_settings.mentions_topic, r, key=b"k", partition=0) for r in records
        ]:
            delivery.get()

    with closing(KafkaProducer(bootstrap_servers=kafka_settings.broker)) as producer:
        yield send


@contextmanager
def faust_worker(processor, settings):
    """Yields a function that waits until all is committed, and raises what the worker raised."""
    runner, stop = FaustRunner(processor, settings), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        consuming = pool.submit(runner.run, stop)
        try:
            yield lambda: wait_for(
                lambda: consuming.result() if consuming.done() else not runner.records_waiting()
            )
        finally:
            stop.set()
        consuming.result()
