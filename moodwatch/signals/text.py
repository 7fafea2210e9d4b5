"""Incidents and release verdicts as plain text, for a terminal or a message."""

import unicodedata
from collections.abc import Callable, Iterator
from datetime import datetime
from urllib.parse import quote

from msgspec.structs import replace

from moodwatch.signals.backtest import Alert
from moodwatch.signals.detector import Resolution
from moodwatch.signals.evidence import Evidence, Example
from moodwatch.signals.incidents import Incident, Rise
from moodwatch.signals.releases import MIN_PREVIOUS_MENTIONS, Release

# Makes text that came from outside safe for where it is going.
Quoting = Callable[[str], str]

RESOLUTIONS: dict[Resolution, str] = {
    "recovered": "back at the baseline",
    "eased": "well down from its peak",
    "new-normal": "the higher level has lasted, and is the baseline now",
    "expired": "too few mentions since to tell",
    "model-changed": "another model took over, and is learning its own baseline",
    "withdrawn": "late, edited or deleted mentions changed the picture",
}
# Look-alikes for the characters that ping people, or that make links and markup, in chat services.
_CHAT_LOOK_ALIKES = str.maketrans("@<>[]`&\\", "＠‹›［］ˋ＆＼")
_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def for_terminal(text: str) -> str:
    """On one line, with nothing that moves the cursor or reorders what follows."""
    visible = (" " if unicodedata.category(c) == "Cc" or c in _DIRECTION_OVERRIDES else c for c in text)
    return " ".join("".join(visible).split())


def for_chat(text: str) -> str:
    return for_terminal(text).translate(_CHAT_LOOK_ALIKES)


def format_time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def status(incident: Incident) -> str:
    return incident.resolution or ("acknowledged" if incident.acknowledged_at else "open")


def render_incident(incident: Incident, quoted: Quoting = for_terminal) -> str:
    lines = [
        f"Incident {incident.id} on {quoted(incident.subject)} ({status(incident)}): "
        f"{incident.negative_share:.0%} negative against a baseline of {incident.baseline_share:.0%}",
        f"Began {format_time(incident.started_at)}, detected {format_time(incident.detected_at)}; "
        f"{incident.negative:,} of {incident.mentions:,} mentions negative",
        *map(_rise_line, incident.rises[1:]),
    ]
    if incident.resolved_at and incident.resolution:
        lines.append(f"Ended {format_time(incident.resolved_at)}: {RESOLUTIONS[incident.resolution]}")
    sources = (
        f"{quoted(part.source)} ({part.negative / part.mentions:.0%}, usually {part.baseline_share:.0%})"
        for part in incident.sources
    )
    lines.append(f"Sources: {', '.join(sources)}")
    lines += _evidence(incident, quoted)
    if incident.url:
        lines.append(incident.url)
    return "\n".join(lines)


def render_alert(alert: Alert) -> str:
    if not alert.rise:
        return render_incident(replace(alert, rises=alert.rises[:1]))
    rise = alert.rises[alert.rise]
    return "\n".join(
        [
            f"Incident {alert.id} on {for_terminal(alert.subject)}",
            _rise_line(rise),
            *_evidence(alert, for_terminal),
        ]
    )


def render_release(release: Release) -> str:
    lines = [f"{release.verdict}: {for_terminal(release.subject)} {for_terminal(release.version)}"]
    if release.negative_share is None:
        lines.append("No mention names this version yet.")
    elif release.previous_version is None or release.interval is None or release.difference is None:
        lines.append(
            f"{release.negative_share:.0%} of {release.mentions:,} mentions negative. No earlier version has "
            f"{MIN_PREVIOUS_MENTIONS} mentions from the same sources and model to compare with."
        )
    else:
        low, high = release.interval
        lines += [
            f"{release.negative_share:.0%} of {release.mentions:,} mentions negative, against "
            f"{release.previous_negative_share:.0%} of {release.previous_mentions:,} "
            f"on {for_terminal(release.previous_version)}",
            f"Difference: {100 * release.difference:+.0f} points "
            f"(99% interval {100 * low:+.0f} to {100 * high:+.0f})",
        ]
    if release.evidence:
        lines += _what_was_said(release.evidence, for_terminal)
    return "\n".join(lines)


def _rise_line(rise: Rise) -> str:
    return (
        f"Rose further from {format_time(rise.started_at)}, detected {format_time(rise.detected_at)}: "
        f"{rise.negative:,} of {rise.mentions:,} negative"
    )


def _evidence(incident: Incident, quoted: Quoting) -> Iterator[str]:
    if not (evidence := incident.evidence):
        return
    if evidence.versions:
        versions = (
            f"{quoted(one.version)} ({one.negative:,} of {one.mentions:,} negative)"
            for one in evidence.versions
        )
        yield f"Versions: {', '.join(versions)}"
    yield from _what_was_said(evidence, quoted)


def _what_was_said(evidence: Evidence, quoted: Quoting) -> Iterator[str]:
    if evidence.phrases:
        phrases = (f'"{quoted(phrase.phrase)}" ({phrase.mentions:,})' for phrase in evidence.phrases)
        yield f"Rising phrases: {', '.join(phrases)}"
    if evidence.topics:
        topics = (
            f"{one.topic} ({one.share:.0%}, usually {one.baseline_share:.0%})" for one in evidence.topics
        )
        yield f"Topics: {', '.join(topics)}"
    if evidence.examples:
        yield "Examples:"
        yield from (_example_line(example, quoted) for example in evidence.examples)


def _example_line(example: Example, quoted: Quoting) -> str:
    stars = f"{example.rating:g}★" if example.rating else None
    about = ", ".join(quoted(part) for part in (example.source, stars, example.version) if part)
    link = " " + quote(example.url, safe=":/?#=&%+,;~!$") if example.url else ""
    return f'- "{quoted(example.text)}" ({about}){link}'
