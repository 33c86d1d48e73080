"""``mean_cost``: the mean cost of predictions under a cost matrix."""

from typing import Any

from .._input import Options
from .._input._cost_matrix import read_cost_matrix
from ._indicator_matrix import IndicatorMatrix


def mean_cost(
    y_true: Any,
    y_pred: Any,
    cost_matrix: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    **data: Any,
) -> float:
    """Return the mean cost of predictions, given the cost of each confusion.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true class of each sample.
    y_pred : array-like of shape (n_samples,) or (n_samples, n_classes)
        The predicted classes or actions. Given scores, the most probable class is predicted.
    cost_matrix : array-like of shape (n_classes, n_classes), or DataFrame
        Rows are true classes and columns are predictions. A DataFrame is aligned by label, and
        may have columns for actions that are not classes, such as "review".
    labels : array-like, default=None
        The class of each row and column of an array. By default, those that occur, sorted.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each sample.
    **data
        The other keywords that :class:`IndicatorMatrix` describes.
    Returns
    -------
    cost : float

    Examples
    --------
    >>> from sklearn_aggmetrics import mean_cost
    >>> mean_cost([0, 0, 1, 1], [0, 1, 0, 1], [[0, 1], [5, 0]])
    1.5
    """
    options = Options.read({"labels": labels, "sample_weight": sample_weight, **data})
    y_true, y_pred, options = read_cost_matrix(cost_matrix).with_actions(y_true, y_pred, options)
    return IndicatorMatrix(y_true, y_pred, **options._asdict()).cost(cost_matrix)
