"""Turns the definitions in `alerts.toml` into Prometheus's rules, Grafana's rules and the runbook."""

import re
from importlib.resources import files
from typing import Any, Literal

import msgspec

DATASOURCE_UID = "moodwatch-prometheus"
CONTACT_POINT = "moodwatch"
# Present whenever any server's /metrics can be scraped.
_STORE_IS_SCRAPED = "moodwatch_dead_letters_total"


class Alert(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    name: str
    severity: Literal["critical", "warning"]
    # Each series that it returns is an alert.
    query: str
    # For a query on the store: the labels of its result. It then keeps firing while the store is unseen.
    held_by: list[str] | None = None
    wait: str = "0s"
    # Grafana reports an unreachable Prometheus through this rule only, rather than through all of them.
    watches_prometheus: bool = False
    # In these three, {name} is a label and {value:function} is the query's value.
    summary: str
    figure: str = ""
    link: str = ""
    # The runbook entry. The first step also travels with the alert.
    meaning: str
    steps: list[str]

    @property
    def expression(self) -> str:
        """A restart of `serve` must not resolve an alert and page again. A held alert has the value -1."""
        if self.held_by is None:
            return self.query
        labels = ", ".join(self.held_by)
        firing = f'max by ({labels}) (ALERTS{{alertname="{self.name}", alertstate="firing"}})'
        return f"({self.query})\nor (-{firing} unless on () {_STORE_IS_SCRAPED})"

    def annotations(self, public_url: str, value: str) -> dict[str, str]:
        """`value` is how the rule's engine names the query's value in a template."""
        # Versions and subjects come from outside; in a chat message they must not become a ping or a link.
        annotations = {"summary": _fill_labels(self.summary, 'reReplaceAll "[<>@]" "_"')}
        if self.figure:
            figure = re.sub(r"\{value:(\w+)\}", lambda found: f"{{{{ {value} | {found[1]} }}}}", self.figure)
            held = "moodwatch is not answering; this was firing when it last did."
            annotations["description"] = (
                f"{{{{ if ge {value} 0.0 }}}}{figure}{{{{ else }}}}{held}{{{{ end }}}}"
            )
        if self.link:
            annotations["link"] = public_url + _fill_labels(self.link, "urlquery")
        return annotations | {"first_action": self.steps[0], "runbook": f"runbook.md#{self.name.lower()}"}


def load_alerts() -> list[Alert]:
    definitions = files(__package__).joinpath("alerts.toml").read_bytes()
    return msgspec.toml.decode(definitions, type=dict[str, list[Alert]])["alerts"]


def prometheus_rules(public_url: str) -> dict[str, Any]:
    rules = [
        {
            "alert": alert.name,
            "expr": alert.expression,
            "for": alert.wait,
            "labels": {"severity": alert.severity},
            "annotations": alert.annotations(public_url, "$value"),
        }
        for alert in load_alerts()
    ]
    return {"groups": [{"name": "moodwatch", "rules": rules}]}


def grafana_alerting(public_url: str, *, paused: bool) -> dict[str, Any]:
    """Rules are paused rather than left out, because Grafana keeps what it has once provisioned."""
    rules = [_grafana_rule(alert, public_url, paused=paused) for alert in load_alerts()]
    webhook = {"uid": "moodwatch-webhook", "type": "webhook", "settings": {"url": "$PAGER_WEBHOOK_URL"}}
    return {
        "apiVersion": 1,
        "contactPoints": [{"name": CONTACT_POINT, "receivers": [webhook]}],
        "groups": [{"name": "moodwatch", "folder": "moodwatch", "interval": "30s", "rules": rules}],
    }


def runbook() -> str:
    entries = [
        "# Runbook",
        "What each alert means and what to do about it. Commands are for the Compose deployment, where\n"
        "`moodwatch ...` stands for `docker compose exec serve moodwatch ...`.",
    ]
    for alert in load_alerts():
        when = "at once" if alert.wait == "0s" else f"after {alert.wait.removesuffix('m')} minutes"
        entries += [
            f"## {alert.name}",
            f"{alert.severity.capitalize()}; fires {when}.",
            alert.meaning,
            "\n".join(f"{number}. {step}" for number, step in enumerate(alert.steps, 1)),
        ]
    return "\n\n".join(entries) + "\n"


def _grafana_rule(alert: Alert, public_url: str, *, paused: bool) -> dict[str, Any]:
    query = {"refId": "A", "expr": alert.expression, "instant": True, "range": False}
    # Grafana fires on a value other than zero, Prometheus on any series at all.
    any_series = {"refId": "B", "type": "math", "expression": "is_number($A) || is_nan($A) || is_inf($A)"}
    return {
        "uid": alert.name,
        "title": alert.name,
        "condition": "B",
        "data": [
            {
                "refId": "A",
                "datasourceUid": DATASOURCE_UID,
                "relativeTimeRange": {"from": 600, "to": 0},
                "model": query,
            },
            {"refId": "B", "datasourceUid": "__expr__", "model": any_series},
        ],
        "for": alert.wait,
        "noDataState": "OK",
        "execErrState": "Error" if alert.watches_prometheus else "KeepLast",
        "isPaused": paused,
        "labels": {"severity": alert.severity},
        "annotations": alert.annotations(public_url, "$values.A.Value"),
        # Routed rule by rule, which leaves an existing Grafana's notification policies alone.
        "notification_settings": {
            "receiver": CONTACT_POINT,
            "group_by": ["grafana_folder", "alertname", "subject", "incident", "rise", "version"],
            "group_wait": "10s",
            "group_interval": "1m",
            "repeat_interval": "12h",
        },
    }


def _fill_labels(text: str, function: str) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: f"{{{{ $labels.{found[1]} | {function} }}}}", text)
