"""The `moodwatch` command. Its modules import heavy libraries only inside the command that runs."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from moodwatch.cli.logs import start_logging
from moodwatch.errors import MoodwatchError

# Command name to "module:function", in the order that --help lists them.
COMMANDS = {
    "demo": "demo:demo",
    "run": "roles:run",
    "ingest": "roles:ingest",
    "worker": "roles:worker",
    "serve": "roles:serve",
    "score": "score:score",
    "import": "mentions:import_file",
    "mentions": "mentions:mentions",
    "dead-letters": "dead_letters:dead_letters",
    "incidents": "signals:incidents",
    "release": "signals:release",
    "backtest": "signals:backtest",
    "forget": "data_care:forget",
    "compact": "data_care:compact",
    "backup": "data_care:backup",
    "restore": "data_care:restore",
    "init": "init:init",
    "check": "check:check",
    "train": "model:train",
    "export": "model:export",
    "evaluate": "model:evaluate",
    "label": "label:label",
    "retrain": "retrain:retrain",
    "models": "models:models",
    "rescore": "models:rescore",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, function = COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"moodwatch.cli.{module}"), function)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MoodwatchError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="moodwatch")
def main() -> None:
    """Tells you when people turn against your app or brand, on which version and about what."""
    # NumPy's BLAS threads would spin for a tenth of a second as it loads, with nothing to do.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    start_logging()
    tune_garbage_collection()


def tune_garbage_collection() -> None:
    """Imports and batches make many objects that all stay, and Python would search them every 700."""
    # Two full batches make fewer, so a batch is gone before any search.
    gc.set_threshold(100_000)
    atexit.register(_skip_the_last_collections)


def _skip_the_last_collections() -> None:
    """They take a tenth of a short command's time. The training libraries would report leaks without them."""
    if not {"torch", "onnx"} & sys.modules.keys():
        gc.freeze()
