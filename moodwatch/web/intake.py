"""`POST /api/mentions`: takes mentions from anything that can speak HTTP."""

import hashlib
import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from anyio import CapacityLimiter, to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from moodwatch.admission import refusal
from moodwatch.ingest.sink import Sink
from moodwatch.mention import Mention
from moodwatch.records import decode
from moodwatch.web.guard import error_response

MAX_BODY_BYTES = 10 * 1024 * 1024
MAX_ITEMS = 50_000
MAX_PROBLEMS_LISTED = 20
MAX_REQUESTS_AT_ONCE = 16
MAX_REQUESTS_WAITING = 64


def intake_route(sink: Callable[[], Sink]) -> Route:
    """`sink` is called per request, so that a broker that is down cannot keep the server from starting."""

    # Its own, so that requests waiting for a broker cannot starve /metrics.
    threads = CapacityLimiter(MAX_REQUESTS_AT_ONCE)

    async def post_mentions(request: Request) -> Response:
        if threads.statistics().tasks_waiting >= MAX_REQUESTS_WAITING:
            return error_response(503, "too many requests are waiting; send it again shortly")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                return error_response(413, f"the body is over {MAX_BODY_BYTES:,} bytes; send it in parts")
        return await to_thread.run_sync(
            accept, bytes(body), request.headers.get("idempotency-key"), limiter=threads
        )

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
            if number > MAX_ITEMS:
                return error_response(413, f"the body has over {MAX_ITEMS:,} mentions; send it in parts")
            if isinstance(item, Mention):
                if not item.id and not item.deleted:
                    item.id = f"{request_id}-{number}"
                mentions.append(item)
            if reason := refusal(item, now) if isinstance(item, Mention) else item.reason:
                problems.append({"item": number, "reason": reason})
                if len(problems) == MAX_PROBLEMS_LISTED:
                    break
        if problems:
            return error_response(422, "nothing was stored; fix these and send all again", problems=problems)
        sink().publish(mentions)
        return JSONResponse({"accepted": len(mentions), "ids": [mention.id for mention in mentions]})

    return Route("/api/mentions", post_mentions, methods=["POST"])
