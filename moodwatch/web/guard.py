"""Keeps review text from strangers, and from other websites open in the user's browser."""

import base64
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moodwatch.settings import Settings

# These carry no review text.
OPEN_PATHS = ("/metrics", "/healthz")

_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1", "host.docker.internal")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # An address can hold the words of a search.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, is_loopback: bool) -> None:
        self._app = app
        self._token = settings.token
        self._public = urlsplit(settings.public_url)
        # On loopback the host name is all that tells a page that rebinds its DNS from the user's own.
        self._hosts = {*_LOCAL_NAMES, settings.host, self._public.hostname} if is_loopback else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A deleted text must not live on in the browser's cache.
        caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update({**_HEADERS, "Cache-Control": caching})
            await send(message)

        await (self._refusal(Headers(scope=scope), scope["path"]) or self._app)(scope, receive, send_guarded)

    def _refusal(self, headers: Headers, path: str) -> Response | None:
        host = headers.get("host", "").lower()
        if self._hosts and _without_port(host) not in self._hosts:
            return error_response(403, "unknown host name; set public_url to the address that you use")
        if path in OPEN_PATHS:
            return None
        origin = headers.get("origin")
        is_foreign = origin and origin.lower().partition("://")[2] not in (host, self._public.netloc.lower())
        if is_foreign or _is_made_by_another_site(headers, path):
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


def _is_made_by_another_site(headers: Headers, path: str) -> bool:
    """An image or a script tag sends no Origin, and the time its answer takes could tell what a search found.

    A link to a page, as in an alert, may come from anywhere.
    """
    is_link = headers.get("sec-fetch-dest") == "document" and not path.startswith("/api/")
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link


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
