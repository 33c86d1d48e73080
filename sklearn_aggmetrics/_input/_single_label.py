"""Binary and multiclass input: one class for each sample, predicted as labels or as scores."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array, Labels, Task
from ._class_scores import ClassScores
from ._codes import share_codes, sorted_classes, to_codes
from ._columns import align_columns, class_columns
from ._containers import Argument, as_numbers
from ._data import SingleLabel
from ._frames import Coded
from ._samples import Samples
from ._scores import has_fractions


def read_single_label(
    true: Argument,
    predicted: Argument,
    samples: Samples,
    task: Task | None,
    labels: Labels | None,
    pos_label: Any,
    are_scores: bool,
) -> SingleLabel | ClassScores:
    """Code both sides by one list of names, unless the predictions are scores."""
    if not are_scores and _are_their_own_codes(true.values, predicted.values):
        return SingleLabel(samples, true.values, predicted.values, None, labels, pos_label, task)
    if true.is_matrix:
        true, predicted = _from_one_hot(true, predicted, labels)
    y = to_codes(true)
    if are_scores or predicted.is_matrix or has_fractions(predicted):
        return ClassScores.of(y, predicted, samples, task, labels, pos_label)
    p = to_codes(predicted, may_be_missing=True)
    return SingleLabel(samples, *share_codes(y, p), labels, pos_label, task)


def true_classes(true: Argument, predicted: Argument, labels: Labels | None) -> Coded:
    """Code the true class of each sample, whether it is given as a label or as a one-hot row."""
    return to_codes(_from_one_hot(true, predicted, labels)[0] if true.is_matrix else true)


def _are_their_own_codes(y: object, p: object) -> bool:
    """Tell whether both sides are columns of integers, or both of booleans."""
    if type(y) is not np.ndarray or type(p) is not np.ndarray or not y.ndim == p.ndim == 1:
        return False
    return y.dtype.kind + p.dtype.kind in ("ii", "bb", "uu", "iu", "ui")


def _from_one_hot(
    true: Argument, predicted: Argument, labels: Labels | None
) -> tuple[Argument, Argument]:
    """Turn one-hot truth into labels, and name the columns of a matrix of predictions."""
    if predicted.is_matrix:
        names = labels if labels is not None and len(labels) == true.shape[1] else None
        if true.columns is None and predicted.columns is None and names is not None:
            predicted = replace(predicted, columns=names)
        (true, predicted), columns, _ = align_columns([true, predicted], None)
        # Numbered columns would be read as having no names, so spell them out.
        header: Array = columns if columns.dtype == object else columns.astype(str).astype(object)
        predicted = replace(predicted, columns=header)
    else:
        seen = sorted_classes(to_codes(predicted, may_be_missing=True))
        columns = class_columns(true, seen, labels)
    ones = sparse.csr_array(as_numbers(true), dtype=np.float64, copy=True)
    ones.eliminate_zeros()
    if (np.diff(ones.indptr) != 1).any() or (ones.data != 1).any():
        raise ValueError(
            "y_true is a matrix, and not every row has a single 1 among zeros, so it is not "
            "one-hot. Pass task='multilabel' for several labels, tnorm= for soft labels, or "
            "elementwise=True if each entry is a class."
        )
    return Argument("y_true", Coded(ones.indices, columns)), predicted
