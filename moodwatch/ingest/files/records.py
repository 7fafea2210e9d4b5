"""What every format hands to the reader."""

from typing import Any

# Far above any mention; it stops a missing line break or quote from filling memory.
MAX_ROW_CHARACTERS = 16_000_000

# The row's line, then its values by column name, or the reason why it has none.
Record = tuple[int, dict[str, Any] | str]


class FileError(Exception):
    """The whole file cannot be read. The reader adds the file's name."""
