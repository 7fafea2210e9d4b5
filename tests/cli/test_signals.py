import json
import random
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner

from moodwatch.cli import main
from moodwatch.settings import Settings
from moodwatch.signals.monitor import Monitor
from moodwatch.store.incidents import find_incident
from tests.pipeline import BAD, GOOD
from tests.signals.histories import dated, outage, phase, publish, settle


def moodwatch(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def history_file(mentions):
    Path("history.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(mentions))
    return "history.jsonl"


def test_incidents_finds_what_an_import_left_and_a_monitor_still_pages_it(store):
    assert moodwatch("incidents").stdout == "No incidents.\n"
    publish(store, outage())
    assert "Incident 1 on Plantr (open): 7" in moodwatch("incidents").stdout
    assert json.loads(moodwatch("incidents", "--json", "--subject", "Other").stdout) == []
    with store.reading() as connection:
        assert find_incident(connection, 1).pages == 0
    settle(Monitor(store, Settings()), datetime.now(UTC))
    with store.reading() as connection:
        assert find_incident(connection, 1).pages == 1


def test_show_and_acknowledge(store):
    publish(store, outage())
    settle(Monitor(store, Settings()))
    assert moodwatch("incidents", "acknowledge", "1").exit_code == 0
    assert "(acknowledged)" in moodwatch("incidents", "show", "1").stdout
    assert json.loads(moodwatch("incidents", "show", "1", "--json").stdout)["evidence"]["examples"]


@pytest.mark.parametrize("command", ["show", "acknowledge"])
@pytest.mark.parametrize("number", ["7", "9" * 30])
def test_an_unknown_incident_is_an_error(store, command, number):
    result = moodwatch("incidents", command, number)
    assert result.exit_code == 1
    assert f"no incident {number}" in result.stderr


def test_a_missing_store_is_not_created():
    assert "there is no store" in moodwatch("incidents").stderr
    assert not Path("moodwatch.db").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "first_word"),
    [
        (["Plantr", "4.10"], 3, "worse"),
        (["Plantr"], 0, "better"),
        (["Plantr", "6"], 4, "too-few"),
        (["No"], 1, ""),
    ],
)
def test_release_exit_statuses(store, arguments, status, first_word):
    publish(store, outage() + phase(200, 0.1, version="5.0"))
    result = moodwatch("release", *arguments)
    assert (result.exit_code, result.stdout.partition(":")[0]) == (status, first_word)


def test_release_as_json(store):
    publish(store, outage())
    assert json.loads(moodwatch("release", "Plantr", "--json").stdout)["verdict"] == "worse"


def test_backtest_ignores_order_and_repeats_and_leaves_no_store():
    history = outage()
    in_order = json.loads(moodwatch("backtest", history_file(history), "--by", "stars", "--json").stdout)
    jumbled = history_file(random.Random(1).sample(history * 2, 2 * len(history)))
    assert json.loads(moodwatch("backtest", jumbled, "--by", "stars", "--json").stdout) == in_order
    (alert,) = in_order
    assert alert["subject"] == "Plantr"
    assert f"{history[-62].created_at:%FT%T}" < alert["started_at"] < alert["detected_at"]
    assert not Path("moodwatch.db").exists()


def test_backtest_lists_a_further_rise_with_its_own_times():
    file = history_file(dated(phase(1000, 0.1), phase(200, 0.4), phase(50, 1)))
    first, second = json.loads(moodwatch("backtest", file, "--by", "stars", "--json").stdout)
    assert (first["id"], first["rise"], second["id"], second["rise"]) == (1, 0, 1, 1)
    assert second["started_at"] > first["detected_at"]
    assert "Rose further" in moodwatch("backtest", file, "--by", "stars").stdout


def test_backtest_by_the_model_needs_no_stars():
    history = outage()
    for mention in history:
        mention.text, mention.rating = BAD if mention.rating == 1 else GOOD, None
    assert len(json.loads(moodwatch("backtest", history_file(history), "--json").stdout)) == 1
    assert "a date and a rating" in moodwatch("backtest", "history.jsonl", "--by", "stars").stderr


def test_backtest_plots():
    file = history_file(outage(subject="$\\broken{$") + dated(phase(5, 0)) + phase(1, 0, subject="Undated"))
    result = moodwatch("backtest", file, "--by", "stars", "--plot", "out.png")
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    assert "'Plantr' has too few mentions" in result.stderr
    assert moodwatch("backtest", file, "--plot", "out.doc").exit_code == 2


def test_backtest_reports_bad_rows_and_goes_on():
    with Path(history_file(outage())).open("a") as file:
        file.write("{broken\n")
    result = moodwatch("backtest", "history.jsonl", "--by", "stars")
    assert result.exit_code == 1
    assert "history.jsonl:1061" in result.stderr
    assert "Incident 1" in result.stdout
