"""Runs programs that need `transformers`, which wants an older `tokenizers` than moodwatch does.

They share one virtual environment in the user's cache. It sees this environment's packages behind its
own, so PyTorch is not installed a second time.
"""

import hashlib
import logging
import os
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

from filelock import FileLock

from moodwatch.errors import MoodwatchError

REQUIREMENTS = ("transformers>=5,<6",)

log = logging.getLogger(__name__)


def cache_folder(purpose: str, *identity: object) -> Path:
    """A place in the user's cache that only the same identity gets again. Its parent exists."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "moodwatch"
    try:
        cache.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MoodwatchError(f"cannot write to {cache} ({error}); set XDG_CACHE_HOME to a folder") from error
    return cache / f"{purpose}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"


def run_program(description: str, program: Path, *arguments: str, python: Path | None = None) -> None:
    """`python` is an interpreter that already has `transformers`."""
    # -P keeps the files beside the program, such as datasets.py, from shadowing libraries.
    _run(description, str(python or shared_python()), "-P", str(program), *arguments)


def shared_python() -> Path:
    folder = cache_folder("environment", REQUIREMENTS, sys.prefix, sys.version)
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "complete").exists():
            log.info("installing %s into %s, once", ", ".join(REQUIREMENTS), folder)
            _run("making an environment", sys.executable, "-m", "venv", "--clear", str(folder))
            packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
            ours = [*site.getsitepackages(), *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)]
            (packages / "moodwatch.pth").write_text("\n".join(ours))
            install = ("-m", "pip", "install", "--quiet", "--no-compile", "--no-warn-conflicts")
            _run(f"installing into {folder}", str(python), *install, *REQUIREMENTS)
            (folder / "complete").touch()
    return python


def _run(description: str, *command: str) -> None:
    try:
        # Its progress goes to standard error, like ours.
        subprocess.run(command, check=True, stdout=2)
    except (OSError, subprocess.CalledProcessError) as error:
        raise MoodwatchError(f"{description} failed: {error}") from error
