"""Whether one model is at least as good as another on every label."""

from typing import Literal

import numpy as np

from .._counting._batched import laid_out
from .._evaluation._base import Evaluation, table_of
from .._evaluation._same_truth import check_same_truth, same_counts, shared_schema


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
    check_same_truth({"im_a": im_a, "im_b": im_b}, need_samples=False)
    schema = shared_schema(first.schema, second.schema)
    a, b = laid_out(first, schema).cells, laid_out(second, schema).cells
    gains = np.where(same_counts(a, b), 0, a - b) * np.array([[1], [-1], [-1], [1]])
    if (gains > 0).any():
        return "incomparable" if (gains < 0).any() else "A_dominates_B"
    return "B_dominates_A" if (gains < 0).any() else "equivalent"
