"""Ids for rows that have none: the same file gives the same ids, however it was saved."""

import sqlite3
import unicodedata
from hashlib import blake2b

import msgspec

from moodwatch.mention import Mention

_MAX_COUNTS_IN_MEMORY = 100_000
# One bit for each of 2**27 slots; it spares nine look-ups in ten up to 14 million different rows.
_FILTER_BYTES = 1 << 24


class RowIds:
    """A hash of the row's values, and its number among the identical rows so far.

    Counts move to a temporary database as they pile up, which keeps memory flat.
    """

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._database: sqlite3.Connection | None = None
        self._maybe_on_disk = bytearray()

    def assign(self, mention: Mention) -> str:
        # Editors change line breaks, spaces and the form of accents.
        text = unicodedata.normalize("NFC", mention.text).strip()
        if "  " in text or not text.isprintable():
            text = " ".join(text.split())
        time = mention.updated_at or mention.created_at
        # Whole seconds, since spreadsheets drop the rest.
        seconds = int(time.timestamp()) if time else None
        values = f"{mention.subject}\0{mention.source}\0{seconds}\0{mention.rating}\0{text}"
        digest = blake2b(values.encode(), digest_size=12).digest()

        # Should two rows share a key, their numbers skip but their ids still differ.
        key = int.from_bytes(digest) >> 33
        count = self._counts[key] = (self._counts.get(key) or self._count_on_disk(key)) + 1
        if len(self._counts) >= _MAX_COUNTS_IN_MEMORY:
            self._move_to_disk()
        return f"{digest.hex()}-{count}"

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _count_on_disk(self, key: int) -> int:
        if not self._database or not self._maybe_on_disk[(key >> 3) % _FILTER_BYTES] & 1 << (key & 7):
            return 0
        row = self._database.execute("SELECT count FROM counts WHERE key = ?", (key,)).fetchone()
        return row[0] if row else 0

    def _move_to_disk(self) -> None:
        if not self._database:
            # An empty name makes a file that SQLite deletes, even if the process is killed.
            self._database = sqlite3.connect("", check_same_thread=False)
            self._database.execute("PRAGMA journal_mode = OFF")
            self._database.execute("CREATE TABLE counts (key INTEGER PRIMARY KEY, count INTEGER)")
            self._maybe_on_disk = bytearray(_FILTER_BYTES)
        # One statement over JSON takes half the time of one statement a row.
        self._database.execute(
            "REPLACE INTO counts SELECT CAST(key AS INTEGER), value FROM json_each(?) ORDER BY 1",
            (msgspec.json.encode(self._counts).decode(),),
        )
        for key in self._counts:
            self._maybe_on_disk[(key >> 3) % _FILTER_BYTES] |= 1 << (key & 7)
        self._counts.clear()
