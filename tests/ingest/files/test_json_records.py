import json

import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files import json_records, text
from tests.ingest.files.support import read, texts


def test_bad_lines_are_reported_and_the_rest_go_on():
    lines = [
        '{"text": "cut',
        '{"rating": 5}',
        "",
        '{"text": "a"}',
        "[1]",
        '{"text": {}}',
        "[" * 9999,
        '{"text": 7}',
    ]
    rows = read("a.jsonl", "\n".join(lines))
    assert texts(rows) == ["a.jsonl:1", "a.jsonl:2", "a", "a.jsonl:5", "a.jsonl:6", "a.jsonl:7", "7"]


@pytest.mark.parametrize(("name", "template"), [("a.jsonl", "%s\n"), ("a.json", "[%s]")])
def test_what_scripts_really_write(name, template):
    [mention] = read(
        name, template % r'{"text": "cut \ud83d", "rating": NaN, "version": 4.10, "id": 1790000000000000123}'
    )
    assert (mention.text, mention.rating, mention.version, mention.id) == (
        "cut ?",
        None,
        "4.10",
        "1790000000000000123",
    )


@pytest.mark.parametrize("count", [3, 250])
def test_a_row_of_a_document_is_reported_with_its_line(count):
    rows = ",\n".join(['{"text": "a"}'] * count + ['{"text": "b", "rating": "lots"}'])
    assert texts(read("a.json", '{"data": [\n' + rows + "]}")) == ["a"] * count + [f"a.json:{count + 2}"]


def test_a_list_of_strings_is_a_list_of_texts():
    assert texts(read("a.json", '["good", "bad"]')) == ["good", "bad"]


@pytest.mark.parametrize("indent", [None, 1])
def test_a_row_with_a_list_of_its_own_is_not_a_wrapper(indent):
    row = {"items": [{"sku": 1}], "comment": "late"}
    assert texts(read("a.json", json.dumps(row, indent=indent) + "\n")) == ["late"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"text": "a"},\n{"text": "b"}', "cut short at line 2"),
        ('[{"text": "a"},\n{"text": b}]', "on line 2, it is not valid JSON"),
        ('{"opinion": "a"}\n' * 3, "no text column among 'opinion'.*--text-column"),
        ('{"opinion": "a"}\n' * 300, "no text column among 'opinion'.*--text-column"),
    ],
    ids=range(4),
)
def test_an_unreadable_document_says_why(content, message):
    with pytest.raises(MoodwatchError, match=message):
        read("a.json", content)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_an_endless_row_is_refused(name, monkeypatch):
    for module in (text, json_records):
        monkeypatch.setattr(module, "MAX_ROW_CHARACTERS", 1000)
    with pytest.raises(MoodwatchError, match="1,000 characters"):
        read(name, '{"text": "' + "a" * 2_000_000)
