"""Your own app's written reviews of the past week, in every language, from the Google Play Developer API."""

from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, ClassVar

import msgspec

from moodwatch.ingest.http import SourceError
from moodwatch.ingest.paging import PagedSource
from moodwatch.ingest.source import BaseUrl, Item, Poll, pick, titled
from moodwatch.ingest.sources.credentials import VariableName, bearer, read_secret
from moodwatch.ingest.sources.play import package_name
from moodwatch.ingest.sources.signing import signed_token
from moodwatch.mention import Kind

_SCOPE = "https://www.googleapis.com/auth/androidpublisher"
_PAGE_SIZE = 100
_RENEW_TOKEN_EARLY = timedelta(minutes=5)


class _ServiceAccount(msgspec.Struct):
    client_email: str
    private_key: str
    private_key_id: str
    token_uri: BaseUrl


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: int = 3600


class _Session(msgspec.Struct):
    token: str = ""
    renew_at: datetime | None = None


class _Listing(msgspec.Struct, rename="camel"):
    # An app without recent reviews answers `{}`.
    reviews: list[Any] = []
    token_pagination: Any = None
    error: Any = None


class PlayApiSource(PagedSource, kw_only=True):
    type_name: ClassVar[str] = "play-api"
    target_field: ClassVar[str] = "app"
    source: ClassVar[str] = "play"
    kind: ClassVar[Kind] = "review"

    app: str
    key_env: VariableName = "PLAY_SERVICE_ACCOUNT_KEY"
    key_file: str | None = None
    base_url: BaseUrl = "https://androidpublisher.googleapis.com"

    def __post_init__(self) -> None:
        self.app = package_name(self.app)
        super().__post_init__()
        self._assertion(datetime.now(UTC))

    def secrets(self) -> list[str]:
        return [self._session.token] if self._session.token else []

    def fetch(self, poll: Poll, token: str | None) -> tuple[list[Item], str | None]:
        headers = bearer(self._access_token(poll))
        try:
            reply = poll.http.request(
                f"{self.base_url.rstrip('/')}/androidpublisher/v3/applications/{self.app}/reviews",
                params={"maxResults": _PAGE_SIZE, **({"token": token} if token else {})},
                headers=headers,
                advice={
                    401: "the service account was refused; invite it in Play Console, Users and permissions",
                    403: "the service account needs the Reply to reviews permission and the API enabled, "
                    "or the quota of 200 requests an hour is used up",
                    404: f"the service account's developer has no app {self.app}",
                },
            )
        except SourceError as error:
            if error.status == 401:
                self._session.renew_at = None
            raise
        listing = reply.json(_Listing)
        if listing.error:
            raise reply.unreadable("an error in place of reviews")
        return [self._review(poll, row) for row in listing.reviews], pick(
            listing.token_pagination, "nextPageToken"
        )

    def _review(self, poll: Poll, row: Any) -> Item:
        # The developer's reply is a comment too.
        comments = (pick(comment, "userComment") for comment in pick(row, "comments") or [])
        comment = next(filter(None, comments), None)
        title, _, body = str(pick(comment, "text") or "").partition("\t")
        return self.item(
            poll,
            ("id", "updated_at", "rating"),
            id=pick(row, "reviewId"),
            text=titled(title, body),
            rating=pick(comment, "starRating"),
            version=pick(comment, "appVersionName"),
            updated_at=pick(comment, "lastModified", "seconds"),
        )

    def _access_token(self, poll: Poll) -> str:
        session, now = self._session, poll.clock()
        if session.renew_at is None or now >= session.renew_at:
            refused = "the service account key was refused; create a new key, and check this machine's clock"
            grant = poll.http.request(
                self._account.token_uri,
                method="POST",
                data={
                    "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
                    "assertion": self._assertion(now),
                },
                advice={400: refused, 401: refused},
            ).json(_Grant)
            session.token = grant.access_token
            session.renew_at = now + timedelta(seconds=grant.expires_in) - _RENEW_TOKEN_EARLY
        return session.token

    def _assertion(self, now: datetime) -> str:
        account = self._account
        claims = {"iss": account.client_email, "scope": _SCOPE, "aud": account.token_uri}
        return signed_token(claims, account.private_key, "RS256", account.private_key_id, now)

    @cached_property
    def _account(self) -> _ServiceAccount:
        try:
            return msgspec.json.decode(read_secret("key", self.key_env, self.key_file), type=_ServiceAccount)
        except msgspec.DecodeError as error:
            raise ValueError(f"the key is not a service account's JSON key ({error})") from None

    @cached_property
    def _session(self) -> _Session:
        return _Session()
