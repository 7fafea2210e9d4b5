"""Listens on a port and serves an app until told to stop."""

import gc
import ipaddress
import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from moodwatch.errors import MoodwatchError

SHUTDOWN_SECONDS = 3


class Server:
    """Binds at once, so that a taken port is an error before any work starts."""

    def __init__(self, host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            raise MoodwatchError(
                f"cannot listen on {host} port {port}: {error.strerror}; choose another with --port or --host"
            ) from error
        # Without this, each reply on a kept-alive connection waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = self._socket.getsockname()[:2]
        self.is_loopback = ipaddress.ip_address(address).is_loopback
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"

    def run(self, app: ASGIApp, stop: threading.Event) -> None:
        server = uvicorn.Server(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                lifespan="off",
                ws="none",
                timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            )
        )

        def exit_on_stop() -> None:
            stop.wait()
            server.should_exit = True

        threading.Thread(target=exit_on_stop, daemon=True).start()
        # Or a request would now and then wait while the collector walks every imported module.
        gc.freeze()
        server.run([self._socket])

    def close(self) -> None:
        self._socket.close()
