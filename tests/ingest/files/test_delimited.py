import pytest

from moodwatch.errors import MoodwatchError
from tests.ingest.files.support import read, texts


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('id,text\n1,"never closed\n2,fine\n3,"also, fine"\n', ["a.csv:2", "fine", "also, fine"]),
        ('id,text\n1,"two\nlines"\n2,"Best" app\n3,fine\n', ["two\nlines", "a.csv:4", "fine"]),
        ('id,text\n1,fine\n2,"cut sho', ["fine", "a.csv:3"]),
        ("id,text,lang\n1,slow, buggy,en\n2,fine,en\n3,short\n", ["a.csv:2", "fine", "short"]),
        ("text,stars\ngood,5\nTotal,5\n", ["good", "a.csv:3"]),
        ("text,stars,,\ngood,5\nbad,1,,,,\n", ["good", "bad"]),
        ('id, text\n1, "slow, buggy"\n', ["slow, buggy"]),
        (
            'text\nslow, buggy; bad\n"a, b"\n"Best" app\n\n""\n',
            ["slow, buggy; bad", "a, b", '"Best" app', ""],
        ),
        ('id\ttext\n1\t"Best" app\n2\t"oh\n3\ta 5"\n', ['"Best" app', '"oh', 'a 5"']),
        ("id,text\n1,a\n\ufeffid,text\n2,b\n", ["a", "b"]),
        ("text,n\n" + "x" * 200_000 + ",1\n", ["x" * 200_000]),
        ("Survey\n" + "A long question? " * 2000 + ",text\nyes,good\n", ["good"]),
    ],
    ids=range(12),
)
def test_untidy_rows_are_read_or_reported_by_line(content, expected):
    assert texts(read("a.csv", content)) == expected


def test_a_row_may_leave_out_its_empty_last_cells():
    rows = read("a.csv", "id,stars,text,version\n1,5,good,4.10\n2,1,bad\n3,4\nExported on Monday\n")
    assert texts(rows) == ["good", "bad", "", "a.csv:5"]
    assert [(row.rating, row.version) for row in rows[:3]] == [(5, "4.10"), (1, None), (4, None)]
    assert texts(read("a.tsv", "text\tstars\ngood\nbad\t1\n")) == ["good", "bad"]


@pytest.mark.parametrize("header", ["text", "Review", "Feedback"])
def test_a_text_of_a_one_column_table_is_never_taken_for_its_header(header):
    said = [
        "feedback,none",
        "Love it",
        "ok",
        "fine",
        "nice",
        "Good app, overall",
        "Thanks for the, comment",
        "slow, buggy",
    ]
    assert texts(read("a.csv", "\n".join([header, *said]))) == said


def test_a_comma_and_a_column_name_in_the_first_line_make_no_table():
    assert texts(read("a.txt", "Good app, overall\nbad\n")) == ["Good app, overall", "bad"]
    assert texts(read("a.txt", "review, label\nbad, 0\n")) == ["bad"]
    assert texts(read("a.csv", "Reviews\nid, text\n1, bad\n")) == ["bad"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("opinion,stars\nnice,5\n", "no text column among 'opinion', 'stars'.*--text-column"),
        ("kind,opinion\nreview,nice\n", "no text column among 'kind', 'opinion'"),
        ("nice app\nbad app\n", "--input-format lines"),
        ("\n" * 60 + "text\ngood\n", "no header near its start"),
        ("text,text\na,b\n", "two columns called 'text'"),
    ],
)
def test_a_table_without_one_text_column_is_refused(content, message):
    with pytest.raises(MoodwatchError, match=message):
        read("a.csv", content)


def test_only_an_export_loses_the_apostrophe_that_guards_a_formula():
    cells = ["'=1+1", "''-a", "'@you", "'tis", "'\tx"]
    rows = "".join(f"'-{number},file,positive,{cell}\n" for number, cell in enumerate(cells))
    exported = read("a.csv", "id,source,sentiment,text\n" + rows)
    assert texts(exported) == ["=1+1", "'-a", "@you", "'tis", "\tx"]
    assert exported[0].id == "-0"
    assert texts(read("a.csv", "id,source,label,text\n" + rows)) == cells
