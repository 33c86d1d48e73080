"""The built-in measures of the whole confusion matrix, and the measure of a cost matrix.

The built-in ones are part of the extended catalog. Each works on the margins and the occupied
entries, so its time does not grow with the square of the number of classes.
"""

from typing import Any

import numpy as np

from .._counting import CountTable
from .._input._cost_matrix import read_cost_matrix
from .._typing import Cells, Floats
from ._averaging import images_of
from ._matrix_formula import MatrixFormula, class_cells, class_places, entries_of
from ._measure import Measure, Origin
from ._registry import builtin_matrix, matrix_properties


@builtin_matrix(parts=("class_cells",))
def accuracy(table: CountTable) -> Floats | float:
    """Share of the samples whose class is predicted."""
    tp, _, fn, _ = class_cells(table).sum(axis=-1)
    return tp / (tp + fn)


@builtin_matrix(parts=("samples", "class_cells"))
def subset_accuracy(table: CountTable) -> Floats | float:
    """Share of the samples in which every label is right. It serves multilabel data too."""
    if table.is_elementwise and table.tnorm is None:
        return images_of(table).share_right
    if table.task != "multilabel" or table.tnorm is not None or table.dependence == "top k":
        return accuracy(table)
    if table.samples is None:
        raise ValueError(
            "These counts rest on per-label cells, which don't tell which samples are wholly "
            "right. Use Counts.from_predictions for subset_accuracy."
        )
    return table.samples.share_right


@builtin_matrix(parts=("class_cells",))
def matthews_corrcoef(table: CountTable) -> Floats | float:
    """Matthews correlation of all the classes at once, as in scikit-learn."""
    tp, fp, fn, tn = _shares(class_cells(table))
    variances = ((tp + fn) * (fp + tn)).sum(axis=-1), ((tp + fp) * (fn + tn)).sum(axis=-1)
    return (tp * tn - fp * fn).sum(axis=-1) / np.sqrt(variances[0] * variances[1])


@builtin_matrix(parts=("class_cells",))
def multiclass_kappa(table: CountTable) -> Floats | float:
    """Cohen's kappa of all the classes at once."""
    tp, fp, fn, tn = _shares(class_cells(table))
    return (tp * tn - fp * fn).sum(axis=-1) / ((tp + fn) * (fn + tn)).sum(axis=-1)


@builtin_matrix(parts=("class_cells",))
def multiclass_balanced_accuracy(table: CountTable) -> Floats | float:
    """Mean recall of the true classes: scikit-learn's balanced accuracy."""
    tp, _, fn, _ = class_cells(table)
    support = tp + fn
    recalls = tp / np.where(support > 0, support, 1)
    return recalls.sum(axis=-1) / np.count_nonzero(support, axis=-1)


@builtin_matrix(parts=("class_cells",), greater_is_better=False, fallback=1.0)
def multiclass_error_rate(table: CountTable) -> Floats | float:
    """Share of the samples whose class is not predicted."""
    tp, _, fn, _ = class_cells(table).sum(axis=-1)
    return fn / (tp + fn)


@builtin_matrix(parts=("confusion",))
def linear_kappa(table: CountTable) -> Floats | float:
    """Cohen's kappa, with each error weighted by the distance between its two classes."""
    places, true, predicted = _margins(table)
    order = places.argsort()
    # Two independent draws are apart by each gap between classes that lies between them.
    true_below, true_above = _beside_gaps(true[..., order])
    predicted_below, predicted_above = _beside_gaps(predicted[..., order])
    crossed = true_below * predicted_above + true_above * predicted_below
    return 1 - _mean_distance(table, places, 1) / (crossed @ np.diff(places[order]))


@builtin_matrix(parts=("confusion",), aliases=("qwk",))
def quadratic_kappa(table: CountTable) -> Floats | float:
    """Cohen's kappa, with each error weighted by the square of that distance."""
    places, true, predicted = _margins(table)
    means = true @ places, predicted @ places
    variances = (
        (side * (places - mean[..., None]) ** 2).sum(axis=-1)
        for side, mean in zip((true, predicted), means, strict=True)
    )
    return 1 - _mean_distance(table, places, 2) / (sum(variances) + (means[0] - means[1]) ** 2)


@builtin_matrix(parts=("confusion",), greater_is_better=False, fallback=None)
def macro_mae(table: CountTable) -> Floats | float:
    """Mean absolute error within each true class, averaged over those classes."""
    (true, predicted, weights), places = entries_of(table), class_places(table)
    tp, _, fn, _ = class_cells(table)
    support = tp + fn
    shares = weights / np.where(support > 0, support, 1)[..., true]
    return shares @ np.abs(places[true] - places[predicted]) / np.count_nonzero(support, axis=-1)


def _shares(cells: Cells) -> Cells:
    """Divide by the total, so that a product of huge weights can't overflow."""
    return np.asarray(cells / cells[..., :1].sum(axis=0))


def _margins(table: CountTable) -> tuple[Floats, Floats, Floats]:
    """Return the place of each class, and its share of the truth and of the predictions."""
    tp, fp, fn, _ = _shares(class_cells(table))
    return class_places(table), tp + fn, tp + fp


def _beside_gaps(shares: Floats) -> tuple[Floats, Floats]:
    """Return the total share below each gap between two classes, and that above it."""
    return shares.cumsum(axis=-1)[..., :-1], shares[..., ::-1].cumsum(axis=-1)[..., -2::-1]


def _mean_distance(table: CountTable, places: Floats, power: int) -> Floats:
    true, predicted, weights = entries_of(table)
    return weights @ np.abs(places[true] - places[predicted]) ** power / weights.sum(axis=-1)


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

    def mean_cost(table: CountTable) -> Floats | float:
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
