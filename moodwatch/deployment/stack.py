"""Renders the deployment. `moodwatch init` and the repository's `deploy/` folder both come from here."""

import re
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
