"""What scikit-learn expects of a classifier that wraps another: tags and features."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import get_tags

from .._typing import Array


class MetaClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier that takes the same input as its ``estimator``."""

    estimator: Any
    _fitted_name = "estimator_"  # the attribute that holds the fitted copy

    @property
    def n_features_in_(self) -> int:
        """The number of features seen in ``fit``."""
        return int(getattr(self, self._fitted_name).n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features seen in ``fit``."""
        return np.asarray(getattr(self, self._fitted_name).feature_names_in_)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = replace(inner.input_tags)
        tags.non_deterministic = inner.non_deterministic
        if inner.classifier_tags is not None:
            tags.classifier_tags = replace(inner.classifier_tags)
        return tags
