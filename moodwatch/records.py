"""Mentions as bytes. A Kafka record or request body is JSON Lines: one mention or many."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

import msgspec

from moodwatch.dead_letter import DeadLetter
from moodwatch.mention import Mention, whole_characters

ENVELOPE_BYTES = 512 * 1024
MAX_RECORD_BYTES = 10 * 1024 * 1024
MAX_RECORD_ITEMS = 50_000
TOO_MANY_BYTES = f"it has over {MAX_RECORD_BYTES:,} bytes, the limit; send it in parts"
TOO_MANY_ITEMS = f"it has over {MAX_RECORD_ITEMS:,} mentions, the limit; send it in parts"

# As seconds this is the year 5138, and as milliseconds 1973.
_LEAST_EPOCH_MILLISECONDS = 1e11
_TOO_DEEP = "it is nested too deeply"
# A quoted name and its string, in JSON's quotes or Python's. The string may have been cut short.
_NAMED_STRING = re.compile(r"""(["'])([\w -]{1,64})\1\s*+:\s*+(["'])((?:(?!\3)[^\\]|\\.)*+)""")

_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(Mention)


def envelopes(mentions: Iterable[Mention]) -> Iterator[bytes]:
    """Pack mentions into few records, since Faust's cost is per record."""
    envelope = bytearray()
    for mention in mentions:
        line = _encoder.encode(mention) + b"\n"
        if envelope and len(envelope) + len(line) > ENVELOPE_BYTES:
            yield bytes(envelope)
            envelope.clear()
        envelope += line
    if envelope:
        yield bytes(envelope)


def decode(record: bytes | None, origin: str, received_at: datetime) -> Iterator[Mention | DeadLetter]:
    """Each item of the record, in order. A mention counts as fetched when it was received."""
    if len(record := record or b"") > MAX_RECORD_BYTES:
        yield DeadLetter(origin=origin, reason=TOO_MANY_BYTES, payload="")
        return
    parts: Sequence[object]
    try:
        parts = _decoder.decode_lines(record)
    except (ValueError, RecursionError):
        parts = list(islice(_split(record), MAX_RECORD_ITEMS + 1))
    if not 0 < len(parts) <= MAX_RECORD_ITEMS:
        yield DeadLetter(origin=origin, reason=TOO_MANY_ITEMS if parts else "it holds no mention", payload="")
        return
    for number, part in enumerate(parts, 1):
        try:
            item = part if isinstance(part, Mention) else _salvage(part, f"{origin} item {number}")
        except RecursionError:
            item = DeadLetter(origin=f"{origin} item {number}", reason=_TOO_DEEP, payload="")
        if isinstance(item, Mention) and not item.from_file:
            item.fetched_at = item.fetched_at or received_at
        yield item


class _Unparsed(msgspec.Struct):
    line: bytes
    problem: str


def _split(record: bytes) -> Iterable[object]:
    """One JSON document, perhaps an array or spread over lines, or else one document a line."""
    whole = _parse(record)
    if isinstance(whole, _Unparsed):
        return (_parse(line[0]) for line in re.finditer(rb"\S[^\r\n]*", record))
    return whole if isinstance(whole, list) else [whole]


def _parse(document: bytes) -> object:
    try:
        # Decimals stay as written, so that version 4.10 is not read as 4.1.
        return json.loads(document.decode("utf-8-sig"), parse_float=str)
    except (ValueError, RecursionError) as error:
        return _Unparsed(document, _TOO_DEEP if isinstance(error, RecursionError) else str(error))


def _salvage(item: object, origin: str) -> Mention | DeadLetter:
    """Accept the spellings that other people's producers use, such as nulls and numeric ids."""
    if isinstance(item, _Unparsed):
        payload = _NAMED_STRING.sub(_only_if_own_field, item.line.decode(errors="backslashreplace"))
        return DeadLetter(origin=origin, reason=f"not valid JSON: {item.problem}", payload=payload)
    if not isinstance(item, dict):
        return DeadLetter(origin=origin, reason="not a JSON object", payload=json.dumps(item))
    fields = {
        name: _repaired(value) for name in Mention.__struct_fields__ if (value := item.get(name)) is not None
    }
    for name in ("id", "version", "subject"):
        if type(fields.get(name)) is int:
            fields[name] = str(fields[name])
    try:
        mention = msgspec.convert({"text": ""} | fields | _times(fields), Mention, strict=False)
        # A bare rating must say `"text": null`, or a text under another name would be lost unnoticed.
        if "text" not in item and not mention.deleted:
            raise ValueError(f"no text field; it has: {', '.join(item)[:200] or 'no fields'}")
    except (ValueError, OverflowError) as error:
        # Only a mention's own fields are kept: the others may name the author.
        return DeadLetter(
            origin=origin,
            reason=str(error),
            payload=json.dumps(fields, ensure_ascii=False),
            source=str(fields.get("source", "file")),
            id=str(fields["id"]) if "id" in fields else None,
        )
    return mention


def _only_if_own_field(match: re.Match[str]) -> str:
    """The others may name the author."""
    return match[0] if match[2] in Mention.__struct_fields__ else match[0].removesuffix(match[4])


def _repaired(value: Any) -> Any:
    if isinstance(value, dict):
        return {whole_characters(name): number for name, number in value.items()}
    return whole_characters(value) if isinstance(value, str) else value


def _times(fields: dict[str, Any]) -> dict[str, datetime | float | None]:
    return {name: _time(name, fields[name]) for name in ("created_at", "updated_at") if name in fields}


def _time(name: str, value: object) -> datetime | float | None:
    text = str(value)
    try:
        # Eight digits are a date, 20260131.
        if text.replace(".", "", 1).isdigit() and len(text) > 8:
            return float(text) / (1000 if float(text) >= _LEAST_EPOCH_MILLISECONDS else 1)
        return datetime.fromisoformat(text) if text else None
    except ValueError:
        raise ValueError(f"{name} is {text[:40]!r}; use ISO 8601 or epoch seconds") from None
