"""What must hold for any bytes. `python -m tests.fuzz records|play CORPUS_FOLDER` searches with atheris."""

import json
from types import SimpleNamespace

import httpx
import msgspec

from moodwatch.admission import admit
from moodwatch.dead_letter import DeadLetter
from moodwatch.ingest.http import Reply, SourceError
from moodwatch.ingest.source import Poll
from moodwatch.ingest.sources.play import PlaySource
from moodwatch.mention import Mention
from moodwatch.records import decode, envelopes
from moodwatch.scoring.scorer import Score
from moodwatch.store.dead_letters import letter_key
from tests.pipeline import hour
from tests.store.support import revision_of

_HEAD = httpx.Response(200, request=httpx.Request("POST", "http://127.0.0.1/"))
_PLAY = PlaySource(app="com.example.plantr")


def records(record):
    items = list(decode(record, "here", hour(9)))
    assert items
    _can_be_kept(items)


def play(reply):
    """A reply that starts with a bracket is taken for the payload, and framed as Google Play does."""
    if reply.startswith(b"["):
        reply = b")]}'\n\n" + json.dumps([["wrb.fr", "oCPfdb", reply.decode(errors="replace")]]).encode()
    http = SimpleNamespace(request=lambda *_, **__: Reply(_HEAD, reply))
    poll = Poll(http=http, budget=None, clock=lambda: hour(9))
    try:
        items, token = _PLAY.fetch(poll, None)
        # The token is saved, and sent back.
        msgspec.json.encode(token)
        _PLAY.fetch(poll, token)
    except SourceError:
        return
    _can_be_kept(items)


def _can_be_kept(items):
    """Every item can go on to Kafka, the store and an export, as a mention or as a dead letter."""
    mentions = [item for item in items if isinstance(item, Mention)]
    for mention in mentions:
        mention.id = mention.id or "assigned"
    admitted, refused = admit(mentions)
    for letter in refused + [item for item in items if isinstance(item, DeadLetter)]:
        assert letter_key(letter)
        assert msgspec.json.encode(letter)
    again = [item for envelope in envelopes(admitted) for item in decode(envelope, "again", hour(9))]
    assert [(item.id, item.text, item.revised_at) for item in again] == [
        (item.id, item.text, item.revised_at) for item in admitted
    ]
    for mention in admitted:
        assert msgspec.json.encode(revision_of(mention, Score("unscored", None, None, None), "m").mention())


SEEDS = {
    "records": [
        b'{"text": "Call +1 202 555 0143", "id": "1", "subject": "a", "kind": "post", "rating": 4}',
        b'{"text": null, "id": 7, "version": 4.10, "created_at": 1772323200000, "features": {"a": 1e3}}\n[1]',
        b'[{"text": "\\ud83d", "created_at": "2026-03-01T00:00:00+01:00", "updated_at": "9999-12-31"}]',
        b'{"id": "1", "deleted": true, "from_file": false, "fetched_at": "0001-01-01T00:00:00Z", "url": "u"}',
    ],
    "play": [
        b'[[["r-1", ["A"], 1, null, "Bad \\ud83d", [1772323200, 0], 0, null, null, null, "4.10"]],'
        b' [null, "Cs+1"], []]',
        b')]}\'\n\n[["wrb.fr", "oCPfdb", "[null, null, []]"]]',
    ],
}
