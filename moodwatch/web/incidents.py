"""Incidents over HTTP: the text that an alert links to, and JSON."""

import msgspec
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from moodwatch.settings import Settings
from moodwatch.signals.incidents import Incident, NoSuchIncidentError, get_incident, list_incidents
from moodwatch.signals.text import render_incident
from moodwatch.store.database import Store
from moodwatch.web.guard import error_response

LISTED_INCIDENTS = 100


def incident_routes(store: Store, settings: Settings) -> list[Route]:
    def latest(request: Request) -> Response:
        subject = request.query_params.get("subject")
        found = list_incidents(store, settings, subject=subject, limit=LISTED_INCIDENTS, with_evidence=False)
        return _json(found) if _wants_json(request) else _text(found)

    def one(request: Request) -> Response:
        try:
            # Anything larger would overflow the database's integers.
            found = get_incident(store, settings, min(request.path_params["id"], 2**62))
        except NoSuchIncidentError as error:
            return error_response(404, str(error))
        return _json(found) if _wants_json(request) else _text([found])

    return [
        Route("/", lambda request: RedirectResponse("incidents")),
        Route("/incidents", latest),
        Route("/incidents/{id:int}", one),
        Route("/api/incidents", latest),
        Route("/api/incidents/{id:int}", one),
    ]


def _wants_json(request: Request) -> bool:
    return request.url.path.startswith("/api/")


def _json(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


def _text(incidents: list[Incident]) -> Response:
    text = "\n\n".join(map(render_incident, incidents)) or "No incidents so far."
    return PlainTextResponse(text + "\n", headers={"X-Content-Type-Options": "nosniff"})
