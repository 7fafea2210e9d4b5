"""Opens a file or standard input as bytes, and unpacks it if it is compressed."""

import bz2
import gzip
import io
import lzma
import re
import select
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal

from moodwatch.ingest.files.records import FileError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Reviews pack to between a third and a twentieth of their size. A small file may do what it likes.
MAX_UNPACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 128 * 1024 * 1024

_CHUNK_BYTES = 1 << 18
# Told by content, since pipes have no name and browsers unpack downloads without renaming them.
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(?:1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
_COMPRESSION_SUFFIX = re.compile(r"\.(?:gz|bz2|xz|zst)$")
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        raise FileError(getattr(error, "strerror", None) or f"it is damaged or cut short: {error}") from error


def check_unpacking(packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(ALWAYS_UNPACKED_BYTES, MAX_UNPACKING_RATIO * packed_bytes):
        raise FileError(
            f"it unpacks to over {ALWAYS_UNPACKED_BYTES:,} bytes and {MAX_UNPACKING_RATIO} times its size, "
            "the limit; if that is right, unpack it first"
        )


def check_archive(archive: zipfile.ZipFile) -> None:
    """The sizes that an archive states can be trusted, since no member is read past its own."""
    assert archive.fp
    check_unpacking(archive.fp.seek(0, io.SEEK_END), sum(member.file_size for member in archive.infolist()))


class _Counted:
    """Knows how much has been read, as a pipe does not."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.bytes_read = 0

    def read(self, size: int) -> bytes:
        chunk: bytes = self._stream.read(size)
        self.bytes_read += len(chunk)
        return chunk


class Input(ExitStack):
    """The unpacked bytes of one file. `on_wait` is called once a pipe has been quiet for so long."""

    def __init__(
        self, path: Path | str, on_wait: Callable[[], None] | None = None, patience_seconds: float = 0
    ) -> None:
        super().__init__()
        self._path = Path(path)
        self._is_stdin = str(path) == "-"
        self._on_wait, self._patience_seconds = on_wait, patience_seconds
        self.can_reopen = not self._is_stdin and self._path.is_file()
        self.suffix = _suffix(self._path.name)
        self._packed: _Counted | None = None
        self.bytes_read = 0
        self.container: Literal["xlsx", "parquet"] | None = None

    def open(self) -> None:
        with _reading():
            self._raw: Any = sys.stdin.buffer if self._is_stdin else self.enter_context(self._path.open("rb"))
            self._size_bytes = self._path.stat().st_size if self.can_reopen else 0
            self._stream: Any = self._raw if hasattr(self._raw, "peek") else io.BufferedReader(self._raw)
            for signature, decompress in _COMPRESSIONS.items():
                if re.match(signature, self._stream.peek(10)):
                    counted = _Counted(self._stream)
                    self._packed = self._packed or counted
                    self._stream = self.enter_context(decompress(counted))
            if self._starts_with(b"PK\x03\x04"):
                self._open_zip()
            if self._starts_with(b"PK\x03\x04"):
                self.container = "xlsx"
            elif self._starts_with(b"PAR1\x15"):
                self.container = "parquet"
            elif self._starts_with(b"\xd0\xcf\x11\xe0"):
                raise FileError("it is an old or password-protected Excel file; save it as .xlsx or CSV")

    def chunks(self) -> Iterator[bytes]:
        while True:
            if self._on_wait and self._would_wait():
                self._on_wait()
            with _reading():
                chunk = self._stream.read1(_CHUNK_BYTES)
            if not chunk:
                return
            self.bytes_read += len(chunk)
            if self._packed:
                check_unpacking(self._packed.bytes_read, self.bytes_read)
            yield chunk

    def seekable(self) -> Any:
        """The bytes as a real file, for formats that keep their index at the end."""
        if not (isinstance(self._stream, io.BufferedReader | io.BufferedRandom) and self._stream.seekable()):
            copy = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            with _reading():
                copy.writelines(self.chunks())
            self._stream = copy
        self._stream.seek(0)
        return self._stream

    def fraction_read(self) -> float | None:
        return self._raw.tell() / self._size_bytes if self._size_bytes and not self.container else None

    def _starts_with(self, signature: bytes) -> bool:
        return bool(self._stream.peek(len(signature)).startswith(signature))

    def _open_zip(self) -> None:
        archive = self.enter_context(zipfile.ZipFile(self.seekable()))
        check_archive(archive)
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", name)]
        if "[Content_Types].xml" in names:
            self._stream.seek(0)
        elif len(names) != 1:
            raise FileError(f"it is an archive of {len(names)} files; unpack it, or save it as .xlsx or CSV")
        else:
            try:
                self._stream = self.enter_context(archive.open(names[0]))
            except RuntimeError as error:
                raise FileError("its archive needs a password or another tool; unpack it first") from error
            self.suffix = _suffix(names[0])

    def _would_wait(self) -> bool:
        if self.can_reopen:
            return False
        try:
            return not select.select([self._raw], [], [], self._patience_seconds)[0]
        except OSError:
            # Windows cannot poll a pipe.
            return True


def _suffix(name: str) -> str:
    return Path(_COMPRESSION_SUFFIX.sub("", name.lower())).suffix
