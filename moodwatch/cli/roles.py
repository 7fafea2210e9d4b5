"""The monitor in one process, and its three roles apart."""

import threading
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moodwatch.cli import options
from moodwatch.errors import MoodwatchError

if TYPE_CHECKING:
    from moodwatch.cli.process import Process
    from moodwatch.ingest.source import Source
    from moodwatch.settings import Settings

_NO_SOURCES = "no sources to poll; name one, such as play:com.spotify.music, or set them in moodwatch.toml"

_since = click.option(
    "--since", type=options.Moment(), help="Backfill from this date, or from so long ago, such as 30d."
)
_once = click.option("--once", is_flag=True, help="Poll each source once and exit; 1 if any failed.")


@click.command()
@options.sources
@_since
@_once
@options.config
@options.store
@options.broker
@options.model
@options.device
@options.host
@options.port
def run(since: datetime | None, once: bool, config: Path | None, **flags: Any) -> None:
    """Run the whole monitor in one process.

    A SOURCE is a shorthand such as play:com.spotify.music, or a file. Without any, the sources come
    from moodwatch.toml. With --broker, mentions go through Kafka and Faust.
    """
    from moodwatch.cli.process import Process
    from moodwatch.ingest.sources import build_sources
    from moodwatch.settings import load_settings

    settings = load_settings(config, **flags)
    sources = build_sources(settings.sources, since)
    with Process(settings) as process:
        process.add_worker()
        if once:
            _poll_once(process, sources, detect=True)
            return
        process.add_serving()
        _keep_polling(process, sources, settings.port)


@click.command()
@options.sources
@_since
@_once
@options.config
@options.store
@options.broker
@options.host
@options.port
def ingest(since: datetime | None, once: bool, port: int | None, config: Path | None, **flags: Any) -> None:
    """Poll sources and publish them to Kafka.

    Serves its health on port 8402.
    """
    from moodwatch.cli.process import Process
    from moodwatch.ingest.sources import build_sources

    settings = _kafka_settings(config, ingest_port=port, **flags)
    sources = build_sources(settings.sources, since)
    with Process(settings) as process:
        if once:
            _poll_once(process, sources, detect=False)
            return
        process.add_source_metrics()
        _keep_polling(process, sources, settings.ingest_port)


@click.command()
@options.config
@options.store
@options.broker
@options.model
@options.device
@options.host
@options.port
def worker(port: int | None, config: Path | None, **flags: Any) -> None:
    """Score mentions from Kafka into the store.

    Serves its health on port 8401. Exits on any failure, to be restarted; nothing is lost.
    """
    from moodwatch.cli.process import Process

    settings = _kafka_settings(config, worker_port=port, **flags)
    with Process(settings) as process:
        process.add_worker()
        process.listen(settings.worker_port)
        process.run()


@click.command()
@options.config
@options.store
@options.broker
@options.model
@options.device
@options.host
@options.port
def serve(config: Path | None, **flags: Any) -> None:
    """Serve metrics and the API, and watch for incidents.

    Listens on port 8400. Posted mentions go to Kafka with --broker, and are scored here without.
    """
    from moodwatch.cli.process import Process
    from moodwatch.settings import load_settings

    settings = load_settings(config, **flags)
    with Process(settings) as process:
        if not settings.broker:
            process.add_worker()
        process.add_serving()
        process.listen(settings.port)
        process.run()


def _kafka_settings(config: Path | None, **flags: Any) -> "Settings":
    from moodwatch.settings import load_settings

    settings = load_settings(config, **flags)
    if not settings.broker:
        raise MoodwatchError("this role needs Kafka: pass --broker HOST:PORT, or use `moodwatch run` without")
    return settings


def _keep_polling(process: "Process", sources: list["Source"], port: int) -> None:
    # Not an error: a team may have only producers of its own.
    if not sources:
        click.echo(f"Warning: {_NO_SOURCES}.", err=True)
    process.services["ingest"] = process.poller(sources).run
    process.listen(port)
    process.run()


def _poll_once(process: "Process", sources: list["Source"], *, detect: bool) -> None:
    if not sources:
        raise MoodwatchError(_NO_SOURCES)
    poller = process.poller(sources)
    succeeded = threading.Event()

    def poll(stop: threading.Event) -> None:
        all_read = poller.run_once(stop)
        process.wait_until_stored(stop)
        if detect and not stop.is_set():
            process.rescorer.step(stop)
            with closing(process.monitor) as monitor:
                monitor.step()
            process.housekeeper.step(datetime.now(UTC), stop)
        if all_read and not stop.is_set():
            succeeded.set()

    process.services["ingest"] = poll
    process.run()
    if not succeeded.is_set():
        raise MoodwatchError("not every source was read in full; see the messages above")
