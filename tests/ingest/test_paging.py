from datetime import UTC, datetime, timedelta

import pytest

from moodwatch.ingest import paging
from tests.ingest.fakes.google import play_reply, play_row
from tests.ingest.fakes.service import Answer
from tests.ingest.harness import texts_of


def history(play, days, a_day=5):
    for day in reversed(range(days)):
        play.add(a_day, ago=timedelta(days=day, hours=1))


def test_a_busy_apps_baseline_stops_after_two_weeks_and_a_quiet_ones_goes_on(ingest, play, monkeypatch):
    history(play, 20)
    monkeypatch.setattr(paging, "BASELINE_ITEMS", 10)
    ingest.once(play.spec() | {"name": "busy"})
    assert len(ingest.published) == 15 * 5

    ingest.batches.clear()
    monkeypatch.setattr(paging, "BASELINE_ITEMS", 90)
    ingest.once(play.spec() | {"name": "quiet"})
    assert len(ingest.published) == 90


def test_a_long_backfill_resumes_where_it_stopped_and_new_reviews_go_first(ingest, play, monkeypatch):
    monkeypatch.setattr(paging, "MAX_PAGES_PER_POLL", 8)
    history(play, 24)
    since = datetime.now(UTC) - timedelta(days=30)
    play.fail(Answer(status=403), page=20)
    assert not ingest.once(play.spec(), since=since)
    assert len(ingest.published) == 19 * 5

    pages = []
    play.fault = pages.append
    play.add(5, text="fresh")
    assert ingest.once(play.spec(), since=since)

    assert ingest.texts == texts_of(play)
    assert ingest.published[19 * 5].text == "fresh"
    assert not set(pages) & set(range(7, 21))


@pytest.mark.parametrize("expired", [Answer(status=400), play_reply([None, None, []]), play_reply(None)])
def test_an_expired_saved_token_starts_from_the_top_and_skips_nothing(ingest, play, expired):
    history(play, 10)
    play.fail(Answer(status=503), page=8)
    ingest.once(play.spec())
    play.fail(expired, page=8, times=1)
    ingest.once(play.spec())

    assert ingest.once(play.spec())
    assert ingest.texts == texts_of(play)


def test_a_second_page_that_stays_broken_for_many_polls_loses_nothing(ingest, play):
    play.fail(Answer(status=403), page=2)
    for day in reversed(range(8)):
        play.add(7, ago=timedelta(days=5 * day))
        assert not ingest.once(play.spec())
    play.heal()

    assert ingest.once(play.spec())
    assert ingest.texts == texts_of(play)


@pytest.mark.parametrize("repeats", [True, False], ids=["page-one-again", "empty-pages"])
def test_pages_that_bring_nothing_new_under_fresh_tokens_end_the_poll(ingest, play, repeats):
    play.add(15)
    rows = [play_row(entry) for entry in play.listed()[:5]] if repeats else None
    play.fail(play_reply([rows, [None, "Cs+6"], []]), page=3)

    assert ingest.once(play.spec())

    assert len(ingest.published) == len(set(ingest.texts)) == 10
    assert len(play.requests) == 5


def test_a_stale_first_page_moves_nothing_back(ingest, play):
    play.add(3)
    ingest.once(play.spec())
    newest = ingest.health.newest_mention_at
    play.add(3, ago=timedelta(days=14))
    play.fail(play_reply([[play_row(entry) for entry in play.entries[3:]], [None, "Cs+4"], []]))
    play.requests.clear()

    assert ingest.once(play.spec())

    assert len(play.requests) == 1
    assert ingest.health.newest_mention_at == newest
    assert all(mention.created_at < newest - timedelta(days=13) for mention in ingest.published[3:])


def test_a_late_review_deep_in_a_busy_list_is_found_by_the_hourly_sweep(ingest, play, monkeypatch):
    monkeypatch.setattr(paging, "OVERLAP_ITEMS", 10)
    history(play, 2, a_day=15)
    ingest.once(play.spec())
    play.add(text="late", ago=timedelta(hours=60))
    play.requests.clear()

    ingest.once(play.spec())
    assert len(play.requests) == 2

    ingest.clock_lead = timedelta(minutes=61)
    ingest.once(play.spec())
    assert ingest.texts == texts_of(play)


def test_a_review_dated_in_the_future_does_not_carry_the_position_with_it(ingest, play):
    play.add(text="from the future", ago=timedelta(days=-400))
    play.add(2)
    ingest.once(play.spec())
    play.add(12)
    ingest.once(play.spec())

    assert len(ingest.published) == 14
    assert "future" in ingest.dead_letters[0].reason


def test_a_changed_row_layout_fails_the_poll_and_the_rows_are_read_once_it_is_fixed(ingest, play):
    play.add(7)
    play.fail(play_reply([[[None, *play_row(entry)] for entry in play.entries], None, []]))

    assert not ingest.once(play.spec())
    assert ingest.outcomes == {"failed": 1}
    assert "author_name" not in repr(ingest.dead_letters)

    play.heal()
    assert ingest.once(play.spec())
    assert ingest.texts == texts_of(play)
