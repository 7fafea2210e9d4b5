import json

import pytest

from moodwatch.errors import MoodwatchError
from tests.ingest.files.support import read, read_piped, utc


def dated(*times):
    return "".join(json.dumps({"text": "a", "date": time}) + "\n" for time in times)


def times_of(*times, **options):
    return [mention.created_at for mention in read("a.jsonl", dated(*times), **options)]


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-14T15:09:00Z",
        "2024-03-14 15:09",
        "2024-03-14T20:39:00.000+05:30",
        "2024-03-14 15:09:00 UTC",
        "2024-03-14 07:09:00 -0800",
        "2024-03-14 17:09 GMT+2",
        "2024/3/14 3:09 PM",
        "2024年3月14日 15:09",
        "14.03.2024, 15:09",
        "14/03/2024 16:09:00 +0100",
        "3/14/24 3:09 pm",
        "15:09 14/03/2024",
        "14-Mar-24 15:09",
        "March 14th, 2024 at 3:09 PM",
        "Thu Mar 14 15:09:00 +0000 2024",
        "Thu, 14 Mar 2024 11:09:00 EDT",
        "Thu Mar 14 2024 16:09:00 GMT+0100 (Central European Standard Time)",
        "20240314T150900Z",
        20240314150900,
        1710428940,
        1710428940.0,
        "1710428940000",
        "1,710,428,940",
        1710428940_000_000_000,
        45365.63125,
    ],
)
def test_usual_spellings(time):
    assert times_of(time) == [utc(2024, 3, 14, 15, 9)]


@pytest.mark.parametrize("time", ["2024-03-01", "20240301", "1 March 2024", "Mar 1, 2024 12:00 AM", 45352])
def test_a_day_alone_is_its_midnight(time):
    assert times_of(time) == [utc(2024, 3, 1)]


@pytest.mark.parametrize("time", ["", None, "NaT", "N/A"])
def test_a_row_may_be_undated(time):
    assert times_of(time) == [None]


@pytest.mark.parametrize(
    "time",
    [
        *("yesterday", "March 2024", "14 March", "10:30", "2024-02-30", "31/02/2024", "01 02 2024"),
        *("2024-03-14 10:00 IST", "0001-01-01T00:00:00+05:00", "1.71043E+12", 2024, 0, True, 1e400, [1]),
    ],
)
def test_what_is_no_full_date_is_a_bad_row(time):
    [letter] = read("a.jsonl", dated(time))
    assert letter.reason.startswith("date is ")


def test_a_later_row_settles_the_order_for_earlier_ones():
    assert times_of("01/02/2024", "13/02/2024")[0] == utc(2024, 2, 1)
    assert times_of("01/02/2024", "02/13/2024")[0] == utc(2024, 1, 2)


@pytest.mark.parametrize(
    "times",
    [["01/02/2024", "03/04/2024"], ["01.02.2024"], ["13/02/2024", "01/02/2024", "02/13/2024"], ["24/03/14"]],
)
def test_an_unsettled_order_names_the_flag(times):
    with pytest.raises(MoodwatchError, match=r"on line \d, .*--date-order"):
        times_of(*times)


def test_a_pipe_cannot_be_searched_for_the_order(monkeypatch):
    with pytest.raises(
        MoodwatchError, match="--date-order dmy for 2024-02-01 or --date-order mdy for 2024-01-02"
    ):
        read_piped(monkeypatch, dated("01/02/2024", "13/02/2024"))


def test_the_flag_settles_the_order_and_rows_against_it_are_bad():
    first, second, iso = read("a.jsonl", dated("01/02/2024", "13/02/2024", "2024-02-03"), date_order="mdy")
    assert (first.created_at, iso.created_at) == (utc(2024, 1, 2), utc(2024, 2, 3))
    assert "month first" in second.reason


def test_the_zone_applies_only_to_times_without_one():
    times = ["2024-01-10 12:00", "2024-07-10 12:00", "2024-07-10T12:00Z", 1720612800]
    assert [time.hour for time in times_of(*times, timezone="Europe/Paris")] == [11, 10, 12, 12]
    assert times_of(times[0], timezone="+05:30") == [utc(2024, 1, 10, 6, 30)]
    with pytest.raises(MoodwatchError, match="--timezone Mars is unknown"):
        times_of(times[0], timezone="Mars")


def test_a_date_column_is_joined_with_the_time_column():
    [mention] = read("a.csv", "text,Date,Time\na,14/03/2024,3:09 PM\n")
    assert mention.created_at == utc(2024, 3, 14, 15, 9)
