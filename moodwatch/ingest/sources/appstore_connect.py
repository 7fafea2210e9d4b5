"""Your own app's reviews in every country, from the App Store Connect API."""

import logging
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import parse_qs, quote, urlsplit

import msgspec

from moodwatch.ingest.http import SourceError
from moodwatch.ingest.paging import PagedSource
from moodwatch.ingest.source import BaseUrl, Item, Poll, describe, pick, titled
from moodwatch.ingest.sources.appstore import apple_id
from moodwatch.ingest.sources.credentials import VariableName, bearer, read_secret
from moodwatch.ingest.sources.signing import signed_token
from moodwatch.mention import Kind, Mention

logger = logging.getLogger(__name__)

_PAGE_SIZE = 200
_MAX_REMEMBERED_VERSIONS = 100_000


class _Listing(msgspec.Struct):
    data: list[Any]
    links: Any = None


class _Release:
    """One version's reviews, read newest first and only as far back as needed."""

    def __init__(self, id: str, version: str) -> None:
        self.path = f"/v1/appStoreVersions/{quote(id, safe='')}/customerReviews"
        self.version = version
        self.cursor: str | None = None
        self.read_to: datetime | None = None
        self.is_exhausted = False

    def covers(self, time: datetime) -> bool:
        return self.is_exhausted or (self.read_to is not None and self.read_to < time)


class AppStoreConnectSource(PagedSource, kw_only=True):
    type_name: ClassVar[str] = "appstore-connect"
    target_field: ClassVar[str] = "app"
    source: ClassVar[str] = "appstore"
    kind: ClassVar[Kind] = "review"
    keeps_history: ClassVar[bool] = True

    app: str | int
    key_env: VariableName = "APP_STORE_CONNECT_KEY"
    key_file: str | None = None
    key_id: str = msgspec.field(default_factory=lambda: os.environ.get("APP_STORE_CONNECT_KEY_ID", ""))
    issuer_id: str = msgspec.field(default_factory=lambda: os.environ.get("APP_STORE_CONNECT_ISSUER_ID", ""))
    base_url: BaseUrl = "https://api.appstoreconnect.apple.com"

    def __post_init__(self) -> None:
        self.app = apple_id(self.app)
        super().__post_init__()
        if not self.key_id or not self.issuer_id:
            raise ValueError(
                "set key_id and issuer_id, or APP_STORE_CONNECT_KEY_ID and APP_STORE_CONNECT_ISSUER_ID; "
                "App Store Connect shows both under Users and Access, Integrations"
            )
        self._token(datetime.now(UTC))

    def probe(self, poll: Poll) -> str:
        return describe(self._reviews(poll, f"/v1/apps/{self.app}/customerReviews", None)[0], self.kind)

    def fetch(self, poll: Poll, token: str | None) -> tuple[list[Item], str | None]:
        if token is None:
            # Each version's list has grown at the top since the last poll.
            self._releases.clear()
        items, cursor = self._reviews(poll, f"/v1/apps/{self.app}/customerReviews", token)
        mentions = [item for item in items if isinstance(item, Mention)]
        self._look_up_versions(poll, mentions)
        for mention in mentions:
            mention.version = self._versions.setdefault(_revision(mention), None)
        return items, cursor

    def _look_up_versions(self, poll: Poll, mentions: list[Mention]) -> None:
        """A review does not name its version; it only appears in that version's own list."""
        if len(self._versions) > _MAX_REMEMBERED_VERSIONS:
            self._versions.clear()
        missing = {_revision(mention) for mention in mentions} - self._versions.keys()
        if missing and not self._releases:
            self._releases.extend(self._list_releases(poll))
        for release in self._releases:
            while missing and not release.covers(min(time for _, time in missing)):
                items, cursor = self._reviews(poll, release.path, release.cursor)
                found = {_revision(item) for item in items if isinstance(item, Mention)}
                self._versions.update(dict.fromkeys(found, release.version))
                missing -= found
                release.is_exhausted = not found or cursor in (None, release.cursor)
                release.cursor, release.read_to = cursor, min((time for _, time in found), default=None)

    def _list_releases(self, poll: Poll) -> Iterator[_Release]:
        try:
            rows, _ = self._get(poll, f"/v1/apps/{self.app}/appStoreVersions")
        except SourceError as error:
            if error.status != 403:
                raise
            logger.warning("%s: the key's role may not list versions, so reviews have none", self.name)
            return
        for row in sorted(rows, key=lambda row: str(pick(row, "attributes", "createdDate")), reverse=True):
            yield _Release(str(pick(row, "id")), str(pick(row, "attributes", "versionString")))

    def _reviews(self, poll: Poll, path: str, cursor: str | None) -> tuple[list[Item], str | None]:
        rows, cursor = self._get(poll, path, sort="-createdDate", **({"cursor": cursor} if cursor else {}))
        return [
            self.item(
                poll,
                ("id", "created_at", "rating"),
                id=pick(row, "id"),
                text=titled(pick(row, "attributes", "title"), pick(row, "attributes", "body")),
                rating=pick(row, "attributes", "rating"),
                created_at=pick(row, "attributes", "createdDate"),
            )
            for row in rows
        ], cursor

    def _get(self, poll: Poll, path: str, **query: str) -> tuple[list[Any], str | None]:
        listing = poll.http.request(
            self.base_url.rstrip("/") + path,
            params={"limit": _PAGE_SIZE, **query},
            headers=bearer(self._token(poll.clock())),
            advice={
                401: "the API key was refused; check key_id, issuer_id, the key and this machine's clock",
                403: "the API key's role may not read customer reviews",
                404: f"the API key's team has no app {self.app}",
            },
        ).json(_Listing)
        # Only the cursor is taken from the link, so that the token goes to no other host.
        cursors = parse_qs(urlsplit(str(pick(listing.links, "next"))).query).get("cursor")
        return listing.data, cursors[0] if cursors else None

    def _token(self, now: datetime) -> str:
        claims = {"iss": self.issuer_id, "aud": "appstoreconnect-v1"}
        return signed_token(claims, self._key, "ES256", self.key_id, now)

    @cached_property
    def _key(self) -> str:
        return read_secret("key", self.key_env, self.key_file)

    @cached_property
    def _releases(self) -> list[_Release]:
        return []

    @cached_property
    def _versions(self) -> dict[tuple[str, datetime], str | None]:
        return {}


def _revision(mention: Mention) -> tuple[str, datetime]:
    assert mention.created_at, "required of every row"
    return mention.id, mention.created_at
