"""What a set of mentions says, against a baseline. It is read afresh each time, so deleted text is gone."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

import msgspec

from moodwatch.mention import from_microseconds
from moodwatch.signals.phrases import Phrase, Rising, Said, rising_phrases, surprise
from moodwatch.signals.topics import Topics
from moodwatch.store.history import Excerpt

# The two sides of a comparison. More would slow a page and change little.
SAMPLE_MENTIONS, BASELINE_MENTIONS = 1_000, 2_000

_VERSIONS = 5
_EXAMPLES = 3
_EXAMPLE_CHARACTERS = 280
_WEB_LINK = re.compile(r"https?://[^\s\x00-\x1f\x7f]+", re.IGNORECASE)


class VersionShare(msgspec.Struct, frozen=True):
    version: str
    mentions: int
    negative: int


class TopicShare(msgspec.Struct, frozen=True):
    """`share` and `baseline_share` are of all mentions: those that are negative and on the topic."""

    topic: str
    mentions: int
    share: float
    baseline_share: float


class Example(msgspec.Struct, frozen=True):
    source: str
    id: str
    time: datetime | None
    text: str
    rating: float | None
    version: str | None
    url: str | None


class Evidence(msgspec.Struct, frozen=True):
    """Every count is within a sample of `sampled_mentions`."""

    sampled_mentions: int
    versions: list[VersionShare]
    phrases: list[Phrase]
    topics: list[TopicShare]
    examples: list[Example]


def weigh(current: Sequence[Excerpt], baseline: Sequence[Excerpt], topics: Topics) -> Evidence:
    rising = rising_phrases(_said(current), _said(baseline))
    return Evidence(
        len(current),
        _versions(current),
        rising.phrases,
        _topics(current, baseline, topics),
        _examples(current, rising),
    )


def web_link(url: str | None) -> str | None:
    """A link comes from outside, and any other scheme could run code when it is followed."""
    return url if url and _WEB_LINK.fullmatch(url) else None


def _said(excerpts: Sequence[Excerpt]) -> list[Said]:
    return [Said(excerpt.text, excerpt.sentiment == "negative") for excerpt in excerpts]


def _complaints(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    return [excerpt for excerpt in excerpts if excerpt.sentiment == "negative"]


def _versions(current: Sequence[Excerpt]) -> list[VersionShare]:
    mentions = Counter(excerpt.version for excerpt in current)
    negative = Counter(excerpt.version for excerpt in _complaints(current) if excerpt.version)
    return [
        VersionShare(version, mentions[version], count) for version, count in negative.most_common(_VERSIONS)
    ]


def _topics(current: Sequence[Excerpt], baseline: Sequence[Excerpt], topics: Topics) -> list[TopicShare]:
    """Those that rose, the greatest rise first."""
    now, usual = (
        Counter(topic for excerpt in _complaints(side) for topic in topics.of(excerpt.text))
        for side in (current, baseline)
    )
    shares = [
        TopicShare(topic, now[topic], now[topic] / len(current), usual[topic] / max(len(baseline), 1))
        for topic in topics.names
        if surprise(now[topic], len(current) * (usual[topic] + 1) / (len(baseline) + 1)) >= 1
        and now[topic] > 1
    ]
    return sorted(shares, key=lambda topic: topic.baseline_share - topic.share)


def _examples(current: Sequence[Excerpt], rising: Rising) -> list[Example]:
    """Short complaints that between them use the leading phrases."""
    weights = [1 / rank for rank in range(1, len(rising.users) + 1)]
    left = {
        excerpt.text: index
        for index, excerpt in enumerate(current)
        if excerpt.sentiment == "negative" and excerpt.text.strip()
    }

    covered: defaultdict[int, float] = defaultdict(float)

    def merit(text: str) -> tuple[float, bool, int]:
        readable = min(_EXAMPLE_CHARACTERS / 2 / len(text), len(text) / 30, 1)
        return covered[left[text]] * readable, current[left[text]].url is not None, -abs(len(text) - 100)

    examples: list[Example] = []
    while left and len(examples) < _EXAMPLES:
        covered.clear()
        for weight, users in zip(weights, rising.users, strict=True):
            for user in users:
                covered[user] += weight
        # Any text that uses a phrase beats all that use none.
        contenders = [text for text, index in left.items() if index in covered] or left
        index = left.pop(max(contenders, key=merit))
        weights = [
            weight / 2 if index in users else weight
            for weight, users in zip(weights, rising.users, strict=True)
        ]
        examples.append(_example(current[index]))
    return examples


def _example(excerpt: Excerpt) -> Example:
    text = excerpt.text
    return Example(
        source=excerpt.source,
        id=excerpt.id,
        time=None if excerpt.time is None else from_microseconds(excerpt.time),
        text=text if len(text) <= _EXAMPLE_CHARACTERS else f"{text[: _EXAMPLE_CHARACTERS - 1]}…",
        rating=excerpt.rating,
        version=excerpt.version,
        url=web_link(excerpt.url),
    )
