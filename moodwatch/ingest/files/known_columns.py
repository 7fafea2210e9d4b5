"""The usual names of columns, and the exports that are recognised by theirs.

Names are written without case, spaces or punctuation, and the likeliest comes first.
"""

import html
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

_USUAL = {
    "text": "text reviewtext fulltext tweettext reviewbody reviewcontent commenttext posttext messagetext "
    "feedbacktext review content body tweet comment message feedback post sentence reviews comments tweets",
    "title": "reviewtitle reviewheadline",
    "id": "id reviewid tweetid postid commentid mentionid messageid",
    "subject": "subject app appname brand packagename appid product productname",
    "source": "source",
    "kind": "kind",
    "created_at": "createdat created createddate createdtime createdon createdutc creationdate datecreated "
    "unixreviewtime reviewdate reviewtime reviewedat tweetcreated publishedat published postedat "
    "submittedat datetime timestamp date time at",
    "updated_at": "updatedat updated updateddate lastupdated lastmodified modifiedat editedat",
    "rating": "rating stars starrating reviewrating reviewscore star ratings userrating overall",
    "version": "version appversion appversionname reviewcreatedversion versionname",
    "lang": "lang language languagecode reviewerlanguage",
    "url": "url link permalink reviewurl reviewlink tweeturl",
    "deleted": "deleted isdeleted",
    "features": "features",
}
USUAL_NAMES = {field: names.split() for field, names in _USUAL.items()}
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
# "Date (UTC)" and "Rating (1-5)"; other remarks, such as a zone or another scale, change the meaning.
_HARMLESS_REMARK = re.compile(r"\((?:utc|gmt|1 ?- ?5|stars|optional)\)")


def plain(name: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", _HARMLESS_REMARK.sub("", name.casefold()))


class Export(NamedTuple):
    """Each of `columns` is a field, its column, and how to extract the value if the cell holds more."""

    matches: Callable[[Collection[str]], bool]
    defaults: dict[str, str]
    columns: list[tuple[str, str, Callable[[Any], Any] | None]]


def _first_match(pattern: str) -> Callable[[Any], str | None]:
    search = re.compile(pattern, re.IGNORECASE).search
    return lambda cell: match[1] if (match := search(str(cell))) else None


def _x_text(key: str | None = None) -> Callable[[Any], Any]:
    """X escapes &, < and >. A long post's text sits under `key` in an object of its own."""

    def extract(cell: Any) -> Any:
        # In a CSV file, that object has become a string.
        if key and not isinstance(cell, dict):
            return None
        text = cell.get(key) if key else cell
        return html.unescape(text) if isinstance(text, str) else text

    return extract


def _unless_rounded(milliseconds: Any) -> Any:
    """Excel saves these columns as 1.7E+12, but leaves the same time in words beside them."""
    return None if "E+" in str(milliseconds).upper() else milliseconds


_X_MARKS = {"edithistorytweetids", "edithistorypostids", "notetweet", "notepost", "publicmetrics", "idstr"}

EXPORTS = [
    # Play Console's monthly reviews
    Export(
        lambda names: "reviewsubmitmillissinceepoch" in names or "reviewsubmitdateandtime" in names,
        {"source": "play"},
        [
            ("id", "reviewlink", _first_match(r"reviewId=([^&#\s]+)")),
            ("created_at", "reviewsubmitmillissinceepoch", _unless_rounded),
            ("created_at", "reviewsubmitdateandtime", None),
            ("updated_at", "reviewlastupdatemillissinceepoch", _unless_rounded),
            ("updated_at", "reviewlastupdatedateandtime", None),
        ],
    ),
    # google-play-scraper
    Export(
        lambda names: "reviewid" in names and "content" in names and "score" in names,
        {"source": "play"},
        [
            ("rating", "score", None),
            ("version", "reviewcreatedversion", None),
            ("version", "appversion", None),
        ],
    ),
    # X API objects. Their own `source` is the poster's app, and each edit has a new id.
    Export(
        lambda names: not _X_MARKS.isdisjoint(names),
        {"source": "x", "kind": "post"},
        [
            ("text", "notetweettext", _x_text()),
            ("text", "notetweet", _x_text("text")),
            ("text", "notepost", _x_text("text")),
            ("text", "extendedtweet", _x_text("full_text")),
            ("text", "fulltext", _x_text()),
            ("text", "text", _x_text()),
            ("id", "edithistorytweetids", _first_match(r"(\d+)")),
            ("id", "edithistorypostids", _first_match(r"(\d+)")),
            ("id", "idstr", None),
            ("id", "id", None),
        ],
    ),
]
