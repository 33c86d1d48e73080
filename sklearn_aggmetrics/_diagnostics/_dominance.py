"""Whether one model is at least as good as another on every label."""

from typing import Literal

import numpy as np

from .._counting import CountTable
from .._evaluation._arguments import table_of
from .._evaluation._base import Evaluation
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._evaluation._same_truth import check_same_truth
from .._input._labels import check_comparable, concatenate, positions
from .._typing import Bools, Cells, Labels
from ..exceptions import listing

_ROUNDING = 1e-10  # sums of fractional weights depend on their order
_CLASSES = ("binary", "multiclass")


def pareto_dominance(
    im_a: Evaluation, im_b: Evaluation
) -> Literal["A_dominates_B", "B_dominates_A", "equivalent", "incomparable"]:
    """Tell whether one model is no worse than another on every label, and better on some.

    A dominates B if on every label its tp is no lower and its fp no higher, somewhere
    strictly. Over the same labels, no monotone measure then prefers B under micro, macro or
    weighted, where it is defined. Soft cells are compared in fn and tn too.

    Parameters
    ----------
    im_a, im_b : IndicatorMatrix or Counts
        Two models on the same truth. That is checked row by row; of ``Counts``, which keep no
        rows, only the size of each label can be.

    Returns
    -------
    verdict : {"A_dominates_B", "B_dominates_A", "equivalent", "incomparable"}

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix, pareto_dominance
    >>> y = [0, 0, 1, 1]
    >>> pareto_dominance(IndicatorMatrix(y, [0, 0, 1, 0]), IndicatorMatrix(y, [0, 1, 1, 0]))
    'A_dominates_B'
    """
    first, second = table_of(im_a, "im_a"), table_of(im_b, "im_b")
    if isinstance(im_a, IndicatorMatrix) and isinstance(im_b, IndicatorMatrix):
        check_same_truth({"im_a": im_a, "im_b": im_b})
    elif fault := _counts_fault(first, second):
        raise ValueError(f"'im_a' and 'im_b' can't be compared: they {fault}")
    _, a, b = _aligned(first, second)
    gains = np.where(_same(a, b), 0, a - b) * np.array([[1], [-1], [-1], [1]])
    if (gains > 0).any():
        return "incomparable" if (gains < 0).any() else "A_dominates_B"
    return "B_dominates_A" if (gains < 0).any() else "equivalent"


def _counts_fault(a: CountTable, b: CountTable) -> str | None:
    has_classes = a.task in _CLASSES and b.task in _CLASSES
    if (a.task != b.task and not has_classes) or a.tnorm != b.tnorm:
        return "are different kinds of task. Give both the same y_true, task= and tnorm=."
    if a.task == "ordinal" and a.classes.tolist() != b.classes.tolist():
        return "have different scales of grades. Pass the whole scale as labels= for both."
    check_comparable(a.labels, "im_a", b.labels, "im_b")
    for own, other in ((a, b), (b, a)):
        lone = positions(other.labels, own.labels) < 0
        if has_classes:  # a class that one model never predicts has known cells there
            lone &= positions(other.others, own.labels) >= 0
        if lone.any():
            return (
                f"score different labels: only one has {listing(own.labels[lone])}. "
                "Pass the same labels= for both."
            )
    if a.tnorm not in (None, "product"):
        return (
            "are soft, and under this t-norm the cells don't show whether the truth is the same. "
            "Pass an IndicatorMatrix for each."
        )
    labels, first, second = _aligned(a, b)
    unequal = ~_same(first[:2] + first[2:], second[:2] + second[2:]).all(axis=0)
    if unequal.any():
        return (
            "have different truths: the numbers of positives and negatives differ for "
            f"{listing(labels[unequal])}. Count both on the same rows."
        )
    return None


def _aligned(a: CountTable, b: CountTable) -> tuple[Labels, Cells, Cells]:
    """Lay out both by the labels of either. A class that one lacks is all true negatives."""
    labels = concatenate(a.labels, b.labels[positions(a.labels, b.labels) < 0])
    first, second = (
        np.column_stack([t.cells, [0, 0, 0, t.cells[:, 0].sum()]])[:, positions(t.labels, labels)]
        for t in (a, b)
    )
    return labels, first, second


def _same(a: Cells, b: Cells) -> Bools:
    is_whole = not (a % 1).any() and not (b % 1).any()
    return np.abs(a - b) <= (0 if is_whole else _ROUNDING) * np.maximum(a, b)
