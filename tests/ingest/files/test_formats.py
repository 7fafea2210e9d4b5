"""The same rows, saved in every way, are the same mentions with the same ids."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import datetime

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files import opening, read_mentions
from tests.ingest.files.support import read, read_piped, texts, utc

HEADER = ["text", "created_at", "rating", "version"]
ROWS = [
    ['Crashes, says "oops"; café 😡\nEvery time', "2024-03-01T10:15:00", 1, "4.10"],
    ["NA", "2024-03-14T23:05:09", 5, "4.9"],
    ["007", "2024-04-02T00:30:00", 3, None],
    ["", "2024-04-03T00:30:00", 2, "4.10"],
]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
JSON_LINES = "".join(json.dumps(row) + "\n" for row in OBJECTS)


def as_csv(above="", **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([HEADER, *ROWS])
    return above + file.getvalue()


def as_xlsx(**sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved(workbook)


def saved(workbook):
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def as_parquet(table):
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file)
    return file.getvalue()


def as_zip(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


TYPED_ROWS = [[text, datetime.fromisoformat(time), *rest] for text, time, *rest in ROWS]
PARQUET = as_parquet(
    pyarrow.Table.from_pylist(OBJECTS).set_column(
        1, "created_at", pyarrow.array([row[1] for row in TYPED_ROWS], pyarrow.timestamp("ns"))
    )
)
SAVED = {
    "plain.csv": as_csv(),
    "semicolons.csv": as_csv(delimiter=";"),
    "pipes.csv": as_csv(delimiter="|"),
    "tabs.tsv": as_csv(delimiter="\t"),
    "title.csv": as_csv("Reviews\nExported 2024, by app\n,,,\n\n") + ",,,\n\n",
    "hint.csv": as_csv("sep=;\n", delimiter=";", quoting=csv.QUOTE_ALL),
    "windows.csv": as_csv(lineterminator="\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "old-mac.csv": as_csv(lineterminator="\r"),
    "unicode.txt": as_csv(delimiter="\t").encode("utf-16"),
    "big-endian.csv": ("\ufeff" + as_csv()).encode("utf-16-be"),
    "rows.jsonl": JSON_LINES,
    "lines.json": JSON_LINES.encode("utf-8-sig"),
    "list.json": json.dumps(OBJECTS),
    "indented.json": json.dumps(OBJECTS, indent=2).encode("utf-16"),
    "wrapped.json": json.dumps({"message": "ok", "reviews": OBJECTS, "count": 4}, indent=1),
    "pages.jsonl": "".join(json.dumps({"message": "ok", "data": OBJECTS[i : i + 2]}) + "\n" for i in (0, 2)),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
    "book.xlsx": as_xlsx(Notes=[["Made for the team"]], Reviews=[["Feedback"], [], HEADER, *TYPED_ROWS, []]),
    "table.parquet": PARQUET,
    "table.parquet.gz": gzip.compress(PARQUET),
    "rows.csv.gz": gzip.compress(as_csv().encode()),
    "unpacked.csv.gz": as_csv(),
    "rows.jsonl.xz": lzma.compress(JSON_LINES.encode()),
    "rows.jsonl.bz2": bz2.compress(JSON_LINES.encode()),
    "rows.jsonl.zst": opening.zstd.compress(JSON_LINES.encode()),
    "download.zip": as_zip(**{"reviews.csv": as_csv(), "__MACOSX/._reviews.csv": "x"}),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_mentions(name, monkeypatch):
    mentions = read(name, SAVED[name])
    assert [[m.text, m.created_at, m.rating, m.version] for m in mentions] == [
        [text, utc(*time.timetuple()[:6]), *rest] for text, time, *rest in TYPED_ROWS
    ]
    assert all(mention.from_file for mention in mentions)
    assert mentions == read("reference.jsonl", JSON_LINES) == read_piped(monkeypatch, SAVED[name])


@pytest.mark.parametrize("name", ["windows.csv", "rows.jsonl", "indented.json", "wrapped.json", "jq.json"])
@pytest.mark.parametrize("chunk_bytes", [1, 2, 7])
def test_chunk_boundaries_change_nothing(name, chunk_bytes, monkeypatch):
    expected = read(name, SAVED[name])
    monkeypatch.setattr(opening, "_CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr("moodwatch.ingest.files.text._HEAD_CHARACTERS", 0)
    assert read(name, SAVED[name]) == expected


@pytest.mark.parametrize("first", ["Great, really", "[Update] still broken", "{sigh}", "app", "BZh no"])
def test_plain_lines_keep_every_line(first, monkeypatch):
    lines = [first, "review", '"quoted"', "one\u2028line"]
    content = "\r\n\r\n".join(lines)
    assert texts(read("notes.txt", content)) == texts(read_piped(monkeypatch, content)) == lines


def test_the_format_can_be_named():
    assert texts(read("a.csv", "text\nhello, you\n", format="lines")) == ["text", "hello, you"]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json", "a.txt"])
def test_an_empty_file_has_no_rows(name):
    assert read(name, "") == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text\nfine\ncafé\n".encode("cp1252"), "line 3 is not utf-8 text.*--encoding"),
        ("a.csv", "text\nfine\n".encode("utf-16-le"), "--encoding"),
        ("a.txt", "fine\n".encode("utf-16-be"), "--encoding"),
        ("a.csv", "text\nfine\n".encode("utf-32"), "--encoding"),
        ("a.csv.gz", gzip.compress(as_csv().encode())[:-12], "cut short"),
        ("a.zip", as_zip(a="1", b="2"), "2 files"),
        ("a.xlsx", b"text\n", "not a readable .xlsx"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "save it as .xlsx"),
        ("a.parquet", PARQUET[:-20], "not a readable Parquet"),
        ("a.xlsx", as_xlsx(A=[["text"], ["a"]], B=[["text"], ["b"]]), "--sheet: 'A', 'B'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_says_why(name, content, message):
    with pytest.raises(MoodwatchError, match=f"cannot read {name}: .*{message}"):
        read(name, content)


@pytest.mark.parametrize("path", ["missing.csv", "."])
def test_a_path_that_is_no_file_says_so(path):
    with pytest.raises(MoodwatchError, match="cannot read"):
        list(read_mentions(path))


def test_the_encoding_can_be_named():
    assert texts(read("a.csv", "text\ncafé\n".encode("cp1252"), encoding="cp1252")) == ["café"]
    with pytest.raises(MoodwatchError, match="--encoding rot13"):
        read("a.csv", "text\n", encoding="rot13")


def test_a_sheet_can_be_named():
    workbook = as_xlsx(A=[["text"], ["a"]], B=[["text"], ["b"]])
    assert texts(read("a.xlsx", workbook, sheet="B")) == ["b"]
    with pytest.raises(MoodwatchError, match="no sheet 'C'"):
        read("a.xlsx", workbook, sheet="C")


def test_spreadsheet_numbers_read_as_they_are_shown():
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    for row in [
        ["text", "id", "version"],
        [10, 7, 4.1],
        ["a", 1790000000000000123],
        ["b", 8, TYPED_ROWS[0][1]],
    ]:
        sheet.append(row)
    sheet["B2"].number_format, sheet["C2"].number_format = "000", "0.00"
    mention, rounded_id, dated_version = read("a.xlsx", saved(workbook))
    assert (mention.text, mention.id, mention.version) == ("10", "007", "4.10")
    assert (rounded_id.origin, dated_version.origin) == ("a.xlsx:3", "a.xlsx:4")
    assert "lost its last digits" in rounded_id.reason
    assert "turned it into a date" in dated_version.reason


def test_a_workbook_with_shared_strings_formulas_and_gaps():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"date_1904": True}) as workbook:
        hidden, sheet = workbook.add_worksheet(), workbook.add_worksheet()
        hidden.write_column("A1", ["text", "old"])
        sheet.activate()
        hidden.hide()
        sheet.write_row("B3", ["text", None, "date", "rating", "deleted"])
        sheet.write_rich_string("B4", "so ", workbook.add_format({"bold": True}), "slow", " 😡")
        sheet.write_datetime("D4", TYPED_ROWS[0][1], workbook.add_format({"num_format": "dd/mm/yyyy hh:mm"}))
        sheet.write_formula("E4", "=1+1", value=2)
        sheet.write_row("F4", [False, "a note beside the table"])
        sheet.write_formula("B9", '=LOWER("OK")', value="ok")
        sheet.write_formula("E9", "=1/0", value="#DIV/0!")
        sheet.write_string("B10", "a\r\n_x0041_")
    mention, letter, escaped = read("a.xlsx", file.getvalue())
    assert escaped.text == "a\n_x0041_"
    assert (mention.text, mention.rating, mention.deleted) == ("so slow 😡", 2, False)
    assert mention.created_at == utc(2024, 3, 1, 10, 15)
    assert (letter.origin, json.loads(letter.payload)) == (
        "a.xlsx:9",
        {"text": "ok", "rating": "#DIV/0!", "from_file": True},
    )


def test_a_text_that_a_script_saved_as_a_formula_is_still_a_text():
    assert texts(read("a.xlsx", as_xlsx(A=[["text"], ["=D love it"]]))) == ["=D love it"]


def test_parquet_types():
    table = pyarrow.table(
        {
            "text": [b"hello"],
            "id": [12.0],
            "rating": pyarrow.array([4.1], pyarrow.float32()),
            "created_at": pyarrow.array([1709288100_000000_123], pyarrow.timestamp("ns", "Asia/Tokyo")),
            "features": [{"likes": 3, "shares": None}],
        }
    )
    [mention] = read("a.parquet", as_parquet(table))
    assert (mention.text, mention.id, mention.rating, mention.features) == ("hello", "12", 4.1, {"likes": 3})
    assert mention.created_at == utc(2024, 3, 1, 10, 15)
