"""The HTTP client of every source: time and size limits, retries, and errors that hold no secret."""

import json
import logging
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import msgspec

from moodwatch.errors import MoodwatchError

T = TypeVar("T")

USER_AGENT = "moodwatch (self-hosted review monitor)"
_MAX_REDIRECTS = 5
# A server may ask for any pause; this much keeps one wrong header from silencing a source for good.
_MAX_RETRY_AFTER_SECONDS = 6 * 3600

# These log whole URLs and headers, which can hold tokens.
for _library in ("httpx", "httpcore", "websockets"):
    logging.getLogger(_library).setLevel(logging.WARNING)


@dataclass(frozen=True, kw_only=True)
class Limits:
    timeout_seconds: float = 30
    max_reply_bytes: int = 20_000_000
    attempts: int = 3
    # The first pause between attempts, and between failed polls. Each doubles from there.
    retry_seconds: float = 1
    backoff_seconds: float = 5
    # A longer Retry-After ends the poll, so that the wait shows in the source's health.
    max_retry_seconds: float = 10


class SourceError(MoodwatchError):
    """A poll could not finish. `transient` means that the same request may work in a moment."""

    def __init__(
        self,
        message: str,
        *,
        transient: bool = False,
        status: int | None = None,
        retry_after_seconds: float = 0,
        maybe_served: bool = False,
    ) -> None:
        super().__init__(message)
        self.transient = transient
        self.status = status
        self.retry_after_seconds = retry_after_seconds
        # The server may have answered in full, and charged for it.
        self.maybe_served = maybe_served


@dataclass(frozen=True)
class Reply:
    # Without its body, which is read separately under the size limit.
    head: httpx.Response
    body: bytes

    def json(self, shape: type[T]) -> T:
        try:
            # msgspec's own parser refuses a whole document over half an emoji in one text.
            return msgspec.convert(json.loads(self.body), shape)
        except (ValueError, RecursionError) as error:
            raise self.unreadable(str(error)) from None

    def unreadable(self, why: str) -> SourceError:
        return SourceError(
            f"{self.head.url.host} sent a reply that cannot be read ({why}); "
            "a proxy or sign-in page may be in the way, or the service has changed",
            transient=True,
            maybe_served=True,
        )


class Http:
    """One source's connections and cookies."""

    def __init__(self, limits: Limits, stop: threading.Event) -> None:
        self.limits = limits
        # Failed requests that were sent again, since the runner last collected the count.
        self.retries = 0
        self._stop = stop
        self._client: httpx.Client | None = None

    def request(
        self,
        url: str,
        *,
        method: str = "GET",
        advice: Mapping[int, str] | None = None,
        retry: bool = True,
        **options: Any,
    ) -> Reply:
        """Return a 2xx or 304 reply. `advice` says what to fix for each other status."""
        for attempt in range(self.limits.attempts - 1 if retry else 0):
            try:
                return self._send(method, url, advice or {}, options)
            except SourceError as error:
                pause = max(self.limits.retry_seconds * 2**attempt, error.retry_after_seconds)
                if not error.transient or pause > self.limits.max_retry_seconds or self._stop.wait(pause):
                    raise
                self.retries += 1
        return self._send(method, url, advice or {}, options)

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _send(self, method: str, url: str, advice: Mapping[int, str], options: dict[str, Any]) -> Reply:
        # Made on first use, since loading the certificates is slow and a file needs none.
        self._client = self._client or httpx.Client(
            timeout=self.limits.timeout_seconds, headers={"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"}
        )
        request = self._client.build_request(method, url, **options)
        deadline = time.monotonic() + self.limits.timeout_seconds
        # Followed here because httpx would read each redirect's body without a limit.
        for _ in range(_MAX_REDIRECTS + 1):
            reply = self._exchange(self._client, request, deadline)
            if method != "GET" or not reply.head.next_request:
                break
            request = reply.head.next_request
        if reply.head.is_success or reply.head.status_code == 304:
            return reply
        raise refused(reply.head.url.host, reply.head.status_code, reply.head.headers, advice)

    def _exchange(self, client: httpx.Client, request: httpx.Request, deadline: float) -> Reply:
        host, body = request.url.host, bytearray()
        try:
            response = client.send(request, stream=True)
            try:
                # httpx unpacks a whole chunk at once, which only a single layer of gzip keeps small.
                if re.search(",|br|zstd", response.headers.get("content-encoding", ""), re.IGNORECASE):
                    raise SourceError(f"{host} sent a compression that was not asked for", maybe_served=True)
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > self.limits.max_reply_bytes:
                        too_long = f"{host} sent more than the limit of {self.limits.max_reply_bytes:,} bytes"
                        raise SourceError(too_long, maybe_served=True)
                    # httpx times each read, so a trickle of bytes would never time out.
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
            finally:
                response.close()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            problem = (
                f"{host} did not answer within {self.limits.timeout_seconds:g} s"
                if isinstance(error, httpx.TimeoutException)
                else f"the connection to {host} failed ({error if unsent else type(error).__name__})"
            )
            remedy = "check the address, the network and any proxy"
            raise SourceError(f"{problem}; {remedy}", transient=True, maybe_served=not unsent) from None
        return Reply(response, bytes(body))


def refused(host: str, status: int, headers: Mapping[str, str], advice: Mapping[int, str]) -> SourceError:
    transient = status in (408, 429) or status >= 500
    remedy = advice.get(status) or (
        "it is limiting requests; raise interval_seconds if this lasts"
        if status == 429
        else "the fault is on its side"
        if transient
        else "check the source's settings"
    )
    return SourceError(
        f"{host} answered {status} {httpx.codes.get_reason_phrase(status)}: {remedy}",
        transient=transient,
        status=status,
        retry_after_seconds=retry_after_seconds(status, headers),
    )


def retry_after_seconds(status: int, headers: Mapping[str, str]) -> float:
    """The pause that a server asks for, as seconds, epoch seconds or either spelling of a date."""
    value = headers.get("retry-after")
    if status == 429:
        value = value or headers.get("x-rate-limit-reset") or headers.get("x-ratelimit-reset")
    now, seconds = datetime.now(UTC), 0.0
    with suppress(ValueError):
        seconds = float(value or 0)
        seconds -= now.timestamp() if seconds > 1e9 else 0
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, TypeError, OverflowError):
            seconds = seconds or (parse(value or "") - now).total_seconds()
    return min(max(0.0, seconds), _MAX_RETRY_AFTER_SECONDS)
