"""Writes a deployment into a folder, and later brings it up to date without losing the user's edits."""

import hashlib
import re
import secrets
from pathlib import Path
from typing import Literal

import msgspec

from moodwatch.deployment.alerts import runbook
from moodwatch.deployment.stack import render, settings_file, stack_files
from moodwatch.deployment.wheel import installed_wheel
from moodwatch.errors import MoodwatchError
from moodwatch.settings import DEFAULT_FILE, Settings

# The checksum of each file as last offered, which tells an edit from an older version of our own.
CHECKSUMS = ".moodwatch-init.json"
SECRETS = ("MOODWATCH_TOKEN", "GRAFANA_ADMIN_PASSWORD", "POSTGRES_PASSWORD")

Outcome = Literal["created", "updated", "unchanged", "kept", "conflict", "removed"]


def write_deployment(folder: Path, settings: Settings) -> dict[str, Outcome]:
    """What happened to each file. For a conflict, the new version is beside it as NAME.new."""
    wheel_name, wheel = installed_wheel()
    texts = stack_files(settings, build_context="image") | {
        "runbook.md": runbook(),
        "image/Dockerfile": render("Dockerfile", package=wheel_name),
    }
    files = {name: text.encode() for name, text in texts.items()} | {f"image/{wheel_name}": wheel}
    try:
        offered = _read_checksums(folder / CHECKSUMS)
        folder.mkdir(parents=True, exist_ok=True)
        outcomes = {
            DEFAULT_FILE.name: _create_once(folder / DEFAULT_FILE, settings_file(settings)),
            ".gitignore": _ignore_secrets(folder / ".gitignore"),
            ".env": _fill_secrets(folder / ".env"),
        }
        for name, content in files.items():
            outcomes[name] = _offer(folder / name, content, offered.get(name))
        for old in folder.glob("image/moodwatch-*.whl"):
            if old.name != wheel_name and offered.get(f"image/{old.name}") == _checksum(old.read_bytes()):
                old.unlink()
                outcomes[f"image/{old.name}"] = "removed"
        checksums = {name: _checksum(content) for name, content in files.items()}
        (folder / CHECKSUMS).write_bytes(msgspec.json.format(msgspec.json.encode(checksums)))
    except OSError as error:
        raise MoodwatchError(f"cannot write the deployment to {folder}: {error}") from error
    return outcomes


def _offer(path: Path, content: bytes, last_offered: str | None) -> Outcome:
    if not path.exists():
        _write(path, content)
        return "created"
    present = path.read_bytes()
    if present == content:
        return "unchanged"
    if _checksum(present) == last_offered:
        _write(path, content)
        return "updated"
    beside = path.with_name(f"{path.name}.new")
    if _checksum(content) == last_offered and not beside.exists():
        return "kept"
    _write(beside, content)
    return "conflict"


def _create_once(path: Path, text: str) -> Outcome:
    if path.exists():
        return "kept"
    _write(path, text.encode())
    return "created"


def _write(path: Path, content: bytes) -> None:
    """Readable by all whatever the umask: each container runs as a user of its own."""
    for parent in reversed(path.parents):
        if not parent.exists():
            parent.mkdir()
            parent.chmod(0o755)
    is_new = not path.exists()
    path.write_bytes(content)
    if is_new:
        path.chmod(0o644)


def _fill_secrets(path: Path) -> Outcome:
    """Generate each secret that is missing or empty. One that is set never changes."""
    is_new = not path.exists()
    path.touch(mode=0o600)
    path.chmod(0o600)
    before = text = render("env").encode() if is_new else path.read_bytes()
    for name in SECRETS:
        assignment = rb"(?m)^[ \t]*(?:export +)?%b *= *" % name.encode()
        line = f"{name}={secrets.token_hex(24)}".encode()
        if not re.search(assignment, text):
            text += b"\n%b\n" % line
        text = re.sub(assignment + rb"""(?:""|'')?(?=\r?$)""", line, text)
    if text == before:
        return "kept"
    path.write_bytes(text)
    return "created" if is_new else "updated"


def _ignore_secrets(path: Path) -> Outcome:
    if not path.exists():
        return _create_once(path, ".env\n*.db\n*.db-shm\n*.db-wal\n*.backup\n/files/\n/image/*.whl\n")
    if b".env" in path.read_bytes().splitlines():
        return "kept"
    with path.open("ab") as file:
        file.write(b"\n.env\n")
    return "updated"


def _read_checksums(path: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, str]) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise MoodwatchError(f"{path} is damaged ({error}); delete it and run init again") from error


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
