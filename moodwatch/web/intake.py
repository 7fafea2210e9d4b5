"""`POST /api/mentions`: takes mentions from anything that can speak HTTP."""

import hashlib
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from anyio import CapacityLimiter, to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from moodwatch.admission import refusal
from moodwatch.ingest.sink import Sink
from moodwatch.mention import Mention
from moodwatch.records import MAX_RECORD_BYTES, TOO_MANY_BYTES, TOO_MANY_ITEMS, decode
from moodwatch.store import writer
from moodwatch.store.database import Store
from moodwatch.web.guard import error_response

MAX_PROBLEMS_LISTED = 20
MAX_REQUESTS_AT_ONCE = 16
MAX_REQUESTS_WAITING = 64
MAX_BYTES_IN_HAND = 128 * 1024 * 1024
_BUSY = "too many requests are waiting; send it again shortly"
# How long a new pair of subject and source may take to get through Kafka.
_PROMISE_SECONDS = 3_600


class _Room:
    """The store's limit on pairs of subject and source, applied while the sender can still be told."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._promised_until: dict[tuple[str, str], float] = {}

    def claim(self, mentions: Sequence[Mention]) -> list[int]:
        """Keep room for all, or for none and give the item numbers of those that do not fit."""
        with self._lock:
            with self._store.reading() as connection:
                stored = writer.streams_in_use(connection)
            now = time.monotonic()
            promised = {p: end for p, end in self._promised_until.items() if end > now and p not in stored}
            over = []
            for number, mention in enumerate(mentions, 1):
                if mention.deleted or (pair := (mention.subject, mention.source)) in stored:
                    continue
                if pair in promised or len(stored) + len(promised) < writer.MAX_STREAMS:
                    promised[pair] = now + _PROMISE_SECONDS
                else:
                    over.append(number)
            if not over:
                self._promised_until = promised
            return over


def intake_route(sink: Callable[[], Sink], store: Store) -> Route:
    """`sink` is called per request, so that a broker that is down cannot keep the server from starting."""

    # Its own, so that requests waiting for a broker cannot starve /metrics.
    threads = CapacityLimiter(MAX_REQUESTS_AT_ONCE)
    room, bytes_in_hand = _Room(store), 0

    async def post_mentions(request: Request) -> Response:
        nonlocal bytes_in_hand
        if threads.statistics().tasks_waiting >= MAX_REQUESTS_WAITING:
            return error_response(503, _BUSY)
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            return error_response(415, "compressed bodies are not read; send it without Content-Encoding")
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                bytes_in_hand += len(chunk)
                if len(body) > MAX_RECORD_BYTES:
                    return error_response(413, f"the body is refused: {TOO_MANY_BYTES}")
                if bytes_in_hand > MAX_BYTES_IN_HAND:
                    return error_response(503, _BUSY)
            return await to_thread.run_sync(
                accept, bytes(body), request.headers.get("idempotency-key"), limiter=threads
            )
        finally:
            bytes_in_hand -= len(body)

    def accept(body: bytes, idempotency_key: str | None) -> Response:
        now = datetime.now(UTC)
        # With the body in it, a key that is reused by mistake cannot overwrite other mentions.
        request_id = (
            hashlib.blake2b(idempotency_key.encode() + b"\n" + body, digest_size=16).hexdigest()
            if idempotency_key
            else uuid.uuid4().hex
        )
        mentions, problems = [], []
        for number, item in enumerate(decode(body, "request", now), 1):
            if isinstance(item, Mention):
                if not item.id and not item.deleted:
                    item.id = f"{request_id}-{number}"
                mentions.append(item)
            elif item.reason == TOO_MANY_ITEMS:
                return error_response(413, f"the body is refused: {TOO_MANY_ITEMS}")
            if reason := refusal(item, now) if isinstance(item, Mention) else item.reason:
                problems.append({"item": number, "reason": reason})
                if len(problems) == MAX_PROBLEMS_LISTED:
                    break
        if not problems:
            full = f"its subject and source are past the store's limit of {writer.MAX_STREAMS:,} pairs"
            problems = [
                {"item": number, "reason": full} for number in room.claim(mentions)[:MAX_PROBLEMS_LISTED]
            ]
        if problems:
            return error_response(422, "nothing was stored; fix these and send all again", problems=problems)
        sink().publish(mentions)
        return JSONResponse({"accepted": len(mentions), "ids": [mention.id for mention in mentions]})

    return Route("/api/mentions", post_mentions, methods=["POST"])
