"""Tries each part of a set-up and says what to fix."""

import json
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moodwatch.cli import options
from moodwatch.errors import MoodwatchError

if TYPE_CHECKING:
    from moodwatch.settings import Settings
    from moodwatch.store.database import Store


@click.command()
@options.sources
@options.config
@options.store
@options.broker
@options.model
@options.device
@options.as_json
def check(as_json: bool, config: Path | None, **flags: Any) -> None:
    """Try the settings, store, model, device, broker and sources.

    Each source gets one small request, and nothing is published. Exits with 1 if anything needs fixing.
    """
    from concurrent.futures import ThreadPoolExecutor

    from moodwatch.settings import load_settings

    with ExitStack() as resources:
        try:
            trials = _trials(load_settings(config, **flags), resources)
        except MoodwatchError as error:
            trials = {"settings": partial(_fail, error)}
        # Side by side, so that one source that hangs does not hold up the report on the others.
        with ThreadPoolExecutor(16) as pool:
            findings = list(pool.map(_finding, trials, trials.values()))
    if as_json:
        click.echo(json.dumps(findings, indent=2))
    else:
        for finding in findings:
            mark = click.style("ok  ", fg="green") if finding["ok"] else click.style("FAIL", fg="red")
            click.echo(f"{mark}  {finding['part']}: {finding['detail']}")
    sys.exit(0 if all(finding["ok"] for finding in findings) else 1)


def _trials(settings: "Settings", resources: ExitStack) -> dict[str, Callable[[], str]]:
    from moodwatch.ingest.poller import probe
    from moodwatch.ingest.sources import build_sources
    from moodwatch.store.database import Store

    trials: dict[str, Callable[[], str]] = {
        "settings": lambda: "valid",
        "broker": partial(_broker, settings),
    }
    try:
        store = resources.enter_context(Store(settings.store))
    except MoodwatchError as error:
        return trials | {"store": partial(_fail, error)}
    trials["store"] = partial(_store, store)
    trials["model"] = partial(_model, settings, store)
    trials["alerts"] = partial(_alerts, settings, store)
    for number, spec in enumerate(settings.sources, 1):
        try:
            trials |= {
                f"source {source.name}": partial(probe, source, store) for source in build_sources([spec])
            }
        except MoodwatchError as error:
            trials[f"source {number}"] = partial(_fail, error)
    return trials


def _finding(part: str, trial: Callable[[], str]) -> dict[str, object]:
    try:
        return {"part": part, "ok": True, "detail": trial()}
    except MoodwatchError as error:
        return {"part": part, "ok": False, "detail": str(error)}


def _fail(error: MoodwatchError) -> str:
    raise error


def _store(store: "Store") -> str:
    from moodwatch.mention import SENTIMENTS
    from moodwatch.store.aggregates import stream_totals
    from moodwatch.store.dead_letters import count_dead_letters

    with store.writing() as connection:
        stored = sum(getattr(row, name) for row in stream_totals(connection) for name in SENTIMENTS)
        letters = count_dead_letters(connection)
    place = store.path.resolve() if store.path else store.name
    return f"{place} has {stored:,} mentions and {letters:,} dead letters"


def _alerts(settings: "Settings", store: "Store") -> str:
    from moodwatch.signals.monitor import Monitor

    # Building one validates the topics and the notification addresses.
    Monitor(store, settings)
    return f"{settings.sensitivity} sensitivity; notification addresses: {len(settings.notify)}"


def _model(settings: "Settings", store: "Store") -> str:
    from moodwatch.scoring.scorer import Scorer
    from moodwatch.stream.promoted import promoted_bundle

    scorer = Scorer(settings.model or promoted_bundle(store), settings.device)
    scorer.score(["It works."])
    return f"{scorer.model_version} runs on {scorer.provider}"


def _broker(settings: "Settings") -> str:
    if not settings.broker:
        return "none set; `moodwatch run` needs none"
    from moodwatch.ingest.kafka_topics import broker_errors, connect_admin

    with closing(connect_admin(settings)) as admin, broker_errors(settings, "list topics in"):
        exists = settings.mentions_topic in admin.list_topics()
    return f"{settings.broker} answers; {settings.mentions_topic} {'exists' if exists else 'will be created'}"
