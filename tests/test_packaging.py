"""Installs the project as users do, with no constraints, away from the checkout."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import unavailable

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.packaging


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_wheel_and_a_git_url_work_without_pytorch_or_a_download(tmp_path):
    if not (ROOT / ".git").exists():
        unavailable("needs a git checkout")
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 25_000_000

    venv.create(tmp_path / "venv", with_pip=True)
    python, moodwatch = tmp_path / "venv/bin/python", tmp_path / "venv/bin/moodwatch"
    (home := tmp_path / "home").mkdir()
    bare = {"HOME": str(home), "PATH": os.defpath, "HF_HUB_OFFLINE": "1"}
    for install in ([wheel], ["--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}"]):
        run(python, "-m", "pip", "install", "--no-compile", *install)
        scored = run(moodwatch, "score", "-", input='{"text": "I love it"}\n', env=bare)
        assert json.loads(scored)["sentiment"] == "positive"
        assert "Incident 1" in run(moodwatch, "demo", env=bare)

    run(moodwatch, "init", "deployment", env=bare)
    run(python, "-c", "import faust.transport.drivers.aiokafka, moodwatch.stream.faust_runner")
    installed = {package["name"] for package in json.loads(run(python, "-m", "pip", "list", "--format=json"))}
    assert "torch" not in installed
    assert len(installed & {"onnxruntime", "onnxruntime-gpu"}) == 1
    assert not list(home.glob("nltk_data"))
