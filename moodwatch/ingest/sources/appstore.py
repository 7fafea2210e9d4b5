"""Any app's App Store reviews, from Apple's public feed: the newest 500 in each country."""

import re
from typing import Annotated, Any, ClassVar, Self

import msgspec

from moodwatch.ingest.http import SourceError
from moodwatch.ingest.paging import PagedSource
from moodwatch.ingest.source import BaseUrl, Country, Item, Poll, pick, titled
from moodwatch.mention import Kind

_LAST_PAGE = 10


class AppStoreSource(PagedSource, kw_only=True):
    type_name: ClassVar[str] = "appstore"
    target_field: ClassVar[str] = "app"
    source: ClassVar[str] = "appstore"
    kind: ClassVar[Kind] = "review"
    keeps_history: ClassVar[bool] = True

    app: str | int
    countries: Annotated[list[Country], msgspec.Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: ["us"]
    )
    base_url: BaseUrl = "https://itunes.apple.com"

    def __post_init__(self) -> None:
        self.app = apple_id(self.app)
        super().__post_init__()

    def variants(self) -> list[Self]:
        return [
            msgspec.structs.replace(
                self, countries=[country], name=self.name if country == "us" else f"{self.name}:{country}"
            )
            for country in dict.fromkeys(map(str.lower, self.countries))
        ]

    def fetch(self, poll: Poll, token: str | None) -> tuple[list[Item], str | None]:
        page, country = int(token or 1), self.countries[0]
        unknown = (
            f"the App Store has no app {self.app} in the country {country}; "
            "copy the number from the address of its store page, and check countries"
        )
        path = f"/{country}/rss/customerreviews/page={page}/id={self.app}/sortby=mostrecent/json"
        reply = poll.http.request(self.base_url.rstrip("/") + path, advice={400: unknown, 404: unknown})
        feed = pick(reply.json(object), "feed")
        if not isinstance(feed, dict):
            raise reply.unreadable("no feed")
        # The app's own description may come as an entry too, without a rating.
        entries = [
            entry
            for entry in _listed(feed.get("entry"))
            if pick(entry, "im:name") is None or pick(entry, "im:rating")
        ]
        links = {pick(link, "attributes", "rel") for link in _listed(feed.get("link"))}
        if page == 1 and not entries and "self" not in links:
            raise SourceError(unknown)
        items = [self._review(poll, entry) for entry in entries]
        return items, str(page + 1) if items and page < _LAST_PAGE else None

    def _review(self, poll: Poll, entry: Any) -> Item:
        return self.item(
            poll,
            ("id", "created_at", "rating"),
            id=pick(entry, "id", "label"),
            text=titled(pick(entry, "title", "label"), pick(entry, "content", "label")),
            rating=pick(entry, "im:rating", "label"),
            version=pick(entry, "im:version", "label"),
            created_at=pick(entry, "updated", "label"),
        )


def apple_id(app: str | int) -> str:
    """An app's number, from itself or from the address of its store page."""
    found = re.fullmatch(r"(?:(?:https?://\S+/)?id)?([0-9]+)(?:[/?]\S*)?", str(app))
    if not found:
        raise ValueError(f"{app!r} is not an App Store app id, which is a number such as 324684580")
    return found[1]


def _listed(value: Any) -> list[Any]:
    """The feed is converted from XML, so a list of one is a lone object."""
    return value if isinstance(value, list) else [value] if value else []
