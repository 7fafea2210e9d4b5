"""Runs a process's services in threads, and stops them all when one ends or a signal arrives."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping

Service = Callable[[threading.Event], None]

# Under the ten seconds that Docker waits before it kills. Unfinished work is unacknowledged, so not lost.
SHUTDOWN_SECONDS = 7

log = logging.getLogger(__name__)


def run_services(services: Mapping[str, Service]) -> None:
    """Raises what the first failing service raised."""
    stop = threading.Event()
    failures: list[BaseException] = []

    def run(service: Service) -> None:
        try:
            service(stop)
        except BaseException as failure:
            failures.append(failure)
        finally:
            stop.set()

    threads = [
        threading.Thread(target=run, args=(service,), name=name, daemon=True)
        for name, service in services.items()
    ]
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for thread in threads:
            thread.start()
        # With a timeout, because Windows does not interrupt an endless wait.
        while not stop.wait(1):
            pass
    except KeyboardInterrupt:
        stop.set()
    finally:
        signal.signal(signal.SIGTERM, previous_handler)

    deadline = time.monotonic() + SHUTDOWN_SECONDS
    for thread in filter(threading.Thread.is_alive, threads):
        thread.join(max(0, deadline - time.monotonic()))
    if stuck := [thread.name for thread in threads if thread.is_alive()]:
        for failure in failures:
            log.error("%s", failure)
        log.error("%s did not stop within %d seconds; exiting", " and ".join(stuck), SHUTDOWN_SECONDS)
        # With the broker down Faust never stops, and an orderly exit would wait for its threads.
        os._exit(1)
    if failures:
        raise failures[0]
