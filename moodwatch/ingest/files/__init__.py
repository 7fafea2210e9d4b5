"""The one streaming reader behind `score`, `import`, `backtest` and training; see docs/files.md."""

from moodwatch.ingest.files.options import FileOptions
from moodwatch.ingest.files.reader import Row, read_mentions, read_rows

__all__ = ["FileOptions", "Row", "read_mentions", "read_rows"]
