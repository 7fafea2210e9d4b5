import gzip
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.sources import file
from tests.support import wait_for

PATH = Path("reviews.csv")
OFTEN = {"type": "file", "path": str(PATH), "interval_seconds": 0.02}


def append(text):
    with PATH.open("a") as output:
        output.write(text)


def test_an_unchanged_or_merely_touched_file_publishes_nothing(ingest):
    PATH.write_text("text\ngood\ngood\n")
    assert ingest.once(str(PATH))
    assert ingest.once(str(PATH))
    PATH.write_text(PATH.read_text())
    assert ingest.once(str(PATH))

    assert len(ingest.published) == len({mention.id for mention in ingest.published}) == 2
    assert all(m.from_file and m.fetched_at is None and m.created_at is None for m in ingest.published)


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_file_that_grew_publishes_only_its_new_rows(ingest, pack):
    for content in (b"text\ngood\n", b"text\ngood\ngood\nbad\n"):
        PATH.write_bytes(pack(content))
        ingest.once(str(PATH))

    assert ingest.texts == ["bad", "good", "good"]
    assert len({mention.id for mention in ingest.published}) == 3


@pytest.mark.parametrize("rows", [["ccc"], ["ccc", "ddd"], ["ccc", "ddd", "eee"]])
def test_a_replaced_file_is_read_from_its_start_even_with_the_old_size_and_time(ingest, rows):
    PATH.write_text("text\naaa\nbbb\n")
    before = PATH.stat()
    ingest.once(str(PATH))
    PATH.write_text("text\n" + "".join(f"{row}\n" for row in rows))
    os.utime(PATH, ns=(before.st_atime_ns, before.st_mtime_ns))
    ingest.once(str(PATH))

    assert ingest.texts == ["aaa", "bbb", *rows]


def test_rows_go_out_in_pages_and_a_failure_resumes_after_the_last_one_delivered(ingest, monkeypatch):
    PATH.write_text("text\n" + "".join(f"row {n}\n" for n in range(4_500)))
    publish = ingest.publish

    def publish_one_page(mentions):
        publish(mentions)
        ingest.sink_error = OSError("no broker")

    with monkeypatch.context() as patch:
        patch.setattr(ingest, "publish", publish_one_page)
        assert not ingest.once(str(PATH))
    ingest.sink_error = None
    assert ingest.once(str(PATH))

    assert [len(batch) for batch in ingest.batches] == [2_000, 2_000, 500]
    assert len(set(ingest.texts)) == 4_500


def test_a_half_written_row_waits_for_its_end(ingest, monkeypatch):
    monkeypatch.setattr(file, "SETTLE_SECONDS", 3_600)
    PATH.write_text("text\nfirst\nnot ba")
    with ingest.running(OFTEN):
        wait_for(lambda: ingest.outcomes.get("empty"))
        append("d at all\nno line end")
        wait_for(lambda: len(ingest.published) == 2)
        monkeypatch.setattr(file, "SETTLE_SECONDS", 0)
        wait_for(lambda: len(ingest.published) == 3)

    assert ingest.texts == ["first", "no line end", "not bad at all"]


def test_a_file_that_disappears_is_a_failure_until_it_returns(ingest):
    PATH.write_text("text\nfirst\n")
    with ingest.running(OFTEN):
        wait_for(lambda: ingest.outcomes)
        PATH.unlink()
        wait_for(lambda: "cannot read reviews.csv" in (ingest.health.last_error or ""))
        PATH.write_text("text\nsecond\n")
        wait_for(lambda: ingest.texts == ["first", "second"])


def test_a_bad_row_is_set_aside_with_its_line_and_the_rest_go_on(ingest):
    PATH.write_text("text,rating,author\ngood,5,ann_1\nodd,9,bob_2\nbad,1,cy_3\n")

    assert not ingest.once(str(PATH))

    assert ingest.texts == ["bad", "good"]
    [letter] = ingest.dead_letters
    assert letter.origin.endswith("reviews.csv:3")
    assert "bob_2" not in repr(letter)


def test_the_table_takes_the_readers_options_and_since(ingest):
    PATH.write_text("said,date\nold,01/02/2026\nnew,01/03/2026\n")
    table = OFTEN | {"columns": {"text": "said"}, "date_order": "dmy", "subject": "Plantr"}
    ingest.once(table, since=datetime(2026, 2, 15, tzinfo=UTC))

    [mention] = ingest.published
    assert (mention.text, mention.subject, mention.created_at.month) == ("new", "Plantr", 3)
    assert ingest.health.subject == "Plantr"


def test_a_probe_says_what_is_wrong_with_the_file(ingest):
    PATH.write_text("text\ngood\nbad\n")
    assert ingest.probe(str(PATH)) == "read 2 rows"

    PATH.write_text("a,b\n1,2\n")
    with pytest.raises(MoodwatchError, match="text"):
        ingest.probe(str(PATH))
