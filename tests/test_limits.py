"""Each limit of docs/limits.md, from each way in, with the process's memory and CPU time capped."""

import gzip
import io
import json
import resource
import sys
import zipfile
from contextlib import closing

import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter
from kafka import KafkaProducer

from moodwatch.ingest.kafka_topics import ensure_topics
from tests.faults.roles import Role
from tests.pipeline import GOOD, MOODWATCH, dead_letters, stored
from tests.support import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

CAPS = {resource.RLIMIT_DATA: 1_500 * 2**20, resource.RLIMIT_CPU: 60, resource.RLIMIT_FSIZE: 200 * 2**20}
MAX_RESIDENT_MEGABYTES = 700
MEGABYTE = b"x" * 2**20


def line(**fields):
    return json.dumps({"text": GOOD} | fields).encode()


def nested(depth):
    return b'{"text": "a", "unknown": ' + b"[" * depth + b"]" * depth + b"}"


AT_THE_LIMIT = [
    line(id="text", text="a " * 50_000),
    line(id="i" * 2_000, subject="s" * 600, version="v" * 600, url="u" * 8_000),
    nested(100),
]
PAST_THE_LIMIT = {
    "text has 100,001 characters": line(text="a" * 100_001),
    "text has 2,000,000 characters": line(text="1 a@" * 500_000),
    "id has 2,001 characters": line(id="i" * 2_001),
    "subject has 601 characters": line(subject="s" * 601),
    "source has 601 characters": line(source="s" * 601),
    "version has 601 characters": line(version="v" * 601),
    "url has 8,001 characters": line(url="u" * 8_001),
    "features has": line(features={f"n{number}": 1 for number in range(5_000)}),
    "in the future": line(created_at="9999-01-01T00:00:00Z"),
    "nested too deeply": nested(1_000_000),
}
PAST_A_RECORDS_LIMIT = [
    ("10,485,760 bytes", line(padding=" " * 11_000_000)),
    ("50,000 mentions", b'{"text":""}\n' * 800_000),
    ("50,000 mentions", b"[" + b"{}," * 3_000_000 + b"{}]"),
    ("50,000 mentions", b"x\n" * 5_000_000),
]


@pytest.fixture
def capped(tmp_path, store):
    roles = []

    def start(*arguments):
        command = [*MOODWATCH, *arguments, "--store", store.location, "--device", "cpu"]
        # Threads reserve memory that they never touch, and a large host would start many.
        few_threads = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
        roles.append(role := Role(command, tmp_path / "log", few_threads).start())
        for name, cap in CAPS.items():
            resource.prlimit(role.process.pid, name, (cap, cap))
        return role

    yield start
    for role in roles:
        role.kill()
        print(role.log.read_text()[-3_000:])


def assert_set_aside(store, reasons):
    given = [letter.reason for letter in dead_letters(store)]
    assert len(given) == len(reasons), given
    assert [reason for reason in reasons if not any(reason in each for each in given)] == []


def test_http(capped, store):
    server = capped("serve")
    wait_for(lambda: server.health() == "ok")

    def post(body, **options):
        reply = server.request("/api/mentions", "POST", content=body, **options)
        return reply.status_code, reply.text

    too_many_subjects = b"\n".join(line(subject=str(number)) for number in range(1_001))
    for status, reason, body in [
        *((422, *case) for case in PAST_THE_LIMIT.items()),
        *((413, *case) for case in PAST_A_RECORDS_LIMIT),
        (422, "limit of 1,000 pairs", too_many_subjects),
    ]:
        given_status, text = post(body)
        assert (given_status, reason in text) == (status, True), text[:500]
    assert post(gzip.compress(MEGABYTE) * 5, headers={"Content-Encoding": "gzip"})[0] == 415
    assert (stored(store), dead_letters(store)) == ([], [])
    assert post(b"\n".join(AT_THE_LIMIT))[0] == 200
    assert server.megabytes("VmHWM") < MAX_RESIDENT_MEGABYTES


@pytest.mark.kafka
def test_kafka(capped, store, kafka_settings):
    ensure_topics(kafka_settings)
    topic = kafka_settings.mentions_topic
    options = {
        "bootstrap_servers": kafka_settings.broker,
        "compression_type": "lz4",
        "max_request_size": 2**30,
    }
    with closing(KafkaProducer(**options, batch_size=2**27, linger_ms=20_000)) as producer:
        for value in [*PAST_THE_LIMIT.values(), *(body for _, body in PAST_A_RECORDS_LIMIT)]:
            producer.send(topic, value, partition=0)
            producer.flush()
        # Half a megabyte on the wire.
        for _ in range(100):
            producer.send(topic, MEGABYTE, partition=0)
        producer.flush()
        producer.send(topic, line(), partition=0, timestamp_ms=2**62)
        producer.flush()
        sent = producer.send(topic, b"\n".join(AT_THE_LIMIT), partition=0)
        producer.flush()
        sent.get()
    worker = capped("worker")
    wait_for(lambda: len(stored(store)) == len(AT_THE_LIMIT) or not worker.is_running, 180)
    reasons = [
        *PAST_THE_LIMIT,
        *(reason for reason, _ in PAST_A_RECORDS_LIMIT),
        "unpacks to over",
        "in the future",
    ]
    wait_for(lambda: len(dead_letters(store)) >= len(reasons) or not worker.is_running)
    assert_set_aside(store, reasons)
    assert worker.megabytes("VmHWM") < MAX_RESIDENT_MEGABYTES


def test_the_rows_of_a_file(capped, store, tmp_path):
    subjects = (line(subject=str(number)) for number in range(999))
    (tmp_path / "rows.jsonl").write_bytes(b"\n".join([*AT_THE_LIMIT, *PAST_THE_LIMIT.values(), *subjects]))
    assert capped("import", "rows.jsonl").process.wait(180) == 1
    assert len(stored(store)) == len(AT_THE_LIMIT) + 998
    assert_set_aside(
        store, [*PAST_THE_LIMIT.keys() - {"nested too deeply"}, "too many digits or levels", "1,000 pairs"]
    )


def archive(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, chunks in members.items():
            with file.open(name, "w") as member:
                member.writelines(chunks)
    return packed.getvalue()


def workbook(*sheet_chunks):
    with xlsxwriter.Workbook(usual := io.BytesIO()) as book:
        book.add_worksheet().write(0, 0, "text")
    with zipfile.ZipFile(usual) as file:
        members = {name: [file.read(name)] for name in file.namelist()}
    before, row, after = members["xl/worksheets/sheet1.xml"][0].partition(b"</row>")
    return archive(members | {"xl/worksheets/sheet1.xml": [before, *sheet_chunks, row, after]})


def parquet():
    table = pyarrow.table({"text": [MEGABYTE.decode()] * 140})
    pyarrow.parquet.write_table(table, packed := io.BytesIO(), compression="zstd", use_dictionary=False)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        pytest.param(lambda: gzip.compress(MEGABYTE) * 5_000, "16,000,000 characters", id="one endless line"),
        pytest.param(lambda: gzip.compress(b" " * 2**20 + b"\n") * 5_000, "unpacks to over", id="gzip"),
        pytest.param(
            lambda: gzip.compress(b"PK\x03\x04") + gzip.compress(MEGABYTE) * 5_000,
            "unpacks to over",
            id="zip in gzip",
        ),
        pytest.param(lambda: archive({"a.csv": [MEGABYTE] * 140}), "unpacks to over", id="zip"),
        pytest.param(lambda: workbook(*[MEGABYTE] * 140), "unpacks to over", id="workbook"),
        pytest.param(lambda: workbook(b"<c/>" * 20_000_000), "1,500,000 elements", id="one endless row"),
        pytest.param(parquet, "unpacks to over", id="parquet"),
    ],
)
def test_a_file_that_unpacks_out_of_all_proportion(capped, tmp_path, make, message):
    (tmp_path / "packed").write_bytes(make())
    role = capped("import", "packed")
    assert role.process.wait(180) == 1
    assert message in role.log.read_text()
    assert "Traceback" not in role.log.read_text()
