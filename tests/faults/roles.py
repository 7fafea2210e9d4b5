"""A moodwatch process that can be killed, stopped, starved of disk and started again. Linux only."""

import os
import resource
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.pipeline import metric
from tests.support import free_port

ROOT = Path(__file__).parents[2]


class Role:
    def __init__(self, command, log, environment=None):
        self.log = log
        self._command = list(map(str, command))
        self._environment = os.environ | {"PYTHONPATH": str(ROOT)} | (environment or {})
        self.starts = 0

    def start(self):
        self._port, self.starts = free_port(), self.starts + 1
        serves = "import" not in self._command
        with self.log.open("a") as log:
            command = self._command + (["--port", str(self._port)] if serves else [])
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self._environment)
        return self

    @property
    def is_running(self):
        return self.process.poll() is None

    def kill(self):
        self.process.kill()
        self.process.wait()

    def terminate(self):
        """The exit status, and the seconds that it took."""
        began = time.monotonic()
        self.process.terminate()
        return self.process.wait(120), time.monotonic() - began

    @contextmanager
    def disk_full(self):
        """No file can be written past its first 64 KB, which leaves the log room."""
        before = resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (65_536, before[1]))
        try:
            yield
        finally:
            if self.is_running:
                resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, before)

    def request(self, path, method="GET", **options):
        """None while it does not listen."""
        try:
            url = f"http://127.0.0.1:{self._port}{path}"
            return httpx.request(method, url, trust_env=False, verify=False, timeout=120, **options)
        except httpx.TransportError:
            return None

    def health(self):
        reply = self.request("/healthz")
        return reply.text.strip() if reply else ""

    def metric(self, name, **labels):
        reply = self.request("/metrics")
        return reply and metric(reply.text, f"moodwatch_{name}", **labels)

    def megabytes(self, field="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024
