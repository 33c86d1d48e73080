"""``cost_measure``: a cost matrix as a measure."""

from typing import Any

import pandas as pd

from .._counting import CountTable
from .._input._cost_matrix import read_cost_matrix
from .._input._labels import read_labels
from ._builtin import matrix_properties
from ._matrix_formula import MatrixFormula, entries_of
from ._measure import Measure, Origin


def cost_measure(cost_matrix: Any, *, labels: Any = None) -> Measure:
    """Make a measure of the mean cost, for intervals, comparisons, thresholds and scorers.

    Parameters
    ----------
    cost_matrix : array-like of shape (n_classes, n_classes), or DataFrame
        Rows are true classes and columns predicted ones. A DataFrame is aligned by label.
    labels : array-like, default=None
        The class of each row and column of an array. By default they are the classes of the
        data, which must then all occur.

    Returns
    -------
    measure : Measure
        A measure of the whole confusion matrix named "mean_cost", for which lower is better.

    Examples
    --------
    >>> from sklearn_aggmetrics import cost_measure, score
    >>> score([0, 0, 1, 1], [0, 1, 0, 1], cost_measure([[0, 1], [5, 0]]))
    1.5
    """
    costs = read_cost_matrix(cost_matrix)
    if labels is not None:
        classes = read_labels(labels)
        costs = costs.named(classes, "labels has")
        costs.check_covers(classes)

    def mean_cost(table: CountTable) -> Any:
        """Mean cost of the predictions."""
        true, predicted, weights = entries_of(table)
        each = costs.for_schema(table.schema).of_pairs(table.classes, true, predicted)
        return weights @ each / weights.sum(axis=-1)

    stored: Any = costs.values
    if costs.rows is not None and costs.columns is not None:
        stored = pd.DataFrame(costs.values, costs.rows.tolist(), costs.columns.tolist())
    formula = MatrixFormula(mean_cost, vectorized=True)
    vars(mean_cost)["built_in_formula"] = formula
    origin = Origin(recipe=(cost_measure, (stored,)))
    return Measure("mean_cost", formula, matrix_properties(False), _origin=origin)
