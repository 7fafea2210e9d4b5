"""An RSS or Atom feed: Reddit, Hacker News, news alerts, forums. Its URL is treated as a secret."""

import calendar
import io
import re
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import parse_qsl, quote, urlsplit

import feedparser
import msgspec

from moodwatch.admission import MAX_TEXT_CHARACTERS
from moodwatch.ingest.http import Reply, SourceError
from moodwatch.ingest.source import Item, Page, Poll, Source, describe, short_hash, titled
from moodwatch.ingest.sources.credentials import VariableName, read_secret
from moodwatch.ingest.sources.html_text import html_text
from moodwatch.ingest.sources.keywords import Keyword, Keywords
from moodwatch.mention import Mention

# Reddit ends each entry with its author's name.
_REDDIT_BYLINE = re.compile(r"\s?submitted by /u/\S+(?: to r/\S+)?\s\[link\] \[comments\]$")
_END_OF_FEED = re.compile(rb"</(\w+:)?(rss|feed|RDF)\s*>")
_SECRET_NAME = re.compile(r"(token|key|secret|auth|pass|password|sig|signature)$", re.IGNORECASE)
_LOOKS_RANDOM = re.compile(r"(?=.{16})(\D*\d){3}")


class _Position(msgspec.Struct):
    etag: str | None = None
    last_modified: str | None = None
    # Under another `since`, an unchanged feed can hold entries that were passed over.
    since: datetime | None = None


class RssSource(Source, kw_only=True):
    type_name: ClassVar[str] = "rss"
    target_field: ClassVar[str] = "url"
    source: ClassVar[str] = "rss"

    url: str = ""
    url_env: VariableName | None = None
    url_file: str | None = None
    keywords: list[Keyword] | None = None
    exclude: list[Keyword] = msgspec.field(default_factory=list)

    def __post_init__(self) -> None:
        if self.url_env or self.url_file:
            self.url = read_secret("url", self.url_env, self.url_file)
        if not _is_web_address(self.url):
            raise ValueError("url must be a feed's address, starting with https:// or http://")
        if self.keywords is None:
            # Search feeds match loosely, so a search for one word is held to that word.
            searched = dict(parse_qsl(urlsplit(self.url).query)).get("q", "").strip('"')
            self.keywords = [searched] if searched.isalnum() else []
        super().__post_init__()

    def target(self) -> str:
        return f"{self._host()}#{short_hash(self.url, 4)}"

    def default_subject(self) -> str:
        return self._host()

    def secrets(self) -> list[str]:
        return [self.url, *self._tokens]

    def probe(self, poll: Poll) -> str:
        items, damage = self._read(poll, self._download(poll, _Position()))
        if damage:
            raise SourceError(damage)
        return describe(items, self.kind)

    def poll(self, poll: Poll) -> Iterator[Page]:
        saved = poll.position(_Position)
        reply = self._download(poll, saved if saved.since == self.since else _Position())
        if reply.head.status_code == 304:
            return
        items, damage = self._read(poll, reply)
        if damage:
            # Without the validators, so that the next poll downloads it again.
            yield Page(items, _Position())
            raise SourceError(damage, transient=True)
        headers = reply.head.headers
        yield Page(items, _Position(headers.get("etag"), headers.get("last-modified"), self.since))

    def _download(self, poll: Poll, position: _Position) -> Reply:
        validators = {"If-None-Match": position.etag, "If-Modified-Since": position.last_modified}
        return poll.http.request(
            self.url,
            headers={header: value for header, value in validators.items() if value and value.isascii()},
            advice={
                **dict.fromkeys((401, 403), "the feed is private, or refuses programs; check its URL"),
                **dict.fromkeys((404, 410), "there is no feed at that URL"),
            },
        )

    def _read(self, poll: Poll, reply: Reply) -> tuple[list[Item], str | None]:
        """The feed's matching entries, and a complaint if they may not be all."""
        # Without zero bytes, the markup of UTF-16 reads as ASCII too.
        markup = reply.body.replace(b"\0", b"")
        if b"<!ENTITY" in re.split(rb"<\w", markup, maxsplit=1)[0]:
            raise SourceError(f"the feed from {self._host()} declares XML entities, which can exhaust memory")
        # A stream, since feedparser would take bytes for a file name.
        feed = feedparser.parse(
            io.BytesIO(reply.body),
            response_headers={"content-type": reply.head.headers.get("content-type", "application/xml")},
            resolve_relative_uris=False,
            sanitize_html=False,
        )
        if not feed.get("version"):
            raise reply.unreadable("not RSS or Atom")
        # Stray ampersands and the like are common and lose nothing; a missing end loses entries.
        is_cut = feed.bozo and not _END_OF_FEED.search(markup)
        entries = feed.entries[:-1] if is_cut else feed.entries
        items = [item for entry in entries if self._is_wanted(item := self._entry(poll, entry))]
        return items, f"the feed from {self._host()} breaks off before its end" if is_cut else None

    def _entry(self, poll: Poll, entry: Any) -> Item:
        title = _text(entry.get("title_detail"))
        body = _REDDIT_BYLINE.sub("", _text(entry.get("content", [entry.get("summary_detail")])[0]))
        # Feeds of short posts repeat the body's beginning as the title.
        text = body if body and body.startswith(title.rstrip(".…")) else titled(title, body)
        # Plain dict look-ups: feedparser would give one date for the other, with a warning.
        published, updated = (dict.get(entry, f"{key}_parsed") for key in ("published", "updated"))
        time = published or updated
        link = entry.get("link", "")
        return self.item(
            poll,
            ("id",),
            id=self._entry_id(entry.get("id", ""), link, text),
            text=self._without_tokens(text)[:MAX_TEXT_CHARACTERS],
            # `updated` also moves for a new comment or vote, so it would drag old posts to the present.
            created_at=time and calendar.timegm(time),
            url=link
            if link.startswith(("https://", "http://")) and link == self._without_tokens(link)
            else None,
        )

    def _entry_id(self, guid: str, link: str, text: str) -> str:
        """The same in every feed that carries the entry, and free of anything private in its address."""
        if ":" in guid:
            return short_hash(guid)
        if guid:
            # A bare id such as "17" is unique only within its site.
            return short_hash(f"{guid} {link.partition('?')[0] or self.url}")
        return short_hash(link or f"{self.url} {text}")

    def _is_wanted(self, item: Item) -> bool:
        if not isinstance(item, Mention):
            return True
        is_too_old = self.since and item.created_at and item.created_at < self.since
        return bool(item.text) and not is_too_old and self._keywords.match(item.text)

    def _host(self) -> str:
        return urlsplit(self.url).hostname or ""

    def _without_tokens(self, text: str) -> str:
        for token in self._tokens:
            text = text.replace(token, "[secret]")
        return text

    @cached_property
    def _tokens(self) -> list[str]:
        """The parts of the URL that grant access. A private feed may repeat them in its entries."""
        url = urlsplit(self.url)
        query = [(name, value) for name, value in parse_qsl(url.query) if name != "q"]
        named = [value for name, value in query if _SECRET_NAME.search(name)]
        unnamed = filter(_LOOKS_RANDOM.match, [*url.path.split("/"), *(value for _, value in query)])
        tokens = [token for token in (*named, *unnamed, url.password or "") if len(token) >= 6]
        return [*tokens, *(quote(token, safe="") for token in tokens)]

    @cached_property
    def _keywords(self) -> Keywords:
        return Keywords(self.keywords or [], self.exclude)


def _text(detail: Any) -> str:
    if not detail:
        return ""
    return html_text(detail["value"]) if "html" in detail["type"] else str(detail["value"]).strip()


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        # Its message would quote the URL.
        return False
