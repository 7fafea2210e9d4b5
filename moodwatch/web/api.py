"""The JSON API behind everything that the page shows or does."""

from typing import Literal

import msgspec
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from moodwatch.signals.incidents import acknowledge
from moodwatch.store.corrections import correct
from moodwatch.store.exporting import exported_fields
from moodwatch.store.revision import Revision
from moodwatch.store.search import Search
from moodwatch.web.queries import (
    ExportQuery,
    MentionsQuery,
    OverviewQuery,
    ReleasesQuery,
    SubjectQuery,
    parse_body,
    parse_query,
    parse_strictly,
)
from moodwatch.web.views import Views

# Room for the longest text, with every character escaped.
_MAX_CORRECTION_BYTES = 2 * 1024 * 1024
_EXPORT_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson"}


class Correction(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    id: str
    sentiment: Literal["negative", "neutral", "positive", "none"]
    subject: str | None = None
    source: str | None = None
    # The text that was judged. If the author has edited it since, the correction is refused.
    text: str | None = None


def json_response(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


def api_routes(views: Views) -> list[Route]:
    def overview(request: Request) -> Response:
        return json_response(views.overview(parse_strictly(request, OverviewQuery)))

    def incidents(request: Request) -> Response:
        return json_response(views.incidents(parse_query(request, SubjectQuery).subject))

    def incident(request: Request) -> Response:
        return json_response(views.incident(request.path_params["id"]))

    def timeline(request: Request) -> Response:
        return json_response(views.timeline(views.incident(request.path_params["id"], with_evidence=False)))

    def acknowledged(request: Request) -> Response:
        acknowledge(views.store, request.path_params["id"])
        return json_response(views.incident(request.path_params["id"], with_evidence=False))

    def releases(request: Request) -> Response:
        return json_response(views.releases(parse_strictly(request, ReleasesQuery)))

    def mentions(request: Request) -> Response:
        return json_response(views.mentions(parse_strictly(request, MentionsQuery)))

    def filters(request: Request) -> Response:
        return json_response(views.choices(parse_strictly(request, SubjectQuery).subject))

    def export(request: Request) -> Response:
        query = parse_strictly(request, ExportQuery)
        headers = {"Content-Disposition": f'attachment; filename="mentions.{query.format}"'}
        return StreamingResponse(views.export(query), headers=headers, media_type=_EXPORT_TYPES[query.format])

    async def corrections(request: Request) -> Response:
        correction = await parse_body(request, Correction)
        return json_response(exported_fields(await to_thread.run_sync(save, correction)))

    def save(correction: Correction) -> Revision:
        mention = Search(id=correction.id, subject=correction.subject, source=correction.source)
        with views.store.writing() as connection:
            return correct(connection, mention, correction.sentiment, correction.text)

    return [
        Route("/api/overview", overview),
        Route("/api/incidents", incidents),
        Route("/api/incidents/{id:int}", incident),
        Route("/api/incidents/{id:int}/timeline", timeline),
        Route("/api/incidents/{id:int}/acknowledge", acknowledged, methods=["POST"]),
        Route("/api/releases", releases),
        Route("/api/mentions", mentions),
        Route("/api/mentions/filters", filters),
        Route("/api/mentions/export", export),
        Route("/api/corrections", corrections, methods=["POST"], max_body_size=_MAX_CORRECTION_BYTES),
    ]
