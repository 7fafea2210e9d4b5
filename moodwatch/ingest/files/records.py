"""What every format hands to the reader."""

from collections.abc import Collection
from typing import Any

# Far above any mention; it stops a missing line break or quote from filling memory.
MAX_ROW_CHARACTERS = 16_000_000

Names = tuple[str, ...]
# The row's line, the names of its columns, and a cell for each; or no names, and the reason why it has none.
Record = tuple[int, Names, Collection[Any]] | tuple[int, None, str]


class FileError(Exception):
    """The whole file cannot be read. The reader adds the file's name."""
