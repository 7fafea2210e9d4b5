import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from prometheus_client import CollectorRegistry, generate_latest

from moodwatch.cli import main
from moodwatch.mention import Mention
from moodwatch.store import writer
from moodwatch.stream.processor import Processor, Record
from moodwatch.web.metrics.mentions import MentionCollector
from tests.pipeline import BAD, GOOD, dead_letters, hour, metric, stored

LONG_ID = "1764532198765432109"


@pytest.fixture
def store(either_store):
    return either_store


@pytest.fixture
def send(store, scorer):
    def send(*records):
        values = [record if isinstance(record, bytes) else json.dumps(record).encode() for record in records]
        Processor(store, scorer).start_records(
            [Record(value, f"topic:0:{offset}", hour(1)) for offset, value in enumerate(values)]
        )()

    return send


@pytest.fixture
def run(store):
    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(main, ["dead-letters", "--store", store.location, *arguments], **options)
        assert result.exit_code == status, result.output
        return result.stdout

    return run


def listing(output):
    return [json.loads(line) for line in output.splitlines()]


def test_corrected_letters_go_in_once_with_their_ids_and_times(store, send, run):
    send({"text": BAD, "id": LONG_ID, "created_at": 1772323200, "rating": "one"}, b'{"text": "Fine"', b"junk")
    letters = listing(run())
    letters[0]["payload"] = json.loads(letters[0]["payload"]) | {"rating": 1}
    letters[1]["payload"] += "}"
    corrected = "\n".join(map(json.dumps, letters))
    assert run("replay", "-", input=corrected, status=1) == "2 replayed, 1 refused\n"
    assert run("replay", "-", input=corrected, status=1) == "0 replayed, 1 refused\n"
    assert sorted(row.text for row in stored(store)) == ["Fine", BAD]
    assert stored(store, id=LONG_ID)[0].mention().created_at == hour(0)
    assert [letter.payload for letter in dead_letters(store)] == ["junk"]


def test_a_mended_row_goes_in_as_its_file_would_have_had_it(store, run, tmp_path):
    (file := tmp_path / "a.csv").write_text(
        "id,text,date,time,rating,likes\n"
        "1.79E+18,Love it,01/03/2026,09:00,4/5,3\n"
        "1.79E+18,Hate it,01/03/2026,10:00,1 star,\n"
    )
    flags = [
        "--store",
        store.location,
        "--timezone",
        "Asia/Tokyo",
        "--date-order",
        "dmy",
        "--feature",
        "likes",
    ]
    assert CliRunner().invoke(main, ["import", str(file), *flags]).stdout == "0 added, 2 refused\n"
    # Under their one rounded id, the second row would replace the first.
    assert run("replay", status=1) == "0 replayed, 2 refused\n"

    letters = sorted(listing(run()), key=lambda letter: letter["origin"])
    for number, letter in enumerate(letters):
        letter["payload"] = json.loads(letter["payload"]) | {"id": str(number)}
    run("replay", "-", input="\n".join(map(json.dumps, letters)))
    first, second = (stored(store, id=id)[0].mention() for id in "01")
    assert (first.created_at, first.rating, first.features) == (hour(0), 4, {"likes": 3})
    assert (second.created_at, second.rating, second.features) == (hour(1), 1, None)


@pytest.mark.parametrize("replays_first", [True, False])
def test_a_row_without_an_id_counts_once_if_its_file_is_mended_too(store, run, tmp_path, replays_first):
    def load(rating):
        (file := tmp_path / "a.csv").write_text(f"text,rating\nSlow,{rating}\nSlow,{rating}\n")
        CliRunner().invoke(main, ["import", str(file), "--store", store.location])

    load("two")
    mended = run().replace('\\"two\\"', "2")
    if replays_first:
        assert run("replay", "-", input=mended) == "2 replayed, 0 refused\n"
    load(2)
    if not replays_first:
        assert run("replay", "-", input=mended, status=1) == "0 replayed, 2 refused\n"
    assert [row.text for row in stored(store)] == ["Slow", "Slow"]


def test_a_letter_stays_while_its_cause_does_and_goes_in_after(store, send, run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(writer, "MAX_STREAMS", 1)
        patch.setattr("moodwatch.admission.MAX_CLOCK_LEAD", timedelta(0))
        soon = (datetime.now(UTC) + timedelta(hours=2)).isoformat()
        send({"text": GOOD}, {"text": BAD, "id": LONG_ID, "subject": "b"}, {"text": BAD, "created_at": soon})
        before = run()
        assert json.loads(run("replay", "--json", status=1)) == {"replayed": 0, "refused": 2}
        assert run() == before
    assert run("replay") == "2 replayed, 0 refused\n"
    assert (len(stored(store)), stored(store, subject="b")[0].id, run()) == (3, LONG_ID, "")


def test_a_replay_does_not_bring_back_a_deleted_mention(store, send, run, scorer):
    send({"text": BAD, "id": "1", "rating": 9})
    (letter,) = listing(run())
    Processor(store, scorer).process([Mention(text="", id="1", deleted=True)])
    run("replay", status=1)
    run("replay", "-", input=json.dumps(letter | {"payload": {"text": BAD, "id": "1"}}))
    assert stored(store) == []


def test_clearing_follows_the_filter_asks_first_and_never_lowers_the_counter(store, send, run):
    send(b"junk", {"text": GOOD, "rating": 9}, b"100% junk")
    assert [letter["origin"] for letter in listing(run("list", "--origin", "0:2"))] == ["topic:0:2 item 1"]
    run("clear", input="n\n", status=1)
    assert run("clear", "--yes", "--reason", "%") == "0 cleared\n"
    assert run("--reason", "not valid json", "clear", "--yes") == "2 cleared\n"
    assert len(dead_letters(store)) == 1
    registry = CollectorRegistry()
    registry.register(MentionCollector(store))
    assert metric(generate_latest(registry).decode(), "moodwatch_dead_letters_total") == 3


def test_a_file_that_is_no_listing_is_refused(run):
    assert run("replay", "-", input='{"text": "a"}', status=1) == ""
