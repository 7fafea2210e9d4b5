"""Input that could not become a mention, kept with the reason."""

import re
from typing import Any

import msgspec

from moodwatch.masking import mask
from moodwatch.mention import Mention, whole_characters

# A stored mention has these unmasked too, and a replay needs them exact.
_NAMES = ("id", "subject", "source", "version", "lang", "url")
_TIMES = ("created_at", "updated_at", "fetched_at")
_TIME = r"\d++(?:\.\d++)?+(?!-)|\d{4}-\d\d-\d\d[\dT :.+Z-]{0,30}+"
_SPARED_IN_BROKEN_JSON = re.compile(
    rf'("(?:{"|".join(_NAMES)})"\s*+:\s*+(?:"[^"\s\\]*+"|[\d.]++)'
    rf'|"(?:{"|".join(_TIMES)})"\s*+:\s*+(?:"(?:{_TIME})"|[\d.]++))'
)


class DeadLetter(msgspec.Struct, kw_only=True, frozen=True):
    """`origin` is its place in a log or file. `source` and `id`, if known, let a deletion find it."""

    origin: str
    reason: str
    payload: str
    source: str | None = None
    id: str | None = None

    def __post_init__(self) -> None:
        # Reasons quote values, so both can hold what a mention's text may not.
        for field, hide in (("reason", mask), ("payload", _mask_payload), ("source", str), ("id", str)):
            if (text := getattr(self, field)) is not None:
                msgspec.structs.force_setattr(self, field, hide(whole_characters(text)))

    @classmethod
    def of(cls, mention: Mention, reason: str, origin: str | None = None) -> "DeadLetter":
        return cls(
            origin=origin or f"{mention.source} id {mention.id[:80]}",
            reason=reason,
            payload=msgspec.json.encode(msgspec.structs.replace(mention, fetched_at=None)).decode(),
            source=mention.source,
            id=mention.id,
        )


def _mask_payload(payload: str) -> str:
    """Value by value if it can: an escape such as \\n would hide a number, or be taken for an address."""
    try:
        fields = msgspec.json.decode(payload, type=dict[str, Any])
        masked = {
            name: value if _is_spared(name, value) else _masked(value) for name, value in fields.items()
        }
        return payload if masked == fields else msgspec.json.encode(masked).decode()
    except (ValueError, RecursionError):
        parts = _SPARED_IN_BROKEN_JSON.split(payload)
        parts[::2] = map(mask, parts[::2])
        return "".join(parts)


def _is_spared(name: str, value: object) -> bool:
    """Only what has the field's own form: when columns shift, a text can land in any field."""
    if name == "features":
        return isinstance(value, dict) and all(isinstance(number, int | float) for number in value.values())
    if not isinstance(value, str | int | float):
        return False
    if name in _TIMES:
        return bool(re.fullmatch(_TIME, str(value)))
    return name in ("id", "subject", "source") or (name in _NAMES and len(str(value).split()) == 1)


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {mask(name): _masked(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner) for inner in value]
    return value if (hidden := mask(str(value))) == str(value) else hidden
