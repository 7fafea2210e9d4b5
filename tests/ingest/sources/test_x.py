from datetime import timedelta
from pathlib import Path

import pytest

from moodwatch.errors import MoodwatchError
from tests.ingest.fakes.service import HANG, SECRET, Answer
from tests.ingest.fakes.social import FakeX
from tests.ingest.harness import IMPATIENT, texts_of
from tests.support import wait_for


@pytest.fixture
def x(ingest):
    with FakeX() as service:
        service.now = ingest.now
        yield service


def test_a_long_post_is_read_whole(ingest, x):
    x.add(text="Thanks for the lovely update, Plantr. " * 8 + "Then it lost all my files & notes.")
    ingest.once(x.spec())
    assert ingest.texts == texts_of(x)


def test_by_default_there_is_a_cap_no_retweets_no_paid_baseline_and_no_post_is_paid_twice(ingest, x):
    x.add(3, ago=timedelta(hours=2))
    x.add(7)
    ingest.once(x.spec())
    ingest.once(x.spec())

    assert x.requests[0].query["query"] == "(Plantr) -is:retweet"
    assert len(ingest.published) == x.posts_billed == 7
    assert (ingest.health.spent_dollars, ingest.health.budget_dollars) == (0.035, 10)


def test_the_cap_holds_across_restarts_and_probes_and_raising_it_resumes_without_a_gap(ingest, x):
    x.page_size = 100
    x.add(130)
    capped = x.spec() | {"monthly_budget_dollars": 0.575}

    assert not ingest.once(capped)
    assert not ingest.once(capped)
    with pytest.raises(MoodwatchError, match="raise monthly_budget_dollars"):
        ingest.probe(capped)
    assert [request.query["max_results"] for request in x.requests] == ["100", "15"]
    assert ingest.health.spent_dollars == 0.575

    assert ingest.once(x.spec())
    assert ingest.texts == texts_of(x)
    assert x.posts_billed == 130


@pytest.mark.parametrize("edit", [{"query": "Plantr lang:en"}, {"name": "renamed"}, {"subject": "Other"}])
def test_the_cap_holds_across_edits(ingest, x, edit):
    x.page_size = 100
    x.add(10)
    capped = x.spec() | {"monthly_budget_dollars": 0.06}
    ingest.once(capped)

    assert not ingest.once(capped | edit)
    with pytest.raises(MoodwatchError, match="counting every x source"):
        ingest.probe(capped | edit)
    assert x.posts_billed == 10
    assert {health.spent_dollars for health in ingest.feeds.values()} == {0.05}


def test_a_new_month_has_a_new_budget_and_an_old_since_id_is_not_sent(ingest, x):
    x.add(10)
    spec = x.spec() | {"monthly_budget_dollars": 0.06}
    assert not ingest.once(spec)
    assert ingest.once(x.spec())
    ingest.clock_lead = timedelta(days=32)

    assert ingest.once(spec)
    assert "since_id" not in x.requests[-1].query
    assert ingest.health.spent_dollars == 0


def test_money_is_in_the_store_before_the_request_and_comes_back_only_if_surely_unspent(ingest, x):
    during = []
    x.fault = lambda page: during.append(ingest.health.spent_dollars) or Answer(status=503)
    ingest.once(x.spec())
    assert (during, ingest.health.spent_dollars) == ([0.5], 0)

    x.fail(HANG)
    ingest.once(x.spec(), limits=IMPATIENT)
    assert ingest.health.spent_dollars == 0.5


def test_an_outage_of_the_sink_does_not_buy_the_same_posts_again(ingest, x):
    x.add(4)
    ingest.sink_error = OSError("no broker")
    with ingest.running(x.spec()):
        wait_for(lambda: ingest.outcomes.get("failed", 0) >= 3)
        ingest.sink_error = None
        wait_for(lambda: ingest.outcomes.get("success"))

    assert len(ingest.published) == x.posts_billed == 4


def test_after_a_lost_answer_only_the_smallest_page_is_risked(ingest, x):
    x.add(7)
    x.fail(Answer(b"<html>"), times=2)
    with ingest.running(x.spec()):
        wait_for(lambda: ingest.outcomes.get("success"))

    assert [request.query["max_results"] for request in x.requests] == ["100", "10", "10", "100"]


def test_errors_inside_a_200_are_a_failure_and_cannot_echo_the_token(ingest, x):
    x.fail(Answer({"errors": [{"detail": f"No access for {SECRET}\x1b[2J"}], "meta": {"result_count": 0}}))

    assert not ingest.once(x.spec())
    assert ingest.health.last_error.endswith("No access for [secret] [2J")


def test_a_second_page_refused_is_partial_with_advice_and_an_expired_token_skips_nothing(ingest, x):
    x.add(12)
    x.fail(Answer(status=403), page=2)
    ingest.once(x.spec())
    assert ingest.outcomes == {"partial": 1}
    assert "may not use recent search" in ingest.health.last_error

    x.fail(Answer(status=400), page=2, times=1)
    ingest.once(x.spec())
    assert ingest.once(x.spec())
    assert ingest.texts == texts_of(x)


def test_the_token_comes_from_a_file_and_a_wrong_one_is_named(ingest, x):
    spec = x.spec() | {"token_file": "token"}
    Path("token").write_text(f"{SECRET}\n")
    assert "accepted" in ingest.probe(spec)

    Path("token").write_text("wrong")
    with pytest.raises(MoodwatchError, match="bearer token was refused"):
        ingest.probe(spec)
