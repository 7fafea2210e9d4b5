"""Puts dead letters through the batch function again, as they are or as their owner corrected them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from moodwatch.admission import refusal
from moodwatch.ingest.files.identity import RowIds
from moodwatch.mention import Mention, from_microseconds
from moodwatch.records import decode
from moodwatch.store.dead_letters import letter_key, list_dead_letters, remove_dead_letters, with_keys
from moodwatch.store.keys import is_stored
from moodwatch.stream.processor import Processor

_PAGE_LETTERS = 500
_HAS_A_TWIN = (
    "the store has an identical row; clear this letter if that is the same one, or else give it an id"
)


class Verdict(NamedTuple):
    origin: str
    # Why it is still a dead letter, or None if it went in.
    reason: str | None


def replay(processor: Processor, keys: Sequence[str], corrections: Mapping[str, bytes]) -> Iterator[Verdict]:
    """A letter is removed only after its mention is stored, so an interrupted replay can be run again."""
    with closing(RowIds()) as ids:
        for start in range(0, len(keys), _PAGE_LETTERS):
            readable: list[tuple[Row[Any], list[Mention]]] = []
            with processor.store.reading() as connection:
                page = with_keys(connection, list(keys[start : start + _PAGE_LETTERS]))
                for letter in list_dead_letters(connection, page):
                    payload = corrections.get(letter.key, letter.payload.encode())
                    found = _mentions(connection, letter, payload, ids)
                    if isinstance(found, str):
                        yield Verdict(letter.origin, found)
                    else:
                        readable.append((letter, found))
            if readable:
                yield from _store(processor, readable)


def _mentions(connection: Connection, letter: Row[Any], payload: bytes, ids: RowIds) -> list[Mention] | str:
    if not payload:
        return "it has no payload"
    mentions = []
    for number, item in enumerate(decode(payload, letter.origin, from_microseconds(letter.received_at)), 1):
        if not isinstance(item, Mention):
            return item.reason
        if not item.id and not item.deleted:
            # A file's row gets the id that an import would give it, in case the file is mended too.
            item.id = ids.assign(item) if item.from_file else f"{letter.key}-{number}"
            if item.from_file and is_stored(connection, item):
                return _HAS_A_TWIN
        if reason := refusal(item, datetime.now(UTC)):
            return reason
        mentions.append(item)
    return mentions


def _store(processor: Processor, readable: list[tuple[Row[Any], list[Mention]]]) -> Iterator[Verdict]:
    # What the store itself refuses gets a new letter, which may have the old one's key.
    refused = processor.process([mention for _, mentions in readable for mention in mentions]).dead_letters
    done = {letter.key for letter, _ in readable} - set(map(letter_key, refused))
    with processor.store.writing() as connection:
        remove_dead_letters(connection, with_keys(connection, list(done)))
    reasons = {(letter.source, letter.id): letter.reason for letter in refused}
    for letter, mentions in readable:
        own = (reasons.get((mention.source, mention.id)) for mention in mentions)
        yield Verdict(letter.origin, next(filter(None, own), None))
