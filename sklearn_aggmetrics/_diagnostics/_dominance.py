"""Whether one model is at least as good as another on every label."""

from typing import Literal

import numpy as np

from .._counting._by_group import laid_out
from .._evaluation._base import Evaluation, table_of
from .._evaluation._same_truth import check_same_truth, same_counts, shared_schema


def pareto_dominance(
    im_a: Evaluation, im_b: Evaluation
) -> Literal["A_dominates_B", "B_dominates_A", "equivalent", "incomparable"]:
    """Tell whether one model is no worse than another on every label, and better on some.

    A dominates B if, on every label, A has at least as many true positives and at most as many
    false positives, and the two models differ somewhere. No monotone measure then prefers B under
    micro, macro or weighted, as long as it is defined and both models are scored on the same
    labels. With soft labels, fn and tn are compared too.

    Parameters
    ----------
    im_a, im_b : IndicatorMatrix or Counts
        The predictions of two models for the same true labels. The true labels are compared
        sample by sample. ``Counts`` keep no samples, so only each label's support is compared.

    Returns
    -------
    verdict : {"A_dominates_B", "B_dominates_A", "equivalent", "incomparable"}
        "equivalent" means equal counts, and "incomparable" that each model is better somewhere.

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
