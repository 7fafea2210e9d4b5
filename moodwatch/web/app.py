"""The HTTP app. Every role has metrics and health; `serve` adds its own routes."""

from collections.abc import Sequence

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from moodwatch.errors import MoodwatchError
from moodwatch.store.database import Store
from moodwatch.web.errors import as_http_error
from moodwatch.web.guard import error_response
from moodwatch.web.health import StallCheck, health_route
from moodwatch.web.metrics.exposition import Exposition


def build_app(
    store: Store,
    exposition: Exposition,
    routes: Sequence[BaseRoute],
    stall_checks: Sequence[StallCheck] = (),
) -> Starlette:
    def metrics(request: Request) -> Response:
        return Response(exposition.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return Starlette(
        routes=[Route("/metrics", metrics), health_route(store, stall_checks), *routes],
        exception_handlers={
            MoodwatchError: _refused,
            HTTPException: _refused,
            ClientDisconnect: lambda request, error: Response(status_code=400),
        },
    )


def _refused(request: Request, error: Exception) -> Response:
    refusal = as_http_error(request, error)
    response = error_response(refusal.status_code, refusal.detail)
    response.headers.update(refusal.headers or {})
    return response
