import logging
import sys
from pathlib import Path

import pytest

from moodwatch.ingest.files import progress, read_mentions


@pytest.fixture(autouse=True)
def _long_job(monkeypatch):
    monkeypatch.setattr(progress, "_BAR_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_LOG_INTERVAL_SECONDS", 0)
    Path("[a].txt").write_text("good\n" * 2500)


def test_a_log_gets_lines(caplog):
    with caplog.at_level(logging.INFO):
        assert len(list(read_mentions("[a].txt", progress=True))) == 2500
    assert caplog.messages == ["[a].txt: 1,000 rows read, 100%", "[a].txt: 2,000 rows read, 100%"]


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert len(list(read_mentions("[a].txt", progress=True))) == 2500
    output = capsys.readouterr()
    assert "[a].txt: 2,000 rows" in output.err
    assert not output.out


def test_a_few_rows_show_nothing_however_long_they_take(caplog):
    Path("few.txt").write_text("good\n" * 5)
    with caplog.at_level(logging.INFO):
        assert len(list(read_mentions("few.txt", progress=True))) == 5
    assert not caplog.messages
