"""Fills the page's templates. Everything is escaped, and nothing is ever marked as safe."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from urllib.parse import urlencode

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request

from moodwatch.signals.evidence import web_link
from moodwatch.signals.releases import MIN_MENTIONS, MIN_PREVIOUS_MENTIONS
from moodwatch.signals.text import RESOLUTIONS, format_time

_AGE_UNITS = (
    ("year", 365 * 86_400),
    ("month", 30 * 86_400),
    ("day", 86_400),
    ("hour", 3_600),
    ("minute", 60),
)


class Templates:
    def __init__(self) -> None:
        environment = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        environment.filters |= {
            "ago": ago,
            "counted": counted,
            "json": lambda value: msgspec.json.encode(value).decode(),
            "number": "{:,}".format,
            "percent": percent,
            "points": points,
            "utc": format_time,
            "web_link": web_link,
        }
        environment.globals |= {
            "RESOLUTIONS": RESOLUTIONS,
            "MIN_MENTIONS": MIN_MENTIONS,
            "MIN_PREVIOUS_MENTIONS": MIN_PREVIOUS_MENTIONS,
        }
        # Compiled now, so that the first visitor does not wait for it.
        self._templates = {name: environment.get_template(name) for name in environment.list_templates()}

    def render(self, request: Request, name: str, values: Mapping[str, object]) -> str:
        path = request.scope["path"]
        # Links are relative, so that a proxy can serve the page under a path of its own.
        link = partial(_link, "../" * (path.count("/") - 1) or "./")
        given = {name: value for name, value in request.query_params.items() if value}
        return self._templates[f"{name}.html"].render(
            values,
            section=path.split("/")[1],
            given=given,
            link=link,
            here=lambda **changes: link(path[1:], given, **changes),
        )


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    for unit, length in _AGE_UNITS:
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"


def points(difference: float) -> str:
    rounded = round(100 * difference)
    return f"{rounded:+d}".replace("-", "−") if rounded else "0"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _link(root: str, path: str, base: Mapping[str, object] | None = None, /, **changes: object) -> str:
    """A parameter that is None is left out."""
    parameters = {
        name: value.isoformat().replace("+00:00", "Z") if isinstance(value, datetime) else value
        for name, value in {**(base or {}), **changes}.items()
        if value is not None
    }
    return f"{root}{path}?{urlencode(parameters, safe=':')}".removesuffix("?")
