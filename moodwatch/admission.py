"""What the monitor accepts: the limits on a mention, and masking on the way in."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from moodwatch.dead_letter import DeadLetter
from moodwatch.masking import mask
from moodwatch.mention import Mention

# Together these keep any one mention within Kafka's default record size.
MAX_TEXT_CHARACTERS = 100_000
MAX_ID_CHARACTERS = 2_000
MAX_NAME_CHARACTERS = 600
MAX_URL_CHARACTERS = 8_000
MAX_FEATURES_CHARACTERS = 20_000
# Enough for any time zone mistaken for UTC.
MAX_CLOCK_LEAD = timedelta(days=1)


def admit(mentions: Iterable[Mention], *, vetted: bool = False) -> tuple[list[Mention], list[DeadLetter]]:
    """The acceptable mentions, masked, and a dead letter for each of the others.

    `vetted` says that the caller has already set aside each mention for which `refusal` has a reason.
    """
    now = datetime.now(UTC)
    admitted, refused = [], []
    for mention in mentions:
        if not vetted and (reason := refusal(mention, now)):
            refused.append(DeadLetter.of(mention, reason))
        elif mention.deleted:
            admitted.append(Mention(text="", source=mention.source, id=mention.id, deleted=True))
        else:
            text = mask(mention.text)
            admitted.append(mention if text == mention.text else replace(mention, text=text))
    return admitted, refused


def refusal(mention: Mention, now: datetime) -> str | None:
    """Why the monitor cannot accept this mention, or None if it can."""
    if not mention.id:
        return "a deletion needs an id" if mention.deleted else "id is empty"
    if "\0" in mention.id:
        return "id has a NUL character, which the database cannot look up"
    if len(mention.id) > MAX_ID_CHARACTERS:
        return _too_long("id", mention.id, MAX_ID_CHARACTERS)
    if len(mention.source) > MAX_NAME_CHARACTERS:
        return _too_long("source", mention.source, MAX_NAME_CHARACTERS)
    if mention.deleted:
        return None
    if not mention.subject or not mention.source:
        return "subject and source cannot be empty; leave them out for the defaults"
    # Written out, since a loop over the fields took as long as the rest of admission.
    if len(mention.text) > MAX_TEXT_CHARACTERS:
        return _too_long("text", mention.text, MAX_TEXT_CHARACTERS)
    if len(mention.subject) > MAX_NAME_CHARACTERS:
        return _too_long("subject", mention.subject, MAX_NAME_CHARACTERS)
    if mention.version and len(mention.version) > MAX_NAME_CHARACTERS:
        return _too_long("version", mention.version, MAX_NAME_CHARACTERS)
    if mention.lang and len(mention.lang) > MAX_NAME_CHARACTERS:
        return _too_long("lang", mention.lang, MAX_NAME_CHARACTERS)
    if mention.url and len(mention.url) > MAX_URL_CHARACTERS:
        return _too_long("url", mention.url, MAX_URL_CHARACTERS)
    if mention.features and len(str(mention.features)) > MAX_FEATURES_CHARACTERS:
        return _too_long("features", str(mention.features), MAX_FEATURES_CHARACTERS)
    if mention.rating is not None and not 1 <= mention.rating <= 5:
        return f"rating is {mention.rating}; it must be from 1 to 5 stars"
    if mention.features and not all(map(math.isfinite, mention.features.values())):
        return "features must be finite numbers"
    # A revision dated in the future would outrank every real edit.
    if (time := mention.revised_at or mention.fetched_at) and time > now and time - now > MAX_CLOCK_LEAD:
        return f"its time, {time.isoformat()}, is more than a day in the future"
    return None


def _too_long(field: str, value: str, limit: int) -> str:
    return f"{field} has {len(value):,} characters; the limit is {limit:,}"
