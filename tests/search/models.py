"""Quick classifiers and small data sets for the tests of the search."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.tree import DecisionTreeClassifier

TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 2, 4]}


def data(task, n_samples=120):
    if task == "multilabel":
        return make_multilabel_classification(n_samples, 8, n_classes=3, random_state=0)
    shares = [0.7, 0.3] if task == "binary" else [0.5, 0.3, 0.2]
    return make_classification(
        n_samples, 6, n_informative=4, n_classes=len(shares), weights=shares, random_state=0
    )


class Column(ClassifierMixin, BaseEstimator):
    """Gives X[:, column] as its probabilities, so its out-of-fold output is known."""

    def __init__(self, column=0, fails_without=None):
        self.column = column
        self.fails_without = fails_without

    def fit(self, X, y, sample_weight=None):
        if self.fails_without is not None and self.fails_without not in X:
            raise RuntimeError("a sample is missing")
        self.is_multilabel_ = np.ndim(y) == 2
        self.classes_ = np.arange(y.shape[1]) if self.is_multilabel_ else np.unique(y)
        return self

    def predict_proba(self, X):
        scores = X[:, self.column]
        return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])

    def predict(self, X):
        if self.is_multilabel_:
            return (self.predict_proba(X) >= 0.5) * 1
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def columns(n_candidates):
    return {"column": list(range(n_candidates))}


def noisy_scores(task, n_samples=80, n_candidates=3, signal=1.0, seed=0):
    """Return the probabilities of several candidates, with ties, as X for ``Column``, and y."""
    rng = np.random.default_rng(seed)
    if task == "multilabel":
        truth = y = (rng.random((n_samples, 3)) < 0.4) * 1
    else:
        y = rng.integers(2 if task == "binary" else 3, size=n_samples)
        truth = y if task == "binary" else np.eye(3)[y]
    noise = rng.normal(size=(n_samples, n_candidates, *truth.shape[1:]))
    X = (1 / (1 + np.exp(-noise - signal * (truth[:, None] - 0.5)))).round(2).clip(0.01, 0.99)
    return (X / X.sum(axis=-1, keepdims=True) if task == "multiclass" else X), y
