"""The ``y`` that a classifier with tuned thresholds is fitted on."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._counting._dense_limit import check_dense_size
from .._input._containers import as_numbers, dense, read
from .._input._frames import column_names
from .._typing import Array, Bools
from ._classifier_scores import positive_position

_FEWER_LABELS = "Use fewer labels or samples, or pass sparse scores to best_threshold or score."


def read_target(y: Any) -> Any:
    """Return a vector as an array, and a matrix in a container that has a shape."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if not sparse.issparse(y) and column_names(y) is None:
        y = np.asarray(y)
    if len(y.shape) == 2 and y.shape[1] > 1:
        return y
    y = check_array(column_or_1d(dense(y), warn=True), ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(y)
    return y


def read_truth(y: Any, pos_label: Any, operator: str) -> tuple[Bools, Array, Any]:
    """Return the truth as a matrix, the classes, and the positive one of two, or else None."""
    if len(y.shape) == 2:
        values = as_numbers(read(y, "y"))
        stored = values.data if sparse.issparse(values) else values
        if len(wrong := stored[(stored != 0) & (stored != 1)]):
            raise ValueError(
                f"y is a matrix that holds {wrong[0]}, but multilabel data is 0 or 1. "
                "Fit a model for each column of a multiclass output."
            )
        if operator == "binary":
            raise ValueError(
                "y is multilabel, so operator='binary' does not apply. Choose 'micro', 'macro', "
                "'weighted' or 'samples'."
            )
        check_dense_size(y.shape, "The scores for y", _FEWER_LABELS)
        return dense(values != 0), np.arange(values.shape[1]), None
    classes = np.unique(y)
    if len(classes) > 2 and operator != "binary":
        check_dense_size((len(y), len(classes)), "The scores for y", _FEWER_LABELS)
        return y[:, None] == classes, classes, None
    at = positive_position(classes, pos_label, operator)
    return (y == classes[at])[:, None], classes, classes[at]
