import random

import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.settings import Settings
from moodwatch.signals.releases import judge_release, version_key
from tests.signals.histories import outage, phase, publish


def judged(store, *phases, version=None):
    publish(store, [mention for part in phases for mention in part])
    return judge_release(store, Settings(), "Plantr", version)


def test_versions_are_ordered_as_versions():
    ordered = ["Varies", "0.9", "v1.2", "1.10-alpha", "1.10-beta.2", "1.10-beta.10", "1.10.0-rc1", "1.10"]
    ordered += ["1.10 (99)", "1.10 (100)", "1.10.1", "2", "9" * 600]
    assert sorted(random.Random(1).sample(ordered, len(ordered)), key=version_key) == ordered


def test_a_bad_release_is_worse_with_an_interval_and_phrases(store):
    release = judged(store, outage())
    assert (release.verdict, release.version, release.previous_version) == ("worse", "4.10", "4.9")
    # Newcombe's 99% interval for 42 of 60 against 100 of 1,000.
    assert release.interval == pytest.approx((0.433, 0.726), abs=0.002)
    assert release.evidence.phrases[0].phrase.startswith("crash")


@pytest.mark.parametrize(
    ("mentions", "share", "verdict"),
    [
        (500, 0.3, "same"),
        (500, 0.1, "better"),
        (500, 0.45, "worse"),
        (10, 1, "too-few"),
        (25, 0.4, "too-few"),
    ],
)
def test_verdicts(store, mentions, share, verdict):
    assert judged(store, phase(500, 0.3, version="1"), phase(mentions, share, version="2")).verdict == verdict


def test_a_version_with_few_mentions_is_skipped_as_the_previous_one(store):
    phases = [
        phase(count, 0.1, version=name)
        for name, count in (("1", 99), ("2", 99), ("3", 5), ("4", 99), ("5", 99))
    ]
    assert judged(store, *phases, version="4").previous_version == "2"


def test_a_change_in_the_mix_of_sources_is_not_a_worse_release(store):
    old = phase(900, 0.1, version="1") + phase(100, 0.6, version="1", source="x")
    new = phase(100, 0.1, version="2") + phase(900, 0.6, version="2", source="x")
    assert judged(store, old, new).verdict == "same"


def test_each_stores_own_numbering_is_compared_with_itself(store):
    apple = phase(200, 0.6, version="2.5", source="appstore")
    release = judged(store, phase(200, 0.1, version="2"), apple, phase(200, 0.6, version="3"))
    assert (release.previous_version, release.verdict) == ("2", "worse")


def test_a_change_of_model_is_not_a_worse_release(store):
    publish(store, phase(500, 0.1, version="1"), model="old")
    assert judged(store, phase(500, 0.4, version="2")).verdict == "too-few"


@pytest.mark.parametrize("version", ["1", "2"])
def test_the_first_version_and_an_unseen_one_are_too_few(store, version):
    assert judged(store, phase(500, 0.1, version="1"), version=version).verdict == "too-few"


def test_an_unknown_subject_or_no_versions_is_an_error(store):
    with pytest.raises(MoodwatchError, match="has a version"):
        judged(store, phase(5, 0))
    with pytest.raises(MoodwatchError, match=r"no subject 'plantr'.*Plantr"):
        judge_release(store, Settings(), "plantr")
