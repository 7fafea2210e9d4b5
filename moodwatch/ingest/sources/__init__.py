"""Builds sources from shorthands such as `play:com.spotify.music` and from `[[sources]]` tables."""

import re
from collections.abc import Sequence
from datetime import datetime
from importlib import import_module
from os.path import isfile
from typing import Any

import msgspec

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.source import Source

# Each module is imported on first use, with its libraries.
_CLASSES = {
    "play": "PlaySource",
    "play-api": "PlayApiSource",
    "appstore": "AppStoreSource",
    "appstore-connect": "AppStoreConnectSource",
    "x": "XSource",
    "bluesky": "BlueskySource",
    "mastodon": "MastodonSource",
    "rss": "RssSource",
    "file": "FileSource",
}
_TYPES = ", ".join(_CLASSES)


def build_sources(specs: Sequence[str | dict[str, Any]], since: datetime | None = None) -> list[Source]:
    """`since` applies to each source whose table sets none."""
    sources: list[Source] = []
    for number, spec in enumerate(specs, start=1):
        table = _expand(spec) if isinstance(spec, str) else dict(spec)
        sources += _build({"since": since} | table, number).variants()
    _refuse_repeats(sources)
    return sources


def _expand(shorthand: str) -> dict[str, Any]:
    type_name, colon, target = shorthand.partition(":")
    if colon and type_name in _CLASSES:
        return {"type": type_name, _source_class(type_name).target_field: target.strip()}
    if isfile(shorthand):  # noqa: PTH113 - unlike Path.is_file, it accepts a name of any length
        return {"type": "file", "path": shorthand}
    # Only the head is quoted, since the rest may be a URL with a token in it.
    shown = f"{type_name[:80]}:…" if colon else shorthand[:200]
    raise MoodwatchError(
        f"{shown!r} is neither a file nor a source; write TYPE:WHAT, such as play:com.spotify.music "
        f"or rss:URL, where TYPE is one of {_TYPES}"
    )


def _build(table: dict[str, Any], number: int) -> Source:
    type_name = table.pop("type", None)
    if not isinstance(type_name, str) or type_name not in _CLASSES:
        given = "no type" if type_name is None else f"the unknown type {str(type_name).partition(':')[0]!r}"
        raise MoodwatchError(f"source {number} has {given}; set type to one of {_TYPES}")
    source_class = _source_class(type_name)
    try:
        # msgspec would refuse a date without a time.
        table["since"] = table["since"] and datetime.fromisoformat(str(table["since"]))
    except ValueError:
        raise MoodwatchError(
            f"source {number} has since = {table['since']!r}; write a date, as in 2026-01-31"
        ) from None
    try:
        return msgspec.convert(source_class.arrange(table), source_class, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("$.options.", "").replace("$.", "")
        if re.search("unknown field|missing required", problem):
            problem += "; docs/sources.md lists its settings"
        raise MoodwatchError(f"source {number} ({type_name}): {problem}") from None


def _source_class(type_name: str) -> type[Source]:
    module = import_module(f"{__name__}.{type_name.replace('-', '_')}")
    source_class: type[Source] = getattr(module, _CLASSES[type_name])
    return source_class


def _refuse_repeats(sources: list[Source]) -> None:
    names: set[str] = set()
    routes: dict[tuple[str, str, str], str] = {}
    for source in sources:
        if source.name in names:
            raise MoodwatchError(f"two sources are named {source.name}; remove one, or give each a name")
        names.add(source.name)
        # A store's public and official routes need not give a review the same id.
        route = routes.setdefault((source.subject, source.source, source.target()), source.type_name)
        if route != source.type_name:
            raise MoodwatchError(
                f"{route} and {source.type_name} both read {source.target()}, which could count each "
                "review twice; keep one, or give them different subjects"
            )
