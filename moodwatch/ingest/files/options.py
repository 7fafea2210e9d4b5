"""What a user can say about a file that the file does not say itself."""

from typing import Literal

import msgspec

from moodwatch.mention import Kind

Format = Literal["csv", "tsv", "json", "jsonl", "xlsx", "parquet", "lines"]
DateOrder = Literal["dmy", "mdy", "ymd"]


class FileOptions(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    # Each of these three applies to every row, in place of any column.
    subject: str | None = None
    source: str | None = None
    kind: Kind | None = None
    # A mention field, or "title", to the column that holds it. An empty name leaves the field unread.
    columns: dict[str, str] = {}
    # Columns of numbers to put in `features`. A table that has one needs no text.
    features: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    # For times that carry no zone.
    timezone: str = "UTC"
    # For files that have no byte-order mark.
    encoding: str = "utf-8"
    format: Format | None = None
    sheet: str | None = None

    def for_features(self, names: tuple[str, ...]) -> "FileOptions":
        """Also reading these columns of numbers, where the file has them."""
        return msgspec.structs.replace(self, features=tuple(dict.fromkeys(self.features + names)))
