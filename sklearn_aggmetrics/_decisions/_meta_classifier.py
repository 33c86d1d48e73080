"""What scikit-learn expects of a classifier that wraps another: tags, features and scores."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from .._typing import Array, Floats


class MetaClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier that takes the same input as its ``estimator``."""

    estimator: BaseEstimator
    _fitted_name = "estimator_"  # the attribute that holds the fitted copy

    @property
    def n_features_in_(self) -> int:
        """The number of features seen in ``fit``."""
        return int(getattr(self, self._fitted_name).n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features seen in ``fit``."""
        return np.asarray(getattr(self, self._fitted_name).feature_names_in_)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = replace(inner.input_tags)
        tags.non_deterministic = inner.non_deterministic
        if inner.classifier_tags is not None:
            tags.classifier_tags = replace(inner.classifier_tags)
        return tags


def offered(method: str) -> Callable[["ScoringClassifier"], bool]:
    return lambda classifier: classifier._offers(method)


class ScoringClassifier(MetaClassifier):
    """A classifier that has the scores of the model that it wraps."""

    @available_if(offered("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return the model's probabilities, which no decision rule changes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return self._answer("predict_proba", X)

    @available_if(offered("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of the model's probabilities, which no decision rule changes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
        """
        return self._answer("predict_log_proba", X)

    @available_if(offered("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Return the model's decision function, which no decision rule changes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        return self._answer("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. A further action, such as "review", is not a right answer.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each sample.

        Returns
        -------
        score : float
        """
        predicted = self.predict(X)
        if predicted.dtype == object and self.classes_.dtype.kind in "biuf":
            # scikit-learn can't sort words beside numbers, so actions become one more number.
            classes, other = set(self.classes_.tolist()), self.classes_.max() + 1
            predicted = np.array([own if own in classes else other for own in predicted])
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _offers(self, method: str) -> bool:
        raise NotImplementedError

    def _answer(self, method: str, X: Any) -> Floats:
        raise NotImplementedError
