"""Judges a version against the one before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from math import hypot, sqrt
from typing import Literal

import msgspec

from moodwatch.errors import MoodwatchError
from moodwatch.settings import Settings
from moodwatch.signals.activity import Activity
from moodwatch.signals.evidence import BASELINE_MENTIONS, SAMPLE_MENTIONS, Evidence, weigh
from moodwatch.signals.topics import Topics
from moodwatch.store.database import Store
from moodwatch.store.history import Excerpt, VersionCount, excerpts_by_number, streams_of
from moodwatch.store.matching import match
from moodwatch.store.scan import Scan
from moodwatch.store.search_terms import Search

Verdict = Literal["worse", "same", "better", "too-few"]

MIN_MENTIONS = 20
MIN_PREVIOUS_MENTIONS = 30
# A 99% interval, since a rollout asks again and again.
_STANDARD_ERRORS = 2.576
# With enough mentions any difference is significant; a smaller one than this is still `same`.
_SMALLEST_DIFFERENCE = 0.02
# `same` has to rule out a rise of this size.
_LARGEST_HIDDEN_RISE = 0.15

_NUMBERS = re.compile(r"[0-9]+(?:\.[0-9]+)*")
_PART = re.compile(r"[0-9]+|[a-z]+")
_PRERELEASE = re.compile(r"\W*(?:alpha|beta|rc|pre|dev|snapshot|canary|nightly|[ab][0-9])")


class Release(msgspec.Struct, frozen=True, kw_only=True):
    """Shares and counts cover the sources and models that the two versions have in common."""

    subject: str
    version: str
    verdict: Verdict
    mentions: int
    negative_share: float | None
    previous_version: str | None = None
    previous_mentions: int = 0
    previous_negative_share: float | None = None
    # This version's negative share minus the previous one's, and its 99% interval.
    difference: float | None = None
    interval: tuple[float, float] | None = None
    evidence: Evidence | None = None


@lru_cache(maxsize=4_096)
def version_key(version: str) -> tuple[object, ...]:
    """Orders 4.9 before 4.10, and 5.0-beta before 5.0. A name with no number comes first."""
    # Python refuses to read a number of thousands of digits.
    text = version[:1_000].lower()
    numbers = _NUMBERS.search(text)
    if not numbers:
        return ([], False, [], version)
    release = [int(number) for number in numbers[0].split(".")]
    while len(release) > 1 and release[-1] == 0:
        release.pop()
    suffix = text[numbers.end() :]
    parts = [(int(part), "") if part.isdigit() else (-1, part) for part in _PART.findall(suffix)]
    return (release, not _PRERELEASE.match(suffix), parts, version)


class Versions:
    """One subject's counts by version, kept apart by source and model, whose usual shares differ."""

    def __init__(self, subject: str, counts: Iterable[VersionCount]) -> None:
        self._subject = subject
        self._mentions: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._negative: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for count in counts:
            if count.sentiment != "unscored":
                self._mentions[count.version][count.source, count.model] += count.mentions
            if count.sentiment == "negative":
                self._negative[count.version][count.source, count.model] += count.mentions
        self.newest_first = sorted(self._mentions, key=version_key, reverse=True)

    def judge(self, version: str) -> Release:
        ours = self._mentions[version]
        previous = self._previous(version)
        if previous is None:
            share = self._negative[version].total() / ours.total() if ours else None
            return Release(
                subject=self._subject,
                version=version,
                verdict="too-few",
                mentions=ours.total(),
                negative_share=share,
            )
        theirs = self._mentions[previous]
        # Mantel-Haenszel weights: both versions are measured on one mix of sources.
        weights = {group: 1 / (1 / ours[group] + 1 / theirs[group]) for group in ours if group in theirs}
        share, low, high = self._share(version, weights)
        previous_share, previous_low, previous_high = self._share(previous, weights)
        difference = share - previous_share
        # Newcombe's interval for a difference, from the two Wilson intervals.
        interval = (
            difference - hypot(share - low, previous_high - previous_share),
            difference + hypot(high - share, previous_share - previous_low),
        )
        mentions = sum(ours[group] for group in weights)
        return Release(
            subject=self._subject,
            version=version,
            verdict=_verdict(difference, *interval) if mentions >= MIN_MENTIONS else "too-few",
            mentions=mentions,
            negative_share=share,
            previous_version=previous,
            previous_mentions=sum(theirs[group] for group in weights),
            previous_negative_share=previous_share,
            difference=difference,
            interval=interval,
        )

    def _previous(self, version: str) -> str | None:
        """The last earlier version with enough mentions where this one is mostly seen."""
        ours, key = self._mentions[version], version_key(version)
        for earlier in self.newest_first:
            theirs = self._mentions[earlier]
            shared = ours.keys() & theirs.keys()
            if (
                sum(theirs[group] for group in shared) >= MIN_PREVIOUS_MENTIONS
                and 2 * sum(ours[group] for group in shared) >= min(ours.total(), 2 * MIN_MENTIONS)
                and version_key(earlier) < key
            ):
                return earlier
        return None

    def _share(self, version: str, weights: dict[tuple[str, str], float]) -> tuple[float, float, float]:
        """The weighted negative share, and its Wilson interval."""
        mentions, negative, total = self._mentions[version], self._negative[version], sum(weights.values())
        share = min(
            sum(weight * negative[group] / mentions[group] for group, weight in weights.items()) / total, 1
        )
        size = total**2 / sum(weight**2 / mentions[group] for group, weight in weights.items())
        pull = _STANDARD_ERRORS**2 / size
        centre = (share + pull / 2) / (1 + pull)
        margin = sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
        return share, centre - margin, centre + margin


def _verdict(difference: float, low: float, high: float) -> Verdict:
    if low > 0 and difference >= _SMALLEST_DIFFERENCE:
        return "worse"
    if high < 0 and difference <= -_SMALLEST_DIFFERENCE:
        return "better"
    return "same" if high < _LARGEST_HIDDEN_RISE else "too-few"


def judge_release(store: Store, settings: Settings, subject: str, version: str | None = None) -> Release:
    """By default, the highest version. One that nobody has mentioned yet is `too-few`."""
    with store.reading() as connection:
        if not streams_of(connection, subject):
            known = list(dict.fromkeys(stream.subject for stream in streams_of(connection)))
            raise MoodwatchError(f"the store has no subject {subject!r}; its subjects include {known[:10]}")
        scan = Scan(connection)
        versions = Versions(subject, Activity(scan, subject).version_counts())
        if version is None and not versions.newest_first:
            raise MoodwatchError(f"no mention of {subject!r} has a version, so there is no release to judge")
        return with_evidence(
            scan, versions.judge(version or versions.newest_first[0]), Topics(settings.topics)
        )


def with_evidence(scan: Scan, release: Release, topics: Topics) -> Release:
    """From the latest mentions of the version, against those of the one before."""
    if release.previous_version is None:
        return release

    def latest(version: str, limit: int) -> list[Excerpt]:
        found = match(scan, Search(subject=release.subject, version=version, limit=limit))
        return excerpts_by_number(scan.connection, found.numbers.tolist())

    current, baseline = (
        latest(release.version, SAMPLE_MENTIONS),
        latest(release.previous_version, BASELINE_MENTIONS),
    )
    return msgspec.structs.replace(release, evidence=weigh(current, baseline, topics))
