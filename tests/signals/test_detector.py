import random

import msgspec
import pytest

from moodwatch.signals.detector import DAY, THRESHOLDS, Detector


def stream(per_day, *phases, seed=1):
    """Phases of (mentions, negative share), with random gaps."""
    rng, time, instants = random.Random(seed), 0, []
    for mentions, share in phases:
        for _ in range(mentions):
            time += 1 + int(rng.expovariate(per_day / DAY))
            instants.append((time, 1, int(rng.random() < share)))
    return instants


def episodes(instants, sensitivity="normal"):
    detector = Detector(THRESHOLDS[sensitivity])
    ended = [episode for instant in instants if (episode := detector.observe(*instant))]
    return ended + ([detector.open.episode] if detector.open else [])


@pytest.mark.parametrize("per_day", [5, 500, 50_000])
@pytest.mark.parametrize(("before", "after"), [(0.02, 0.2), (0.2, 0.55), (0.6, 0.9)])
def test_one_setting_finds_a_rise_at_any_volume_and_baseline(per_day, before, after):
    instants = stream(per_day, (2000, before), (200, after))
    first = episodes(instants)[0]
    assert instants[1950][0] < first.alarms[0].started_at < first.alarms[0].detected_at
    assert first.alarms[0].detected_at > instants[2000][0]
    assert first.baseline_share == pytest.approx(before, abs=0.04)


@pytest.mark.parametrize("per_day", [5, 50_000])
@pytest.mark.parametrize("share", [0, 0.02, 0.2, 0.6, 1])
def test_a_steady_share_raises_nothing(per_day, share):
    assert episodes(stream(per_day, (8000, share))) == []


def test_false_alarms_are_rarer_than_one_in_50_000_mentions():
    assert len(episodes(stream(20, (400_000, 0.2)))) <= 8


def test_a_hundred_times_the_volume_at_the_same_share_raises_nothing():
    quiet = stream(5, (500, 0.1))
    busy = [(quiet[-1][0] + time, *counts) for time, *counts in stream(500, (5000, 0.1), seed=2)]
    assert episodes(quiet + busy) == []


def test_slow_drift_is_absorbed():
    # From 10% to 35% over eight months. Negatives are spread evenly, so that luck plays no part.
    totals = [int(0.1 * n + n * n / 200_000) for n in range(25_001)]
    assert episodes([(n * DAY // 100, 1, totals[n + 1] - totals[n]) for n in range(25_000)]) == []


def test_a_spike_recovers_and_leaves_the_baseline_able_to_see_the_next():
    first, second = episodes(stream(500, (2000, 0.1), (600, 0.9), (500, 0.1), (150, 0.4)))
    assert first.resolution == "recovered"
    assert first.negative / first.mentions > 0.8
    assert second.baseline_share < 0.15


@pytest.mark.parametrize(("per_day", "mentions"), [(5, 600), (100, 3000), (2000, 20_000)])
def test_a_lasting_rise_is_one_episode_that_becomes_the_new_normal(per_day, mentions):
    (episode,) = episodes(stream(per_day, (2000, 0.2), (mentions, 0.5)))
    assert (len(episode.alarms), episode.resolution) == (1, "new-normal")


def test_a_mild_rise_on_a_busy_stream_does_not_flap():
    (episode,) = episodes(stream(10_000, (10_000, 0.22), (20_000, 0.33)))
    assert episode.resolved_at is None


def test_a_further_rise_is_a_second_alarm():
    (episode,) = episodes(stream(200, (2000, 0.1), (300, 0.35), (100, 0.9)))
    assert len(episode.alarms) == 2


def test_after_a_lasting_fall_a_return_to_the_old_share_is_a_rise():
    assert len(episodes(stream(50, (3000, 0.6), (500, 0.1), (80, 0.6)))) == 1


def test_nothing_is_raised_while_learning():
    assert episodes(stream(50, (20, 0), (25, 1))) == []


def test_higher_sensitivity_fires_sooner():
    instants = stream(100, (2000, 0.2), (400, 0.45))
    high, normal, low = (
        episodes(instants, name)[0].alarms[0].detected_at for name in ("high", "normal", "low")
    )
    assert high <= normal <= low
    assert high < low


def test_whole_days_with_one_timestamp_work_and_survive_a_checkpoint():
    detector = Detector(THRESHOLDS["normal"])
    for day, negative in enumerate([10_000] * 5 + [45_000, 50_000, 45_000]):
        detector.observe(day * DAY, 50_000, negative)
        detector = msgspec.json.decode(msgspec.json.encode(detector), type=Detector)
    assert detector.open.episode.alarms[0].started_at == 5 * DAY
