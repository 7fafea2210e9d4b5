"""Reads a list that is sorted newest first: the baseline, the overlap for late items, and resuming."""

import logging
from collections.abc import Generator, Iterator
from datetime import UTC, datetime, timedelta
from statistics import median_high
from typing import ClassVar

import msgspec

from moodwatch.ingest.http import SourceError
from moodwatch.ingest.source import Item, Page, Poll, Source, describe
from moodwatch.mention import Mention

logger = logging.getLogger(__name__)

# A new source reads back this long, and further if it has not met this many items.
BASELINE = timedelta(days=14)
BASELINE_ITEMS = 1_000
# How long after its own date an item can first show up. Google Play withholds reviews for a day or more.
OVERLAP = timedelta(days=3)
# A busy list's overlap is long, so most polls stop after this many items and only a sweep reads it all.
OVERLAP_ITEMS = 400
SWEEP_EVERY = timedelta(hours=1)
MAX_PAGES_PER_POLL = 100
_MAX_WALKS = 5
_MAX_PAGES_WITHOUT_NEWS = 3
# Google Play sends its errors with status 200.
_TOKEN_REFUSALS = (200, 400, 404, 410)
_EVER = datetime(1970, 1, 1, tzinfo=UTC)


class _Walk(msgspec.Struct, kw_only=True):
    """A way down the list: at least to `until`, then on to `floor` while items are wanted."""

    until: datetime
    floor: datetime
    items_wanted: int
    token: str | None = None
    restarted: bool = False


class _Position(msgspec.Struct, kw_only=True):
    newest: datetime | None = None
    swept_at: datetime = _EVER
    backfilled_since: datetime | None = None
    first_page_items: int = 0
    # Walks that a failure or the page limit interrupted, latest first.
    walks: list[_Walk] = []


class PagedSource(Source, kw_only=True):
    # If so, a list that had items cannot truly be empty later.
    keeps_history: ClassVar[bool] = False

    def fetch(self, poll: Poll, token: str | None) -> tuple[list[Item], str | None]:
        """One page and the next one's token. The first page's token is None."""
        raise NotImplementedError

    def probe(self, poll: Poll) -> str:
        items, _ = self.fetch(poll, None)
        return describe(items, self.kind)

    def poll(self, poll: Poll) -> Iterator[Page]:
        position = poll.position(_Position)
        head = self._plan(position, poll.clock())
        pages_left = MAX_PAGES_PER_POLL
        while position.walks and pages_left:
            pages_left = yield from self._walk(poll, position, position.walks[0] is head, pages_left)

    def _plan(self, position: _Position, now: datetime) -> _Walk:
        """Put a walk from the top before any interrupted ones."""
        if position.newest is None:
            head = _Walk(until=now - BASELINE, floor=_EVER, items_wanted=BASELINE_ITEMS)
            position.swept_at = now
        else:
            head = _Walk(until=position.newest, floor=position.newest - OVERLAP, items_wanted=OVERLAP_ITEMS)
            if now - position.swept_at >= SWEEP_EVERY:
                head.until, position.swept_at = head.floor, now
        if self.since:
            if position.backfilled_since is None or self.since < position.backfilled_since:
                head.until = head.floor = position.backfilled_since = self.since
            head.floor = max(head.floor, self.since)
        position.walks.insert(0, head)
        if len(position.walks) > _MAX_WALKS:
            dropped, last = position.walks.pop(), position.walks[-1]
            last.until, last.floor = min(last.until, dropped.until), min(last.floor, dropped.floor)
        return head

    def _walk(
        self, poll: Poll, position: _Position, is_head: bool, pages_left: int
    ) -> Generator[Page, None, int]:
        walk, seen, pages_without_news = position.walks[0], set[str](), 0
        had_read_to = position.newest if is_head else None
        resumed = walk.token is not None
        done = False
        while pages_left and not done:
            try:
                items, token = self.fetch(poll, walk.token)
            except SourceError as error:
                if resumed and error.status in _TOKEN_REFUSALS:
                    # The saved token has expired. Going again from the top repeats items but skips none.
                    walk.token = None
                    yield Page([], position)
                raise
            if resumed and not items and not walk.restarted:
                # Either the true end or an expired token; one more way down from the top tells.
                walk.token, walk.restarted, resumed = None, True, False
                continue
            resumed, pages_left = False, pages_left - 1
            mentions = [item for item in items if isinstance(item, Mention)]
            if items and not mentions and (token or not seen):
                # Set the rows aside but stay put, so that they are read again once the format is understood.
                yield Page(items, position)
                raise SourceError("no row of the page could be read; the dead letters say why")
            if walk.token is None:
                self._check_first_page(position, len(items))
            times = [min(_listed_at(mention), poll.clock()) for mention in mentions]
            ids = {mention.id for mention in mentions}
            pages_without_news = pages_without_news + 1 if ids <= seen else 0
            seen |= ids
            walk.token, walk.items_wanted = token, walk.items_wanted - len(items)
            if times:
                position.newest = max(*times, position.newest or _EVER)
            done = not token or pages_without_news >= _MAX_PAGES_WITHOUT_NEWS or _is_far_enough(walk, times)
            if done:
                position.walks.pop(0)
            if not token and times and had_read_to and min(times) > had_read_to:
                logger.warning(
                    "%s: the service lists nothing before %s, so anything since %s is out of reach",
                    self.name,
                    min(times).isoformat(timespec="seconds"),
                    had_read_to.isoformat(timespec="seconds"),
                )
            wanted = [item for item in items if not self._predates_since(item)]
            yield Page(wanted, position, unfinished=bool(position.walks))
        return pages_left

    def _check_first_page(self, position: _Position, items: int) -> None:
        # One lone item may really have been deleted.
        if self.keeps_history and not items and position.first_page_items > 1:
            raise SourceError(
                f"the list is suddenly empty, after {position.first_page_items} or more {self.kind}s; "
                "the service is probably limiting requests, or the app has been withdrawn",
                transient=True,
            )
        position.first_page_items = items

    def _predates_since(self, item: Item) -> bool:
        return self.since is not None and isinstance(item, Mention) and _listed_at(item) < self.since


def _listed_at(mention: Mention) -> datetime:
    return mention.created_at or mention.updated_at or _EVER


def _is_far_enough(walk: _Walk, times: list[datetime]) -> bool:
    if not times:
        return False
    # The median, so that a few items out of order cannot end the walk.
    reached = median_high(times)
    return reached < walk.floor or (reached < walk.until and walk.items_wanted <= 0)
