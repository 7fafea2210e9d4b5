"""Renders the deployment. `moodwatch init` and the repository's `deploy/` folder both come from here."""

import re
import textwrap
from pathlib import Path

import yaml

from moodwatch.deployment import alerts
from moodwatch.errors import MoodwatchError
from moodwatch.settings import Settings

TEMPLATES = Path(__file__).parent / "templates"

# Nothing that TOML, YAML, JSON or an alert template would read as more than text.
_PLAIN_URL = re.compile(r"https?://[\w.:\[\]-]+(/[\w.~%/+-]*)?")
_ALERTING = {
    "alertmanager": "alerting:\n  alertmanagers:\n    - static_configs: [{targets: ['alertmanager:9093']}]",
    "grafana": "# Grafana pages, so these alerts are shown but not sent. See `pager` in moodwatch.toml.",
}
_ROLES = {
    "ingest": {
        "name": "moodwatch-ingest",
        "arguments": "ingest",
        "port": 8402,
        "cpu": "100m",
        "replicas": 1,
        "about_replicas": "More are safe: a lease in the store gives each source one poller.",
    },
    "worker": {
        "name": "moodwatch-worker",
        "arguments": "worker",
        "port": 8401,
        "cpu": "1000m",
        "replicas": 2,
        "about_replicas": "Up to one for each partition of the mentions topic, which has 12 by default.",
    },
    "serve": {
        "name": "moodwatch",
        "arguments": "serve, --device, cpu",
        "port": 8400,
        "cpu": "250m",
        "replicas": 1,
        "about_replicas": "More are safe: a lease in the store gives the detector one owner.",
    },
}


def stack_files(settings: Settings, build_context: str) -> dict[str, str]:
    """By path relative to the Compose file. `build_context` is the folder that holds the Dockerfile."""
    url = _public_url(settings)
    values = {
        "public_url": url,
        "port": settings.port,
        "build_context": build_context,
        "alerting": _ALERTING[settings.pager],
    }
    folder = TEMPLATES / "stack"
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    grafana_alerting = alerts.grafana_alerting(url, paused=settings.pager != "grafana")
    return {name: render(f"stack/{name}", **values) for name in names} | {
        **_kubernetes_files(),
        "prometheus/rules.yml": _yaml(alerts.prometheus_rules(url)),
        "grafana/provisioning/alerting/moodwatch.yaml": _yaml(grafana_alerting),
    }


def settings_file(settings: Settings) -> str:
    """Every setting, commented out but for those that shaped the other files."""
    return render(
        "moodwatch.toml", public_url=_public_url(settings), port=settings.port, pager=settings.pager
    )


def render(template: str, **values: object) -> str:
    """Fill each @@name@@. Compose, Grafana and the shell have already taken `$` and braces."""
    text = (TEMPLATES / template).read_text(encoding="utf-8")
    return re.sub(r"@@(\w+)@@", lambda found: str(values[found[1]]), text)


def _kubernetes_files() -> dict[str, str]:
    """Plain manifests, which share their pod's settings here so that they need no tool to apply."""
    pod = render("kubernetes/pod.yaml").rstrip()
    files = {
        f"kubernetes/{role}.yaml": render(
            "kubernetes/role.yaml", role=role, pod=textwrap.indent(pod, " " * 6), **values
        )
        for role, values in _ROLES.items()
    }
    retrain = render("kubernetes/retrain.yaml", pod=textwrap.indent(pod, " " * 10))
    return files | {"kubernetes/retrain.yaml": retrain}


def _public_url(settings: Settings) -> str:
    if not _PLAIN_URL.fullmatch(settings.public_url):
        raise MoodwatchError(
            f"public_url is {settings.public_url!r}; it must be like https://moodwatch.example.com, "
            "with no user name, query or spaces"
        )
    return settings.public_url.rstrip("/")


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _yaml(document: object) -> str:
    body = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    return f"# Made from moodwatch's alert definitions. Each alert has an entry in runbook.md.\n{body}"
