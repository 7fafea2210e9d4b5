"""`POST /api/score`: scores texts and stores nothing."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec
from anyio import CapacityLimiter, to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from moodwatch.mention import Kind
from moodwatch.web.api import json_response
from moodwatch.web.queries import parse_body

if TYPE_CHECKING:
    from moodwatch.scoring.scorer import Scorer

MAX_BODY_BYTES = 10 * 1024 * 1024
MAX_TEXTS = 10_000
# Explaining scores a text once for each of its words.
MAX_EXPLAINED_TEXTS = 25
_MAX_REQUESTS_AT_ONCE = 2
_MAX_REQUESTS_WAITING = 64


class ScoreRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    text: str | None = None
    texts: list[str] | None = None
    kind: Kind = "review"
    explain: bool = False

    def __post_init__(self) -> None:
        if (self.text is None) == (self.texts is None):
            raise ValueError("give either `text` or `texts`")


def score_route(current_scorer: Callable[[], "Scorer"]) -> Route:
    # Its own, so that scoring cannot starve the page or /metrics.
    threads = CapacityLimiter(_MAX_REQUESTS_AT_ONCE)

    async def post_score(request: Request) -> Response:
        if threads.statistics().tasks_waiting >= _MAX_REQUESTS_WAITING:
            raise HTTPException(503, "too many requests are waiting; send it again shortly")
        asked = await parse_body(request, ScoreRequest)
        texts = [asked.text] if asked.text is not None else asked.texts or []
        if len(texts) > (most := MAX_EXPLAINED_TEXTS if asked.explain else MAX_TEXTS):
            raise HTTPException(413, f"the body has {len(texts):,} texts; send at most {most:,} at a time")
        return await to_thread.run_sync(score, texts, asked, limiter=threads)

    def score(texts: list[str], asked: ScoreRequest) -> Response:
        scorer = current_scorer()
        scores = [msgspec.structs.asdict(score) for score in scorer.score(texts, asked.kind)]
        if asked.explain:
            for text, score in zip(texts, scores, strict=True):
                score["words"] = scorer.explain(text, asked.kind)
        return json_response({"model": scorer.model_version, "scores": scores})

    return Route("/api/score", post_score, methods=["POST"], max_body_size=MAX_BODY_BYTES)
