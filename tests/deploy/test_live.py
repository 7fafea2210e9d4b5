"""A bad release, replayed through moodwatch, Prometheus and Alertmanager to a webhook."""

import json
import re
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import msgspec
import pytest
import yaml

from deploy.generate.files import ROOT
from moodwatch.demo.story import BAD_VERSION, SUBJECT, story
from moodwatch.deployment.folder import write_deployment
from moodwatch.settings import Settings
from tests.deploy.servers import Webhook, address, alertmanager, prometheus
from tests.ingest.fakes.service import SECRET
from tests.ingest.fakes.social import FakeX
from tests.pipeline import BAD, GOOD, metric, running
from tests.support import require_program, wait_for

pytestmark = pytest.mark.prometheus

PUBLIC_URL = "https://mood.example.com"
VARIABLES = {"$subject": ".*", "$source": ".*", "$window": "7d", "$__rate_interval": "1m"}
DASHBOARDS = [json.loads(path.read_text()) for path in sorted(ROOT.glob("deploy/grafana/dashboards/*.json"))]
PANELS = {panel["title"]: panel for dashboard in DASHBOARDS for panel in dashboard["panels"]}
GRAFANA_ALERTING = yaml.safe_load((ROOT / "deploy/grafana/provisioning/alerting/moodwatch.yaml").read_text())
GRAFANA_RULES = {
    rule["title"]: rule["data"][0]["model"]["expr"] for rule in GRAFANA_ALERTING["groups"][0]["rules"]
}


class Live(SimpleNamespace):
    def query(self, expression, over_time=False):
        for name, value in VARIABLES.items():
            expression = expression.replace(name, value)
        # As of a scrape that succeeded: on a busy machine some miss their one second.
        (latest,) = wait_for(lambda: self._ask("query", query="max(timestamp(moodwatch_dead_letters_total))"))
        now = float(latest["value"][1])
        if over_time:
            return self._ask("query_range", query=expression, start=now - 30, end=now, step=1)
        return self._ask("query", query=expression, time=now)

    def _ask(self, path, **parameters):
        answer = self.prometheus.get(f"/api/v1/{path}", params=parameters).json()
        assert answer["status"] == "success", answer
        return answer["data"]["result"]

    def value(self, expression):
        (only,) = self.query(expression)
        return float(only["value"][1])

    def pages(self, name, status="firing", subject=SUBJECT):
        alerts = [alert for request in self.webhook.requests for alert in json.loads(request.body)["alerts"]]
        wanted = {"alertname": name, "subject": subject}.items()
        return [alert for alert in alerts if alert["status"] == status and wanted <= alert["labels"].items()]

    def post(self, subject, text, versions, age=timedelta(0)):
        created_at = (datetime.now(UTC) - age).isoformat()
        mentions = [
            {"subject": subject, "text": f"{text} {number}", "version": version, "created_at": created_at}
            for number, version in enumerate(versions)
        ]
        self.moodwatch.post("/api/mentions", json=mentions).raise_for_status()


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    write_deployment(folder, Settings(pager="alertmanager", public_url=PUBLIC_URL))
    mentions = story(datetime.now(UTC))
    (folder / "history.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(mentions))
    token = folder / "token"
    token.write_text(SECRET)
    with ExitStack() as stack:
        paid, webhook = stack.enter_context(FakeX()), stack.enter_context(Webhook())
        paid.add(3)
        with (folder / "moodwatch.toml").open("a") as file:
            file.write(f"""sources = [
                'file:{folder / "history.jsonl"}',
                {{ type = 'x', query = 'Plantr', base_url = '{paid.url}', token_file = '{token}' }},
            ]""")
        _, moodwatch = stack.enter_context(
            running("run", "--config", folder / "moodwatch.toml", "--store", folder / "moodwatch.db")
        )
        pager = stack.enter_context(alertmanager(folder, f"{webhook.url}/page?key=a&b=c#d"))
        scraper = stack.enter_context(prometheus(folder, address(moodwatch), address(pager)))
        live = Live(moodwatch=moodwatch, prometheus=scraper, webhook=webhook, mentions=mentions)
        wait_for(lambda: live.pages("MoodwatchIncident"))
        yield live


def test_the_incident_pages_once_with_its_share_and_a_link_that_opens(live):
    (page,) = live.pages("MoodwatchIncident")
    assert live.webhook.requests[0].query == {"key": "a", "b": "c"}
    assert page["annotations"]["summary"] == f"People have turned against {SUBJECT}."
    assert re.search(r"\d% of mentions are negative", page["annotations"]["description"])
    link = page["annotations"]["link"]
    assert link.startswith(f"{PUBLIC_URL}/incidents/")
    evidence = live.moodwatch.get(link.removeprefix(PUBLIC_URL))
    assert BAD_VERSION in evidence.raise_for_status().text


def test_the_bad_release_is_named(live):
    (page,) = wait_for(lambda: live.pages("MoodwatchReleaseWorse"))
    assert page["labels"]["version"] == BAD_VERSION


def test_promtool_finds_no_fault_in_the_metrics(live):
    command = [require_program("promtool", "prometheus"), "check", "metrics"]
    result = subprocess.run(
        command, input=live.moodwatch.get("/metrics").text, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_a_panel_returns_numbers(live, title):
    def has_numbers(target):
        results = live.query(target["expr"], over_time=target["range"])
        samples = [sample for result in results for sample in result.get("values") or [result["value"]]]
        return any(value != "NaN" for _, value in samples)

    # A batch between two scrapes, for the panels that show rates.
    live.post("trickle", GOOD, [None])
    for target in PANELS[title]["targets"]:
        wait_for(lambda target=target: has_numbers(target), seconds=45)
    if PANELS[title]["type"] == "table":
        # Grafana merges a table's columns into rows only if their labels match.
        columns = [live.query(target["expr"])[0]["metric"] for target in PANELS[title]["targets"]]
        assert len({frozenset(labels) for labels in columns}) == 1


def test_the_dashboard_variables_have_values(live):
    variables = [variable for board in DASHBOARDS for variable in board["templating"].get("list", [])]
    found = {}
    for variable in variables:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            found[label] = {result["metric"][label] for result in live.query(selector)}
    assert SUBJECT in found["subject"]
    assert "demo-reviews" in found["source"]


def test_two_servers_do_not_double_a_count(live):
    expression = PANELS["Mentions, all time"]["targets"][0]["expr"].replace("$subject", SUBJECT)
    assert live.value(expression) == len(live.mentions)


@pytest.mark.parametrize("name", GRAFANA_RULES)
def test_a_grafana_rule_reads_real_series_and_fires_only_for_the_bad_release(live, name):
    expression = GRAFANA_RULES[name]
    # A rule on a misspelt metric or label would be silent too.
    for metric_name in re.findall(r"moodwatch_\w+", expression):
        assert live.query(metric_name), metric_name
    for labels, metric_name in re.findall(r"by \(([^)]+)\) \((moodwatch_\w+)", expression):
        assert set(labels.split(", ")) <= live.query(metric_name)[0]["metric"].keys()
    assert bool(live.query(expression)) == (name in ("MoodwatchIncident", "MoodwatchReleaseWorse"))


def test_a_first_burst_on_a_new_version_pages_and_old_versions_leave_no_series(live):
    live.post("aged", GOOD, [f"1.{number}" for number in range(500)], timedelta(days=8))
    live.post("crowded", GOOD, [f"1.{number}" for number in range(500)])
    live.post("burst", GOOD, ["4.9"] * 100, timedelta(days=2))
    live.post("burst", BAD, ["5.0"] * 40)
    (page,) = wait_for(lambda: live.pages("MoodwatchReleaseWorse", subject="burst"))
    assert page["labels"]["version"] == "5.0"
    assert metric(live.moodwatch.get("/metrics").text, "moodwatch_version_mentions", subject="aged") is None
    assert 0 < len(live.query('count by (version) (moodwatch_version_mentions{subject="crowded"})')) <= 10


def test_alertmanager_starts_before_a_webhook_is_set(init, folder):
    init()
    with alertmanager(folder, "") as pager:
        assert "webhook_configs" not in pager.get("/api/v2/status").json()["config"]["original"]
