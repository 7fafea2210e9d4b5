import re

import pytest
import yaml

from deploy.generate.files import ROOT, dashboard_templates, repository_files
from moodwatch.cli import COMMANDS
from moodwatch.deployment.alerts import runbook

GENERATED = dashboard_templates() | repository_files()


def load(name):
    return yaml.safe_load((ROOT / "deploy" / name).read_text())


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: str(path.relative_to(ROOT)))
def test_a_generated_file_is_current(path):
    assert path.read_text(encoding="utf-8") == GENERATED[path], "run `python -m deploy.generate`"


def test_grafana_has_the_rules_that_promtool_tested():
    (tested,) = load("prometheus/rules.yml")["groups"]
    alerting = load("grafana/provisioning/alerting/moodwatch.yaml")
    (datasource,) = load("grafana/provisioning/datasources/moodwatch.yaml")["datasources"]
    for rule, provisioned in zip(tested["rules"], alerting["groups"][0]["rules"], strict=True):
        query = provisioned["data"][0]
        assert rule == {
            "alert": provisioned["title"],
            "expr": query["model"]["expr"],
            "for": provisioned["for"],
            "labels": provisioned["labels"],
            "annotations": {
                name: text.replace("$values.A.Value", "$value")
                for name, text in provisioned["annotations"].items()
            },
        }
        assert re.fullmatch(r"[\w-]{1,40}", provisioned["uid"])
        assert query["datasourceUid"] == datasource["uid"]
        assert provisioned["notification_settings"]["receiver"] == alerting["contactPoints"][0]["name"]


def test_the_runbook_names_only_commands_that_exist():
    assert set(re.findall(r"`moodwatch ([a-z-]+)", runbook())) <= set(COMMANDS)
