import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from moodwatch import Scorer
from moodwatch.cli import main
from moodwatch.cli import score as score_module
from moodwatch.ingest.files import read_mentions

PRAISE, COMPLAINT = "I love this app, it is wonderful", "Terrible, it crashes all the time"


def score(*arguments, stdin=None):
    result = CliRunner().invoke(main, ["score", *arguments], input=stdin, catch_exceptions=False)
    return result, [json.loads(line) for line in result.stdout_bytes.splitlines()]


@contextmanager
def scoring_process(file):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "moodwatch", "score", file], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_each_row_gets_its_own_fields_and_score_in_order(monkeypatch):
    monkeypatch.setattr(score_module, "_BATCH_ROWS", 2)
    Path("a.csv").write_text(
        f'review,kind,stars,date,user\n"{PRAISE}",,9,2024-03-14,someone\n"{COMPLAINT}",post,,,\n,,3,,\n'
    )
    result, (first, second, empty) = score("a.csv")
    assert result.exit_code == 0
    expected = Scorer().score([PRAISE, COMPLAINT], ["review", "post"])
    assert [first["sentiment"], second["sentiment"]] == ["positive", "negative"]
    assert [first["negative"], second["negative"]] == pytest.approx([s.negative for s in expected], abs=1e-4)
    assert (first["text"], first["rating"], first["created_at"]) == (PRAISE, 9, "2024-03-14T00:00:00Z")
    assert (first["subject"], first["source"], first["kind"]) == ("default", "file", "review")
    assert not first.keys() & {"user", "from_file", "fetched_at", "words"}
    assert (empty["sentiment"], empty["negative"]) == ("unscored", None)


def test_the_output_reads_back_as_the_same_mentions():
    Path("a.csv").write_text('text,version,date,features\nNA,4.10,1710428940250,"{""n"": 1}"\nNA,,,\n')
    Path("scored.jsonl").write_bytes(score("a.csv")[0].stdout_bytes)
    assert list(read_mentions("scored.jsonl")) == list(read_mentions("a.csv"))


def test_flags_reach_the_reader():
    flags = "--subject Plantr --source shop --kind post --text-column avis --column created_at=jour"
    flags += " --date-order dmy --timezone Europe/Paris --encoding cp1252 --input-format csv"
    _, [row] = score("-", *flags.split(), stdin="avis;jour\ncafé;01/02/2024 12:00\n".encode("cp1252"))
    assert [row[field] for field in ("text", "subject", "source", "kind", "created_at")] == [
        *("café", "Plantr", "shop", "post", "2024-02-01T11:00:00Z")
    ]


@pytest.mark.parametrize("flags", [["--column", "rating"], ["--subject", " "]])
def test_a_malformed_flag_is_a_usage_error(flags):
    assert score("-", *flags, stdin="good")[0].exit_code == 2


def test_bad_rows_are_reported_and_the_rest_go_on():
    result, rows = score("-", stdin='{"text": "a"}\n{"text": "b", "rating": "lots"}\n{"text": "c"}\n')
    assert ([row["text"] for row in rows], result.exit_code) == (["a", "c"], 1)
    assert "stdin:2: rating is 'lots'" in result.stderr
    assert "1 row could not be read" in result.stderr


def test_rows_before_a_fatal_error_are_printed():
    Path("a.csv").write_text("text,date\na,2024-02-01\nb,01/02/2024\n")
    result, rows = score("a.csv")
    assert ([row["text"] for row in rows], result.exit_code) == (["a"], 1)
    assert "--date-order" in result.stderr


def test_explain_names_the_words_that_weighed_most():
    _, [row] = score("-", "--explain", stdin="this app is terrible")
    assert row["words"][0]["word"] == "terrible"
    assert row["words"][0]["weight"] < 0


@pytest.mark.parametrize(
    "lines", [["good", "bad"], ['{"text": "good"}', '{"text": "bad"}'], ["text\ngood", "bad"]]
)
def test_an_open_pipe_is_answered_line_by_line(lines):
    with ThreadPoolExecutor(1) as thread, scoring_process("-") as process:
        for line, text in zip(lines, ["good", "bad"], strict=True):
            process.stdin.write(f"{line}\n".encode())
            process.stdin.flush()
            assert json.loads(thread.submit(process.stdout.readline).result(timeout=90))["text"] == text


def test_a_closed_pipe_ends_it_quietly():
    Path("a.txt").write_text("good\n" * 5000)
    with scoring_process("a.txt") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(timeout=90), process.stderr.read()) == (0, b"")
