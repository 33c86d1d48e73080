"""``Counts`` as samples that an interval can draw, where the counts determine them."""

from dataclasses import replace
from typing import Any

from .._counting._from_counts import samples_of_table
from ._base import table_of
from ._counts import Counts
from ._indicator_matrix import IndicatorMatrix


def resampleable(evaluation: Any, name: str = "im", groups: Any = None) -> IndicatorMatrix:
    """Return an ``IndicatorMatrix`` as it is, and ``Counts`` as a matrix of the same samples.

    The samples of counts have no order, so they can't be paired with those of another model.
    """
    table = table_of(evaluation, name)
    if not isinstance(evaluation, Counts):
        assert isinstance(evaluation, IndicatorMatrix)
        return evaluation
    if groups is not None:
        raise ValueError(
            f"{name} is Counts, which don't tell which group each sample is in. Pass "
            "IndicatorMatrix(y_true, y_pred) with groups, or leave groups out."
        )
    return IndicatorMatrix._of(samples_of_table(table, name), replace(table))
