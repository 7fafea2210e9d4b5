"""People's corrections of a mention's sentiment."""

from sqlalchemy import Connection

from moodwatch.errors import MoodwatchError
from moodwatch.masking import mask
from moodwatch.mention import Sentiment
from moodwatch.store.revision import Revision, wording
from moodwatch.store.search import Search, find_mentions
from moodwatch.store.writer import rewrite

_SPELLINGS: dict[str, Sentiment | None] = {
    "negative": "negative",
    "neutral": "neutral",
    "positive": "positive",
    "none": None,
}


class CorrectionError(MoodwatchError):
    pass


class NoSuchMentionError(CorrectionError):
    pass


def correct(
    connection: Connection, mention: Search, sentiment: str, text_read: str | None = None
) -> Revision:
    """Set the sentiment of the one mention that the search finds; "none" takes a correction back."""
    if (spelling := sentiment.strip().lower()) not in _SPELLINGS:
        raise CorrectionError(f"{sentiment[:40]!r} is not one of {', '.join(_SPELLINGS)}")
    found = list(find_mentions(connection, mention))
    if not found:
        raise NoSuchMentionError(f"no mention has the id {mention.id!r}; `moodwatch mentions` shows ids")
    if len(found) > 1:
        places = "; ".join(f"subject {row.subject!r}, source {row.source!r}" for row in found[:5])
        raise CorrectionError(
            f"{len(found)} mentions have the id {mention.id!r} ({places}); give the subject and source"
        )
    if text_read is not None and wording(found[0].text) not in map(wording, (text_read, mask(text_read))):
        raise CorrectionError(
            f"the stored text of {mention.id!r} differs from the one judged; export or load it again"
        )
    # Applying a sheet again must not make its corrections look like confirmations of a retrained model.
    if found[0].correction == _SPELLINGS[spelling]:
        return found[0]
    rewrite(connection, found, lambda stored: stored.corrected(_SPELLINGS[spelling]))
    return found[0].corrected(_SPELLINGS[spelling])
