"""Which HTTP status each error that a caller can act on gets."""

import logging

from starlette.exceptions import HTTPException
from starlette.requests import Request

from moodwatch.signals.incidents import NoSuchIncidentError
from moodwatch.store.corrections import CorrectionError, NoSuchMentionError
from moodwatch.store.search_terms import SearchError

log = logging.getLogger(__name__)

_STATUSES = {SearchError: 400, NoSuchIncidentError: 404, NoSuchMentionError: 404, CorrectionError: 409}


def as_http_error(request: Request, error: Exception) -> HTTPException:
    """Any other `MoodwatchError` is the store's or the broker's, and worth trying again."""
    if isinstance(error, HTTPException):
        return error
    if status := _STATUSES.get(type(error)):
        return HTTPException(status, str(error))
    log.error("%s %s: %s", request.method, request.url.path, error)
    return HTTPException(503, str(error))
