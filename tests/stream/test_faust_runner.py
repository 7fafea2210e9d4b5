import json
from contextlib import closing

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from msgspec.structs import replace

from moodwatch.ingest.kafka_topics import connect_admin
from moodwatch.mention import Mention
from tests.pipeline import GOOD, dead_letters, stored, totals
from tests.stream.conftest import faust_worker

pytestmark = pytest.mark.kafka


def record(**fields):
    return json.dumps({"text": GOOD} | fields).encode()


def read_topic(settings, topic, count):
    options = {
        "bootstrap_servers": settings.broker,
        "auto_offset_reset": "earliest",
        "consumer_timeout_ms": 60_000,
    }
    with closing(KafkaConsumer(topic, **options)) as consumer:
        return [next(consumer).value for _ in range(count)]


def count(store):
    return sum(totals(store, "received_").values())


def test_missing_topics_are_created(kafka_settings, publisher):
    with closing(connect_admin(kafka_settings)) as admin:
        (topic,) = admin.describe_topics([kafka_settings.mentions_topic])
        assert len(topic["partitions"]) == 12
        assert kafka_settings.dead_letters_topic in admin.list_topics()


def test_contact_details_never_reach_kafka(kafka_settings, publisher):
    publisher.publish([Mention(text="Call +1 202 555 0143", id="1")])
    (envelope,) = read_topic(kafka_settings, kafka_settings.mentions_topic, 1)
    assert json.loads(envelope)["text"] == "Call [phone]"


def test_bad_records_are_set_aside_and_offsets_advance(kafka_settings, processor, produce, store):
    mixed = b"\n".join([record(id="2"), b"{broken" + b"!" * 100_000, record(id="3")])
    produce(record(id="1"), b'{"wrong": "shape"}', None, b"\xff\xfe", mixed, record(id="4"))
    with faust_worker(processor, kafka_settings) as settle:
        settle()
    assert sorted(row.id for row in stored(store)) == ["1", "2", "3", "4"]
    assert len(dead_letters(store)) == 4
    assert len(dead_letters(store)[-1].payload) > 100_000
    copy = json.loads(read_topic(kafka_settings, kafka_settings.dead_letters_topic, 4)[-1])
    assert copy["origin"] == f"{kafka_settings.mentions_topic}:0:4 item 2"
    assert len(copy["payload"]) < 20_000


def test_mentions_without_ids_stay_apart_and_survive_a_replay(kafka_settings, processor, produce, store):
    produce(record(), record(), record() + b"\n" + record(), b"junk")
    for group in ("first", "replay"):
        with faust_worker(
            processor, replace(kafka_settings, consumer_group=kafka_settings.mentions_topic + group)
        ) as settle:
            settle()
    assert processor.metrics.registry.get_sample_value("moodwatch_worker_mentions_total") == 8
    assert (count(store), len(dead_letters(store))) == (4, 1)


def test_a_failed_batch_stops_the_worker_and_is_read_again(
    kafka_settings, processor, produce, store, monkeypatch
):
    def fail(*_):
        raise MemoryError

    produce(record(id="1"), record(id="2"))
    with monkeypatch.context() as patch:
        patch.setattr(processor, "process_records", fail)
        with pytest.raises(MemoryError), faust_worker(processor, kafka_settings) as settle:
            settle()
    produce(record(id="3"))
    with faust_worker(processor, kafka_settings) as settle:
        settle()
    assert count(store) == 3


def test_aborted_transactions_are_skipped_and_markers_are_not_lag(
    kafka_settings, processor, publisher, store
):
    with closing(KafkaProducer(bootstrap_servers=kafka_settings.broker, transactional_id="test")) as producer:
        producer.init_transactions()
        for mention_id in ("kept", "aborted", "also kept", "also aborted"):
            producer.begin_transaction()
            producer.send(kafka_settings.mentions_topic, record(id=mention_id), partition=0).get()
            producer.commit_transaction() if "kept" in mention_id else producer.abort_transaction()
    with faust_worker(processor, kafka_settings) as settle:
        settle()
    assert {row.id for row in stored(store)} == {"kept", "also kept"}


def test_records_lost_to_retention_are_counted_and_the_rest_go_on(kafka_settings, processor, produce, store):
    produce(record(), record())
    with faust_worker(processor, kafka_settings) as settle:
        settle()
    produce(*[record()] * 10)
    with closing(connect_admin(kafka_settings)) as admin:
        admin.delete_records({TopicPartition(kafka_settings.mentions_topic, 0): 9})
    with faust_worker(processor, kafka_settings) as settle:
        settle()
    assert processor.metrics.registry.get_sample_value("moodwatch_worker_expired_records_total") == 7
    assert count(store) == 5
