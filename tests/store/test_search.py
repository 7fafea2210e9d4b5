import random
import threading
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from numpy import ones
from sqlalchemy import select

from moodwatch import Score
from moodwatch.mention import Mention, to_microseconds
from moodwatch.signals.activity import Activity
from moodwatch.signals.topics import Topics
from moodwatch.store import search_index
from moodwatch.store.corrections import correct
from moodwatch.store.history import version_counts
from moodwatch.store.loaded_index import LoadedIndex
from moodwatch.store.matching import load_mentions, match, scan_for
from moodwatch.store.retention import expire_texts
from moodwatch.store.revision import COLUMNS, Revision
from moodwatch.store.scan import Scan
from moodwatch.store.schema import mentions
from moodwatch.store.search import Search, find_mentions
from moodwatch.store.search_blocks import BLOCK_MENTIONS
from moodwatch.store.search_index import build_block, missing_blocks
from moodwatch.store.search_terms import SearchError, split_words
from moodwatch.store.search_words import (
    keep_with_common_words,
    keep_with_words,
    pack_common_words,
    pack_words,
    with_words,
)
from moodwatch.store.writer import write_batch
from moodwatch.web.indexer import keep_indexed
from tests.pipeline import hour
from tests.store.support import complaint, holds, revision_of, save
from tests.support import wait_for

TOPICS = Topics({})
WORDS = ["Crashes", "no ads", "login", "100%", "ÉNORME", "Straße", "😡", "很好用", "fine", "a_b", "the"]
SCORES = [
    Score("negative", 0.9, 0.05, 0.05, bug_report=True),
    Score("negative", 0.45, 0.3, 0.25),
    Score("neutral", 0.2, 0.55, 0.25, feature_request=True),
    Score("positive", 0.1, 0.1, 0.8),
    Score("unscored", None, None, None),
]
SEARCHES = [
    Search(),
    *(Search(words=words) for words in ("crash", "%", "_", "énorme STRASSE", "好", "😡 e", "absent")),
    *(
        Search(words=words)
        for words in (
            "c r",
            "ß",
            "rash gin",
            "the ine",
            "the fine login",
            "e\0",
            "the login a_b 100% ads e",
            "e" * 60_000,
        )
    ),
    Search(version=""),
    Search(words="fine", version="1.1", rating=5, subject="a", since=hour(38)),
    Search(subject="b", source="x", sentiment="negative"),
    Search(subject="nobody"),
    Search(topic="crashes", words="the"),
    Search(topic="ads"),
    Search(version="1.1", rating=5),
    Search(bug_report=True, since=hour(20)),
    Search(feature_request=True, until=hour(20)),
    *(Search(queue=queue) for queue in ("uncertain", "disagreeing", "corrected")),
]


def fill(store, count, first=0):
    chance = random.Random(first)
    revisions = [
        revision_of(
            Mention(
                text=" ".join(chance.sample(WORDS, chance.randrange(4))),
                id=str(number),
                subject=chance.choice("ab"),
                source="x" if number < 100 else chance.choice("xy"),
                created_at=chance.choice([None, *map(hour, range(40))]),
                rating=chance.choice([None, 1, 3, 4.5, 5]),
                version=chance.choice([None, "1.0", "1.1"]),
            ),
            chance.choice(SCORES),
            "test",
        )
        for number in range(first, first + count)
    ]
    with store.writing() as connection:
        write_batch(connection, revisions)


def index(store, topics=TOPICS):
    for block in missing_blocks(store, topics):
        build_block(store, block, topics)


def found(store, search, topics=TOPICS):
    with store.reading() as connection:
        return list(find_mentions(connection, search, topics))


def is_wanted(row, search):
    """The rules once more, one mention at a time."""
    fields = ("subject", "source", "sentiment", "version", "rating", "bug_report", "feature_request")
    is_open = row.correction is None and row.predicted != "unscored" and row.text
    queues = {
        None: True,
        "uncertain": is_open and getattr(row, row.predicted) < 0.6,
        "disagreeing": is_open
        and (row.predicted, row.rating) in {("negative", 5), ("negative", 4.5), ("positive", 1)},
        "corrected": row.correction,
    }
    return (
        all(getattr(search, field) in (None, getattr(row, field)) for field in fields)
        and all(word in row.text.casefold() for word in (search.words or "").casefold().split())
        and (not search.topic or search.topic in TOPICS.of(row.text))
        and (not search.since or (row.revised_at or 0) >= to_microseconds(search.since))
        and (not search.until or 0 < (row.revised_at or 0) < to_microseconds(search.until))
        and queues[search.queue]
    )


def assert_exact(store, loaded):
    with store.reading() as connection:
        rows = [Revision(*row) for row in connection.execute(select(*COLUMNS).order_by(mentions.c.number))]
    for search in SEARCHES:
        expected = [row for row in rows if is_wanted(row, search)]
        if search.queue == "uncertain":
            expected.sort(key=lambda row: getattr(row, row.predicted))
        else:
            expected.sort(key=lambda row: -(row.revised_at or 0))
        assert found(store, search) == expected, search
        with store.reading() as connection:
            numbers = match(scan_for(connection, search, TOPICS, loaded), search).numbers
            assert list(load_mentions(connection, numbers)) == expected, search


def test_results_are_exact_with_none_all_or_some_of_the_index(store):
    fill(store, 3 * BLOCK_MENTIONS + 100)
    loaded = LoadedIndex()
    assert_exact(store, loaded)
    index(store)
    assert missing_blocks(store, TOPICS) == []
    assert_exact(store, loaded)
    with store.writing() as connection:
        correct(connection, Search(id="3000"), "neutral")
    assert missing_blocks(store, TOPICS) == [1]
    assert_exact(store, loaded)
    index(store)
    assert [row.id for row in found(store, Search(queue="corrected"))] == ["3000"]


def test_a_loaded_index_takes_in_changed_blocks_and_more_names_than_a_byte_holds(store):
    loaded = LoadedIndex()

    def total(**filters):
        index(store)
        with store.reading() as connection:
            return match(Scan(connection, loaded=loaded), Search(**filters)).total

    save(store, *(complaint(number, version="1") for number in range(2 * BLOCK_MENTIONS)))
    assert total(version="1") == 2 * BLOCK_MENTIONS
    save(store, *(complaint(number, version=f"2.{number}", updated_at=hour(1)) for number in range(300)))
    assert total(version="1") == 2 * BLOCK_MENTIONS - 300
    assert [total(version=version) for version in ("2.0", "2.256", "2.299", "3")] == [1, 1, 1, 0]


def test_the_index_counts_versions_as_the_table_does(store):
    fill(store, BLOCK_MENTIONS + 100)
    index(store)
    with store.reading() as connection:
        from_index = sorted(Activity(Scan(connection), "a").version_counts())
        assert from_index == sorted(version_counts(connection, "a")) != []


def test_an_edit_is_found_by_its_new_words_only(store):
    save(store, *map(complaint, range(BLOCK_MENTIONS + 1)), complaint("edited", "first draft"))
    save(store, *(complaint(f"more {number}") for number in range(BLOCK_MENTIONS)))
    index(store)
    save(store, complaint("edited", "second thoughts", updated_at=hour(1)))
    assert found(store, Search(words="draft")) == []
    assert [row.id for row in found(store, Search(words="thoughts"))] == ["edited"]


def test_fetching_a_mention_again_keeps_its_block(store):
    save(store, *(complaint(number, fetched_at=hour(1)) for number in range(BLOCK_MENTIONS + 1)))
    index(store)
    save(store, complaint(5, fetched_at=hour(2)))
    assert missing_blocks(store, TOPICS) == []


@pytest.mark.parametrize("how", ["deleted", "expired"])
def test_a_text_that_goes_leaves_the_index_at_once(store, how):
    secret = complaint("secret", "ZANZIBAR", created_at=hour(-500))
    save(store, secret, *map(complaint, range(BLOCK_MENTIONS)))
    index(store)
    # Only the index has the text in lower case.
    assert holds(store, "zanzibar")
    if how == "deleted":
        save(store, replace(secret, deleted=True))
    else:
        expire_texts(store, timedelta(days=7), hour(0), threading.Event())
    store.close()
    assert not holds(store, "zanzibar")


def test_a_number_that_is_given_out_again_is_still_found(store):
    save(store, *map(complaint, range(BLOCK_MENTIONS + 5)))
    deletions = [complaint(number, deleted=True) for number in range(BLOCK_MENTIONS - 10, BLOCK_MENTIONS + 5)]
    # The block is built with its last slots empty, and then everything after it goes.
    save(store, *deletions[:9])
    index(store)
    save(store, *deletions[9:])
    save(store, complaint("new", "newcomer"))
    assert [row.id for row in found(store, Search(words="newcomer"))] == ["new"]


def test_a_block_that_changes_while_it_is_built_is_not_stored(store, monkeypatch):
    save(store, complaint("secret", "zanzibar"), *map(complaint, range(BLOCK_MENTIONS)))

    def deleting_meanwhile(*arguments):
        save(store, complaint("secret", deleted=True))
        return pack_words(*arguments)

    monkeypatch.setattr(search_index, "pack_words", deleting_meanwhile)
    build_block(store, 0, TOPICS)
    assert missing_blocks(store, TOPICS) == [0]


def test_a_block_without_mentions_is_searched_like_any_other(store):
    save(store, *map(complaint, range(BLOCK_MENTIONS + 1)))
    save(store, *(complaint(number, deleted=True) for number in range(BLOCK_MENTIONS - 1)))
    index(store)
    assert missing_blocks(store, TOPICS) == []
    assert len(found(store, Search(words="complaint", subject="default"))) == 2


def test_changed_topics_apply_at_once_to_what_is_indexed(store):
    fill(store, BLOCK_MENTIONS + 1)
    index(store)
    changed = Topics({"crashes": ["fine"]})
    for _ in ("scanned", "indexed"):
        assert found(store, Search(topic="crashes"), changed) == found(store, Search(words="fine"))
        index(store, changed)
    assert missing_blocks(store, TOPICS) == missing_blocks(store, changed) == []


def test_pages_meet_without_gap_or_overlap_while_mentions_arrive(store):
    fill(store, 300)
    everything, seen, after = found(store, Search()), [], None
    while not seen or after:
        with store.reading() as connection:
            page = match(Scan(connection), Search(limit=70), after)
            seen += load_mentions(connection, page.numbers)
        after = page.more_after
        save(store, complaint(f"late {len(seen)}", created_at=hour(100)))
    assert seen == everything


def test_the_indexer_catches_up_in_the_background(store):
    fill(store, 2 * BLOCK_MENTIONS)
    stop = threading.Event()
    (indexer := threading.Thread(target=keep_indexed, args=(store, TOPICS, stop))).start()
    try:
        wait_for(lambda: not missing_blocks(store, TOPICS))
    finally:
        stop.set()
        indexer.join()


def test_a_whole_review_finds_itself(store):
    review = " ".join(f"word{number}" for number in range(900))
    save(store, complaint("long", review), *map(complaint, range(BLOCK_MENTIONS)))
    for _ in ("scanned", "indexed"):
        assert [row.id for row in found(store, Search(words=review))] == ["long"]
        index(store)


def test_a_bad_search_says_what_would_work(store):
    with pytest.raises(SearchError, match="use one of crashes, login"):
        found(store, Search(topic="weather"))
    with pytest.raises(SearchError, match="at most 900"):
        found(store, Search(words=" ".join(map(str, range(901)))))


_TEXT = st.text(st.sampled_from("aAb ßs\n\0é😡\u3000İ"), max_size=12)


@given(st.lists(_TEXT, max_size=8), _TEXT)
def test_packed_words_match_as_the_texts_themselves_do(texts, search):
    words, packed = split_words(search), pack_words(range(len(texts)), texts)
    kept = ones(BLOCK_MENTIONS, bool)
    for word in keep_with_common_words(kept, pack_common_words(packed), words):
        has_word = ones(BLOCK_MENTIONS, bool)
        assert not keep_with_words(has_word, packed, [word])
        kept &= has_word
    assert kept[: len(texts)].tolist() == [bool(with_words([(text,)], words)) for text in texts]
