"""The simple methods that a model has to beat."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.tree import DecisionTreeClassifier
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwatch.scoring.cleaning import clean
from moodwatch.training.corpus import Floats

# The thresholds that VADER's authors recommend.
_VADER_NEUTRAL_BAND = 0.05
# Gaussian naive Bayes needs a dense matrix and a tree is slow to grow, so both get the commonest terms
# of a sample.
_SMALL_TERMS = 2_000
_SMALL_ROWS = 30_000
_DENSE_ROWS = 5_000


def tfidf() -> Any:
    """Words, emoji, punctuation and pairs of them, from cleaned text."""
    return TfidfVectorizer(
        token_pattern=r"\w+|[^\w\s]",
        preprocessor=clean,
        ngram_range=(1, 2),
        sublinear_tf=True,
        max_features=300_000,
        dtype=np.float32,
    )


def vader_probabilities(texts: Sequence[str]) -> Floats:
    """VADER has no probabilities. These only rank the classes as its compound score does."""
    analyzer = SentimentIntensityAnalyzer()
    compound = np.array([analyzer.polarity_scores(text)["compound"] for text in texts], np.float32)
    ranks = np.stack([-compound, np.full_like(compound, _VADER_NEUTRAL_BAND), compound], axis=1) + 1
    probabilities: Floats = ranks / ranks.sum(axis=1, keepdims=True)
    return probabilities


class TfidfBaselines:
    """Four classifiers on the same terms. With `balanced`, they take the classes as equally likely."""

    def __init__(self, texts: list[str], numbers: list[int], classes: int, balanced: bool) -> None:
        labels, self._classes = np.array(numbers), classes
        weights = (len(labels) / len(set(labels)) / np.bincount(labels)[labels]) ** balanced
        self._vectorizer = tfidf()
        features = self._vectorizer.fit_transform(texts)
        self._common_terms = np.argsort(-features.getnnz(axis=0))[:_SMALL_TERMS]
        sample = np.random.default_rng(0).permutation(len(labels))[:_SMALL_ROWS]
        small = features[sample][:, self._common_terms]
        self._on_all_terms = {
            "TF-IDF, logistic regression": LogisticRegression(C=2, solver="newton-cg").fit(
                features, labels, weights
            ),
            "TF-IDF, multinomial naive Bayes": MultinomialNB(alpha=0.3).fit(features, labels, weights),
        }
        tree = DecisionTreeClassifier(min_samples_leaf=5, random_state=0)
        self._on_common_terms = {
            "TF-IDF, Gaussian naive Bayes": GaussianNB().fit(
                small.toarray(), labels[sample], weights[sample]
            ),
            "TF-IDF, decision tree": tree.fit(small, labels[sample], weights[sample]),
        }

    def probabilities(self, texts: Sequence[str]) -> dict[str, Floats]:
        features = self._vectorizer.transform(texts)
        small = features[:, self._common_terms]
        results = {name: self._predict(each, features) for name, each in self._on_all_terms.items()}
        for name, each in self._on_common_terms.items():
            blocks = (small[start : start + _DENSE_ROWS] for start in range(0, len(texts), _DENSE_ROWS))
            results[name] = np.concatenate([self._predict(each, block.toarray()) for block in blocks])
        return results

    def _predict(self, classifier: Any, features: Any) -> Floats:
        probabilities = np.zeros((features.shape[0], self._classes), np.float32)
        probabilities[:, classifier.classes_] = classifier.predict_proba(features)
        return probabilities
