"""The page: HTML for each view, and its static files."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from moodwatch.errors import MoodwatchError
from moodwatch.signals.incidents import Incident
from moodwatch.signals.overview import SUBJECTS_PER_PAGE
from moodwatch.signals.text import render_incident
from moodwatch.web.errors import as_http_error
from moodwatch.web.queries import MentionsQuery, OverviewQuery, ReleasesQuery, SubjectQuery, parse_query
from moodwatch.web.templating import Templates
from moodwatch.web.views import VERSIONS_PER_PAGE, Views

_INCIDENT_MENTIONS = 10
_DETECTOR_LATE_AFTER = timedelta(minutes=5)
_FILTERS = set(MentionsQuery.__struct_encode_fields__) - {"after", "limit"}

Endpoint = Callable[[Request], Response]


def page_routes(views: Views) -> list[BaseRoute]:
    templates = Templates()

    def page(request: Request, name: str, **values: object) -> Response:
        return HTMLResponse(templates.render(request, name, values | {"indexed": views.indexing_progress()}))

    def overview(request: Request) -> Response:
        query = parse_query(request, OverviewQuery)
        found = views.overview(query)
        ran_at = found.detector_ran_at
        return page(
            request,
            "overview",
            overview=found,
            query=query,
            subjects=views.subjects(),
            per_page=SUBJECTS_PER_PAGE,
            is_detector_late=ran_at and datetime.now(UTC) - ran_at > _DETECTOR_LATE_AFTER,
        )

    def incidents(request: Request) -> Response:
        found = views.incidents(parse_query(request, SubjectQuery).subject)
        if not _wants_html(request):
            return _as_text(found)
        return page(request, "incidents", incidents=found, subjects=views.subjects())

    def incident(request: Request) -> Response:
        found = views.incident(request.path_params["id"])
        if not _wants_html(request):
            return _as_text([found])
        complaints = MentionsQuery(
            subject=found.subject,
            source=found.sources[0].source if len(found.sources) == 1 else None,
            sentiment="negative",
            since=found.started_at,
            until=found.resolved_at,
            limit=_INCIDENT_MENTIONS,
        )
        timeline, latest = views.timeline_and_mentions(found, complaints)
        return page(request, "incident", incident=found, query=complaints, timeline=timeline, found=latest)

    def releases(request: Request) -> Response:
        query = parse_query(request, ReleasesQuery)
        return page(
            request,
            "releases",
            releases=views.releases(query),
            query=query,
            subjects=views.subjects(),
            per_page=VERSIONS_PER_PAGE,
        )

    def mentions(request: Request) -> Response:
        query = parse_query(request, MentionsQuery)
        return page(
            request,
            "mentions",
            found=views.mentions(query),
            query=query,
            choices=views.choices(query.subject),
            exported={
                name: value for name, value in request.query_params.items() if value and name in _FILTERS
            },
        )

    def explaining_errors(endpoint: Endpoint) -> Endpoint:
        def explained(request: Request) -> Response:
            try:
                return endpoint(request)
            except (HTTPException, MoodwatchError) as error:
                if not _wants_html(request):
                    raise
                refusal = as_http_error(request, error)
                values = {"error": refusal, "indexed": None}
                return HTMLResponse(templates.render(request, "error", values), refusal.status_code)

        return explained

    endpoints = {
        "/": overview,
        "/incidents": incidents,
        "/incidents/{id:int}": incident,
        "/releases": releases,
        "/mentions": mentions,
    }
    return [
        *(Route(path, explaining_errors(endpoint)) for path, endpoint in endpoints.items()),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]


def _wants_html(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _as_text(incidents: list[Incident]) -> Response:
    """For `curl`, and whatever else follows an alert's link and is not a browser."""
    return PlainTextResponse(("\n\n".join(map(render_incident, incidents)) or "No incidents so far.") + "\n")
