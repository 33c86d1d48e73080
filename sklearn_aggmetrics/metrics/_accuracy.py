"""The share of the samples, or of a matrix's entries, that are right or wrong."""

from typing import Any

import numpy as np

from .._counting import count_samples
from .._input import SingleLabel
from ._dispatch import drop_in, float_type, require_flag
from ._supported_input import SupportedData, count_supported, read_supported


@drop_in
def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """Compute the share of the samples whose labels are all correct.

    Returns
    -------
    score : float
        The share of correct samples, or their number.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import accuracy_score
    >>> accuracy_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.75
    """
    require_flag(normalize)
    right, wrong = _right_and_wrong(read_supported(y_true, y_pred, sample_weight))
    return right / (right + wrong) if normalize else right


@drop_in
def zero_one_loss(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """Compute the share of the samples that have at least one wrong label.

    Returns
    -------
    loss : float
        The share of wrong samples, or their number.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import zero_one_loss
    >>> zero_one_loss([0, 0, 1, 1], [0, 1, 1, 1])
    0.25
    """
    require_flag(normalize)
    right, wrong = _right_and_wrong(read_supported(y_true, y_pred, sample_weight))
    if normalize:
        return 1 - right / (right + wrong)
    if sample_weight is None:
        return wrong
    return float_type("zero_one_loss", np.asarray(sample_weight).dtype, normalize=False)(wrong)


@drop_in
def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the share of the samples, or of multilabel entries, that are wrong.

    Returns
    -------
    loss : float
        The share of wrong predictions.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import hamming_loss
    >>> hamming_loss([[0, 1], [1, 1]], [[0, 1], [0, 1]])
    0.25
    """
    data = read_supported(y_true, y_pred, sample_weight)
    if isinstance(data, SingleLabel):
        right, wrong = _right_and_wrong(data)
        return wrong / (right + wrong)
    tp, fp, fn, tn = count_supported(data).cells.sum(axis=1)
    weights = None if sample_weight is None else np.asarray(sample_weight).dtype
    return float_type("hamming_loss", weights)((fp + fn) / ((fp + fn) + (tp + tn)))


def _right_and_wrong(data: SupportedData) -> tuple[float, float]:
    """Return the total weight of the samples with no error, and that of the others."""
    table = count_supported(data)
    if isinstance(data, SingleLabel):
        right, wrong = table.cells[:2].sum(axis=1).tolist()
        return right, wrong
    cells, weights = count_samples(data, table)
    is_wrong = cells[1] + cells[2] > 0
    return float(weights[~is_wrong].sum()), float(weights[is_wrong].sum())
