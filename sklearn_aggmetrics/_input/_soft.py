"""Soft input: both sides as degrees of membership, for a t-norm."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Labels, Task
from ._codes import recode, sorted_classes, to_codes
from ._columns import align_columns, class_columns
from ._containers import Argument, as_numbers, dense
from ._encoded import Rows, Soft
from ._labels import NO_LABELS, concatenate, positions, split_classes, union
from ._multilabel import keep_observed
from ._scores import has_fractions, value_range, within_unit_interval
from ._single_label import negative_and_positive
from ._tnorms import read_tnorm


def encode_soft(
    true: Argument,
    predicted: Argument,
    mask: Argument | None,
    rows: Rows,
    task: Task | None,
    labels: Labels | None,
    pos_label: Any,
    tnorm: Any,
) -> Soft:
    """Give both sides a column of degrees for each label."""
    conjunction = read_tnorm(tnorm)
    if task == "multilabel" or (true.is_matrix and predicted.is_matrix):
        given = [true.as_matrix(), predicted.as_matrix(), *([] if mask is None else [mask])]
        (true, predicted, *masks), labels, others = align_columns(given, labels)
        observed = masks[0].values if masks else None
        y, p = _degrees(true, observed), _degrees(predicted, observed)
        task = task or "multilabel"
        others = NO_LABELS if task == "multilabel" else others
        return Soft(rows, y, p, observed, labels, others, pos_label, task, conjunction)
    if true.is_matrix:
        p, y, classes = _against_labels(predicted, true, labels)
    elif predicted.is_matrix:
        y, p, classes = _against_labels(true, predicted, labels)
    else:
        y, p, classes = _two_classes(true, predicted, labels, pos_label)
    labels, others = split_classes(union(classes, NO_LABELS), labels)
    at = positions(classes, labels)
    task = task or ("binary" if len(classes) == 2 else "multiclass")
    return Soft(rows, y[:, at], p[:, at], None, labels, others, pos_label, task, conjunction)


def _degrees(side: Argument, observed: Any = None) -> Any:
    values = as_numbers(side, observed)
    if sparse.issparse(values):
        values = values if observed is None else keep_observed(values, observed)
        seen = values.data
    else:
        seen = values if observed is None else values[dense(observed)]
    low, high = value_range(seen, side.name)
    if not within_unit_interval(low, high, seen.dtype):
        raise ValueError(
            f"With tnorm, {side.name} must hold degrees in [0, 1], but it holds "
            f"{low if low < 0 else high:g}. Divide votes by their total, and turn logits "
            "into probabilities."
        )
    return values


def _against_labels(
    hard: Argument, soft: Argument, labels: Labels | None
) -> tuple[Any, Any, Labels]:
    """Pair a column of classes with a matrix of degrees."""
    if has_fractions(hard):
        raise ValueError(
            f"{hard.name} is one column of degrees but {soft.name} has {soft.shape[1]}. "
            "Give both a column for each class, or both the positive class's column alone."
        )
    coded = to_codes(hard)
    seen = sorted_classes(coded)
    classes = concatenate(*split_classes(seen, class_columns(soft, seen, labels)))
    n_rows, degrees = soft.shape[0], _degrees(soft)
    shape = (n_rows, len(classes))
    if len(classes) > soft.shape[1]:  # a class with no column has degree 0
        degrees = sparse.csr_array(degrees.astype(np.float64))
        degrees.resize(shape)
    ones = np.ones(n_rows, dtype=bool), recode(coded, classes), np.arange(n_rows + 1)
    return sparse.csr_array(ones, shape=shape), degrees, classes


def _two_classes(
    true: Argument, predicted: Argument, labels: Labels | None, pos_label: Any
) -> tuple[Any, Any, Labels]:
    """Make two columns of one: the degree of the positive class, and its complement."""
    hard = [side for side in (true, predicted) if _holds_classes(side, side is true)]
    coded = {side.name: to_codes(side) for side in hard}
    seen = NO_LABELS
    for column in coded.values():
        seen = union(seen, sorted_classes(column))
    if true.name not in coded and pos_label == 0:
        raise ValueError(
            "y_true holds degrees of class 1, so pos_label=0 is ambiguous. Pass 1 - y_true "
            "and 1 - y_pred to score the other class."
        )
    classes = negative_and_positive(seen, labels, pos_label)
    columns = []
    for side in (true, predicted):
        if side.name in coded:
            side = replace(side, values=recode(coded[side.name], classes))
        positive = _degrees(side).astype(np.float64)
        columns.append(np.column_stack([1 - positive, positive]))
    return columns[0], columns[1], classes


def _holds_classes(side: Argument, is_truth: bool) -> bool:
    """Predicted floats are degrees even where all are whole, as a tree's may be."""
    if has_fractions(side):
        return False
    return is_truth or getattr(side.values, "dtype", np.dtype(object)).kind != "f"
