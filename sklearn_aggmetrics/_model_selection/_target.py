"""``Target``: the classes of ``y``, and what is kept of a model's output for them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._counting._table import check_dense_size
from .._input._containers import as_numbers, dense, from_tensor, read
from .._input._frames import column_names
from .._input._labels import as_labels
from .._input._model_scores import Scores
from .._typing import Array
from ..exceptions import listing

FEWER_LABELS = "Use fewer labels or samples, or pass sparse scores to best_threshold or score."


def read_target(y: Any) -> tuple[Any, Array, Array]:
    """Return ``y`` for the estimator, the classes, and positions among them or a boolean matrix."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    values = from_tensor(y)
    if not sparse.issparse(y) and column_names(y) is None:
        values = np.asarray(values)
    is_tensor = hasattr(type(y), "detach")  # under array API dispatch it must stay one, as X does
    if len(values.shape) == 2 and values.shape[1] > 1:
        return y if is_tensor else values, np.arange(values.shape[1]), _ones_of(values)
    column = column_or_1d(dense(values), warn=True)
    column = check_array(column, ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(column)
    classes, truth = np.unique(column, return_inverse=True)
    is_column = len(getattr(y, "shape", ())) == 1  # a Series keeps its index and its categories
    return y if is_column else column, classes, truth.astype(np.min_scalar_type(len(classes) - 1))


def _ones_of(y: Any) -> Array:
    values = as_numbers(read(y, "y"))
    stored = values.data if sparse.issparse(values) else values
    if len(wrong := stored[(stored != 0) & (stored != 1)]):
        raise ValueError(
            f"y is a matrix that holds {wrong[0]}, but multilabel data is 0 or 1. "
            "Fit a model for each column of a multiclass output."
        )
    check_dense_size(y.shape, "The scores for y", FEWER_LABELS)
    return dense(values != 0)


class Target(NamedTuple):
    """The classes of ``y``, or the numbers of its columns if it is multilabel."""

    classes: Array
    is_multilabel: bool
    positive: int | None  # the position of the one of two classes whose score is thresholded
    actions: Sequence[Any] = ()  # what else may be predicted; they are numbered after the classes

    def predicted(self, model: Any, X: Any) -> Array:
        """Return the predicted classes as small integers, or multilabel predictions as bits."""
        predicted = np.asarray(dense(from_tensor(model.predict(X))))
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
        return self._codes(predicted.ravel())

    def _codes(self, labels: Array) -> Array:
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

    def scores(self, model: Any, X: Any, response_method: str, *, may_lack: bool = True) -> Scores:
        """Return a column of scores for each threshold.

        A model ``may_lack`` a class because its training fold did.
        """
        n_labels = len(self.classes) if self.is_multilabel else None
        scores = Scores.from_model(model, X, response_method, n_labels)
        if not self.is_multilabel:
            scores = scores.with_classes(as_labels(self.classes, "y"), may_lack=may_lack)
        if self.positive is not None:
            scores = scores.of_class(self.positive)
        elif not self.is_multilabel and scores.method != "predict_proba":
            remedy = "Wrap it in CalibratedClassifierCV"
            if hasattr(model, "predict_proba"):
                remedy = "Leave out response_method"
            raise ValueError(
                f"Only binary classification is supported with the decision_function of "
                f"{type(model).__name__}, since thresholds for {len(self.classes)} classes "
                f"({listing(self.classes)}) need probabilities. {remedy}."
            )
        return scores._replace(values=_compact(scores.values))


def _compact(scores: Array) -> Array:
    """Halve the size of scores where that changes none of them."""
    with np.errstate(over="ignore"):
        single = scores.astype(np.float32)
    return single if np.array_equal(single, scores) else scores
