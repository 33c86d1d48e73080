"""``cost_measure``: a cost matrix as a measure."""

from typing import Any

from .._counting import CountTable
from .._input._cost_matrix import read_cost_matrix
from ._builtin import matrix_properties
from ._matrix_formula import MatrixFormula, entries_of
from ._measure import Measure, Origin


def cost_measure(cost_matrix: Any, *, labels: Any = None) -> Measure:
    """Make a measure of the mean cost, for intervals, comparisons, thresholds and scorers.

    Parameters
    ----------
    cost_matrix : array-like of shape (n_classes, n_classes), or DataFrame
        Rows are true classes and columns are predictions. A DataFrame is aligned by label, and
        may have columns for actions that are not classes, such as "review".
    labels : array-like, default=None
        The class of each row and column of an array. By default they are the classes of the
        data, which must then all occur.

    Returns
    -------
    measure : Measure
        A measure of the whole confusion matrix named "mean_cost", for which lower is better.

    Notes
    -----
    Labels are of one type. If the classes are numbers and the predictions include named actions,
    convert both ``y_true`` and ``y_pred`` with ``.astype(str)`` for ``IndicatorMatrix`` and
    ``Counts``; the cost matrix stays as it is. :func:`score`, :func:`evaluate`, scorers and
    :class:`MeasureSearchCV` need no conversion.

    Examples
    --------
    >>> from sklearn_aggmetrics import cost_measure, score
    >>> score([0, 0, 1, 1], [0, 1, 0, 1], cost_measure([[0, 1], [5, 0]]))
    1.5
    """
    costs = read_cost_matrix(cost_matrix, labels)

    def mean_cost(table: CountTable) -> Any:
        """Mean cost of the predictions."""
        true, predicted, weights = entries_of(table)
        each = costs.for_schema(table.schema).of_pairs(table.classes, true, predicted)
        return weights @ each / weights.sum(axis=-1)

    stored = costs.values if costs.rows is None else costs.to_frame()
    formula = MatrixFormula(mean_cost, vectorized=True)
    vars(mean_cost)["built_in_formula"] = formula
    vars(mean_cost)["costs"] = costs
    origin = Origin(recipe=(cost_measure, (stored,)))
    return Measure("mean_cost", formula, matrix_properties(False), _origin=origin)
