"""Binary and multiclass input: a class a row, predicted as labels or as scores."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array, Labels, Task
from ..exceptions import listing
from ._codes import share_codes, sorted_classes, to_codes
from ._columns import align_columns, class_columns
from ._containers import Argument, Coded, as_numbers
from ._data import Samples, SingleLabel
from ._labels import as_labels, concatenate, positive_label, split_classes, union
from ._scores import apply_threshold, has_fractions, read_threshold, value_range


def encode_single_label(
    true: Argument,
    predicted: Argument,
    samples: Samples,
    task: Task | None,
    labels: Labels | None,
    pos_label: Any,
    threshold: Any,
) -> SingleLabel:
    """Code both sides by one list of names, turning scores into classes."""
    if threshold is None and _is_integer_column(true) and _is_integer_column(predicted):
        return SingleLabel(samples, true.values, predicted.values, None, labels, pos_label, task)
    if true.is_matrix:
        true, predicted = _from_one_hot(true, predicted, labels)
    y = to_codes(true)
    if predicted.is_matrix:
        columns = class_columns(predicted, sorted_classes(y), labels)
        p = _best_class(as_numbers(predicted), columns, pos_label, threshold)
    elif threshold is not None or has_fractions(predicted):
        classes = negative_and_positive(sorted_classes(y), labels, pos_label)
        p = Coded(
            apply_threshold(as_numbers(predicted), read_threshold(threshold)).view(np.int8), classes
        )
        task = "binary"
    else:
        p = to_codes(predicted)
    return SingleLabel(samples, *share_codes(y, p), labels, pos_label, task)


def negative_and_positive(seen: Labels, labels: Labels | None, pos_label: Any) -> Labels:
    """Return the two classes that one column of scores decides between."""
    classes = concatenate(*split_classes(seen, labels))
    if len(classes) > 2:
        raise ValueError(
            f"y_pred is one column of continuous scores, but there are {len(classes)} classes "
            f"({listing(classes)}). Pass predicted labels, or a column of scores for each class."
        )
    positive = positive_label(classes, pos_label)
    negatives = [label for label in classes.tolist() if label != positive]
    if not negatives and positive not in (0, 1):
        raise ValueError(
            f"y_pred holds scores and y_true only the class {positive!r}, so the negative "
            "class has no name. Pass both classes as labels=."
        )
    if pos_label is None and negatives and negatives[0] > 1:
        # Taking either would silently invert the other's scores.
        raise ValueError(
            "One column of scores could be that of class 1, which is positive by default, or "
            f"of class {negatives[0]}, as scikit-learn gives it. Say which with pos_label=."
        )
    pair = [negatives[0] if negatives else 1 - positive, positive]
    names = as_labels(np.array(pair, dtype=object), "y_true")
    return names.astype(bool) if classes.dtype == bool and set(pair) == {0, 1} else names


def _is_integer_column(argument: Argument) -> bool:
    values = argument.values
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "iu"


def _best_class(scores: Any, columns: Labels, pos_label: Any, threshold: Any) -> Coded:
    if sparse.issparse(scores):
        value_range(scores.data, "y_pred")
        if len(columns) > 2 and threshold is None:
            return Coded(np.asarray(scores.argmax(axis=1)).ravel(), columns)
        scores = scores[:, :2].toarray()
    value_range(scores, "y_pred")
    if len(columns) > 2:
        if threshold is not None:
            raise ValueError(
                f"threshold does not apply to the scores of {len(columns)} classes, where the "
                "highest score wins. Leave it out, or pass y_true as a 0/1 matrix to cut each "
                "class on its own."
            )
        return Coded(scores.argmax(axis=1), columns)
    if threshold is None and pos_label is None and 1 not in columns.tolist():
        positive = columns.tolist().index(union(columns, columns)[-1])
    else:
        positive = columns.tolist().index(positive_label(columns, pos_label))
    if threshold is None:
        # A tie goes to the positive class, as it does when its column alone is cut at 0.5.
        is_positive = scores[:, positive] >= scores[:, 1 - positive]
    else:
        is_positive = apply_threshold(scores[:, positive], read_threshold(threshold))
    return Coded(is_positive.view(np.int8), columns[[1 - positive, positive]])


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
        columns = class_columns(true, sorted_classes(to_codes(predicted)), labels)
    ones = sparse.csr_array(as_numbers(true), dtype=np.float64, copy=True)
    ones.eliminate_zeros()
    if (np.diff(ones.indptr) != 1).any() or (ones.data != 1).any():
        raise ValueError(
            "y_true is a matrix, and not every row has a single 1 among zeros, so it is not "
            "one class a row. Pass task='multilabel', or tnorm= for degrees of membership."
        )
    return Argument("y_true", Coded(ones.indices, columns)), predicted
