"""The HTTP app. Every role has metrics and health; `serve` adds its own routes."""

import logging
from collections.abc import Sequence

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from moodwatch.errors import MoodwatchError
from moodwatch.store.database import Store
from moodwatch.web.guard import error_response
from moodwatch.web.health import StallCheck, health_route

log = logging.getLogger(__name__)


def build_app(
    store: Store,
    registry: CollectorRegistry,
    routes: Sequence[Route],
    stall_checks: Sequence[StallCheck] = (),
) -> Starlette:
    def metrics(request: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return Starlette(
        routes=[Route("/metrics", metrics), health_route(store, stall_checks), *routes],
        exception_handlers={
            MoodwatchError: _unavailable,
            ClientDisconnect: lambda request, error: Response(status_code=400),
        },
    )


def _unavailable(request: Request, error: Exception) -> Response:
    log.error("%s %s: %s", request.method, request.url.path, error)
    return error_response(503, str(error))
