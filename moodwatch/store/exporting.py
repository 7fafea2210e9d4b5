"""Writes mentions as JSON Lines or CSV, in a form that `import` reads back."""

import codecs
import csv
import re
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, BinaryIO

import msgspec

from moodwatch.store.revision import Revision

_MENTION_FIELDS = (
    *("id", "subject", "source", "kind", "text", "created_at", "updated_at"),
    *("rating", "version", "lang", "url", "features"),
)
_SCORE_FIELDS = (
    *("sentiment", "negative", "neutral", "positive", "from_stars", "correction"),
    *("bug_report", "feature_request", "truncated", "model"),
)
_FIELDS = (*_MENTION_FIELDS, *_SCORE_FIELDS)
_mention_values, _score_values = attrgetter(*_MENTION_FIELDS), attrgetter(*_SCORE_FIELDS)
# Text that already starts with apostrophes gets one more, so that a reader can always take one off.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_json_lines(revisions: Iterable[Revision], output: BinaryIO) -> None:
    output.writelines(msgspec.json.encode(exported_fields(revision)) + b"\n" for revision in revisions)


def write_csv(revisions: Iterable[Revision], output: BinaryIO, *, header: bool = True) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(output))
    if header:
        writer.writerow(_FIELDS)
    writer.writerows(
        map(_cell, msgspec.to_builtins(exported_fields(revision)).values()) for revision in revisions
    )


def exported_fields(revision: Revision) -> dict[str, Any]:
    return dict(zip(_FIELDS, _mention_values(revision.mention()) + _score_values(revision), strict=True))


def _cell(value: object) -> object:
    if isinstance(value, str):
        # A spreadsheet would run this as a formula.
        return f"'{value}" if _FORMULA.match(value) else value
    return msgspec.json.encode(value).decode() if isinstance(value, dict | bool) else value
