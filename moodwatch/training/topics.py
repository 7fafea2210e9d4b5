"""Targets for the head that tags bug reports and feature requests.

A few thousand labelled rows are too few for an LSTM, so a linear model fitted to them labels every
review as well, and the network learns from both.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, hstack
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from moodwatch.mention import KINDS
from moodwatch.scoring.bundle import POLARITIES, TOPICS
from moodwatch.scoring.tokens import TextEncoder
from moodwatch.training.baselines import tfidf
from moodwatch.training.corpus import Corpus, Floats
from moodwatch.training.datasets import Example, kind_numbers

_LABELLED_COPIES = 2
# For a labelled row without a topic and with one, which is rarer.
_LABELLED_WEIGHTS = (1.0, 3.0)
_GUESSED_WEIGHT = 0.5
_MEAN_VECTOR_SCALE = 0.7
# The linear model is timid, and a student that is more so would seldom cross one half.
_SHARPENING = 1.5
# The linear model cannot tell "crashes" from "no crashes"; the stars can.
_BUG_LOGIT_BY_STARS = {"negative": 0.2, "neutral": 0.2, "positive": -1.0}
_BLOCK_TEXTS = 20_000


def linear_topic_logits(
    examples: Sequence[Example], texts: list[str], more_features: Callable[[list[str]], Any] | None = None
) -> Floats:
    """(text, topic) from TF-IDF and logistic regression. Without more features, this is the baseline."""
    known = [example.text for example in examples]
    vectorizer = tfidf().set_params(min_df=2).fit(known)

    def features(block: list[str]) -> Any:
        terms = vectorizer.transform(block)
        return hstack([terms, more_features(block)], "csr") if more_features else terms

    known_features = features(known)
    classifiers = [
        LogisticRegression(C=3, class_weight="balanced", max_iter=300).fit(known_features, flags)
        for flags in np.array([example.topics for example in examples]).T
    ]
    logits = np.empty((len(texts), len(TOPICS)), np.float32)
    for start in range(0, len(texts), _BLOCK_TEXTS):
        block = features(texts[start : start + _BLOCK_TEXTS])
        logits[start : start + _BLOCK_TEXTS] = np.stack([c.decision_function(block) for c in classifiers], 1)
    return logits


def with_topics(corpus: Corpus, examples: Sequence[Example], encoder: TextEncoder, vectors: Floats) -> Corpus:
    # The labelled rows are all reviews, so the linear model is no judge of posts. Few posts in the
    # public sets are about an app at all, and they keep their target of no topic, lightly.
    reviews = np.flatnonzero(corpus.kinds == KINDS.index("review"))
    mean_vectors = partial(_mean_vectors, encoder, vectors) if vectors.size else None
    logits = linear_topic_logits(examples, [corpus.texts[row] for row in reviews], mean_vectors)
    by_stars = np.array([_BUG_LOGIT_BY_STARS[polarity] for polarity in POLARITIES])
    logits[:, TOPICS.index("bug_report")] += by_stars[corpus.class_targets[reviews].argmax(axis=1)]
    corpus.topic_targets[reviews] = expit(_SHARPENING * logits)
    corpus.topic_weights[:] = _GUESSED_WEIGHT / 20
    corpus.topic_weights[reviews] = _GUESSED_WEIGHT

    labelled = Corpus.unlabelled([example.text for example in examples], kind_numbers(examples))
    labelled.topic_targets[:] = np.array([example.topics for example in examples])
    labelled.topic_weights[:] = np.take(_LABELLED_WEIGHTS, labelled.topic_targets.any(axis=1))
    return Corpus.joined([corpus, *[labelled] * _LABELLED_COPIES])


def _mean_vectors(encoder: TextEncoder, vectors: Floats, texts: list[str]) -> Any:
    tokens = encoder.encode(texts)
    counts = csr_matrix(
        (np.ones(len(tokens.ids), np.float32), tokens.ids, np.append(tokens.starts, len(tokens.ids))),
        shape=(len(texts), len(vectors)),
    )
    return csr_matrix(_MEAN_VECTOR_SCALE * normalize(counts @ vectors))
