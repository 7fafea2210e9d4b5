"""What retraining learns from, and the newest part of it that is kept back to judge the result."""

import zlib
from collections.abc import Sequence
from datetime import UTC, datetime

from moodwatch.errors import MoodwatchError
from moodwatch.masking import mask
from moodwatch.mention import from_microseconds, star_sentiment
from moodwatch.scoring.bundle import POLARITIES
from moodwatch.scoring.scorer import Scorer
from moodwatch.store.database import Store
from moodwatch.store.search import labelled_mentions
from moodwatch.training.datasets import Example, text_key

MAX_RATED_MENTIONS = 100_000
# Below this, a fifth of the texts could not show a gain of several points to be more than noise.
MIN_DISTINCT_TEXTS = 500
HELD_OUT_SHARE = 0.2
MAX_HELD_OUT_TEXTS = 10_000
# A correction is a person's reading of the text, where stars are only a hint.
_COPIES_OF_A_CORRECTION = 3
_UNDATED = datetime.min.replace(tzinfo=UTC)


class TooLittleDataError(MoodwatchError):
    pass


def store_examples(store: Store) -> list[Example]:
    """A corrected text is learned with its correction alone, whatever stars anyone gave the same words."""
    with store.reading() as connection:
        rows = list(labelled_mentions(connection, MAX_RATED_MENTIONS))
    corrected = {text_key(row.text) for row in rows if row.correction}
    examples = []
    for row in rows:
        if row.correction or not corrected or text_key(row.text) not in corrected:
            label = POLARITIES.index(row.correction or star_sentiment(row.rating or 0))
            time = None if row.revised_at is None else from_microseconds(row.revised_at)
            example = Example(row.text, row.kind, label, subject=row.subject, time=time)
            examples += [example] * (_COPIES_OF_A_CORRECTION if row.correction else 1)
    return examples


def readable(examples: Sequence[Example], scorer: Scorer) -> list[Example]:
    """Masked as the model will meet them, and without those in a language that it does not know."""
    for example in examples:
        example.text = mask(example.text)
    scores = scorer.score([example.text for example in examples], [example.kind for example in examples])
    return [example for example, score in zip(examples, scores, strict=True) if score.sentiment != "unscored"]


def hold_out_newest(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Examples to learn from, and one example of each of the texts that first appeared most recently."""
    by_text: dict[str, list[Example]] = {}
    for example in examples:
        by_text.setdefault(text_key(example.text), []).append(example)
    if len(by_text) < MIN_DISTINCT_TEXTS:
        raise TooLittleDataError(
            f"there are {len(by_text):,} distinct labelled texts that the model can read, and retraining "
            f"needs {MIN_DISTINCT_TEXTS}. Collect more rated reviews, correct some with `moodwatch label`, "
            "or name a file of labelled texts"
        )

    def age(key: str) -> tuple[datetime, int]:
        # By first appearance, so that no earlier retraining has seen it. Without dates, a fixed shuffle.
        return min(example.time or _UNDATED for example in by_text[key]), zlib.crc32(key.encode())

    keys = sorted(by_text, key=age)
    cut = len(keys) - min(round(len(keys) * HELD_OUT_SHARE), MAX_HELD_OUT_TEXTS)
    learned = [example for key in keys[:cut] for example in by_text[key]]
    if len({example.label for example in learned}) < 2:
        raise TooLittleDataError("all the texts to learn from have one sentiment, and retraining needs two")
    return learned, [by_text[key][0] for key in keys[cut:]]
