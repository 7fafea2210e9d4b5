"""The sentiment that the monitor counts: the model's, or the stars' where it cannot read the text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from moodwatch.mention import Mention, Sentiment, star_sentiment

if TYPE_CHECKING:
    from moodwatch.scoring.scorer import Score, Scorer


class Judgement(msgspec.Struct, gc=False):
    sentiment: Sentiment
    from_stars: bool
    score: "Score"


def judge(scorer: "Scorer", mentions: Sequence[Mention]) -> list[Judgement]:
    scores = scorer.score([mention.text for mention in mentions], [mention.kind for mention in mentions])
    return [
        Judgement(star_sentiment(mention.rating), True, score)
        if score.sentiment == "unscored" and mention.rating is not None
        else Judgement(score.sentiment, False, score)
        for mention, score in zip(mentions, scores, strict=True)
    ]
