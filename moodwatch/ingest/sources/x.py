"""Posts on X that match a query, from the recent search of API v2. Every post read costs money."""

import html
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, ClassVar

import msgspec

from moodwatch.ingest.http import SourceError
from moodwatch.ingest.source import BaseUrl, Interval, Item, Page, Poll, Source, pick
from moodwatch.ingest.sources.credentials import VariableName, bearer, read_token

PRICE_MICRODOLLARS = 5_000
MAX_QUERY_CHARACTERS = 512
# A baseline is not free here, so a new source starts only this far back.
FIRST_POLL_COVERS = timedelta(hours=1)
# X refuses a start time or since_id more than seven days old.
_REACH = timedelta(days=7) - timedelta(minutes=10)
# A post takes some seconds to become searchable.
_INDEXING_DELAY = timedelta(minutes=1)
_SMALLEST_PAGE, _LARGEST_PAGE = 10, 100
_ID_EPOCH_MILLISECONDS = 1_288_834_974_657


class _Search(msgspec.Struct, kw_only=True):
    """A search under way. Its bounds stay fixed from page to page."""

    started_at: datetime
    start_time: datetime
    since_id: str | None = None
    end_time: datetime | None = None
    next_token: str | None = None
    newest_id: str | None = None


class _Position(msgspec.Struct, kw_only=True):
    """Everything from `read_from` to `read_to` has been delivered, the last of it being `since_id`."""

    read_from: datetime | None = None
    read_to: datetime | None = None
    since_id: str | None = None
    search: _Search | None = None


class _Meta(msgspec.Struct):
    newest_id: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,19}$")] | None = None
    next_token: str | None = None


class _Results(msgspec.Struct):
    data: list[Any] = []
    meta: _Meta | None = None
    errors: list[Any] = []


class XSource(Source, kw_only=True):
    type_name: ClassVar[str] = "x"
    target_field: ClassVar[str] = "query"
    source: ClassVar[str] = "x"

    query: Annotated[str, msgspec.Meta(pattern=r"\S")]
    monthly_budget_dollars: Annotated[float, msgspec.Meta(ge=0, le=1_000_000)] = 10
    token_env: VariableName = "X_BEARER_TOKEN"
    token_file: str | None = None
    interval_seconds: Interval = 60
    base_url: BaseUrl = "https://api.x.com"

    def __post_init__(self) -> None:
        super().__post_init__()
        if (excess := len(self._full_query()) - MAX_QUERY_CHARACTERS) > 0:
            raise ValueError(f"the query is {excess} characters too long for X")
        self.secrets()

    def secrets(self) -> list[str]:
        return [self._token]

    def budget_dollars(self) -> float:
        return self.monthly_budget_dollars

    def probe(self, poll: Poll) -> str:
        now = poll.clock()
        results = self._request(
            poll, _Search(started_at=now, start_time=now - _INDEXING_DELAY), _SMALLEST_PAGE
        )
        cost = len(results.data) * PRICE_MICRODOLLARS / 1e6
        return f"token and query accepted; read {len(results.data)} posts of the last minute for ${cost:.3f}"

    def poll(self, poll: Poll) -> Iterator[Page]:
        position = poll.position(_Position)
        if position.search:
            yield from self._finish_search(poll, position, position.search)
        now = poll.clock()
        start = position.read_to or self.since or now - FIRST_POLL_COVERS
        position.read_from = position.read_from or start
        search = _Search(started_at=now, start_time=start, since_id=position.since_id)
        yield from self._finish_search(poll, position, search)
        if self.since and max(self.since, now - _REACH) < position.read_from:
            backfill = _Search(started_at=now, start_time=self.since, end_time=position.read_from)
            yield from self._finish_search(poll, position, backfill)

    def _finish_search(self, poll: Poll, position: _Position, search: _Search) -> Iterator[Page]:
        position.search, tokens = search, {search.next_token}
        while position.search:
            try:
                results = self._request(poll, search, _LARGEST_PAGE)
            except SourceError as error:
                if error.status != 400 or not search.next_token:
                    raise
                # The token has expired. The next poll searches from the top, which skips nothing.
                position.search = None
                yield Page([], position)
                raise
            meta = results.meta or _Meta()
            search.newest_id = search.newest_id or meta.newest_id
            search.next_token = meta.next_token
            if not meta.next_token or meta.next_token in tokens:
                position.search = None
                if search.end_time:
                    position.read_from = search.start_time
                else:
                    position.read_to = search.started_at - _INDEXING_DELAY
                    position.since_id = search.newest_id or position.since_id
            tokens.add(meta.next_token)
            yield Page([self._post(poll, row) for row in results.data], position)

    def _request(self, poll: Poll, search: _Search, most: int) -> _Results:
        reach = poll.clock() - _REACH
        query = {"query": self._full_query(), "tweet.fields": "created_at,lang,note_tweet"}
        if search.since_id and _posted_at_seconds(search.since_id) > reach.timestamp():
            query["since_id"] = search.since_id
        else:
            query["start_time"] = f"{max(search.start_time, reach):%Y-%m-%dT%H:%M:%SZ}"
        if search.end_time:
            query["end_time"] = f"{search.end_time:%Y-%m-%dT%H:%M:%SZ}"
        if search.next_token:
            query["next_token"] = search.next_token
        with poll.budget.reserve(PRICE_MICRODOLLARS, fewest=_SMALLEST_PAGE, most=most) as reservation:
            reply = poll.http.request(
                f"{self.base_url.rstrip('/')}/2/tweets/search/recent",
                params={**query, "max_results": reservation.items},
                headers=bearer(self._token),
                # A request sent again could be charged again, so each needs its own reservation.
                retry=False,
                advice={
                    400: "X did not accept the search; check the query's syntax",
                    401: f"the bearer token was refused; check {self.token_file or self.token_env}",
                    402: "the X developer account has no credit left",
                    403: "the token's app may not use recent search; attach it to a project with credit",
                    429: "X is limiting requests, or the account's own usage cap is reached",
                },
            )
            results = reply.json(_Results)
            reservation.items = len(results.data)
        if not results.data and (results.errors or results.meta is None):
            why = pick(results.errors, 0, "detail") or pick(results.errors, 0, "title") or "no results"
            raise SourceError(f"X sent an error in place of posts: {why}", transient=True)
        return results

    def _post(self, poll: Poll, row: Any) -> Item:
        text = pick(row, "note_tweet", "text") or pick(row, "text")
        return self.item(
            poll,
            # Each edit has an id of its own; the first one names the post.
            id=pick(row, "edit_history_tweet_ids", 0) or pick(row, "id"),
            text=html.unescape(text) if isinstance(text, str) else text,
            created_at=pick(row, "created_at"),
            lang=pick(row, "lang"),
            url=f"https://x.com/i/web/status/{pick(row, 'id')}",
        )

    def _full_query(self) -> str:
        # A retweet costs as much as a post, and is a cut copy of someone else's words.
        return self.query if "is:retweet" in self.query else f"({self.query}) -is:retweet"

    @cached_property
    def _token(self) -> str:
        return read_token(self.token_env, self.token_file)


def _posted_at_seconds(id: str) -> float:
    """An id's upper bits are the time of posting."""
    return ((int(id) >> 22) + _ID_EPOCH_MILLISECONDS) / 1000
