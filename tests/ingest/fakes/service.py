"""What the fakes share: a list of entries, served newest first, and faults to inject."""

import json
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

AUTHOR = "author_name_4711"
SECRET = "s3cr3t-t0ken-0123456789"


@dataclass
class Entry:
    number: int
    text: str
    at: datetime
    stars: object = 3
    version: str | None = "4.10"
    edited_at: datetime | None = None

    @property
    def changed_at(self):
        return self.edited_at or self.at


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes


@dataclass
class Answer:
    """`body` is bytes, an iterator of bytes, or a value to send as JSON."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG = Answer()


class FakeService:
    page_size = 5

    def __init__(self):
        self.entries = []
        self.requests = []
        # Given the page's number, from 1, it returns an Answer to send in its place, or None.
        self.fault = lambda page: None
        self.closing = threading.Event()

    def add(self, count=1, text=None, ago=timedelta(0), **details):
        """New entries, each a second after the one before. Returns the last."""
        for _ in range(count):
            number = len(self.entries) + 1
            if number == 1:
                self._began = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=50)
            at = min(self._began + timedelta(seconds=number), datetime.now(UTC).replace(microsecond=0)) - ago
            self.entries.append(Entry(number, text or f"Plantr note {number}", at, **details))
        return self.entries[-1]

    def edit(self, entry, text, stars=5):
        entry.text, entry.stars, entry.edited_at = text, stars, datetime.now(UTC).replace(microsecond=0)

    def fail(self, answer, page=None, times=float("inf")):
        def fault(number):
            nonlocal times
            if page in (None, number) and times > 0:
                times -= 1
                return answer
            return None

        self.fault = fault

    def heal(self):
        self.fault = lambda page: None

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def listed(self):
        return sorted(self.entries, key=lambda entry: (entry.changed_at, entry.number), reverse=True)

    def page(self, after, entries=None):
        """The page that follows the entry numbered `after`: its fault, its entries and the next `after`."""
        entries = self.listed() if entries is None else entries
        start = [entry.number for entry in entries].index(int(after)) + 1 if after else 0
        found = entries[start : start + self.page_size]
        more = start + self.page_size < len(entries)
        return self.fault(start // self.page_size + 1), found, str(found[-1].number) if more else None


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        service, url = self.server.service, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        service.requests.append(request)
        answer = service.answer(request)
        if answer is HANG:
            service.closing.wait()
            return
        body = json.dumps(answer.body).encode() if isinstance(answer.body, dict | list) else answer.body
        self.send_response(answer.status)
        for header in answer.headers.items():
            self.send_header(*header)
        try:
            self.end_headers()
            self.wfile.writelines([body] if isinstance(body, bytes) else body)
        except ConnectionError:
            pass

    do_GET = do_POST = handle_request  # noqa: N815

    def log_message(self, *arguments):
        pass


def iso(time):
    return f"{time:%Y-%m-%dT%H:%M:%S}.000Z"


def pem(private_key):
    return private_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
