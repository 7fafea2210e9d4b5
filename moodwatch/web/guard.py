"""Keeps review text from strangers, and from other websites open in the user's browser."""

import base64
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from moodwatch.settings import Settings

# These carry no review text.
OPEN_PATHS = ("/metrics", "/healthz")

_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1", "host.docker.internal")


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, is_loopback: bool) -> None:
        self._app = app
        self._token = settings.token
        self._public = urlsplit(settings.public_url)
        # On loopback the host name is all that tells a page that rebinds its DNS from the user's own.
        self._hosts = {*_LOCAL_NAMES, settings.host, self._public.hostname} if is_loopback else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(Headers(scope=scope), scope["path"]) or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers, path: str) -> Response | None:
        host = headers.get("host", "").lower()
        if self._hosts and _without_port(host) not in self._hosts:
            return error_response(403, "unknown host name; set public_url to the address that you use")
        if path in OPEN_PATHS:
            return None
        origin = headers.get("origin")
        if origin and origin.lower().partition("://")[2] not in (host, self._public.netloc.lower()):
            return error_response(403, "requests from other websites are refused")
        if self._token and not secrets.compare_digest(_offered_token(headers), self._token.encode()):
            refusal = error_response(
                401, "send the token as `Authorization: Bearer TOKEN`, or as the password"
            )
            refusal.headers["WWW-Authenticate"] = 'Basic realm="moodwatch"'
            return refusal
        return None


def error_response(status: int, message: str, **details: object) -> Response:
    return JSONResponse({"error": message, **details}, status)


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _offered_token(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.encode("latin-1")
    # Basic is for a browser that follows an alert's link.
    with suppress(ValueError):
        return base64.b64decode(credentials).partition(b":")[2]
    return b""
