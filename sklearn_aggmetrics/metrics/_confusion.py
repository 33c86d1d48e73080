"""Confusion matrices, and the measures that scikit-learn defines on the whole matrix."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._counting import Confusion, count_confusion
from .._input import SingleLabel
from .._typing import Array, Floats
from ._averaged import cell_type, every_sample
from ._dispatch import THEIRS, HandOver, drop_in, float_type, require, require_choice, require_flag
from ._supported_input import (
    count_supported,
    read_supported,
    require_few_classes,
    warn_as,
)

_AXIS_OF_TOTALS = {"true": 1, "pred": 0, "all": None}
_POWERS = {"linear": 1, "quadratic": 2}  # of the distance between two labels


@drop_in
def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> Array:
    """Count the samples for each pair of a true class and a predicted class.

    Returns
    -------
    matrix : ndarray of shape (n_classes, n_classes)
        True classes are rows, and predicted classes are columns.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import confusion_matrix
    >>> confusion_matrix([0, 0, 1, 1], [0, 1, 1, 1])
    array([[1, 1],
           [0, 2]])
    """
    require_choice(normalize, tuple(_AXIS_OF_TOTALS))
    confusion = _confusion(y_true, y_pred, labels, sample_weight)
    is_whole = sample_weight is None or np.asarray(sample_weight).dtype.kind != "f"
    table = confusion.table(np.int64 if is_whole else np.float64)
    if len(table) == 1:
        warn_as("confusion_matrix", (0,), (0,))  # of the single label
    if normalize is None:
        return table
    totals = table.sum(axis=_AXIS_OF_TOTALS[normalize], keepdims=True)
    return table / np.where(totals > 0, totals, 1)


@drop_in
def multilabel_confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    labels: Any = None,
    samplewise: bool = False,
) -> Array:
    """Count [[tn, fp], [fn, tp]] for each label, or for each sample.

    Returns
    -------
    matrices : ndarray of shape (n_labels, 2, 2) or (n_samples, 2, 2)
        The one-vs-rest confusion matrices.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import multilabel_confusion_matrix
    >>> multilabel_confusion_matrix([0, 0, 1, 2], [0, 1, 1, 1], labels=[1])
    array([[[1, 2],
            [0, 1]]])
    """
    require_flag(samplewise)
    data = read_supported(y_true, y_pred, sample_weight, labels)
    if samplewise:
        require(not isinstance(data, SingleLabel))
        cells: Array = every_sample(data).astype(np.intp)
        if sample_weight is not None:
            cells = cells * np.asarray(sample_weight)
    else:
        table = count_supported(data)
        cells = table.cells.astype(cell_type(data, table, sample_weight))
    return cells[[3, 1, 2, 0]].T.reshape(-1, 2, 2)


@drop_in
def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> float:
    """Compute the mean recall of the classes that occur in ``y_true``.

    Returns
    -------
    score : float
        The mean recall.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import balanced_accuracy_score
    >>> print(balanced_accuracy_score([0, 0, 1, 2], [0, 1, 1, 1]))
    0.5
    """
    require_flag(adjusted)
    name = "balanced_accuracy_score"
    tp, _, fn, _ = _class_cells(y_true, y_pred, sample_weight)
    occurs = tp + fn > 0
    recalls = tp[occurs] / (tp + fn)[occurs]
    if len(recalls) == 1:
        small_example = _confusion(y_true, y_pred, None, sample_weight)
        return small_example.ask(name, adjusted=adjusted)
    if not occurs.all():
        warn_as(name, (0, 0), (0, 1))  # of the classes that are never true
    chance = 1 / len(recalls) if adjusted else 0
    return float_type(name)((recalls.mean() - chance) / (1 - chance))


@drop_in
def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the correlation between the true and the predicted classes.

    Returns
    -------
    correlation : float
        From -1 to 1, where 0 is chance.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import matthews_corrcoef
    >>> print(matthews_corrcoef([0, 0, 1, 2], [0, 1, 1, 1]))
    0.387...
    """
    cells = _class_cells(y_true, y_pred, sample_weight)
    if cells.shape[1] == 1:
        return THEIRS["matthews_corrcoef"]([0], [0])
    # Scaling by a power of two is exact, and keeps a product of four sums from overflowing.
    tp, fp, fn, tn = np.ldexp(cells, -math.frexp(cells.max())[1])
    # The covariances are sums over the one-vs-rest counts of the classes.
    variances = ((tp + fn) @ (fp + tn)) * ((tp + fp) @ (fn + tn))
    if not variances:
        return 0.0
    return float_type("matthews_corrcoef")((tp @ tn - fp @ fn) / math.sqrt(variances))


@drop_in
def cohen_kappa_score(
    y1: Any,
    y2: Any,
    *,
    labels: Any = None,
    weights: str | None = None,
    sample_weight: Any = None,
    **release_options: Any,
) -> float:
    """Compute the agreement of two labellings beyond chance.

    Returns
    -------
    kappa : float
        1 is full agreement, and 0 is chance.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import cohen_kappa_score
    >>> print(cohen_kappa_score([0, 0, 1, 1], [0, 1, 1, 1]))
    0.5
    """
    require_choice(weights, tuple(_POWERS))
    require(release_options.keys() <= {"replace_undefined_by"})
    confusion = _confusion(y1, y2, labels, sample_weight)
    size = confusion.n_labels
    first, second, counts = confusion.scored()
    if counts.any() and not release_options:
        # The cost of an entry depends only on its diagonal, so no table is needed.
        apart = np.abs(np.arange(1 - size, size))
        cost = apart > 0 if weights is None else apart ** _POWERS[weights]
        shares = [np.bincount(side, counts / counts.sum(), size) for side in (first, second)]
        if expected := cost @ np.correlate(shares[0], shares[1], "full"):
            observed = cost[first - second + size - 1] @ counts / counts.sum()
            return float_type("cohen_kappa_score")(1 - observed / expected)
    chosen = np.arange(size)
    return confusion.ask("cohen_kappa_score", labels=chosen, weights=weights, **release_options)


@drop_in
def class_likelihood_ratios(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    **release_options: Any,
) -> tuple[float, float]:
    """Compute the positive and the negative likelihood ratio of binary predictions.

    Returns
    -------
    positive, negative : float
        The ratios LR+ and LR-.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import class_likelihood_ratios
    >>> print(*class_likelihood_ratios([0, 0, 1, 1], [0, 1, 1, 1]))
    2.0 0.0
    """
    name = "class_likelihood_ratios"
    require(release_options.keys() <= {"replace_undefined_by", "raise_warning"})
    confusion = _confusion(y_true, y_pred, labels, sample_weight)
    if confusion.n_labels == confusion.n_classes == 2 and not release_options:
        (tn, fp), (fn, tp) = confusion.table(np.float64)
        positives, negatives = tp + fn, tn + fp
        if positives and fp and tn:
            positive_ratio = tp * negatives / (fp * positives)
            negative_ratio = fn * negatives / (tn * positives)
            return float_type(name)(positive_ratio), float_type(name)(negative_ratio)
    return confusion.ask(name, labels=np.arange(confusion.n_labels), **release_options)


class _Confusion(NamedTuple):
    """The occupied entries of a confusion matrix. The codes of ``labels`` come first."""

    pairs: Confusion
    n_labels: int
    n_classes: int

    def scored(self) -> Confusion:
        """Return the entries that have both classes among ``labels``."""
        true, predicted, weights = self.pairs
        chosen = (true < self.n_labels) & (predicted < self.n_labels)
        return Confusion(true[chosen], predicted[chosen], weights[chosen])

    def table(self, dtype: type[np.number[Any]]) -> Array:
        true, predicted, weights = self.scored()
        table = np.zeros((self.n_labels, self.n_labels), dtype=dtype)
        table[true, predicted] = weights
        return table

    def ask(self, name: str, **options: object) -> Any:
        """Call scikit-learn's function on one weighted sample for each entry."""
        true, predicted, weights = self.pairs
        require_few_classes(len(true), self.n_classes)
        return THEIRS[name](true, predicted, sample_weight=weights, **options)


def _confusion(y_true: object, y_pred: object, labels: object, sample_weight: object) -> _Confusion:
    data = read_supported(y_true, y_pred, sample_weight, labels)
    if not isinstance(data, SingleLabel):
        raise HandOver
    try:
        data = data.snapshot()
    except ValueError as error:
        raise HandOver from error
    assert data.labels is not None
    assert data.names is not None
    require_few_classes(data.samples.count, len(data.names))
    pairs = count_confusion(data)
    require(pairs.true.min() < len(data.labels))  # scikit-learn wants one of them in y_true
    return _Confusion(pairs, len(data.labels), len(data.names))


def _class_cells(y_true: object, y_pred: object, sample_weight: object) -> Floats:
    data = read_supported(y_true, y_pred, sample_weight)
    require(isinstance(data, SingleLabel))
    return count_supported(data).cells
