"""Starts moodwatch commands and measures them. Linux only."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

MOODWATCH = [sys.executable, "-m", "moodwatch"]


class Usage(NamedTuple):
    cpu_seconds: float
    peak_megabytes: float


def start(*arguments: object) -> subprocess.Popen[bytes]:
    return subprocess.Popen([*MOODWATCH, *map(str, arguments)], stdout=subprocess.DEVNULL)


def finish(process: subprocess.Popen[bytes]) -> Usage:
    """Peak memory is read while the process lives: its exit status would include ours before the fork."""
    peak_kilobytes = 0
    while True:
        with suppress(OSError, IndexError):
            peak_kilobytes = int(
                Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            )
        pid, status, usage = os.wait4(process.pid, os.WNOHANG)
        if pid:
            process.returncode = os.waitstatus_to_exitcode(status)
            require(process.returncode == 0, f"{process.args!r} exited with {process.returncode}")
            return Usage(usage.ru_utime + usage.ru_stime, peak_kilobytes / 1024)
        time.sleep(0.02)


def require(condition: object, failure: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {failure}")


@contextmanager
def serving(store: Path) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = start("serve", "--store", store, "--port", port)
    try:
        patient = httpx.HTTPTransport(retries=8)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=patient, timeout=120) as client:
            yield client
    finally:
        server.terminate()
        server.wait()
