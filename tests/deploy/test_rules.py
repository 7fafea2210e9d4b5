"""The shipped rules under `promtool test rules`. Every check names all the alerts that fire at that time."""

import subprocess

import pytest
import yaml

from deploy.generate.files import ROOT
from moodwatch.deployment.alerts import load_alerts
from tests.support import require_program

pytestmark = pytest.mark.prometheus

# Series have a sample a minute; "1x9" is ten of them, "_x9" nine missing, "0+60x9" a clock.
CLOCK = "0+60x120"
STORE = 'moodwatch_dead_letters_total{instance="a"}'
DETECTOR = 'moodwatch_detector_last_run_timestamp_seconds{instance="a"}'
MODEL = 'moodwatch_worker_model_info{instance="w",provider="CPUExecutionProvider"}'
HEALTHY = {STORE: "0x120", DETECTOR: CLOCK, MODEL: "1x120", 'up{job="moodwatch",instance="a"}': "1x120"}

INCIDENT = {"subject": "app", "incident": "7", "rise": "1"}
RELEASE = {"subject": "app", "version": "5.0"}
STREAM = {"subject": "app", "source": "play"}
FEED = {"feed": "play:app", "subject": "app", "source": "play"}


def series(name, labels=None, **more):
    pairs = ",".join(f'{label}="{value}"' for label, value in ((labels or {}) | more).items())
    return f"{name}{{{pairs}}}"


def incident(paging, **labels):
    ratio = series("moodwatch_incident_negative_ratio", subject="app", incident="7", **labels)
    return {series("moodwatch_incident_paging", INCIDENT | labels): paging, ratio: "0.62x120"}


def source(stale_at, failures="0x120", **labels):
    return {
        series("moodwatch_source_stale_timestamp_seconds", FEED | labels): stale_at,
        series("moodwatch_source_consecutive_failures", FEED | labels): failures,
    }


def agreement(week, month, rated):
    return {
        series("moodwatch_window_star_agreement_ratio", STREAM, window="7d"): f"{week}x120",
        series("moodwatch_window_star_agreement_ratio", STREAM, window="30d"): f"{month}x120",
        series("moodwatch_window_rated_mentions", STREAM, window="7d"): f"{rated}x120",
    }


# For each alert: what happens, the series that differ from HEALTHY, and its labels at each minute.
CASES = {
    "MoodwatchIncident": [
        ("opens and resolves", incident("_x5 1x9 stale"), {4: [], 5: [INCIDENT], 15: []}),
        (
            "two servers page once",
            incident("1x9", instance="a") | incident("1x9", instance="b"),
            {5: [INCIDENT]},
        ),
        (
            "a further rise is a new alert",
            incident("1x4 stale") | {series("moodwatch_incident_paging", INCIDENT, rise="2"): "_x5 1x9"},
            {4: [INCIDENT], 5: [INCIDENT | {"rise": "2"}]},
        ),
        (
            "a restart neither resolves nor repeats it",
            incident("1x4 stale _ 1x2 stale") | {STORE: "0x4 stale _ 0x20"},
            {5: [INCIDENT], 6: [INCIDENT], 7: [INCIDENT], 10: []},
        ),
        (
            "a restart does not bring back a resolved one",
            incident("1x2 stale") | {STORE: "0x4 stale _ 0x20"},
            {2: [INCIDENT], 6: []},
        ),
        (
            "a healthy source with no mentions is no 0/0",
            source("900+60x120")
            | {series("moodwatch_window_mentions", subject="app", sentiment="negative"): "0x120"},
            {60: []},
        ),
    ],
    "MoodwatchReleaseWorse": [
        (
            "a new version's first sample is enough",
            {series("moodwatch_release_worse", RELEASE): "_x5 1x4 0x9"},
            {4: [], 5: [RELEASE], 10: []},
        ),
    ],
    "MoodwatchSourceFailing": [
        ("three failures", source("9000x120", "0 1 2 3x9 0x9"), {7: [], 8: [FEED], 13: []}),
        ("two failures", source("9000x120", "2x120"), {30: []}),
        ("one failure, then overdue", source("600x120", "1x120"), {10: [], 17: [FEED]}),
    ],
    "MoodwatchSourceStale": [
        (
            "one of three sources stops",
            source("600x120") | source("600+60x120", feed="rss:a") | source("600+60x120", feed="rss:b"),
            {10: [], 17: [FEED]},
        ),
    ],
    "MoodwatchBudgetNearlySpent": [
        (
            "spending reaches 90%",
            {
                series("moodwatch_source_spent_dollars", FEED): "0+1x10 0",
                series("moodwatch_source_budget_dollars", FEED): "10x120",
            },
            {8: [], 9: [FEED], 11: []},
        ),
    ],
    "MoodwatchConsumerLag": [
        ("lasting lag", {"moodwatch_worker_lag_seconds": "400x20 0"}, {9: [], 10: [{}], 21: []}),
        ("one spike", {"moodwatch_worker_lag_seconds": "0 0 90000 0x30"}, {2: [], 13: []}),
    ],
    "MoodwatchRecordsExpired": [
        ("never", {"moodwatch_worker_last_expiry_timestamp_seconds": "0x120"}, {1: [], 90: []}),
        (
            "before the first scrape, and the worker then restarts",
            {"moodwatch_worker_last_expiry_timestamp_seconds": "_x5 290x2 0x120"},
            {5: [{}], 50: [{}], 66: []},
        ),
    ],
    "MoodwatchDeadLetters": [
        ("a new one", {STORE: "40x9 41x110"}, {9: [], 10: [{}], 68: [{}], 71: []}),
        (
            "while the server is replaced",
            {STORE: "40x9 stale", 'moodwatch_dead_letters_total{instance="b"}': "_x10 41x110"},
            {10: [{}]},
        ),
    ],
    "MoodwatchDeadLetterFlood": [
        ("a hundred at once", {STORE: "40x9 140x110"}, {9: [], 10: [{}], 23: [{}], 26: []}),
        ("a trickle", {STORE: "0+5x120"}, {60: []}),
        (
            "a small share of heavy traffic, until the good mentions stop",
            {STORE: "0+20x120", series("moodwatch_mentions_total", STREAM): "0+1000x30 30000x89"},
            {30: [], 50: [{}]},
        ),
    ],
    "MoodwatchGpuUnused": [
        (
            "unused",
            {'moodwatch_worker_gpu_present{instance="w"}': "1x120"},
            {14: [], 15: [{"instance": "w"}]},
        ),
        (
            "used by one worker and absent from another",
            {
                'moodwatch_worker_gpu_present{instance="w"}': "0x120",
                'moodwatch_worker_gpu_present{instance="g"}': "1x120",
                'moodwatch_worker_model_info{instance="g",provider="CUDAExecutionProvider"}': "1x120",
            },
            {30: []},
        ),
    ],
    "MoodwatchModelDrift": [
        ("agreement is poor", agreement(0.7, 0.7, rated=150), {59: [], 61: [STREAM]}),
        ("agreement falls", agreement(0.85, 0.91, rated=900), {59: [], 61: [STREAM]}),
        ("the same fall among few reviews", agreement(0.85, 0.91, rated=150), {90: []}),
        ("steady", agreement(0.9, 0.91, rated=900), {90: []}),
    ],
    "MoodwatchRetrainFailed": [
        (
            "until the next run",
            {'moodwatch_retrain_last_outcome{outcome="failed"}': "0 1 0"},
            {1: [{}], 2: []},
        ),
    ],
    "MoodwatchModelRefused": [
        (
            "until a rollback",
            {'moodwatch_worker_model_refused{instance="w"}': "0 1 0"},
            {1: [{"instance": "w"}], 2: []},
        ),
    ],
    "MoodwatchDetectorStalled": [
        ("stops", {DETECTOR: "0+60x5 300x120"}, {20: [], 21: [{}]}),
        ("has not run yet", {DETECTOR: "0 0 120+60x120"}, {30: []}),
    ],
    "MoodwatchNotificationsStuck": [
        ("undelivered", {"moodwatch_notifications_pending": "1x20 0"}, {14: [], 15: [{}], 21: []}),
    ],
    "MoodwatchDown": [
        (
            "everything stops, and one alert says so",
            dict.fromkeys([STORE, DETECTOR, MODEL], "1x4 stale")
            | {'up{job="moodwatch",instance="a"}': "1x4 0x120"},
            {7: [], 8: [{}], 60: [{}]},
        ),
        ("it was never scraped", dict.fromkeys(HEALTHY, "_"), {3: [{}]}),
    ],
    "MoodwatchNoWorker": [("the last worker leaves", {MODEL: "1x4 stale"}, {9: [], 10: [{}]})],
    "MoodwatchProcessDown": [
        (
            "ingest stops",
            {'up{job="moodwatch-ingest",instance="i"}': "1x4 0x9 1"},
            {9: [], 10: [{"job": "moodwatch-ingest", "instance": "i"}], 15: []},
        ),
        ("someone else's target stops", {'up{job="node",instance="n"}': "0x120"}, {30: []}),
    ],
}
ALERTS = {alert.name: alert for alert in load_alerts()}


def run_promtool(tmp_path, inputs, **checks):
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in (HEALTHY | inputs).items()],
        **checks,
    }
    file = tmp_path / "test.yml"
    file.write_text(
        yaml.safe_dump({"rule_files": [str(ROOT / "deploy/prometheus/rules.yml")], "tests": [test]})
    )
    promtool = require_program("promtool", "prometheus")
    result = subprocess.run([promtool, "test", "rules", file], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        pytest.param(name, inputs, expected, id=f"{name}: {story}")
        for name, cases in CASES.items()
        for story, inputs, expected in cases
    ],
)
def test_alert(tmp_path, name, inputs, expected):
    firing = {"alertname": name, "alertstate": "firing", "severity": ALERTS[name].severity}
    # A flood always comes with the warning about any dead letter.
    implied = "MoodwatchDeadLetters" if name == "MoodwatchDeadLetterFlood" else ""
    checks = [
        {
            "expr": f'ALERTS{{alertstate="firing",alertname!="{implied}"}}',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": series("ALERTS", firing | labels), "value": 1} for labels in alerts],
        }
        for minute, alerts in expected.items()
    ]
    run_promtool(tmp_path, inputs, promql_expr_test=checks)


@pytest.mark.parametrize("name", ALERTS)
def test_each_alert_is_seen_both_firing_and_silent(name):
    assert {bool(alerts) for *_, expected in CASES[name] for alerts in expected.values()} == {True, False}


def message_check(name, minute, labels, **annotations):
    alert = ALERTS[name]
    annotations |= {"first_action": alert.steps[0], "runbook": f"runbook.md#{name.lower()}"}
    expected = {"exp_labels": labels | {"severity": alert.severity}, "exp_annotations": annotations}
    return {"alertname": name, "eval_time": f"{minute}m", "exp_alerts": [expected]}


def test_an_incident_gives_its_share_and_link_and_no_made_up_share_during_an_outage(tmp_path):
    always = {"summary": "People have turned against app.", "link": "http://127.0.0.1:8400/incidents/7"}
    descriptions = {
        4: "Since the incident began, 62% of mentions are negative.",
        30: "moodwatch is not answering; this was firing when it last did.",
    }
    checks = [
        message_check("MoodwatchIncident", minute, INCIDENT, description=text, **always)
        for minute, text in descriptions.items()
    ]
    run_promtool(tmp_path, incident("1x4 stale") | {STORE: "0x4 stale"}, alert_rule_test=checks)


def test_a_version_cannot_ping_a_channel(tmp_path):
    labels = {"subject": "app", "version": "<!channel> @here {{ 1 }}"}
    summary = "Version _!channel_ _here {{ 1 }} of app is received worse than the one before."
    link = "http://127.0.0.1:8400/releases?subject=app&version=%3C%21channel%3E+%40here+%7B%7B+1+%7D%7D"
    check = message_check("MoodwatchReleaseWorse", 1, labels, summary=summary, link=link)
    run_promtool(tmp_path, {series("moodwatch_release_worse", labels): "1x5"}, alert_rule_test=[check])
