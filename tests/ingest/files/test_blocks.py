import csv
import io
import json
import os
import sys
import threading
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files import read_mentions, reader, times, values
from tests.ingest.files.support import read, texts

# Mostly plain, so that some blocks take a column's shortcut and others do not.
CELLS = {
    "text": ["good", "bad", "très bien", "", " ", "NA"],
    "id": ["a-1", "b_2", "3", " 4 ", "NULL", "1.2E+17", ""],
    "created_at": [
        "2024-03-31T14:05:00Z",
        "2024-03-31 14:05",
        "2024-03-31",
        "1711893900",
        "31 Mar 2024",
        "x",
    ],
    "rating": ["1", "5", "4.0", "★★", "n/a", "many", ""],
    "version": ["4.10", " 4.1", "-", ""],
    "deleted": ["", "false", "true", "maybe"],
}
JSON_CELLS = {
    **CELLS,
    "text": [*CELLS["text"], None, 7, "half \ud83d", ["list"]],
    "id": [*CELLS["id"], None, 5, 6.0],
    "rating": [*CELLS["rating"], None, 1, 1.0, True],
    "version": [*CELLS["version"], None, 1, 1.0, True],
}
often = settings(
    derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)


def strategies(cells):
    return {name: st.sampled_from(choices) for name, choices in cells.items()}


def assert_same_in_any_blocks(monkeypatch, name, content):
    results = []
    for rows in (1, 3, 500):
        monkeypatch.setattr(reader, "_BLOCK_ROWS", rows)
        results.append(repr(read(name, content, timezone="Europe/Paris")))
    assert results[0] == results[1] == results[2]


@often
@given(st.lists(st.fixed_dictionaries(strategies(CELLS)), min_size=1, max_size=12))
def test_a_table_row_does_not_depend_on_its_neighbours(monkeypatch, rows):
    writer = csv.DictWriter(content := io.StringIO(), CELLS)
    writer.writeheader()
    writer.writerows(rows)
    assert_same_in_any_blocks(monkeypatch, "a.csv", content.getvalue())


@often
@given(st.lists(st.fixed_dictionaries({}, optional=strategies(JSON_CELLS)) | st.just(3), max_size=12))
def test_a_json_row_does_not_depend_on_its_neighbours(monkeypatch, rows):
    assert_same_in_any_blocks(monkeypatch, "a.jsonl", "\n".join(map(json.dumps, [{"text": "first"}, *rows])))


TIMES = times.Times("Europe/Paris", None, None)


@pytest.mark.parametrize(
    ("shortcut", "convert", "plain", "others"),
    [
        (values.plain_texts, values.to_text, ["a", " é\n", "NA", "😀"], ["\ud83d", 7, None]),
        (values.plain_ids, values.to_id, ["gp:AOq-_1", "007", "a/b="], [" a", "NA", "", "1.2E+17", "é", 7]),
        (
            TIMES.parse_all_iso,
            TIMES.parse,
            ["2024-03-31", "2024-03-31 02:30", "2024-03-31T14:05:00.5Z", "2024-03-31T14:05+05:30"],
            ["20240331", "1711031510", " 2024-03-31", "", None],
        ),
    ],
)
def test_a_shortcut_gives_what_each_cell_would_or_gives_up(shortcut, convert, plain, others):
    assert repr(shortcut(plain)) == repr(list(map(convert, plain)))
    for other in others:
        with pytest.raises((ValueError, TypeError)):
            shortcut([*plain, other])


def test_bad_rows_keep_their_lines_and_places_across_blocks():
    bad = {0, 499, 500, 777, 1199}
    lines = [f"row {number},{'many' if number in bad else 5}" for number in range(1200)]
    expected = [f"a.csv:{number + 2}" if number in bad else f"row {number}" for number in range(1200)]
    assert texts(read("a.csv", "\n".join(["text,rating", *lines]))) == expected


def test_the_rows_of_a_block_before_a_fault_of_the_file_are_still_given():
    Path("a.csv").write_text("text,date\none,2024-03-31\ntwo,01/02/2024\nthree,2024-03-31\n")
    rows = read_mentions("a.csv")
    assert next(rows).text == "one"
    with pytest.raises(MoodwatchError, match=r"on line 3.*ambiguous"):
        next(rows)


def test_dates_that_differ_in_order_are_searched_once_however_many_rows_are_refused(monkeypatch):
    searches, search = [], times._orders_that_fit
    monkeypatch.setattr(times, "_orders_that_fit", lambda cells: searches.append(1) or search(cells))
    days = ["01/02/2024"] * 20 + ["13/02/2024", "02/13/2024"]
    with pytest.raises(MoodwatchError, match="differ in order"):
        read("a.csv", "\n".join(["id,text,date", *(f"1.2E+18,good,{day}" for day in days)]))
    assert len(searches) == 1


def test_a_waiting_pipe_hands_over_an_unfinished_block_once(monkeypatch):
    source, sink = os.pipe()
    seen, all_arrived = [], threading.Event()

    def write():
        with os.fdopen(sink, "w") as pipe:
            print('{"text": "one"}\n{"text": "two"}\n{"text": "three"}', file=pipe, flush=True)
            all_arrived.wait(30)
            print('{"text": "four"}' if all_arrived.is_set() else '{"text": "too late"}', file=pipe)

    def take(rows):
        seen.extend(rows)
        if len(seen) == 3:
            all_arrived.set()

    threading.Thread(target=write).start()
    with os.fdopen(source) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        for row in read_mentions("-", on_wait=take):
            take([row])
    assert texts(seen) == ["one", "two", "three", "four"]


def test_long_rows_are_not_gathered_by_the_hundred():
    Path("a.jsonl").write_text(f"{json.dumps({'id': 'a', 'text': 'long ' * 100_000})}\n" * 200)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_mentions("a.jsonl")) == 200
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < Path("a.jsonl").stat().st_size / 4
