"""Any app's public Google Play reviews.

google-play-scraper knows the request and the row layout, which Google changes. Its own fetching is not
used: it has no timeout and reports every failure as "no reviews".
"""

import re
import ssl
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import parse_qs, quote, urlsplit

import msgspec

from moodwatch.ingest.http import Reply, SourceError
from moodwatch.ingest.paging import PagedSource
from moodwatch.ingest.source import BaseUrl, Country, Item, Poll, pick
from moodwatch.mention import Kind

# Importing the library turns off certificate checks for the whole process.
_https_context = ssl._create_default_https_context
try:
    from google_play_scraper import Sort
    from google_play_scraper.constants.element import ElementSpecs
    from google_play_scraper.constants.regex import Regex
    from google_play_scraper.constants.request import PLAY_STORE_BASE_URL, Formats
finally:
    ssl._create_default_https_context = _https_context

_PAGE_SIZE = 200
_FIELDS = {
    "id": "reviewId",
    "text": "content",
    "rating": "score",
    "created_at": "at",
    "version": "appVersion",
}

Language = Annotated[str, msgspec.Meta(pattern=r"^[a-z]{2,3}([-_][A-Za-z0-9]{2,4})?$")]


class PlaySource(PagedSource, kw_only=True):
    type_name: ClassVar[str] = "play"
    target_field: ClassVar[str] = "app"
    source: ClassVar[str] = "play"
    kind: ClassVar[Kind] = "review"
    keeps_history: ClassVar[bool] = True

    app: str
    languages: Annotated[list[Language], msgspec.Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: ["en"]
    )
    # Where the app is listed. It does not filter reviews, so no mention claims a country.
    country: Country = "us"
    base_url: BaseUrl = PLAY_STORE_BASE_URL

    def __post_init__(self) -> None:
        self.app = package_name(self.app)
        super().__post_init__()

    def variants(self) -> list[Self]:
        return [
            msgspec.structs.replace(
                self, languages=[language], name=self.name if language == "en" else f"{self.name}:{language}"
            )
            for language in dict.fromkeys(self.languages)
        ]

    def fetch(self, poll: Poll, token: str | None) -> tuple[list[Item], str | None]:
        body = Formats.Reviews.build_body(
            self.app, Sort.NEWEST.value, _PAGE_SIZE, "null", "null", token and quote(token, safe="")
        )
        reply = poll.http.request(
            self._here(Formats.Reviews.build(lang=self.languages[0], country=self.country)),
            method="POST",
            content=body,
            headers={"Content-Type": "application/x-www-form-urlencoded"},
        )
        payload = _payload(reply)
        rows = pick(payload, 0) or []
        if not rows and token is None:
            self._require_app(poll)
        if payload is None:
            raise SourceError(
                "Google Play sent an error in place of reviews, as when it limits requests",
                transient=True,
                status=200,
            )
        if not isinstance(payload, list) or not isinstance(rows, list):
            raise reply.unreadable("no list of reviews")
        next_token = pick(payload, -2, -1) if rows or len(payload) > 2 else None
        if not isinstance(next_token, str):
            next_token = None
        elif not next_token.isascii():
            raise reply.unreadable("the next page's token is not ASCII")
        return [self._review(poll, row) for row in rows], next_token

    def _review(self, poll: Poll, row: Any) -> Item:
        # The raw values, since the library would turn the time into a local one without a zone.
        fields = {field: pick(row, *ElementSpecs.Review[key].data_map) for field, key in _FIELDS.items()}
        review_id = quote(str(fields["id"]), errors="replace")
        url = f"{PLAY_STORE_BASE_URL}/store/apps/details?id={self.app}&reviewId={review_id}"
        return self.item(poll, ("id", "created_at", "rating"), url=url, **fields)

    def _require_app(self, poll: Poll) -> None:
        """An unknown app has no reviews either; only its listing tells the two apart."""
        try:
            listing = Formats.Detail.build(self.app, self.languages[0], self.country)
            poll.http.request(self._here(listing), retry=False)
        except SourceError as error:
            if error.status == 404:
                raise SourceError(
                    f"Google Play has no app {self.app} in the country {self.country}; "
                    "copy the id from the address of its store page, or set country"
                ) from None

    def _here(self, url: str) -> str:
        return self.base_url.rstrip("/") + url.removeprefix(PLAY_STORE_BASE_URL)


def package_name(app: str) -> str:
    """An app's id, from itself or from the address of its store page."""
    name = parse_qs(urlsplit(app).query).get("id", [app])[0]
    if not re.fullmatch(r"[A-Za-z]\w*(\.\w+)+", name, re.ASCII):
        raise ValueError(f"{app!r} is not a Google Play app id, which looks like com.spotify.music")
    return name


def _payload(reply: Reply) -> Any:
    framed = Regex.REVIEWS.search(reply.body.decode(errors="replace"))
    envelope = framed and Reply(reply.head, framed[1].encode()).json(list[Any])
    if pick(envelope, 0, 0) != "wrb.fr":
        raise reply.unreadable("not Google Play's format")
    payload = pick(envelope, 0, 2)
    if not isinstance(payload, str):
        return None
    # Half an emoji in one review must not cost the page.
    return Reply(reply.head, payload.encode(errors="replace")).json(object)
