"""Incidents, release verdicts and backtests."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from moodwatch.cli import options
from moodwatch.cli.devices import with_device_for
from moodwatch.cli.file_options import file_options
from moodwatch.cli.mentions import load_file
from moodwatch.cli.stores import opened_store
from moodwatch.errors import MoodwatchError

if TYPE_CHECKING:
    from moodwatch.ingest.files import FileOptions
    from moodwatch.scoring.score import Pending
    from moodwatch.scoring.scorer import Scorer

# 1 is an error and 2 a usage error, so a script can tell a verdict from a failure.
_EXIT_STATUS = {"same": 0, "better": 0, "worse": 3, "too-few": 4}
_PLOT_ENDINGS = (".png", ".svg", ".pdf")

Result = TypeVar("Result")


def _print(result: Result, as_json: bool, render: Callable[[Result], str]) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(result)) if as_json else render(result))


class _ListByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_ListByDefault)
def incidents() -> None:
    """List, read and acknowledge incidents. Without a command, list them."""


@incidents.command("list")
@click.option("--subject", help="Only this app or brand.")
@click.option("--open", "open_only", is_flag=True, help="Only those that have not ended.")
@click.option("--limit", type=click.IntRange(1, 2**62), metavar="N", help="At most so many.")
@options.config
@options.store
@options.as_json
def list_command(config: Path | None, store: str | None, as_json: bool, **filters: Any) -> None:
    """Incidents with their evidence, the latest first."""
    from moodwatch.signals.detection import catch_up
    from moodwatch.signals.incidents import list_incidents
    from moodwatch.signals.text import render_incident

    with opened_store(config, store=store) as (opened, settings):
        catch_up(opened, settings)
        found = list_incidents(opened, settings, **filters)
    _print(found, as_json, lambda found: "\n\n".join(map(render_incident, found)) or "No incidents.")


@incidents.command()
@click.argument("incident_id", metavar="ID", type=int)
@options.config
@options.store
@options.as_json
def show(incident_id: int, config: Path | None, store: str | None, as_json: bool) -> None:
    """One incident with its evidence."""
    from moodwatch.signals.incidents import get_incident
    from moodwatch.signals.text import render_incident

    with opened_store(config, store=store) as (opened, settings):
        _print(get_incident(opened, settings, incident_id), as_json, render_incident)


@incidents.command()
@click.argument("incident_id", metavar="ID", type=int)
@options.config
@options.store
def acknowledge(incident_id: int, config: Path | None, store: str | None) -> None:
    """Stop an incident from paging, until it rises further."""
    from moodwatch.signals import incidents

    with opened_store(config, store=store) as (opened, _):
        incidents.acknowledge(opened, incident_id)
    click.echo(f"Incident {incident_id} is acknowledged.")


@click.command()
@click.argument("subject")
@click.argument("version", required=False)
@options.config
@options.store
@options.as_json
def release(subject: str, version: str | None, config: Path | None, store: str | None, as_json: bool) -> None:
    """Judge a version, by default the highest, against the one before it.

    The exit status is 0 for same or better, 3 for worse and 4 for too-few.
    """
    from moodwatch.signals.releases import judge_release
    from moodwatch.signals.text import render_release

    with opened_store(config, store=store) as (opened, settings):
        judged = judge_release(opened, settings, subject, version)
    _print(judged, as_json, render_release)
    sys.exit(_EXIT_STATUS[judged.verdict])


def _plot_path(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in _PLOT_ENDINGS:
        raise click.BadParameter(f"{path} must end in one of {', '.join(_PLOT_ENDINGS)}")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}")
    return path


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option(
    "--by",
    type=click.Choice(["model", "stars"]),
    default="model",
    show_default=True,
    help="What makes a mention negative.",
)
@click.option("--sensitivity", type=click.Choice(["low", "normal", "high"]), help="[default: normal]")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_plot_path,
    help="Also draw it, as PNG, SVG or PDF.",
)
@file_options
@options.config
@options.model
@options.device
@options.as_json
def backtest(
    file: str,
    by: str,
    plot: Path | None,
    file_options: "FileOptions",
    config: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """The incidents that a history would have raised, and when.

    Your store is not touched. Bad rows are reported and left out, and the exit status is then 1.
    """
    from tempfile import TemporaryDirectory

    from moodwatch.scoring.scorer import Scorer
    from moodwatch.settings import load_settings
    from moodwatch.signals.backtest import find_alerts
    from moodwatch.signals.text import render_alert
    from moodwatch.store.database import Store
    from moodwatch.stream.processor import Processor

    settings = with_device_for(file, load_settings(config, **flags))
    scorer = cast("Scorer", _ReadsNothing()) if by == "stars" else Scorer(settings.model, settings.device)
    # A store of its own gives repeats, edits and deletions the meaning they have in the monitor.
    with TemporaryDirectory(prefix="moodwatch-") as folder, Store(Path(folder, "backtest.db")) as store:
        refused = load_file(Processor(store, scorer), file, file_options)["refused"]
        with store.reading() as connection:
            result = find_alerts(connection, settings)
            if not result.mentions:
                needs = (
                    "a date and a rating"
                    if by == "stars"
                    else "a date, and a rating or a text that the model can read"
                )
                raise MoodwatchError(
                    f"no row of {file} has {needs}; --column created_at=NAME names the dates"
                )
            if plot:
                from moodwatch.signals.plot import plot_backtest

                plot_backtest(connection, result.alerts, plot)
    if result.left_out:
        click.echo(
            f"{result.left_out:,} mentions have no date or no sentiment, and played no part.", err=True
        )
    for subject in result.learning:
        click.echo(
            f"{subject!r} has too few mentions for a baseline on any one source, so it could raise nothing.",
            err=True,
        )
    nothing = f"No incidents in {result.mentions:,} mentions."
    _print(result.alerts, as_json, lambda alerts: "\n\n".join(map(render_alert, alerts)) or nothing)
    if refused:
        sys.exit(1)


class _ReadsNothing:
    """Stands in for a model, so that every mention takes its sentiment from its stars."""

    model_version = provider = "stars"
    feature_names = ()

    def start(self, texts: Sequence[str], kind: object, features: object) -> "Pending":
        from moodwatch.scoring.scorer import Score

        return lambda: [Score("unscored", None, None, None)] * len(texts)
