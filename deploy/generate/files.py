"""Which files are generated, and what each must hold."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.generate.pipeline import pipeline_dashboard
from deploy.generate.sentiment import sentiment_dashboard
from moodwatch.deployment.alerts import runbook
from moodwatch.deployment.stack import TEMPLATES, render, settings_file, stack_files
from moodwatch.settings import Settings

ROOT = Path(__file__).resolve().parents[2]


def dashboard_templates() -> dict[Path, str]:
    """They ship in the package as JSON, so that `moodwatch init` needs no SDK."""
    encoder = JSONEncoder(sort_keys=True, indent=2)
    dashboards = {"sentiment": sentiment_dashboard(), "pipeline": pipeline_dashboard()}
    return {
        TEMPLATES / f"stack/grafana/dashboards/{name}.json": encoder.encode(dashboard) + "\n"
        for name, dashboard in dashboards.items()
    }


def repository_files() -> dict[Path, str]:
    """What `moodwatch init` writes by default, except that the image is built from the checkout."""
    deployment = stack_files(Settings(), build_context="..") | {
        "moodwatch.toml": settings_file(Settings()),
        ".env.example": render("env"),
    }
    return {ROOT / "deploy" / name: text for name, text in deployment.items()} | {
        ROOT / "Dockerfile": render("Dockerfile", package="."),
        ROOT / "docs/runbook.md": runbook(),
    }
