"""What retraining learns from, and the newest part of it that is kept back to judge the result."""

import logging
import math
import zlib
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from moodwatch.errors import MoodwatchError
from moodwatch.masking import mask
from moodwatch.mention import KINDS, optional_time, star_sentiment
from moodwatch.scoring.bundle import POLARITIES
from moodwatch.scoring.scorer import Scorer
from moodwatch.store.database import Store
from moodwatch.store.revision import Revision
from moodwatch.store.search import labelled_mentions
from moodwatch.training.comparison import sentiments
from moodwatch.training.datasets import Example, text_key

MAX_RATED_MENTIONS = 100_000
# Below this, a fifth of the texts could not show a gain of several points to be more than noise.
MIN_DISTINCT_TEXTS = 500
HELD_OUT_SHARE = 0.2
MAX_HELD_OUT_TEXTS = 10_000
# A correction is a person's reading of the text, where stars are only a hint.
_COPIES_OF_A_CORRECTION = 3
_LEAST_CONFIRMING_SHARE = 0.5
# About what the shipped model gets right of posts, its harder kind of text.
_USUAL_ACCURACY = 0.7
# Labels change how the model reads their kind of text, so the judging must cover that kind.
_LEAST_HELD_OUT_OF_A_KIND = 50
_UNDATED = datetime.min.replace(tzinfo=UTC)

log = logging.getLogger(__name__)


class TooLittleDataError(MoodwatchError):
    pass


class Labels(NamedTuple):
    """People mostly pick out mistakes. On those the current model scores nothing, and any other would win."""

    # Nobody picked these.
    starred: list[Example]
    # People's own, which may hold more than their share of the model's mistakes.
    picked: list[Example]
    # They can teach a model, but not judge one.
    mistakes: list[Example]


def store_labels(store: Store) -> Labels:
    with store.reading() as connection:
        rows = list(labelled_mentions(connection, MAX_RATED_MENTIONS))
    corrected = [row for row in rows if row.correction]
    # A corrected text is learned with its correction alone, whatever stars anyone gave the same words.
    keys = {text_key(row.text) for row in corrected}
    starred = [row for row in rows if not row.correction and not (keys and text_key(row.text) in keys)]
    labels = Labels(list(map(_example, starred)), [], [])
    for kind in KINDS:
        of_kind = [row for row in corrected if row.kind == kind]
        examples = [_example(row) for row in of_kind] * _COPIES_OF_A_CORRECTION
        (labels.picked if _is_a_sample(of_kind) else labels.mistakes).extend(examples)
    return labels


def divide(labels: Labels, current: Scorer) -> tuple[list[Example], list[Example]]:
    """Examples to learn from, and examples on which to compare the result with the current model."""
    starred, picked, mistakes = (_readable(part, current) for part in labels)
    older, newest = hold_out_newest([*starred, *picked])
    picked_keys = {text_key(example.text) for example in picked}
    held_out: list[Example] = []
    for kind in KINDS:
        of_kind = [example for example in newest if example.kind == kind]
        fair = _without_surplus_mistakes(of_kind, picked_keys, current)
        if len(fair) >= _LEAST_HELD_OUT_OF_A_KIND:
            held_out += fair
    if not held_out:
        raise TooLittleDataError(
            "the newest labelled texts are nearly all ones that it gets wrong, and on those any other "
            "model would seem better. Label texts that it gets right too"
        )
    judged, held_out_keys = {each.kind for each in held_out}, {text_key(each.text) for each in held_out}
    usable = [*older, *(example for example in mistakes if text_key(example.text) not in held_out_keys)]
    for kind, count in Counter(each.kind for each in usable if each.kind not in judged).items():
        log.warning("left out %s labels of %ss: too few of that kind can judge a model", f"{count:,}", kind)
    learned = [example for example in usable if example.kind in judged]
    if len({example.label for example in learned}) < 2:
        raise TooLittleDataError("all the texts to learn from have one sentiment, and retraining needs two")
    return learned, held_out


def _without_surplus_mistakes(
    examples: list[Example], picked_keys: set[str], current: Scorer
) -> list[Example]:
    """Thins the picked ones, so that what a candidate breaks weighs as it would in use."""
    fair: list[Example] = []
    right: list[Example] = []
    wrong: list[Example] = []
    for example, sentiment in zip(examples, sentiments(current, examples), strict=True):
        is_right = sentiment == POLARITIES[example.label or 0]
        (fair if text_key(example.text) not in picked_keys else right if is_right else wrong).append(example)
    if (surplus := len(wrong) - int(len(right) * (1 - _USUAL_ACCURACY) / _USUAL_ACCURACY)) > 0:
        log.info(
            "not judging on %s labelled texts, beyond the model's usual share of mistakes", f"{surplus:,}"
        )
    return [*fair, *right, *wrong[max(surplus, 0) :]]


def _is_a_sample(corrected: list[Revision]) -> bool:
    """Whether people labelled all that they read: then many of their latest labels confirm the model."""
    by_age = sorted(corrected, key=lambda row: (row.revised_at or 0, zlib.crc32(row.text.encode())))
    newest = by_age[-math.ceil(len(by_age) * HELD_OUT_SHARE) :]
    return sum(row.confirms_model for row in newest) >= len(newest) * _LEAST_CONFIRMING_SHARE


def _example(row: Revision) -> Example:
    label = POLARITIES.index(row.correction or star_sentiment(row.rating or 0))
    return Example(row.text, row.kind, label, subject=row.subject, time=optional_time(row.revised_at))


def _readable(examples: Sequence[Example], scorer: Scorer) -> list[Example]:
    """Masked as the model will meet them, and without those in a language that it does not know."""
    for example in examples:
        example.text = mask(example.text)
    answers = sentiments(scorer, examples)
    return [example for example, answer in zip(examples, answers, strict=True) if answer != "unscored"]


def hold_out_newest(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The older examples; and, of each kind, one example of each text that first appeared most recently."""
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

    older: list[Example] = []
    newest: list[Example] = []
    for kind in KINDS:
        keys = sorted((key for key, same in by_text.items() if same[0].kind == kind), key=age)
        cut = len(keys) - min(round(len(keys) * HELD_OUT_SHARE), MAX_HELD_OUT_TEXTS)
        older += [example for key in keys[:cut] for example in by_text[key]]
        newest += [by_text[key][0] for key in keys[cut:]]
    return older, newest
