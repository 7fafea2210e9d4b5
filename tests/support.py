"""Helpers for tests that run real programs on loopback."""

import os
import shutil
import socket
import time

import pytest


def unavailable(reason):
    """A missing program is a skip for users and a failure in CI."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def require_program(name, package):
    return shutil.which(name) or unavailable(f"needs {name}; on Debian: apt-get install {package}")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return result
