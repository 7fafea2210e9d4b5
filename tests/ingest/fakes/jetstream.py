import json
import logging
import threading
import time
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.ingest.fakes.service import HANG, FakeService

COLLECTION = "app.bsky.feed.post"
DID = "did:plc:aaaa"


class FakeJetstream(FakeService):
    """Replays its log from the cursor, then sends strangers' posts. A fault on page 2 hangs up."""

    def __init__(self):
        super().__init__()
        self.events = []

    def spec(self):
        return {"type": "bluesky", "keywords": ["Plantr"], "base_url": self.url, "interval_seconds": 0.03}

    def add(self, count=1, did=DID, **details):
        for _ in range(count):
            entry = super().add(**details)
            self.commit("create", entry.number, entry.text, did)
        return entry

    def edit(self, entry, text, stars=5):
        self.commit("update", entry.number, text)

    def commit(self, operation, rkey, text=None, did=DID):
        self.emit(did, **_commit(operation, rkey, text))

    def emit(self, did, **body):
        self.events.append(_event(did, **body))

    def __enter__(self):
        quiet = logging.Logger("fake", logging.CRITICAL)
        self._server = serve(self._stream, "127.0.0.1", 0, process_request=self._admit, logger=quiet)
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._server.shutdown()

    def _admit(self, connection, request):
        url = urlsplit(request.path)
        connection.query = dict(parse_qsl(url.query))
        self.requests.append(connection.query)
        assert (url.path, connection.query["wantedCollections"]) == ("/subscribe", COLLECTION)
        connection.fault = fault = self.fault(1)
        if fault is None or fault.status == 200:
            return None
        response = connection.respond(fault.status, "")
        response.headers.update(fault.headers)
        return response

    def _stream(self, connection):
        with suppress(ConnectionClosed):
            if connection.fault:
                if connection.fault is not HANG:
                    connection.send(str(connection.fault.body))
                connection.recv()
            sent = 0
            while not self.closing.is_set():
                # Made first, so that no event of the log can be older than one already sent.
                stranger = _event("did:plc:stranger", **_commit("create", "s", "nice weather today"))
                for event in self.events[sent:]:
                    if sent == self.page_size and self.fault(2):
                        return
                    sent += 1
                    if event["time_us"] >= int(connection.query["cursor"]):
                        connection.send(json.dumps(event))
                connection.send(json.dumps(stranger))
                time.sleep(0.005)


def _event(did, **body):
    return {"did": did, "time_us": time.time_ns() // 1000, **body}


def _commit(operation, rkey, text):
    record = {"record": {"text": text, "langs": ["en"], "createdAt": "1999-01-01T00:00:00Z"}} if text else {}
    return {
        "kind": "commit",
        "commit": {"operation": operation, "collection": COLLECTION, "rkey": str(rkey), **record},
    }
