"""What retraining learns from, and the newest part of it that is kept back to judge the result."""

import logging
import math
import zlib
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from moodwatch.errors import MoodwatchError
from moodwatch.masking import mask
from moodwatch.mention import KINDS, optional_time, star_sentiment
from moodwatch.scoring.bundle import POLARITIES
from moodwatch.scoring.scorer import Scorer
from moodwatch.store.database import Store
from moodwatch.store.revision import Revision
from moodwatch.store.search import labelled_mentions
from moodwatch.training.datasets import Example, text_key

MAX_RATED_MENTIONS = 100_000
# Below this, a fifth of the texts could not show a gain of several points to be more than noise.
MIN_DISTINCT_TEXTS = 500
HELD_OUT_SHARE = 0.2
MAX_HELD_OUT_TEXTS = 10_000
# A correction is a person's reading of the text, where stars are only a hint.
_COPIES_OF_A_CORRECTION = 3
_LEAST_CONFIRMING_SHARE = 0.5
# Corrections change how the model reads their kind of text, so the judging must cover that kind.
_LEAST_HELD_OUT_OF_A_KIND = 50
_UNDATED = datetime.min.replace(tzinfo=UTC)

log = logging.getLogger(__name__)


class TooLittleDataError(MoodwatchError):
    pass


def store_examples(store: Store) -> tuple[list[Example], list[Example]]:
    """Labels that can judge a model, and corrections that can only teach one.

    People mostly correct mistakes. On those the current model scores nothing, and any other would win.
    """
    with store.reading() as connection:
        rows = list(labelled_mentions(connection, MAX_RATED_MENTIONS))
    corrected = [row for row in rows if row.correction]
    # A corrected text is learned with its correction alone, whatever stars anyone gave the same words.
    keys = {text_key(row.text) for row in corrected}
    fair = [_example(row) for row in rows if not row.correction and not (keys and text_key(row.text) in keys)]
    mistakes: list[Example] = []
    for kind in KINDS:
        of_kind = [row for row in corrected if row.kind == kind]
        examples = [_example(row) for row in of_kind] * _COPIES_OF_A_CORRECTION
        (fair if _is_a_sample(of_kind) else mistakes).extend(examples)
    return fair, mistakes


def _is_a_sample(corrected: list[Revision]) -> bool:
    """Whether people labelled all that they read: then many of their latest labels confirm the model."""
    by_age = sorted(corrected, key=lambda row: (row.revised_at or 0, zlib.crc32(row.text.encode())))
    newest = by_age[-math.ceil(len(by_age) * HELD_OUT_SHARE) :]
    return sum(row.confirms_model for row in newest) >= len(newest) * _LEAST_CONFIRMING_SHARE


def _example(row: Revision) -> Example:
    label = POLARITIES.index(row.correction or star_sentiment(row.rating or 0))
    return Example(row.text, row.kind, label, subject=row.subject, time=optional_time(row.revised_at))


def readable(examples: Sequence[Example], scorer: Scorer) -> list[Example]:
    """Masked as the model will meet them, and without those in a language that it does not know."""
    for example in examples:
        example.text = mask(example.text)
    scores = scorer.score([example.text for example in examples], [example.kind for example in examples])
    return [example for example, score in zip(examples, scores, strict=True) if score.sentiment != "unscored"]


def hold_out_newest(
    examples: Sequence[Example], mistakes: Sequence[Example] = ()
) -> tuple[list[Example], list[Example]]:
    """Examples to learn from, and one example of each of the texts that first appeared most recently."""
    by_text: dict[str, list[Example]] = {}
    for example in examples:
        by_text.setdefault(text_key(example.text), []).append(example)
    if len(by_text) < MIN_DISTINCT_TEXTS:
        raise TooLittleDataError(
            f"there are {len(by_text):,} distinct labelled texts to judge a new model on; retraining needs "
            f"{MIN_DISTINCT_TEXTS}. Collect more rated reviews, name a file of labelled texts, or use "
            "`moodwatch label` on a batch of mentions: on those that the model got right too, since its "
            "mistakes alone cannot show whether another is better"
        )

    def age(key: str) -> tuple[datetime, int]:
        # By first appearance, so that no earlier retraining has seen it. Without dates, a fixed shuffle.
        return min(example.time or _UNDATED for example in by_text[key]), zlib.crc32(key.encode())

    keys = sorted(by_text, key=age)
    cut = len(keys) - min(round(len(keys) * HELD_OUT_SHARE), MAX_HELD_OUT_TEXTS)
    held_out = [by_text[key][0] for key in keys[cut:]]
    judged, held_out_keys = Counter(example.kind for example in held_out), set(keys[cut:])
    usable = [example for example in mistakes if judged[example.kind] >= _LEAST_HELD_OUT_OF_A_KIND]
    if len(usable) < len(mistakes):
        log.warning("left out the corrections of a kind of text that has too few other labels to judge by")
    learned = [example for key in keys[:cut] for example in by_text[key]]
    learned += [example for example in usable if text_key(example.text) not in held_out_keys]
    if len({example.label for example in learned}) < 2:
        raise TooLittleDataError("all the texts to learn from have one sentiment, and retraining needs two")
    return learned, held_out
