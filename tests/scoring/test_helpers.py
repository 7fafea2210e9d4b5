import subprocess
import sys
import threading

import pytest

from moodwatch.scoring.helpers import start_jobs

IN_ANOTHER_PROCESS = """
import os, threading
from moodwatch.scoring.helpers import start_jobs

start_jobs([int], 1)()
if os.fork() == 0:
    started = threading.Event()
    start_jobs([started.set], 1)
    print("helped after a fork:", started.wait(30), flush=True)
    os._exit(0)
os.wait()

def late():
    threading.main_thread().join()
    print("after the main thread:", start_jobs([int, str], 1)())

threading.Thread(target=late).start()
"""


@pytest.mark.parametrize("helpers", [0, 1, 3])
def test_each_job_runs_once_and_results_keep_their_order(helpers):
    ran = []
    jobs = [lambda number=number: ran.append(number) or number for number in range(200)]
    assert start_jobs(jobs, helpers)() == sorted(ran) == list(range(200))


def test_a_job_starts_before_its_result_is_asked_for():
    started = threading.Event()
    finish = start_jobs([started.set], 1)
    assert started.wait(30)
    assert finish() == [None]


def test_the_caller_does_its_own_jobs_while_the_helpers_are_busy():
    release = threading.Event()
    blocked = start_jobs([lambda: release.wait(30)], 1)
    assert start_jobs([threading.current_thread] * 2, 1)() == [threading.current_thread()] * 2
    release.set()
    assert blocked() == [True]


def test_a_failed_job_fails_the_call():
    with pytest.raises(ZeroDivisionError):
        start_jobs([lambda: 1 / 0, int], 1)()


def test_jobs_run_after_a_fork_and_after_the_main_thread_has_ended():
    output = subprocess.check_output([sys.executable, "-c", IN_ANOTHER_PROCESS], text=True)
    assert output.splitlines() == ["helped after a fork: True", "after the main thread: [0, '']"]
