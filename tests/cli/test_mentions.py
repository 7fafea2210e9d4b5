import csv
import io
import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from moodwatch.cli import main
from tests.pipeline import BAD, GOOD, dead_letters, stored
from tests.support import wait_for

REVIEWS = f"""text,rating,version,created_at
"{GOOD}",5,4.10,2026-03-01T10:00:00Z
"{BAD}",1,4.11,2026-03-02T10:00:00Z
100% ÉNORME,4,4.11,2026-03-03T10:00:00Z
good,5,,
good,5,,
"""


def moodwatch(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def texts(*filters):
    return [json.loads(line)["text"] for line in moodwatch("mentions", *filters).stdout.splitlines()]


@pytest.fixture
def imported():
    Path("reviews.csv").write_text(REVIEWS, encoding="utf-8")
    assert moodwatch("import", "reviews.csv", "--subject", "App").stdout == "5 added\n"


def test_importing_twice_adds_nothing_and_equal_rows_stay_two(imported):
    Path("reviews.csv").rename("renamed.csv")
    assert moodwatch("import", "renamed.csv", "--subject", "App").stdout == "0 added, 5 unchanged\n"
    assert texts() == ["100% ÉNORME", BAD, GOOD, "good", "good"]


def test_a_pipe_that_falls_quiet_has_its_rows_stored_and_each_counted_once(store):
    command = [sys.executable, "-m", "moodwatch", "import", "-", "--store", store.location]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for total in (700, 1400):
            print('{"text": "good"}\n' * 700, end="", file=process.stdin, flush=True)
            wait_for(lambda total=total: len(stored(store)) == total)
        assert process.communicate('{"text": "last"}\n')[0] == "1,401 added\n"


def test_a_row_that_was_written_after_the_import_began_is_not_from_the_future(monkeypatch):
    def write():
        # Opening waits for the reader.
        with Path("live.jsonl").open("w") as pipe:
            json.dump({"text": "good", "created_at": datetime.now(UTC).isoformat()}, pipe)

    monkeypatch.setattr("moodwatch.admission.MAX_CLOCK_LEAD", timedelta(0))
    os.mkfifo("live.jsonl")
    threading.Thread(target=write, daemon=True).start()
    assert moodwatch("import", "live.jsonl").stdout == "1 added\n"


def test_filters(imported):
    assert texts("--search", "CRASHES terrible") == texts("--sentiment", "negative") == [BAD]
    assert texts("--search", "énorme") == texts("--search", "%") == texts("--limit", "1") == ["100% ÉNORME"]
    assert texts("--version", "4.10") == texts("--until", "2026-03-02") == [GOOD]
    assert texts("--since", "2026-03-02", "--rating", "1") == [BAD]
    assert texts("--subject", "Other") == []


def test_a_bad_row_is_reported_with_its_line_while_the_rest_go_in(store):
    Path("reviews.csv").write_text("text,rating\nfine,5\nodd,11\ngreat,4\n")
    result = moodwatch("import", "reviews.csv", "--json")
    assert result.exit_code == 1
    assert "reviews.csv:3: rating is 11" in result.stderr
    assert (json.loads(result.stdout)["refused"], len(stored(store)), len(dead_letters(store))) == (1, 2, 1)
    assert json.loads(moodwatch("dead-letters").stdout)["origin"].endswith("reviews.csv:3")


@pytest.mark.parametrize("output_format", ["jsonl", "csv"])
def test_an_export_imports_back_whole_and_holds_no_formula(output_format):
    rows = [
        {"text": text, "features": {"votes": 2}} for text in ("=1+1", "'=2", "@user hi", 'a\nb, "c"', "007")
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    moodwatch("import", "in.jsonl")
    exported = moodwatch("mentions", "--format", output_format).stdout_bytes
    Path(f"out.{output_format}").write_bytes(exported)
    assert moodwatch("import", f"out.{output_format}").stdout == "0 added, 5 unchanged\n"
    if output_format == "csv":
        cells = [row["text"] for row in csv.DictReader(io.StringIO(exported.decode(), newline=""))]
        assert cells[:3] == ["'=1+1", "''=2", "'@user hi"]


def test_reading_a_store_that_does_not_exist_creates_none():
    result = moodwatch("mentions", "--store", "typo.db")
    assert result.exit_code == 1
    assert "no store at typo.db" in result.stderr
    assert not Path("typo.db").exists()
