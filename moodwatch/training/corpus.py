"""The training rows as arrays, and the batches of an epoch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from moodwatch.mention import KINDS
from moodwatch.scoring.bundle import POLARITIES, TOPICS
from moodwatch.training.datasets import DataSet, text_key

Floats = NDArray[np.float32]
# A text that thousands wrote counts as this many, with the mix of labels that they gave it.
_MAX_COPIES = 6


@dataclass
class Corpus:
    """One row per distinct text and kind of each set. A target's total is the row's weight."""

    texts: list[str]
    kinds: NDArray[np.int64]
    class_targets: Floats  # (row, class)
    # Added to the logits in training alone, so that a set's own mix of classes is not learned.
    class_offsets: Floats  # (row, class)
    topic_targets: Floats  # (row, topic)
    topic_weights: Floats  # (row,)

    @classmethod
    def unlabelled(cls, texts: list[str], kinds: Sequence[int]) -> "Corpus":
        classes, topics = (len(texts), len(POLARITIES)), (len(texts), len(TOPICS))
        zeros = (np.zeros(shape, np.float32) for shape in (classes, classes, topics, len(texts)))
        return cls(texts, np.array(kinds, np.int64), *zeros)

    @classmethod
    def joined(cls, parts: Sequence["Corpus"]) -> "Corpus":
        arrays = [name for name in vars(parts[0]) if name != "texts"]
        return cls(
            [text for part in parts for text in part.texts],
            *(np.concatenate([getattr(part, name) for part in parts]) for name in arrays),
        )

    def __len__(self) -> int:
        return len(self.texts)


def labelled_corpus(sets: Sequence[DataSet], split: str, without: set[str]) -> Corpus:
    """The rows of the sets' `split`, apart from the texts whose key is in `without`."""
    parts = []
    for data in sets:
        for number, kind in enumerate(KINDS):
            keyed = [(text_key(example.text), example) for example in data[split] if example.kind == kind]
            counts = Counter((key, example.label) for key, example in keyed)
            spellings = {key: example.text for key, example in keyed}
            rows = {key: row for row, key in enumerate(k for k in spellings if k and k not in without)}
            part = Corpus.unlabelled([spellings[key] for key in rows], [number] * len(rows))
            for (key, label), count in counts.items():
                if key in rows:
                    part.class_targets[rows[key], label] = count
            totals = part.class_targets.sum(axis=1, keepdims=True)
            part.class_targets *= np.minimum(totals, _MAX_COPIES) / totals
            part.class_offsets[:] = _log_shares(part.class_targets)
            parts.append(part)
    corpus = Corpus.joined(parts)
    # Reviews come in a natural mix, taken from their largest set. Sets of posts are sampled by topic
    # and differ widely, so for posts every class is taken as equally likely.
    largest = max(parts[KINDS.index("review") :: len(KINDS)], key=len)
    reviews = corpus.kinds == KINDS.index("review")
    corpus.class_offsets[reviews] -= _log_shares(largest.class_targets)
    corpus.class_offsets[~reviews] += np.log(len(POLARITIES))
    return corpus


def scarce_kind(kinds: NDArray[np.int64]) -> int:
    """The kind with fewer rows, of those that have any."""
    counts = Counter(kinds.tolist())
    return int(min(counts, key=counts.__getitem__))


def epoch_batches(
    rows: NDArray[np.int64], lengths: NDArray[np.int32], batch_rows: int, random: np.random.Generator
) -> Iterator[NDArray[np.int64]]:
    """Shuffled batches of similar length, which wastes little on padding."""
    # Short texts are mostly positive, so some mixing of lengths steadies the gradient at little cost.
    jittered = (lengths[rows] + 6) * random.uniform(0.92, 1.08, len(rows))
    ordered = rows[np.argsort(jittered)]
    for start in random.permutation(np.arange(0, len(rows), batch_rows)):
        yield ordered[start : start + batch_rows]


def _log_shares(targets: Floats) -> Floats:
    counts = targets.sum(axis=0) + 1
    shares: Floats = np.log(counts / counts.sum())
    return shares
