import asyncio
import json
import threading
from contextlib import ExitStack, closing

import pytest
from aiokafka import AIOKafkaProducer
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import MemberToRemove
from msgspec.structs import replace

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.kafka_publisher import KafkaPublisher
from moodwatch.ingest.kafka_topics import connect_admin, ensure_topics
from moodwatch.mention import Mention
from tests.pipeline import BAD, GOOD, dead_letters, stored, totals
from tests.stream.conftest import faust_worker
from tests.support import wait_for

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
        patch.setattr(processor, "start_records", fail)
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


def test_reading_can_start_in_the_middle_of_a_batch(kafka_settings, processor, publisher, store):
    options = {"bootstrap_servers": kafka_settings.broker, "linger_ms": 5_000, "batch_size": 1_000_000}
    with closing(KafkaProducer(**options, compression_type="lz4")) as producer:
        for number in range(1_000):
            producer.send(kafka_settings.mentions_topic, record(id=str(number)), partition=0)
        producer.flush()
    settings = replace(kafka_settings, consumer_group=kafka_settings.mentions_topic)
    with closing(KafkaConsumer(bootstrap_servers=settings.broker, group_id=settings.consumer_group)) as other:
        other.commit({TopicPartition(settings.mentions_topic, 0): OffsetAndMetadata(333, "", -1)})
    with faust_worker(processor, settings) as settle:
        settle()
    assert sorted(int(row.id) for row in stored(store)) == list(range(333, 1_000))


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


def test_a_scored_mention_is_delivered_before_its_record_is_committed(
    kafka_settings, processor, produce, store, monkeypatch
):
    settings = replace(kafka_settings, scored_topic=f"{kafka_settings.mentions_topic}.scored")
    produce(record(id="1", text=f"{BAD} me@example.com") + b"\n" + record(id="2", deleted=True))
    with monkeypatch.context() as patch:
        patch.setattr(KafkaPublisher, "publish_scored", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError), faust_worker(processor, settings) as settle:
            settle()
    assert count(store) == 1
    with faust_worker(processor, settings) as settle:
        settle()
    mention, deletion = sorted(map(json.loads, read_topic(settings, settings.scored_topic, 2)), key=len)[::-1]
    assert (mention["id"], mention["text"], mention["sentiment"]) == ("1", f"{BAD} [email]", "negative")
    assert deletion == {"source": "file", "id": "2", "deleted": True}


def test_the_scored_topic_cannot_feed_the_mentions_topic(kafka_settings):
    with pytest.raises(MoodwatchError, match="must all differ"):
        ensure_topics(replace(kafka_settings, scored_topic=kafka_settings.mentions_topic))


@pytest.mark.parametrize("compression", ["gzip", "lz4", "zstd", "snappy"])
def test_a_batch_that_unpacks_past_the_limit_is_set_aside_in_any_codec(
    kafka_settings, processor, publisher, store, monkeypatch, compression
):
    async def send():
        async with AIOKafkaProducer(
            bootstrap_servers=kafka_settings.broker, compression_type=compression
        ) as own:
            for value in (record(id="1"), record(id="2", padding=" " * 20_000), record(id="3")):
                await own.send_and_wait(kafka_settings.mentions_topic, value, partition=0)

    monkeypatch.setattr("moodwatch.stream.unpacking.MAX_BATCH_BYTES", 10_000)
    asyncio.run(send())
    with faust_worker(processor, kafka_settings) as settle:
        settle()
    assert {row.id for row in stored(store)} == {"1", "3"}
    (letter,) = dead_letters(store)
    assert "offsets 1 to 1 unpacks to over 10,000 bytes" in letter.reason


def test_a_batch_that_outlasts_a_rebalance_is_committed(
    kafka_settings, processor, produce, store, monkeypatch
):
    def process_slowly(records):
        calls.append(len(records))
        may_finish[len(calls) > 1].wait()
        return process(records)

    calls, may_finish, process = [], (threading.Event(), threading.Event()), processor.start_records
    monkeypatch.setattr(processor, "start_records", process_slowly)
    produce(record())
    group = f"moodwatch-{store.id}"
    with faust_worker(processor, kafka_settings) as settle, ExitStack() as afterwards:
        afterwards.callback(lambda: [event.set() for event in may_finish])
        wait_for(lambda: calls)
        with closing(connect_admin(kafka_settings)) as admin:
            members = lambda: {m["member_id"] for m in admin.describe_groups([group])[group]["members"]}  # noqa: E731
            evicted = members()
            admin.remove_group_members(group, [MemberToRemove(member_id=member) for member in evicted])
            wait_for(lambda: members() - evicted)
        # The record is read again and that batch never ends, so only the first can move the offset.
        may_finish[0].set()
        settle()
