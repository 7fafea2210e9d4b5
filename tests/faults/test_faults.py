"""Each fault strikes while work remains, and the store must end as an undisturbed run leaves it."""

import json
import os
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from sqlalchemy import select

from moodwatch.admission import MAX_TEXT_CHARACTERS
from moodwatch.mention import Mention
from moodwatch.scoring.bundle import SHIPPED_MODEL, TOKENIZER_FILE, Bundle
from moodwatch.store import models, schema
from moodwatch.stream.processor import Processor
from tests.faults.story import contents, count, damage, rows_published
from tests.pipeline import GOOD, dead_letters, stored
from tests.support import wait_for

pytestmark = pytest.mark.faults

STALL = {"stall_seconds": 5}


def whole_topic(settings, topic):
    with closing(KafkaConsumer(bootstrap_servers=settings.broker)) as consumer:
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        ends, records = consumer.end_offsets(partitions), []
        while len(records) < sum(ends.values()):
            records += [record for part in consumer.poll(1000, 5_000).values() for record in part]
    return records


def scored(rig):
    return [json.loads(record.value) for record in whole_topic(rig.settings, scored_topic(rig))]


def scored_topic(rig):
    return f"{rig.settings.mentions_topic}.scored"


def ingest(rig, **settings):
    config = rig.story.file.with_name("moodwatch.toml")
    config.write_text(f'[[sources]]\ntype = "file"\nname = "story"\npath = "{rig.story.file}"')
    return rig.start("ingest", "--config", config, **settings)


@pytest.mark.kafka
def test_a_killed_worker_loses_nothing_in_the_store_or_the_scored_topic(rig):
    rig.publish_story()
    worker = rig.start("worker", scored_topic=scored_topic(rig))
    for _ in range(2):
        rig.wait_for_a_random_moment()
        worker.kill()
        rig.assert_work_remains()
        rig.detector.catch_up()
        worker.start()
    rig.finish()
    rig.assert_unharmed()
    delivered = {(row["id"], row.get("text"), row.get("sentiment")) for row in scored(rig)}
    assert {(row.id, row.text, row.sentiment) for row in stored(rig.store)} <= delivered
    assert {(item.id, None, None) for item in rig.story.items if getattr(item, "deleted", False)} <= delivered


@pytest.mark.kafka
@pytest.mark.postgres
def test_a_killed_or_stopped_ingest_resumes(rig):
    role = ingest(rig)
    for is_killed in (True, False, True):
        rig.wait_for_a_random_moment(lambda: rows_published(rig.store, "story"))
        if is_killed:
            role.kill()
        else:
            status, seconds = role.terminate()
            assert (status, seconds < 10) == (0, True)
        assert rows_published(rig.store, "story") < len(rig.story.items)
        role.start()
    rig.pace(0)
    rig.wait_for(lambda: rows_published(rig.store, "story") == len(rig.story.items))
    rig.wait_for(lambda: role.metric("source_polls_total", outcome="success"))
    rig.start("worker", module="moodwatch")
    rig.finish()
    rig.assert_unharmed()


def test_the_comparison_notices_a_loss_and_a_double_count(rig, scorer):
    mentions = [item for item in rig.story.items if isinstance(item, Mention)]
    Processor(rig.store, scorer).process([item for item in rig.story.items if item is not mentions[-1]])
    with rig.store.writing() as connection:
        plantr = schema.streams.update().where(schema.streams.c.subject == "Plantr")
        connection.execute(plantr.values(negative=schema.streams.c.negative + 1))
    harm = damage(contents(rig.store), rig.story.contents)
    assert [harm[name] for name in ("lost", "counted twice", "wrong buckets", "incidents missed")] == [1] * 4


def test_a_killed_import_can_be_run_again(rig):
    role = rig.start("import", rig.story.file)
    for _ in range(2):
        rig.wait_for_a_random_moment()
        role.kill()
        rig.assert_work_remains()
        rig.detector.catch_up()
        role.start()
    rig.pace(0)
    # The story has bad rows.
    assert role.process.wait(180) == 1
    rig.assert_unharmed()


@pytest.mark.kafka
def test_sigterm_drains_and_exits_within_ten_seconds(rig):
    rig.publish_story()
    worker = rig.start("worker", scored_topic=scored_topic(rig))
    rig.wait_for_a_random_moment()
    status, seconds = worker.terminate()
    assert (status, seconds < 10) == (0, True)
    rig.assert_work_remains()
    worker.start()
    rig.finish()
    rig.assert_unharmed()
    # Drained: all that the first had stored was committed, so the second repeated none of it.
    assert not Counter(row["id"] for row in scored(rig)) - Counter(item.id for item in rig.story.items)


@pytest.mark.kafka
@pytest.mark.postgres
def test_workers_join_and_leave_and_share_one_busy_subject(rig):
    rig.publish_story()
    busy = {
        r.partition for r in whole_topic(rig.settings, rig.settings.mentions_topic) if b"Trailpost" in r.value
    }
    assert len(busy) > 8
    rig.pace(2)
    workers = [rig.start("worker"), rig.start("worker")]
    rig.wait_for(lambda: all(worker.metric("worker_mentions_total") for worker in workers))
    joining = rig.start("worker")
    rig.wait_for(lambda: joining.metric("worker_mentions_total"))
    rig.pace(0.15)
    assert workers[0].terminate()[0] == 0
    workers[1].kill()
    rig.assert_work_remains()
    rig.detector.catch_up()
    rig.finish()
    rig.assert_unharmed()


@pytest.mark.kafka
def test_a_broker_restart_shows_in_health_and_is_waited_out(rig, kafka):
    rig.pace(0.5)
    leaving, source, worker = rig.start("worker"), ingest(rig, **STALL), rig.start("worker", **STALL)
    rig.wait_for(lambda: worker.metric("worker_mentions_total"))
    with kafka.killed():
        rig.assert_work_remains()
        assert rows_published(rig.store, "story") < len(rig.story.items)
        assert leaving.terminate()[1] < 10
        rig.wait_for(lambda: "Kafka has not answered" in worker.health())
        assert worker.metric("worker_lag_seconds") > STALL["stall_seconds"]
        rig.wait_for(lambda: "none has been delivered" in source.health())
    rig.pace(0)
    rig.wait_for(lambda: rows_published(rig.store, "story") == len(rig.story.items))
    rig.finish()
    rig.wait_for(lambda: worker.health() == source.health() == "ok")
    rig.assert_unharmed()


@pytest.mark.kafka
@pytest.mark.postgres
def test_a_database_that_goes_down_is_waited_out(rig, postgres):
    rig.publish_story()
    worker = rig.start("worker")
    rig.wait_for_a_random_moment()
    rig.pace(1)
    rig.assert_work_remains()
    with postgres.stopped():
        rig.wait_for(lambda: "trying again" in worker.log.read_text())
        assert worker.request("/healthz").status_code == 503
    rig.finish()
    rig.assert_unharmed()


@pytest.mark.kafka
def test_a_full_disk_is_waited_out(rig):
    rig.publish_story()
    worker = rig.start("worker")
    rig.wait_for_a_random_moment()
    with worker.disk_full():
        rig.wait_for(lambda: "trying again" in worker.log.read_text())
        rig.assert_work_remains()
    rig.finish()
    rig.assert_unharmed()


@pytest.mark.kafka
def test_a_locked_store_pauses_consumption_in_flat_memory_and_fails_health(rig):
    rig.publisher.publish([item for item in rig.story.items[:50] if isinstance(item, Mention)])
    worker = rig.start("worker", module="moodwatch", **STALL)
    rig.wait_for(lambda: count(rig.store) and not rig.lag.measure())
    before = worker.megabytes()
    with closing(sqlite3.connect(rig.store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        # 300 MB: a tenth as it is, and the rest small enough on the wire for one fetch to hold it all.
        deletion = {"source": "padding", "id": "1", "deleted": True}
        for compression, padding, records in (
            ("lz4", " " * 500_000, 540),
            (None, os.urandom(250_000).hex(), 60),
        ):
            with closing(
                KafkaProducer(bootstrap_servers=rig.settings.broker, compression_type=compression)
            ) as p:
                value = json.dumps(deletion | {"padding": padding}).encode()
                for _ in range(records):
                    p.send(rig.settings.mentions_topic, value).get()
        rig.wait_for(lambda: "has stored none" in worker.health())
        assert rig.lag.measure() == 600
        assert worker.megabytes("VmHWM") - before < 100
    rig.publish_story()
    rig.finish()
    rig.wait_for(lambda: worker.health() == "ok")
    rig.assert_unharmed()


@pytest.mark.kafka
def test_an_exception_in_a_batch_ends_the_worker_and_the_batch_is_read_again(rig):
    rig.publish_story()
    worker = rig.start("worker")
    rig.wait_for_a_random_moment()
    rig.pace("raise")
    assert worker.process.wait(120) == 1
    assert "a fault in the middle of a batch" in worker.log.read_text()
    rig.assert_work_remains()
    rig.pace(0)
    worker.start()
    rig.finish()
    rig.assert_unharmed()


@pytest.mark.kafka
def test_a_model_swap_under_load(rig):
    shipped = Bundle.read(SHIPPED_MODEL)
    # Another version with the same scores, so that the counts can be compared.
    twin = Bundle.of(
        shipped.manifest, {**shipped.files, TOKENIZER_FILE: shipped.files[TOKENIZER_FILE] + b" "}
    )
    rig.publish_story()
    rig.start("worker")
    rig.wait_for_a_random_moment()
    with rig.store.writing() as connection:
        models.add_model(connection, twin.version, twin.contents(), "")
        models.promote(connection, twin.version)
    rig.assert_work_remains()
    rig.finish()

    def is_rescored():
        with rig.store.reading() as connection:
            return set(connection.scalars(select(schema.mentions.c.model).distinct())) == {twin.version}

    wait_for(is_rescored)
    rig.assert_unharmed()


@pytest.mark.kafka
def test_bad_records_among_the_work_are_set_aside_and_a_flood_is_counted(rig):
    bad = {
        None: "holds no mention",
        b"\xff\xfe": "not valid JSON",
        b'{"wrong": "shape"}': "no text field",
        b"[1]": "not a JSON object",
        json.dumps({"text": "a" * (MAX_TEXT_CHARACTERS + 1)}).encode(): "the limit is 100,000",
        json.dumps({"text": GOOD, "padding": " " * 11_000_000}).encode(): "10,485,760 bytes, the limit",
    }
    rig.publish_story()
    worker = rig.start("run")
    rig.wait_for_a_random_moment()
    rig.pace(0.5)
    options = {
        "bootstrap_servers": rig.settings.broker,
        "compression_type": "lz4",
        "max_request_size": 2**25,
    }
    with closing(KafkaProducer(**options)) as producer:
        for value in (*bad, b"flood\n" * 1_000):
            producer.send(rig.settings.mentions_topic, value, key=b"").get()
    rig.assert_work_remains()
    rig.finish()
    letters = [each for each in dead_letters(rig.store) if "rating is 9" not in each.reason]
    assert len(letters) == len(bad) + 1_000
    assert all(any(reason in letter.reason for letter in letters) for reason in bad.values())
    everything = len(letters) + rig.story.contents.dead_letters.total()
    assert worker.metric("dead_letters_total") == everything
    assert len(whole_topic(rig.settings, rig.settings.dead_letters_topic)) == everything
    assert worker.terminate()[0] == 0
    rig.assert_unharmed(more_dead_letters=letters)
