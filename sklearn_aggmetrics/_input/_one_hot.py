"""One-hot truth, as rows or as masks: when a matrix is that, and the class that it gives."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._typing import Array, Bools, Labels, Matrix
from ._codes import sorted_classes, to_codes
from ._columns import align_columns, class_columns
from ._containers import Argument, as_numbers, dense, stored_values
from ._data import sample_slices
from ._frames import Coded
from ._options import Options
from ._padding import read_ignore_index
from ._samples import read_mask
from ._scores import add_up_to_one

_FIRST_ROWS = 8


def is_one_hot_against_softmax(true: Argument, predicted: Argument) -> bool:
    """Tell whether each true row has a single 1, and the predicted rows are distributions.

    Predictions of only 0 and 1 stay multilabel, as in scikit-learn.
    """
    y, p = true.values, predicted.values
    if y.shape != p.shape or p.dtype.kind not in "fO" or y.dtype.kind not in "biufO":
        return False
    # Multilabel data nearly always shows itself in the first rows.
    if not y.shape[0] or (y.dtype.kind != "O" and not _is_one_hot(y[:_FIRST_ROWS])):
        return False
    try:
        y, p = as_numbers(true), as_numbers(predicted)
    except ValueError:  # the reader of multilabel data says what is wrong
        return False
    has_fractions = False
    blocks = [slice(None)] if sparse.issparse(p) else sample_slices(*y.shape)
    for at in [slice(_FIRST_ROWS), *blocks]:
        scores = p[at]
        stored = stored_values(scores)
        if not add_up_to_one(scores) or stored.min() < 0 or not _is_one_hot(y[at]):
            return False
        has_fractions = has_fractions or bool((stored % 1).any())
    return has_fractions


def from_one_hot(
    true: Argument, predicted: Argument, labels: Labels | None
) -> tuple[Argument, Argument]:
    """Turn one-hot truth into labels, and name the columns of a matrix of predictions."""
    if predicted.is_matrix:
        names = labels if labels is not None and len(labels) == true.shape[1] else None
        if true.columns is None and predicted.columns is None and names is not None:
            predicted = replace(predicted, columns=names)
        (true, predicted), columns, _ = align_columns([true, predicted], None)
        predicted = replace(predicted, classes=columns)
    else:
        seen = sorted_classes(to_codes(predicted, may_be_missing=True))
        columns = class_columns(true, seen, labels)
    ones = as_numbers(true)
    if not _is_one_hot(ones):
        raise ValueError(
            "y_true is a matrix, and not every row has a single 1 among zeros, so it is not "
            "one-hot. Pass task='multilabel' for several labels, tnorm= for soft labels, or "
            "elementwise=True if each entry is a class."
        )
    codes = ones.nonzero()[1] if sparse.issparse(ones) else ones.argmax(axis=1)
    return Argument("y_true", Coded(codes, columns)), predicted


def from_one_hot_masks(
    true: Argument, predicted: Argument, mask: Array | None, options: Options
) -> tuple[Argument, Bools | None]:
    """Return the class of each entry of flattened masks, and which entries are observed."""
    n_entries, width = true.shape
    seen = None if mask is None else read_mask(mask, n_entries).values
    ones = as_numbers(true, None if seen is None else seen[:, None])
    # 0 and 1 name classes here, but any other padding label stands in the masks themselves.
    for label in read_ignore_index(options.ignore_index):
        if label is None or (isinstance(label, int) and label not in (0, 1)):
            is_real = ~(np.isnan(ones) if label is None else ones == label).any(axis=1)
            seen = is_real if seen is None else seen & is_real
    observed = slice(None) if seen is None else seen
    if not _is_one_hot(ones[observed]):
        raise _not_one_hot_error("y_true", options)
    answers = predicted.values[observed]
    are_masks = _are_zeros_and_ones(answers[:_FIRST_ROWS]) and _are_zeros_and_ones(answers)
    if are_masks and not _is_one_hot(answers):
        raise _not_one_hot_error(predicted.name, options)
    codes = ones.argmax(axis=1)
    names = true.columns if true.columns is not None else predicted.columns
    if names is None and options.labels is not None and len(options.labels) == width:
        names = options.labels
    return Argument("y_true", codes if names is None else Coded(codes, names)), seen


def _is_one_hot(matrix: Matrix) -> bool:
    """Tell whether every row of an array or a CSR matrix has a single 1 among zeros."""
    stored = stored_values(matrix)
    if np.count_nonzero(stored) != matrix.shape[0]:
        return False
    return _are_zeros_and_ones(stored) and bool(dense(matrix.sum(axis=1)).all())


def _are_zeros_and_ones(values: Array) -> bool:
    return np.count_nonzero(values == 1) == np.count_nonzero(values)


def _not_one_hot_error(name: str, options: Options) -> ValueError:
    return ValueError(
        f"{name} has a mask for each class along class_axis={options.class_axis}, but they are not "
        "one-hot: some entry is in no mask, in several, or is not 0 or 1. To score each mask on "
        f"its own, pass numpy.moveaxis(y, {options.class_axis}, -1).reshape(-1, n_masks) for both "
        "sides with task='multilabel', and leave out class_axis and elementwise. If entries in no "
        "mask of y_true are unlabelled, leave them out with mask=. If both sides hold class "
        "labels, leave out class_axis and pass elementwise=True."
    )
