"""Holds docs/commands.md in step with --help. `make generate` rewrites it."""

import subprocess
import sys
from pathlib import Path

import click

from moodwatch.cli import main

PAGE = Path(__file__).parents[2] / "docs/commands.md"


def sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from sections(command.get_command(context, child), child, context)


def reference():
    return "\n".join(["# Commands\n\nGenerated from `--help`.\n", *sections(main, "moodwatch")])


def test_the_reference_is_current():
    # In a new process, since a command keeps the help option that it had when another test first ran it.
    program = "import sys, tests.cli.test_reference as t; sys.stdout.buffer.write(t.reference().encode())"
    current = subprocess.check_output([sys.executable, "-c", program], cwd=PAGE.parents[1], encoding="utf-8")
    assert PAGE.read_text(encoding="utf-8") == current, "run `make generate`"


def test_help_loads_no_heavy_library():
    program = "import sys, moodwatch.cli as c; c.main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"numpy", "sqlalchemy", "onnxruntime", "faust", "torch", "httpx"} & set(loaded.split())


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
