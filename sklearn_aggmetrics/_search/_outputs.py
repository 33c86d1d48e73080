"""What is kept of a fitted model's output: predicted labels, or scores for thresholds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._decisions._classifier_scores import (
    choose_method,
    class_probabilities,
    class_scores,
    label_scores,
)
from .._input._class_scores import highest_ratio
from .._input._containers import dense
from .._typing import Array, Floats
from ..exceptions import listing


class Target(NamedTuple):
    """The classes of ``y``, or the numbers of its columns if it is multilabel."""

    classes: Array
    is_multilabel: bool
    positive: int | None  # the position of the one of two classes whose score is thresholded
    actions: Sequence[Any] = ()  # what else may be predicted; they are numbered after the classes

    def predicted(self, model: Any, X: Any) -> Array:
        """Return the predicted classes as small integers, or multilabel predictions as bits."""
        predicted = np.asarray(dense(model.predict(X)))
        if self.is_multilabel:
            if predicted.shape[1:] != self.classes.shape or not np.isin(predicted, (0, 1)).all():
                raise ValueError(
                    f"{type(model).__name__}.predict does not return a 0/1 matrix with "
                    f"{len(self.classes)} columns, as y is. Use a multilabel classifier."
                )
            return np.packbits(predicted != 0, axis=1)
        if predicted.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"{type(model).__name__}.predict returns shape {predicted.shape}, but y has one "
                "class for each sample. Use a classifier that predicts one."
            )
        return self.codes(predicted.ravel())

    def codes(self, labels: Array) -> Array:
        """Return the position of each label among the classes."""
        known = pd.Index([*self.classes.tolist(), *self.actions], dtype=object)
        codes = known.get_indexer(pd.Index(labels, dtype=object))
        if len(unknown := labels[codes < 0]):
            raise ValueError(
                f"The estimator predicts {listing(pd.unique(unknown), 3)}, but the classes of y "
                f"are {listing(self.classes)}. Use a classifier that predicts those classes. To "
                "price other actions, pass measure=cost_measure(cost_matrix)."
            )
        return codes.astype(np.min_scalar_type(len(known) - 1))

    def scores(self, model: Any, X: Any) -> Floats:
        """Return a column of scores for each threshold."""
        method = choose_method(model, "auto")
        if self.is_multilabel:
            scores = label_scores(model, X, method, len(self.classes))
        elif self.positive is not None and method == "predict_proba" and len(model.classes_) < 2:
            scores = class_probabilities(model, X, self.classes, may_lack=True)[:, [self.positive]]
        elif self.positive is not None:
            scores = class_scores(model, X, method, self.classes[self.positive])
        elif method != "predict_proba":
            raise ValueError(
                f"Thresholds for {len(self.classes)} classes need probabilities, but "
                f"{type(model).__name__} has no predict_proba. Wrap it in CalibratedClassifierCV, "
                "or pass tune_threshold=False."
            )
        else:
            scores = class_probabilities(model, X, self.classes, may_lack=True)
        if np.isnan(scores).any():
            raise ValueError(
                f"{type(model).__name__}.{method} returns NaN, which can't be compared with a "
                "threshold. Check the features and the parameters of the estimator."
            )
        return scores

    def decide(self, scores: Floats, thresholds: Floats) -> Array:
        """Return a boolean matrix for multilabel data, and otherwise the positions of classes."""
        if self.is_multilabel:
            return scores >= thresholds
        if self.positive is not None:
            return np.where(scores[:, 0] >= thresholds[0], self.positive, 1 - self.positive)
        return highest_ratio(scores, thresholds)


def compact(scores: Floats) -> Array:
    """Halve the size of scores where that changes none of them."""
    with np.errstate(over="ignore"):
        single = scores.astype(np.float32)
    return single if np.array_equal(single, scores) else scores
