"""Finds the scores that the store already has for a batch that is being replayed."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, func, select

from moodwatch.mention import Mention
from moodwatch.store.keys import Keys, candidates
from moodwatch.store.revision import SCORE_DETAILS
from moodwatch.store.schema import mentions

# One mention in so many is looked up first, so that a batch of new ones costs almost nothing.
_SAMPLE_STEP = 256
_LEAST_STORED_SHARE = 0.5
_SCORED_TEXTS = select(*(mentions.c[name] for name in ("text", "kind", "predicted", *SCORE_DETAILS)))


def stored_scores(connection: Connection, batch: Sequence[Mention], model: str) -> Sequence[Sequence[Any]]:
    """Text, kind, sentiment and the rest of this model's score. None at all if most of the batch is new."""
    sample = batch[::_SAMPLE_STEP]
    found = select(func.count()).select_from(mentions).where(candidates(connection, Keys.of(sample)))
    if connection.execute(found).scalar_one() < _LEAST_STORED_SHARE * len(sample):
        return []
    # An empty text may be one that retention blanked, whose scores are those of what it said.
    usable = (mentions.c.model == model) & (mentions.c.text != "")
    return connection.execute(_SCORED_TEXTS.where(candidates(connection, Keys.of(batch)), usable)).all()
