import subprocess
from datetime import timedelta

import pytest
from prometheus_client import generate_latest

from moodwatch.settings import Settings
from moodwatch.signals.incidents import acknowledge
from moodwatch.signals.monitor import Monitor
from moodwatch.web.metrics.signals import SignalCollector
from tests.pipeline import metric
from tests.signals.histories import CRASHES, NOW, dated, outage, phase, publish, settle
from tests.support import require_program


def scrape(store):
    return generate_latest(SignalCollector(store)).decode()


def monitored(store, mentions, now=NOW):
    publish(store, mentions)
    settle(Monitor(store, Settings()), now)
    return scrape(store)


def test_before_the_first_pass_known_series_exist_at_zero(store):
    publish(store, outage())
    text = scrape(store)
    assert metric(text, "moodwatch_incident_open", subject="Plantr") == 0
    assert metric(text, "moodwatch_detector_learning", subject="Plantr", source="play") == 1
    assert metric(text, "moodwatch_detector_last_run_timestamp_seconds") == 0
    assert metric(text, "moodwatch_notifications_pending") == 0


def test_an_open_incident(store):
    text = monitored(store, outage() + dated(phase(100, 0.2, subject="Calm")))

    def of_plantr(name, **labels):
        return metric(text, f"moodwatch_{name}", subject="Plantr", **labels)

    assert (of_plantr("incident_open"), metric(text, "moodwatch_incident_open", subject="Calm")) == (1, 0)
    assert of_plantr("incident_paging", incident="1", rise="0") == 1
    assert of_plantr("incident_negative_ratio") == pytest.approx(0.7, abs=0.02)
    assert of_plantr("incident_baseline_ratio") == pytest.approx(0.1, abs=0.01)
    assert of_plantr("baseline_negative_ratio", source="play") == of_plantr("incident_baseline_ratio")
    assert of_plantr("incident_mentions") == pytest.approx(60, abs=2)
    assert of_plantr("incident_start_timestamp_seconds") == pytest.approx(NOW.timestamp() - 36_000, abs=1200)
    assert of_plantr("detector_learning") == 0
    assert of_plantr("topic_mentions", topic="crashes", window="24h") == 42
    assert of_plantr("topic_mentions", topic="crashes", window="1h") < 7
    assert of_plantr("topic_mentions", topic="login", window="7d") == 0
    assert of_plantr("version_mentions", version="4.10", sentiment="negative") == 42
    assert (of_plantr("release_worse", version="4.10"), of_plantr("release_worse", version="4.9")) == (1, 0)


def test_acknowledging_removes_the_paging_series_only(store):
    monitored(store, outage())
    acknowledge(store, 1)
    assert metric(scrape(store), "moodwatch_incident_paging") is None
    assert metric(scrape(store), "moodwatch_incident_open") == 1


def test_a_first_burst_on_an_unseen_version_is_visible(store):
    burst = dated(phase(40, 1, CRASHES, version="5.0"), step=timedelta(seconds=1))
    text = monitored(store, dated(phase(500, 0.1, version="4.9"), end=NOW - timedelta(minutes=1)) + burst)
    assert metric(text, "moodwatch_release_worse", version="5.0") == 1
    assert metric(text, "moodwatch_incident_paging") == 1


def test_an_old_history_raises_no_alert(store):
    text = monitored(store, outage(end=NOW - timedelta(days=8)) + dated(phase(1, 1, version="4.10")))
    assert metric(text, "moodwatch_release_worse") is None
    text = monitored(store, outage(end=NOW - timedelta(days=8), subject="Old"), NOW + timedelta(hours=1))
    assert metric(text, "moodwatch_incident_paging", subject="Old") is None


def test_series_are_bounded_and_age_out(store):
    versions = [phase(1, 1, version=f"9.{number}") for number in range(500)]
    subjects = [phase(1, 0, subject=f"s{number}") for number in range(80)]
    text = monitored(store, dated(*versions, *subjects, phase(50, 0, version="1.0")))
    assert text.count("moodwatch_version_mentions{") <= 10 * 4
    assert text.count("moodwatch_topic_mentions{") == 50 * 7 * 3
    assert metric(text, "moodwatch_version_mentions", version="1.0") == 50
    assert "moodwatch_version_mentions{" not in monitored(store, [], NOW + timedelta(days=8))


@pytest.mark.prometheus
def test_promtool_accepts_it_with_awkward_labels(store):
    text = monitored(store, outage(subject='a "quoted"\\\nname'))
    command = [require_program("promtool", "prometheus"), "check", "metrics"]
    result = subprocess.run(command, input=text, text=True, capture_output=True)
    assert (result.returncode, result.stderr) == (0, "")
