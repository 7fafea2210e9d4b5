import json
import tomllib

import msgspec
import pytest

from moodwatch.admission import refusal
from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files import FileOptions, read_mentions, read_rows
from moodwatch.mention import Mention
from tests.ingest.files.support import read, read_piped, texts, utc

PLAY_CONSOLE = (
    "Package Name,App Version Code,App Version Name,Reviewer Language,Device,Review Submit Date and Time,"
    "Review Submit Millis Since Epoch,Review Last Update Date and Time,Review Last Update Millis Since Epoch,"
    "Star Rating,Review Title,Review Text,Developer Reply Date and Time,Developer Reply Millis Since Epoch,"
    "Developer Reply Text,Review Link\n"
    "com.plantr,410,4.10,en,a52q,2024-03-01T10:15:00Z,1709288100250,2024-03-14T15:09:00Z,1.71043E+12,"
    "1,Broken,Cannot sign in,,,Sorry!,https://play.example/review-details?reviewId=ab-12&corpus=PUBLIC_REVIEWS\n"
    "com.plantr,,,de,a52q,2024-03-01T10:15:00Z,1709288100000,2024-03-01T10:15:00Z,1709288100000,5,,,,,,\n"
)


def read_one(row, **options):
    [result] = read("a.jsonl", json.dumps(row) + "\n", **options)
    return result


def test_play_console_export():
    written, stars_only = read("reviews.csv", PLAY_CONSOLE.encode("utf-16"))
    assert msgspec.structs.replace(written, url=None) == Mention(
        text="Broken\nCannot sign in",
        id="ab-12",
        subject="com.plantr",
        source="play",
        created_at=utc(2024, 3, 1, 10, 15, 0, 250_000),
        updated_at=utc(2024, 3, 14, 15, 9),
        rating=1,
        version="4.10",
        lang="en",
        from_file=True,
    )
    assert (stars_only.text, stars_only.rating, bool(stars_only.id)) == ("", 5, True)


def test_google_play_scraper_dump():
    row = {
        "reviewId": "r1",
        "userName": "someone",
        "content": "Slow",
        "score": 2,
        "reviewCreatedVersion": None,
    }
    row |= {"at": "2024-03-14 15:09:00", "replyContent": "Sorry", "appVersion": "4.10"}
    assert read_one(row) == Mention(
        text="Slow",
        id="r1",
        source="play",
        rating=2,
        version="4.10",
        created_at=utc(2024, 3, 14, 15, 9),
        from_file=True,
    )


def test_x_objects():
    edited = {"id": "22", "edit_history_tweet_ids": ["11", "22"], "text": "Dear team…", "source": "Web App"}
    edited["note_tweet"] = {"text": "Dear team, files &amp; notes are lost"}
    archived = {"tweet": {"id": 1.79e18, "id_str": "1790000000000000123", "full_text": "Nice"}}
    pages = [{"data": [edited], "includes": {"users": []}}, {"meta": {"result_count": 0}}, archived]
    mentions = read("a.jsonl", "\n".join(map(json.dumps, pages)))
    assert [(m.id, m.text, m.source, m.kind) for m in mentions] == [
        ("11", "Dear team, files & notes are lost", "x", "post"),
        ("1790000000000000123", "Nice", "x", "post"),
    ]


def test_names_are_matched_loosely():
    [mention] = read("a.csv", " Review Text ,STARS,App-Version,Date (UTC),App\nok,4,1.0,2024-03-14,Plantr\n")
    assert (mention.text, mention.rating, mention.version, mention.subject) == ("ok", 4, "1.0", "Plantr")
    assert mention.created_at == utc(2024, 3, 14)


def test_score_and_title_count_only_beside_a_review():
    post = read_one({"body": "hi", "score": 3, "title": "Thread"})
    review = read_one({"review": "hi", "rating": 3, "title": "Meh"})
    assert [(post.text, post.rating), (review.text, review.rating)] == [("hi", None), ("Meh\nhi", 3)]


def test_options_replace_columns():
    row = {
        "text": "no",
        "note": {"body": "yes"},
        "id": 1,
        "subject": "a",
        "source": "b",
        "kind": "t3",
        "Pts": 4,
    }
    table = 'subject="S"\nsource="T"\nkind="post"\ncolumns={text="note.body", rating="pts", id=""}'
    options = msgspec.convert(tomllib.loads(table), FileOptions)
    mention = read_one(row, **msgspec.structs.asdict(options))
    assert (mention.text, mention.subject, mention.source, mention.kind) == ("yes", "S", "T", "post")
    assert (mention.rating, len(mention.id)) == (4, 26)


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "text,when\na,\n"), ("a.jsonl", '{"text":"a","when":1}')]
)
def test_a_named_column_must_exist(name, content):
    with pytest.raises(
        MoodwatchError, match=r"no column 'wen' to read created_at from; it has 'text', 'when'"
    ):
        read(name, content, columns={"created_at": "wen"})
    with pytest.raises(MoodwatchError, match="--column colour= names no field"):
        read(name, content, columns={"colour": "when"})


@pytest.mark.parametrize("misspelt", ["biuld", "build.nmae"])
def test_a_misspelt_json_key_is_refused_before_any_row_and_a_rare_one_is_not(misspelt):
    content = '{"text":"a"}\n' * 200 + '{"text":"b","build":{"name":"4.10"}}\n'
    assert read("a.jsonl", content, columns={"version": "build.name"})[-1].version == "4.10"
    with pytest.raises(MoodwatchError, match=f"no column '{misspelt}'"):
        next(read_mentions("a.jsonl", FileOptions(columns={"version": misspelt})))


def test_a_misspelt_json_key_in_a_pipe_is_refused_at_its_end(monkeypatch):
    with pytest.raises(MoodwatchError, match="no column 'wen'"):
        read_piped(monkeypatch, '{"text":"a","when":1}\n', columns={"created_at": "wen"})


@pytest.mark.parametrize(
    ("cell", "rating"),
    [(4.0, 4), ("4,5", 4.5), ("4 stars", 4), ("4/5", 4), ("★★★★☆", 4), ("4E+00", 4), (9, 9), ("N/A", None)],
)
def test_ratings(cell, rating):
    assert repr(read_one({"text": "a", "rating": cell}).rating) == repr(rating)


@pytest.mark.parametrize(
    "cells",
    [
        {"rating": "8/10"},
        {"rating": True},
        {"kind": "story"},
        {"deleted": "?"},
        {"id": "1.79E+18"},
        {"features": "a"},
    ],
)
def test_a_bad_value_names_its_column(cells):
    assert read_one({"text": "a"} | cells).reason.startswith(f"{next(iter(cells))} is ")


def test_a_dead_letter_keeps_no_author_and_no_address():
    row = {
        "id": "7",
        "text": "call\n555-123-4567",
        "rating": "x" * 50 + " someone@example.com",
        "user": "someone",
    }
    letter = read_one(row)
    assert (letter.origin, letter.source, letter.id) == ("a.jsonl:1", "file", "7")
    assert json.loads(letter.payload)["text"] == "call\n[phone]"
    assert "someone" not in letter.payload + letter.reason
    assert read("a.csv", "user,text\nsomeone,a,b\n")[0].payload == ""


def test_deletions_need_an_id_but_no_text():
    deletion, without_id, kept = read("a.csv", "source,id,deleted\nx,1,TRUE\nx,,yes\nx,2,no\n")
    assert deletion == Mention(text="", id="1", source="x", deleted=True, from_file=True)
    assert (without_id.reason, kept.reason) == ("a deletion needs an id", "it has no text")


def test_features_are_json_in_a_table():
    [mention] = read("a.csv", 'text,features\na,"{""likes"": 3}"\n')
    assert mention.features == {"likes": 3.0}


def test_a_refused_row_is_reported_with_its_line():
    read("a.csv", "text,rating\na,5\nb,9\n")
    rows = read_mentions("a.csv", refuse=lambda mention: refusal(mention, utc(2030, 1, 1)))
    assert texts(rows) == ["a", "a.csv:3"]


def test_rows_for_training_keep_the_other_columns():
    read("a.csv", "review,label,stars\ngood,positive,5\nbad,negative,lots\n")
    (mention, columns), letter = read_rows("a.csv")
    assert (mention.text, mention.rating, columns["label"], letter.origin) == (
        "good",
        5,
        "positive",
        "a.csv:3",
    )
