from moodwatch.ingest.files import identity
from tests.ingest.files.support import read


def ids(name, content, **options):
    return [mention.id for mention in read(name, content, **options)]


def test_ids_never_change():
    """A new hash would double every mention of a file that is imported again."""
    assert ids("a.csv", "text,date,stars\ngood,2024-03-14,5\n") == ["cdedfda66f470c379e496c3b-1"]


def test_identical_rows_stay_apart_whatever_their_file_or_line():
    first = ids("a.txt", "good\nbad\ngood\n")
    assert len(set(first)) == 3
    assert set(first) < set(ids("b.txt", "new\ngood\ngood\nbad\n"))


def test_spelling_plays_no_part():
    one = ids("a.jsonl", '{"text": "caf\\u00e9 a\\r\\nb", "date": 1710428940250, "rating": 4}')
    assert one == ids("a.csv", 'stars;date;text\n4,0;14.03.2024 15:09;"cafe\u0301\u00a0a\nb "\n')


def test_each_of_the_five_values_plays_a_part():
    rows = ["a,s,f,2024-03-14,1", "b,s,f,2024-03-14,1", "a,t,f,2024-03-14,1"]
    rows += ["a,s,g,2024-03-14,1", "a,s,f,2024-03-15,1", "a,s,f,2024-03-14,2"]
    assert all(
        id.endswith("-1") for id in ids("a.csv", "\n".join(["text,subject,source,date,rating", *rows]))
    )


def test_counts_survive_the_move_to_disk(monkeypatch):
    content = "".join(f"text {number % 37}\n" for number in range(500))
    in_memory = ids("a.txt", content)
    monkeypatch.setattr(identity, "_MAX_COUNTS_IN_MEMORY", 10)
    assert ids("a.txt", content) == in_memory
    assert len(set(in_memory)) == 500
