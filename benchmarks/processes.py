"""Starts programs and measures them. Linux only."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

from tests.support import free_port

MOODWATCH = [sys.executable, "-m", "moodwatch"]


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


def say(progress: str) -> None:
    print(time.strftime("%H:%M:%S"), progress, file=sys.stderr, flush=True)


def require(condition: object, failure: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {failure}")


def run(*command: object, statuses: Sequence[int] = (0,)) -> Usage:
    """Peak memory is read while the process lives: its exit status would include ours before the fork."""
    began, peak = time.monotonic(), 0.0
    with started(command) as process:
        while True:
            with suppress(OSError, IndexError):
                peak = megabytes(process, "VmHWM")
            pid, status, usage = os.wait4(process.pid, os.WNOHANG)
            if pid:
                process.returncode = os.waitstatus_to_exitcode(status)
                require(process.returncode in statuses, f"{process.args!r} exited with {process.returncode}")
                return Usage(usage.ru_utime + usage.ru_stime, time.monotonic() - began, peak)
            time.sleep(0.004)


@contextmanager
def started(
    command: Sequence[object], variables: dict[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    arguments = list(map(str, command))
    with subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, env=os.environ | (variables or {})
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    """So far, in all its threads, user and system."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(process: subprocess.Popen[bytes], measure: str) -> float:
    """VmRSS is what it holds now, and VmHWM the most that it has held."""
    kibibytes = Path(f"/proc/{process.pid}/status").read_text().split(f"{measure}:")[1].split()[0]
    return int(kibibytes) * 1024 / 1e6


@contextmanager
def serving(store: Path) -> Iterator[httpx.Client]:
    port = free_port()
    patient = httpx.HTTPTransport(retries=8)
    with (
        started([*MOODWATCH, "serve", "--store", store, "--port", port]),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=patient, timeout=120) as client,
    ):
        yield client
