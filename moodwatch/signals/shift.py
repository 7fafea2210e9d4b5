"""The statistics: a running estimate of negative share, and a sequential test for a shift from it."""

from math import exp, log, sqrt

import msgspec

# Keeps a huge block of mentions with one timestamp from overflowing a float.
_MAX_LOG_RATIO = 200.0


class Level(msgspec.Struct, array_like=True, gc=False):
    """A negative share in which old mentions fade."""

    mentions: float = 0.0
    negative: float = 0.0

    @property
    def share(self) -> float:
        return self.negative / self.mentions if self.mentions else 0.0

    @property
    def cautious_share(self) -> float:
        """Half a standard error higher, so that a lucky start is not taken for the norm."""
        share = (self.negative + 1) / (self.mentions + 2)
        return share + 0.5 * sqrt(share * (1 - share) / (self.mentions + 3))

    def add(self, mentions: int, negative: int, fading: float) -> None:
        kept = exp(-fading)
        self.mentions = self.mentions * kept + mentions
        self.negative = self.negative * kept + negative

    def without(self, mentions: int, negative: int) -> "Level":
        """A copy that has not seen the latest mentions, unless too little would be left."""
        if mentions > self.mentions / 2:
            return Level(self.mentions, self.negative)
        left = self.mentions - mentions
        return Level(left, min(max(self.negative - negative, 0), left))

    def capped(self, mentions: float) -> "Level":
        """The same share, held no more firmly than this many mentions would hold it."""
        weight = min(self.mentions, mentions)
        return Level(weight, weight * self.share)


class Run(msgspec.Struct, array_like=True, gc=False):
    """A Shiryaev-Roberts test for the odds of a negative mention being multiplied by `odds_ratio`.

    Each mention is a chance for the shift to have begun, but there is at most one chance every
    `spacing` microseconds, so that a busy stream does not raise false alarms by the day. While
    nothing changes, `evidence` grows on average by one a chance, whatever the share.
    """

    odds_ratio: float
    spacing: int
    # Likelihood ratios: summed over every possible start, and for the likeliest start.
    evidence: float = 0.0
    best: float = 0.0
    # The likeliest start, and the mentions since.
    started_at: int = 0
    mentions: int = 0
    negative: int = 0

    def update(self, time: int, gap: int, mentions: int, negative: int, share: float) -> float:
        """Weigh the mentions of one instant, `gap` after the last, against the expected `share`."""
        odds_ratio = self.odds_ratio
        normaliser = 1 + share * (odds_ratio - 1)
        if mentions == 1:
            ratio = (odds_ratio if negative else 1) / normaliser
        else:
            ratio = exp(min(negative * log(odds_ratio) - mentions * log(normaliser), _MAX_LOG_RATIO))
        if self.best > 1:
            self.best *= ratio
            self.mentions += mentions
            self.negative += negative
        else:
            self.best, self.started_at, self.mentions, self.negative = ratio, time, mentions, negative
        chances = gap / self.spacing
        self.evidence = (self.evidence + (chances if chances < mentions else mentions)) * ratio
        return self.evidence


def odds(share: float) -> float:
    return share / (1 - share)


def with_odds(share: float, odds_ratio: float) -> float:
    """The share whose odds are `odds_ratio` times those of `share`."""
    return share * odds_ratio / (1 + share * (odds_ratio - 1))
