import json

from click.testing import CliRunner

from moodwatch.cli import main

QUICK = ["--epochs", 4, "--learning-rate", 0.02, "--hidden-size", 12, "--device", "cpu"]


def run(*arguments, exit_code=0):
    """With None, any refusal will do."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code in ((1, 2) if exit_code is None else (exit_code,)), result.output
    return result


def json_lines(*arguments):
    return [json.loads(line) for line in run(*arguments).stdout.splitlines()]


def changes(**settings):
    return [part for name, value in settings.items() for part in ("--set", f"{name}={value}")]


def trained_model(folder, recipe, data, *flags):
    run("train", data, "--recipe", recipe, "--out", folder / "run", *QUICK, *flags)
    assert "differs from PyTorch by at most" in run("export", folder / "run", folder / "model").stdout
    return folder / "model"
