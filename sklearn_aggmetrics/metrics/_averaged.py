"""The functions that take ``average`` and ``zero_division``."""

import functools
import inspect
import math
from collections.abc import Collection
from typing import Any

from ._averages import F1, JACCARD, PRECISION, RECALL, f_measure, read_averaged
from ._dispatch import THEIRS, drop_in, float_type, require
from ._warnings import warn_as


@drop_in
def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """Compute the share of the predicted positives that are positive.

    A drop-in replacement for ``sklearn.metrics.precision_score``.

    Returns
    -------
    score : float or ndarray of shape (n_labels,)
        The average, or each label's value if ``average`` is None.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import precision_score
    >>> precision_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.66...
    """
    averaged = read_averaged(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    averaged.warn(PRECISION)
    return averaged.value(PRECISION)


@drop_in
def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """Compute the share of the positives that are predicted positive.

    A drop-in replacement for ``sklearn.metrics.recall_score``.

    Returns
    -------
    score : float or ndarray of shape (n_labels,)
        The average, or each label's value if ``average`` is None.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import recall_score
    >>> recall_score([0, 0, 1, 1], [0, 1, 1, 1])
    1.0
    """
    averaged = read_averaged(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    averaged.warn(RECALL)
    return averaged.value(RECALL)


@drop_in
def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """Compute the harmonic mean of precision and recall.

    A drop-in replacement for ``sklearn.metrics.f1_score``.

    Returns
    -------
    score : float or ndarray of shape (n_labels,)
        The average, or each label's value if ``average`` is None.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import f1_score
    >>> f1_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.8
    """
    averaged = read_averaged(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    averaged.warn(F1)
    return averaged.value(F1)


@drop_in
def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """Compute the F-measure in which recall matters ``beta`` times as much as precision.

    A drop-in replacement for ``sklearn.metrics.fbeta_score``.

    Returns
    -------
    score : float or ndarray of shape (n_labels,)
        The average, or each label's value if ``average`` is None.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import fbeta_score
    >>> fbeta_score([0, 0, 1, 1], [0, 1, 1, 1], beta=2)
    0.909...
    """
    ratio = f_measure(beta)
    averaged = read_averaged(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    if 0 < beta < math.inf:
        averaged.warn(ratio)
    return averaged.value(ratio)


@drop_in
def jaccard_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """Compute the intersection over union of the true and the predicted positives.

    A drop-in replacement for ``sklearn.metrics.jaccard_score``.

    Returns
    -------
    score : float or ndarray of shape (n_labels,)
        The average, or each label's value if ``average`` is None.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import jaccard_score
    >>> jaccard_score([0, 0, 1, 1], [0, 1, 1, 1], average=None)
    array([0.5       , 0.66666667])
    """
    require(not (isinstance(zero_division, float) and math.isnan(zero_division)))
    averaged = read_averaged(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    averaged.warn(JACCARD)
    value = averaged.value(JACCARD)
    return value if average is None else float_type("jaccard_score")(value)


@drop_in
def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Compute precision, recall, an F-measure and the support.

    A drop-in replacement for ``sklearn.metrics.precision_recall_fscore_support``.

    Returns
    -------
    precision, recall, fscore : float or ndarray of shape (n_labels,)
        The average, or each label's value if ``average`` is None.
    support : ndarray of shape (n_labels,) or None
        The number of positive samples of each label, or None under an average.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import precision_recall_fscore_support
    >>> precision_recall_fscore_support([0, 0, 1, 1], [0, 1, 1, 1], average="micro")
    (0.75, 0.75, 0.75, None)
    """
    ratio = f_measure(beta)
    require(isinstance(warn_for, list | tuple | set))
    is_unset = isinstance(average, str) and average == "warn" and _warns_of_default_average()
    average = None if is_unset else average
    averaged = read_averaged(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    if is_unset:
        warn_as("precision_recall_fscore_support", (0, 1), (0, 1))
    warned = {"precision": PRECISION, "recall": RECALL}
    if 0 < beta < math.inf:
        warned["f-score"] = ratio
    averaged.warn(*(warned[word] for word in warned if word in warn_for))
    support = averaged.support(sample_weight) if average is None else None
    return averaged.value(PRECISION), averaged.value(RECALL), averaged.value(ratio), support


@functools.cache
def _warns_of_default_average() -> bool:
    """Tell whether this release, like 1.10, warns that the default of None is to change."""
    parameters = inspect.signature(THEIRS["precision_recall_fscore_support"]).parameters
    return bool(parameters["average"].default == "warn")
