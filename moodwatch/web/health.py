"""`GET /healthz`: whether the process gets its work done, not just whether it runs."""

from collections.abc import Callable, Sequence

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from moodwatch.store.aggregates import stream_totals
from moodwatch.store.database import Store
from moodwatch.web.guard import error_response

# Says what has been stuck for too long, or None. Must not block.
StallCheck = Callable[[], str | None]


def health_route(store: Store, checks: Sequence[StallCheck]) -> Route:
    def health(request: Request) -> Response:
        if stalls := [stall for check in checks if (stall := check())]:
            return error_response(503, "; ".join(stalls))
        with store.reading() as connection:
            stream_totals(connection)
        return PlainTextResponse("ok\n")

    return Route("/healthz", health)
