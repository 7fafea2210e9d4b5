"""What a model says of one text."""

from collections.abc import Callable

import msgspec

from moodwatch.mention import Sentiment


class Score(msgspec.Struct, frozen=True, gc=False):
    """The probabilities are None only for an empty text. For another unscored text they are a guess."""

    sentiment: Sentiment
    negative: float | None
    neutral: float | None
    positive: float | None
    # Only the beginning and the end of the text were read.
    truncated: bool = False
    bug_report: bool = False
    feature_request: bool = False
    # From a recipe's model alone: its own class, such as "very negative", and the topic that it chose.
    label: str | None = None
    topic: str | None = None


# Waits for the scores of a call that has been started, and returns them.
Pending = Callable[[], list[Score]]
