"""Bluesky posts that contain a keyword, picked from Jetstream, the public stream of every post."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

import msgspec
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from moodwatch.ingest.http import USER_AGENT, SourceError, refused
from moodwatch.ingest.source import Interval, Item, Page, Poll, Source, pick
from moodwatch.ingest.sources.keywords import Keyword, Keywords
from moodwatch.mention import Mention, from_microseconds, to_microseconds

logger = logging.getLogger(__name__)

# The replay is free, but it is of everyone's posts, so a new source takes only this much.
FIRST_POLL_COVERS = timedelta(hours=1)
REPLAY_REACH = timedelta(hours=36)
# Servers order events slightly differently, so each connection starts a little early.
_OVERLAP_MICROSECONDS = 5_000_000
_COLLECTION = "app.bsky.feed.post"
_MAX_PAGE_ITEMS = 2_000


class _Commit(msgspec.Struct):
    operation: str
    rkey: str
    collection: str = _COLLECTION
    record: Any = None


class _Event(msgspec.Struct):
    did: str
    time_us: Annotated[int, msgspec.Meta(gt=0, lt=10**17)]
    commit: _Commit | None = None
    account: Any = None


class _Position(msgspec.Struct):
    cursor_microseconds: int = 0
    read_from: datetime | None = None


class _Window(msgspec.Struct):
    """What a few seconds of the stream held."""

    items: list[Item] = []
    deleted_accounts: list[str] = []
    reached_microseconds: int = 0
    closed: ConnectionClosed | None = None


_DECODER = msgspec.json.Decoder(_Event)


class BlueskySource(Source, kw_only=True):
    type_name: ClassVar[str] = "bluesky"
    target_field: ClassVar[str] = "keywords"
    source: ClassVar[str] = "bluesky"
    reports_deletions: ClassVar[bool] = True

    keywords: Keyword | Annotated[list[Keyword], msgspec.Meta(min_length=1)]
    exclude: list[Keyword] = msgspec.field(default_factory=list)
    # The stream stays open; this is how often its matches are published.
    interval_seconds: Interval = 2
    base_url: Annotated[str, msgspec.Meta(pattern=r"^wss?://[^\s/?#@]+(/[^\s?#]*)?$")] = (
        "wss://jetstream1.us-east.bsky.network"
    )

    def __post_init__(self) -> None:
        if isinstance(self.keywords, str):
            self.keywords = [word.strip() for word in self.keywords.split(",") if word.strip()]
        if not self.keywords:
            raise ValueError("keywords needs at least one word")
        super().__post_init__()

    def target(self) -> str:
        return ",".join(self.keywords)

    def default_subject(self) -> str:
        return self.keywords[0]

    def probe(self, poll: Poll) -> str:
        with self._connect(poll, to_microseconds(poll.clock())) as stream:
            if _decode(stream.recv(poll.http.limits.timeout_seconds)) is None:
                raise SourceError("the server does not send Jetstream events; check base_url")
        return "connected; posts are arriving"

    def poll(self, poll: Poll) -> Iterator[Page]:
        position = poll.position(_Position)
        started_microseconds = to_microseconds(poll.clock())
        self._place_cursor(poll, position)
        with self._connect(poll, position.cursor_microseconds) as stream:
            heard_at, has_heard = time.monotonic(), False
            while True:
                window = self._listen(stream, poll)
                if window.reached_microseconds:
                    heard_at, has_heard = time.monotonic(), True
                    # Never beyond our own clock, or one wrong time would skip everything up to it.
                    reached = min(window.reached_microseconds, to_microseconds(poll.clock()))
                    position.cursor_microseconds = max(position.cursor_microseconds, reached)
                    checkpoint = poll.following and not window.closed
                    yield Page(window.items, position, window.deleted_accounts, checkpoint=checkpoint)
                if window.closed:
                    raise window.closed
                # The network is never this quiet, and the overlap alone holds posts.
                if time.monotonic() - heard_at > poll.http.limits.timeout_seconds:
                    raise TimeoutError
                is_behind = 0 < window.reached_microseconds < started_microseconds
                if has_heard and not is_behind and not poll.following:
                    return

    def _place_cursor(self, poll: Poll, position: _Position) -> None:
        now = poll.clock()
        if not position.cursor_microseconds:
            position.read_from = self.since or now - FIRST_POLL_COVERS
            position.cursor_microseconds = to_microseconds(position.read_from)
        elif self.since and position.read_from and self.since < position.read_from:
            position.read_from, position.cursor_microseconds = self.since, to_microseconds(self.since)
        if position.cursor_microseconds < (reach := to_microseconds(now - REPLAY_REACH)):
            logger.warning("%s: Jetstream keeps only 36 hours, so earlier posts are out of reach", self.name)
            position.cursor_microseconds = reach

    @contextmanager
    def _connect(self, poll: Poll, cursor_microseconds: int) -> Iterator[ClientConnection]:
        host, limits = urlsplit(self.base_url).hostname or "", poll.http.limits
        query = f"wantedCollections={_COLLECTION}&cursor={cursor_microseconds - _OVERLAP_MICROSECONDS}"
        try:
            with connect(
                f"{self.base_url.rstrip('/')}/subscribe?{query}",
                user_agent_header=USER_AGENT,
                open_timeout=limits.timeout_seconds,
                close_timeout=0.5,
                # Silence is noticed without pings, whose answers would queue behind a long replay.
                ping_interval=None,
                max_size=limits.max_reply_bytes,
            ) as stream:
                yield stream
        except InvalidStatus as error:
            headers = {name.lower(): value for name, value in error.response.headers.raw_items()}
            advice = {404: "this is not a Jetstream server; check base_url"}
            raise refused(host, error.response.status_code, headers, advice) from None
        except TimeoutError:
            silence = f"{host} sent no Jetstream event within {limits.timeout_seconds:g} s"
            raise SourceError(f"{silence}; check base_url and the network", transient=True) from None
        except (OSError, WebSocketException) as error:
            raise SourceError(f"the connection to {host} failed ({error})", transient=True) from None

    def _listen(self, stream: ClientConnection, poll: Poll) -> _Window:
        window = _Window()
        deadline = time.monotonic() + min(self.interval_seconds, poll.http.limits.timeout_seconds / 2)
        while len(window.items) < _MAX_PAGE_ITEMS and (seconds_left := deadline - time.monotonic()) > 0:
            try:
                event = _decode(stream.recv(seconds_left, decode=False))
            except TimeoutError:
                break
            except ConnectionClosed as closed:
                window.closed = closed
                break
            # A frame that cannot be read is some stranger's post, so it is not kept as a dead letter.
            if event is None:
                continue
            window.reached_microseconds = max(window.reached_microseconds, event.time_us)
            if event.account and pick(event.account, "status") == "deleted":
                window.deleted_accounts.append(f"{event.did}/")
            elif item := self._post(poll, event):
                window.items.append(item)
        return window

    def _post(self, poll: Poll, event: _Event) -> Item | None:
        commit = event.commit
        if commit is None or commit.collection != _COLLECTION:
            return None
        id = f"{event.did}/{commit.rkey}"
        if commit.operation == "delete":
            return Mention(text="", id=id, deleted=True)
        text = pick(commit.record, "text")
        if not isinstance(text, str) or not self._keywords.match(text):
            return None
        # The server's time, since an author can put any time in a post.
        time_field = "created_at" if commit.operation == "create" else "updated_at"
        language = pick(commit.record, "langs", 0)
        return self.item(
            poll,
            ("id",),
            id=id,
            text=text,
            lang=language if isinstance(language, str) else None,
            url=f"https://bsky.app/profile/{event.did}/post/{commit.rkey}",
            **{time_field: from_microseconds(event.time_us)},
        )

    @cached_property
    def _keywords(self) -> Keywords:
        return Keywords(self.keywords, self.exclude)


def _decode(frame: str | bytes) -> _Event | None:
    try:
        return _DECODER.decode(frame)
    except (ValueError, RecursionError):
        return None
