"""Input that could not become a mention, kept with the reason."""

import msgspec

from moodwatch.masking import mask
from moodwatch.mention import Mention


class DeadLetter(msgspec.Struct, kw_only=True, frozen=True):
    """`origin` is its place in a log or file. `source` and `id`, if known, let a deletion find it."""

    origin: str
    reason: str
    payload: str
    source: str | None = None
    id: str | None = None

    def __post_init__(self) -> None:
        # Reasons quote values, so both can hold what a mention's text may not.
        for field in ("reason", "payload"):
            text = getattr(self, field).encode(errors="replace").decode()
            msgspec.structs.force_setattr(self, field, mask(text))

    @classmethod
    def of(cls, mention: Mention, reason: str, origin: str | None = None) -> "DeadLetter":
        # Masked before encoding, since an escape such as \n would hide the start of a number.
        masked = msgspec.structs.replace(mention, text=mask(mention.text), fetched_at=None)
        return cls(
            origin=origin or f"{mention.source} id {mention.id[:80]}",
            reason=reason,
            payload=msgspec.json.encode(masked).decode(),
            source=mention.source,
            id=mention.id,
        )
