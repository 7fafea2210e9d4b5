"""`moodwatch init`."""

from pathlib import Path

import click

from moodwatch.errors import MoodwatchError

_NEXT_STEPS = """
In {folder}:
  1. List your sources in moodwatch.toml.
  2. Set PAGER_WEBHOOK_URL in .env, where {pager} will send alerts. Without it nobody is paged.
  3. Run `docker compose up -d --build`.
moodwatch will be at {url} and Grafana at http://127.0.0.1:3000 (user admin).
The token and the passwords are in .env."""


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a commented moodwatch.toml, and deployments for Compose and Kubernetes.

    Run it again after upgrading, or after changing `pager`, `public_url` or `port`. It never replaces
    a file that you edited: the new version goes beside it as NAME.new, and the exit status is 1.
    """
    from moodwatch.deployment.folder import write_deployment
    from moodwatch.settings import DEFAULT_FILE, load_settings

    own_file = folder / DEFAULT_FILE
    settings = load_settings(own_file if own_file.exists() else None)
    outcomes = write_deployment(folder, settings)
    for name, outcome in outcomes.items():
        click.echo(f"{outcome:<10}{name}")
    if conflicts := [name for name, outcome in outcomes.items() if outcome == "conflict"]:
        raise MoodwatchError(
            f"kept your version of {', '.join(conflicts)}. The new one is beside each as NAME.new; "
            "merge it and delete it, or rename it over yours"
        )
    if outcomes["compose.yaml"] == "created":
        steps = _NEXT_STEPS.format(
            folder=folder.resolve(), pager=settings.pager.title(), url=settings.public_url
        )
        click.echo(steps, err=True)
    elif "updated" in outcomes.values():
        click.echo("\nTo apply the changes: docker compose up -d --build --force-recreate", err=True)
