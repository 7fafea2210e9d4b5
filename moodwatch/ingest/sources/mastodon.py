"""Public Mastodon posts with a hashtag, as one server knows them.

Reading down from the top, rather than up from the last id, also finds edits and late arrivals.
"""

import re
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import parse_qs, quote, urlsplit

import msgspec

from moodwatch.ingest.paging import PagedSource
from moodwatch.ingest.source import BaseUrl, Interval, Item, Poll, pick, short_hash, titled
from moodwatch.ingest.sources.credentials import VariableName, bearer, read_token
from moodwatch.ingest.sources.html_text import html_text

_PAGE_SIZE = 40
_DEFAULT_SERVER = "https://mastodon.social"


class MastodonSource(PagedSource, kw_only=True):
    type_name: ClassVar[str] = "mastodon"
    target_field: ClassVar[str] = "tag"
    source: ClassVar[str] = "mastodon"

    tag: str
    token_env: VariableName | None = None
    token_file: str | None = None
    interval_seconds: Interval = 120
    base_url: BaseUrl = _DEFAULT_SERVER

    def __post_init__(self) -> None:
        self.tag, _, server = self.tag.removeprefix("#").partition("@")
        if server:
            self.base_url = msgspec.convert(f"https://{server}", BaseUrl)
        if not self.tag or re.search(r"[\s#/?@.:]", self.tag):
            raise ValueError(f"{self.tag!r} is not a hashtag; write TAG or TAG@SERVER")
        super().__post_init__()
        self.secrets()

    def target(self) -> str:
        is_default = self.base_url == _DEFAULT_SERVER
        return self.tag if is_default else f"{self.tag}@{urlsplit(self.base_url).netloc}"

    def default_subject(self) -> str:
        return self.tag

    def secrets(self) -> list[str]:
        return [self._token] if self._token else []

    def fetch(self, poll: Poll, token: str | None) -> tuple[list[Item], str | None]:
        needs_token = (
            "the token was refused; it needs the read:statuses scope"
            if self._token
            else "this server wants a token with the read:statuses scope; set token_env or token_file"
        )
        reply = poll.http.request(
            f"{self.base_url.rstrip('/')}/api/v1/timelines/tag/{quote(self.tag)}",
            params={"limit": _PAGE_SIZE, **({"max_id": token} if token else {})},
            headers=bearer(self._token) if self._token else {},
            advice={
                **dict.fromkeys((401, 403, 422), needs_token),
                404: f"the server does not know #{self.tag}, or is not a Mastodon server",
            },
        )
        statuses = reply.json(list[Any])
        # Only the id is taken from the link, so that the token goes to no other host.
        older = parse_qs(urlsplit(reply.head.links.get("next", {}).get("url", "")).query).get("max_id")
        return [self._post(poll, status) for status in statuses], older[0] if older else None

    def _post(self, poll: Poll, status: Any) -> Item:
        uri = pick(status, "uri")
        return self.item(
            poll,
            # The URI is the same on every server. It is hashed, and not linked to, since it names the author.
            id=uri and short_hash(str(uri)),
            url=f"{self.base_url.rstrip('/')}/web/statuses/{quote(str(pick(status, 'id')))}",
            text=titled(pick(status, "spoiler_text"), html_text(str(pick(status, "content") or ""))),
            created_at=pick(status, "created_at"),
            updated_at=pick(status, "edited_at"),
            lang=pick(status, "language"),
        )

    @cached_property
    def _token(self) -> str | None:
        return read_token(self.token_env, self.token_file) if self.token_env or self.token_file else None
