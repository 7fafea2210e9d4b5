"""Decides which of a file's columns holds each field of a mention."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from moodwatch.ingest.files.known_columns import EXPORTS, USUAL_NAMES, plain
from moodwatch.ingest.files.options import FileOptions
from moodwatch.ingest.files.records import FileError

# JSON rows may each have their own keys.
_MAX_CACHED_LAYOUTS = 256


class Column(NamedTuple):
    field: str
    name: str
    extract: Callable[[Any], Any] | None = None


class Layout(NamedTuple):
    """Where a field has several columns, the first that is filled counts."""

    columns: list[Column]
    constants: dict[str, str]
    has_text: bool
    # Columns of numbers, by the feature's name.
    features: dict[str, str]


class Columns:
    def __init__(self, options: FileOptions) -> None:
        if unknown := options.columns.keys() - USUAL_NAMES.keys():
            raise FileError(
                f"--column {min(unknown)}= names no field; the fields are {', '.join(USUAL_NAMES)}"
            )
        flags = {"subject": options.subject, "source": options.source, "kind": options.kind}
        self._constants = {field: value for field, value in flags.items() if value}
        self._overridden = options.columns.keys() | self._constants.keys()
        self.named = {
            field: name for field, name in options.columns.items() if name and field not in self._constants
        }
        self._features = options.features
        self._known = {name for names in USUAL_NAMES.values() for name in names}
        self._known |= {plain(name) for name in (*self.named.values(), *self._features)}
        self.layout = lru_cache(_MAX_CACHED_LAYOUTS)(self._layout)

    def has_text(self, names: Iterable[str]) -> bool:
        return self.layout(tuple(names)).has_text

    def count_known(self, names: Iterable[str]) -> int:
        # A review that just says "Feedback!!" or "#app" is no header.
        return len(self._known.intersection(plain(name) for name in names if not name.endswith(("!", "."))))

    def check_header(self, names: Sequence[str]) -> None:
        """Refuse a table at once, rather than each of its rows."""
        layout = self.layout(tuple(names))
        if missing := self.named.keys() - {column.field for column in layout.columns}:
            raise self.no_such_column(missing, names)
        if not layout.has_text and not any(column.field == "deleted" for column in layout.columns):
            raise FileError(no_text_column(names))
        for column in layout.columns:
            if names.count(column.name) > 1:
                raise FileError(f"it has two columns called {column.name!r}; rename one")

    def fields_in(self, record: dict[str, Any]) -> set[str]:
        return {
            field
            for field, name, extract in self.layout(tuple(record)).columns
            if extract is None or extract(record[name]) is not None
        }

    def no_such_column(self, fields: set[str], names: Iterable[str]) -> FileError:
        field = min(fields)
        return FileError(
            f"it has no column {self.named[field]!r} to read {field} from; it has {_listed(names)}"
        )

    def _layout(self, names: tuple[str, ...]) -> Layout:
        columns = [column for field, name in self.named.items() if (column := _find(field, name, names))]
        taken = {column.name for column in columns if not column.extract}
        # Of `Text` and `text`, the one spelled like the field wins; otherwise the first does.
        by_preference = sorted(names, key=lambda name: name not in USUAL_NAMES)
        free = {plain(name): name for name in reversed(by_preference) if name not in taken}

        found: list[Column] = []
        defaults: dict[str, str] = {}
        plain_names = {plain(name) for name in names}
        if export := next((export for export in EXPORTS if export.matches(plain_names)), None):
            defaults = export.defaults
            found = [
                Column(field, free[name], extract) for field, name, extract in export.columns if name in free
            ]
        settled = {column.field for column in found} | defaults.keys()
        for field, usual in USUAL_NAMES.items():
            if field not in settled and (name := next((name for name in usual if name in free), None)):
                found.append(Column(field, free[name]))
        columns += [column for column in found if column.field not in self._overridden]

        chosen = {column.field: plain(column.name) for column in columns}
        for field, name in _implied(chosen, free).items():
            if field not in chosen and field not in self._overridden and name in free:
                columns.append(Column(field, free[name]))
        if chosen.get("text", "").startswith("tweet") or chosen.get("id") == "tweetid":
            defaults = {"kind": "post"} | defaults
        defaults = {field: value for field, value in defaults.items() if field not in self.named}
        features = {each: column.name for each in self._features if (column := _find(each, each, names))}
        has_numbers = bool(features or (self._features and "features" in chosen))
        return Layout(columns, defaults | self._constants, "text" in chosen or has_numbers, features)


def _implied(chosen: dict[str, str], free: dict[str, str]) -> dict[str, str]:
    """Columns whose meaning depends on their neighbours: elsewhere `score` is votes and `title` a product."""
    implied = {}
    text = chosen.get("text", "")
    if text == "content" or text.startswith("review") or "reviewid" in free:
        implied["rating"] = "score"
    if text in ("review", "body", "content") and "rating" in chosen:
        implied["title"] = "title"
    if (day := chosen.get("created_at", "")).endswith("date"):
        implied["clock"] = day.removesuffix("date") + "time"
    return implied


def _find(field: str, wanted: str, names: Sequence[str]) -> Column | None:
    if wanted in names:
        return Column(field, wanted)
    outer, *path = wanted.split(".")
    if path and outer in names:
        return Column(field, outer, partial(_dig, path))
    return next((Column(field, name) for name in names if plain(name) == plain(wanted) != ""), None)


def _dig(path: list[str], cell: Any) -> Any:
    for key in path:
        cell = cell.get(key) if isinstance(cell, dict) else None
    return cell


def no_text_column(names: Iterable[str]) -> str:
    return (
        f"it has no text column among {_listed(names)}; name it with --text-column, "
        "or give --input-format lines if each line is a text"
    )


def _listed(names: Iterable[str]) -> str:
    return ", ".join([repr(name[:40]) for name in names if name][:30]) or "no columns"
