"""The whole monitor on the bundled story."""

import sys
import threading
from typing import TYPE_CHECKING, Any

import click

from moodwatch.cli import options
from moodwatch.errors import MoodwatchError

if TYPE_CHECKING:
    from moodwatch.cli.process import Process

_FRAMES = 24


@click.command()
@click.option(
    "--stay/--exit",
    default=None,
    help="Keep serving after the story, until Ctrl-C.  [default: stay, in a terminal]",
)
@click.option("--store", metavar="PATH_OR_URL", help="Keep the result here.  [default: a temporary store]")
@options.broker
@options.model
@options.device
@options.port
def demo(stay: bool | None, **flags: Any) -> None:
    """Watch an imaginary app's release go bad.

    Runs everything on a bundled, model-written sample, with no network. It ignores moodwatch.toml and
    MOODWATCH_* variables, so it cannot touch your store, topics or pager.
    """
    import tempfile
    import uuid
    from functools import partial
    from pathlib import Path

    from moodwatch.cli.process import Process
    from moodwatch.settings import Settings

    stay = sys.stdout.isatty() if stay is None else stay
    topics = f"moodwatch.demo-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory(prefix="moodwatch-demo-") as folder:
        values: dict[str, Any] = {"store": str(Path(folder, "demo.db")), "port": _default_port()} | {
            name: value for name, value in flags.items() if value is not None
        }
        settings = Settings(
            mentions_topic=f"{topics}.mentions", dead_letters_topic=f"{topics}.dead-letters", **values
        )
        with Process(settings) as process:
            _require_unused(process)
            process.add_worker()
            if settings.broker:
                from moodwatch.ingest.kafka_topics import delete_topics

                process.callback(delete_topics, settings)
            process.add_serving()
            # The story steps the detector itself, frame by frame.
            process.services["detector"] = partial(_play, process, process.listen(settings.port), stay)
            process.run()


def _require_unused(process: "Process") -> None:
    from moodwatch.store.aggregates import stream_totals

    with process.store.reading() as connection:
        if stream_totals(connection):
            raise MoodwatchError(f"{process.store.name} already holds mentions; give the demo a new --store")


def _default_port() -> int:
    """The usual one, or any other if a real monitor has it."""
    from moodwatch.settings import Settings
    from moodwatch.web.server import Server

    usual = Settings()
    try:
        Server(usual.host, usual.port).close()
    except MoodwatchError:
        return 0
    return usual.port


def _play(process: "Process", url: str, stay: bool, stop: threading.Event) -> None:
    from contextlib import closing
    from datetime import UTC, datetime

    from msgspec.structs import replace
    from rich.console import Console
    from rich.live import Live

    from moodwatch.demo.story import LIVE, SUBJECT, story
    from moodwatch.demo.summary import summary

    now = datetime.now(UTC)
    console = Console(highlight=False, markup=True)
    console.print(f"[bold]{SUBJECT}[/] is an imaginary app, and its reviews and posts are model-written.\n")
    settings = replace(process.settings, public_url=url)
    waiting = story(now)
    with closing(process.monitor) as monitor, Live(console=console, auto_refresh=False) as live:
        for frame in range(_FRAMES + 1):
            until = now - LIVE * (1 - frame / _FRAMES)
            due = [mention for mention in waiting if mention.created_at and mention.created_at <= until]
            waiting = waiting[len(due) :]
            process.sink.publish(due)
            if frame in (0, _FRAMES):
                process.wait_until_stored(stop)
            monitor.step()
            live.update(summary(process.store, settings, now), refresh=True)
            if stop.wait(0.3 if console.is_terminal else 0):
                return
    if stay:
        console.print(f"\nOpen [bold]{url}/[/] to see the incident. Ctrl-C stops.", soft_wrap=True)
        monitor.run(stop, interval_seconds=1)
