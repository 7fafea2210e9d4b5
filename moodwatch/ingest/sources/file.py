"""A file of reviews or posts, read again whenever it grows or is replaced."""

import hashlib
import os
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from moodwatch.admission import refusal
from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files import FileOptions, read_mentions
from moodwatch.ingest.source import Interval, Item, Page, Poll, Source, describe
from moodwatch.mention import Mention

ROWS_PER_PAGE = 2_000
# How long a last line without its line end is taken to be still on its way.
SETTLE_SECONDS = 5
_PROBED_ROWS = 100
_END = Mention(text="")


class _Position(msgspec.Struct):
    """The first `rows` rows, which hash to `digest`, are delivered. With a `stamp`, that was all of them."""

    rows: int = 0
    digest: str = ""
    stamp: str | None = None


class FileSource(Source, kw_only=True):
    type_name: ClassVar[str] = "file"
    target_field: ClassVar[str] = "path"
    source: ClassVar[str] = "file"

    path: str
    options: FileOptions = FileOptions()
    interval_seconds: Interval = 2

    @classmethod
    def arrange(cls, table: dict[str, Any]) -> dict[str, Any]:
        """The reader's options stand in the table itself, beside the source's own."""
        options = {name: value for name, value in table.items() if name in FileOptions.__struct_fields__}
        return {name: value for name, value in table.items() if name not in options} | {"options": options}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not os.path.isfile(self._file()):  # noqa: PTH113 - it accepts a name of any length
            raise ValueError(f"there is no file {self.path}")

    def target(self) -> str:
        return os.path.normpath(self.path)

    def default_subject(self) -> str:
        return self.options.subject or "default"

    def probe(self, poll: Poll) -> str:
        with closing(self._rows(poll)) as rows:
            return describe(list(islice(rows, _PROBED_ROWS)), "row")

    def poll(self, poll: Poll) -> Iterator[Page]:
        saved, stamp = poll.position(_Position), self._stamp()
        if stamp == saved.stamp:
            return
        rows, digest = self._rows(poll), hashlib.blake2b(digest_size=16)
        for row in islice(rows, saved.rows):
            digest.update(msgspec.json.encode(row))
        count = saved.rows
        if count and digest.hexdigest() != saved.digest:
            # Not the old file with more rows. The store counts once whatever the two have in common.
            rows.close()
            rows, digest, count = self._rows(poll), hashlib.blake2b(digest_size=16), 0
        page: list[Item] = []
        with closing(rows):
            for row, following in pairwise(chain(rows, [_END])):
                if following is _END and poll.following and self._is_being_written(stamp):
                    stamp = None
                    break
                digest.update(msgspec.json.encode(row))
                count += 1
                if not self._predates_since(row):
                    page.append(row)
                if len(page) == ROWS_PER_PAGE:
                    yield Page(page, _Position(count, digest.hexdigest()))
                    page = []
        yield Page(page, _Position(count, digest.hexdigest(), stamp))

    def fingerprint(self) -> str:
        # Rows before `since` count as delivered, so an earlier one must start the file over.
        return f"{super().fingerprint()} {self.since or ''}"

    def _rows(self, poll: Poll) -> Generator[Item, None, None]:
        return read_mentions(self._file(), self.options, refuse=partial(refusal, now=poll.clock()))

    def _predates_since(self, row: Item) -> bool:
        if self.since is None or not isinstance(row, Mention) or row.deleted:
            return False
        return row.revised_at is not None and row.revised_at < self.since

    def _stamp(self) -> str | None:
        try:
            status = self._file().stat()
        except OSError as error:
            raise MoodwatchError(f"cannot read {self.path}: {error.strerror}") from error
        # The change time too, since a copy can keep both size and modification time.
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def _is_being_written(self, stamp: str | None) -> bool:
        """Whether the last row read may be only the start of one."""
        with self._file().open("rb") as file:
            status = os.fstat(file.fileno())
            file.seek(max(0, status.st_size - 2))
            is_open_ended = not file.read().rstrip(b"\0").endswith(b"\n")
        return stamp != self._stamp() or (
            is_open_ended and abs(time.time() - status.st_mtime) < SETTLE_SECONDS
        )

    def _file(self) -> Path:
        return Path(self.path).expanduser()
