import io
import sys
from datetime import UTC, datetime
from pathlib import Path

from moodwatch.ingest.files import FileOptions, read_mentions


def read(name, content, **options):
    """Tests run in a folder of their own."""
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_mentions(name, FileOptions(**options)))


def read_piped(monkeypatch, content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    return list(read_mentions("-", FileOptions(**options)))


def texts(rows):
    """A dead letter shows as its origin."""
    return [getattr(row, "origin", None) or row.text for row in rows]


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)
