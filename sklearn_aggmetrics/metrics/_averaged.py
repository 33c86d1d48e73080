"""The functions that take ``average`` and ``zero_division``."""

import functools
import inspect
import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._counting import CountTable, cells_by_sample, count_samples
from .._input import SingleLabel
from .._measures import Measure, get_measure
from .._measures._averaging import OPERATORS, Undefined, aggregate
from .._measures._formula import Formula
from .._typing import Array, Cells, Floats
from ._dispatch import THEIRS, AveragedScore, HandOver, drop_in, float_type, require, require_choice
from ._docstrings import describe_score
from ._supported_input import (
    SupportedData,
    count_supported,
    label_array,
    read_supported,
    warn_as,
)

_FEW_SAMPLES = 2**12  # averaged one by one: that is quicker, and rounds as scikit-learn does
_PLAIN_LABEL = (int, str, float, np.integer, np.bool_, type(None))


PRECISION, RECALL, F1, JACCARD = map(get_measure, ("precision", "recall", "f1", "jaccard"))


def _f_measure(beta: float) -> Measure:
    require(isinstance(beta, int | float | np.integer) and beta >= 0)
    if beta in (0, 1, math.inf):
        return {0: PRECISION, 1: F1, math.inf: RECALL}[beta]
    require(1e-100 < beta < 1e100)
    return _with_square(float(beta) ** 2)


@functools.lru_cache
def _with_square(square: float) -> Measure:
    def f_beta(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
        return (1 + square) * tp / (square * (tp + fn) + (tp + fp))

    # Every F-measure is undefined where F1 is, and has its warning.
    return replace(F1, fn=Formula(f_beta, vectorized=True))


class Averaged:
    """The cells that one value of ``average`` applies a formula to."""

    __slots__ = ("average", "cells", "data", "sample_weights", "table", "zero_division")

    def __init__(
        self,
        data: SupportedData,
        table: CountTable,
        average: str | None,
        zero_division: str | float,
    ) -> None:
        self.data, self.table = data, table
        self.average, self.zero_division = average, zero_division
        self.cells: Cells = table.cells
        self.sample_weights: Floats | None = None
        if average == "micro":
            self.cells = table.cells.sum(axis=1, keepdims=True)
        elif average == "samples":
            require(not isinstance(data, SingleLabel))
            self.cells, self.sample_weights = _sample_cells(data, table)
        elif average == "binary":
            try:
                self.cells = table.positive_cells()
            except ValueError as error:
                raise HandOver from error

    def value(self, measure: Measure) -> Any:
        """Return the average as a float, or an array of the labels' values."""
        given = 0.0 if self.zero_division == "warn" else float(self.zero_division)
        rule: Undefined = "exclude" if math.isnan(given) else given
        value = aggregate(self.cells, measure, self.average, rule, self.sample_weights).value
        return value if self.average is None else float(value)

    def support(self, sample_weight: object) -> Array:
        dtype = cell_type(self.data, self.table, sample_weight)
        return (self.cells[0] + self.cells[2]).astype(dtype)

    def warn(self, *measures: Measure) -> None:
        """Warn as scikit-learn does of each measure that is undefined for some label or sample."""
        if self.zero_division != "warn":
            return
        by_sample, weights = self.average == "samples", self.data.samples.weights
        # scikit-learn weights a sample's cells, so they are all 0 if its weight is 0.
        has_empty_sample = by_sample and weights is not None and not weights.all()
        n_averaged = self.cells.shape[1]
        if not has_empty_sample and np.count_nonzero(self.cells[0]) == n_averaged:
            return
        several = (self.data.samples.count if by_sample else n_averaged) > 1
        for measure in measures:
            if has_empty_sample or np.isnan(measure.fn.on_cells(self.cells)).any():
                _warn_undefined(f"{measure.name}_score", self.average, 2 if several else 1)


def _warn_undefined(name: str, average: str | None, n_values: int) -> None:
    """Warn that the function's value is undefined. The text differs for one value and several."""
    if average == "binary":
        warn_as(name, (0,), (0,))
    elif average == "samples":
        empty = ((0, 0),) * n_values
        warn_as(name, empty, empty, average=average)
    else:
        warn_as(name, ((0, 0),), ((0, 0),), average=average, labels=range(n_values))


def _read_averaged(
    y_true: object,
    y_pred: object,
    labels: object,
    pos_label: object,
    average: str | None,
    sample_weight: object,
    zero_division: str | float,
) -> Averaged:
    """Check the arguments that these functions share, and count. HandOver is not raised later."""
    require_choice(average, OPERATORS)
    require_zero_division(zero_division)
    require(isinstance(pos_label, _PLAIN_LABEL))
    if average == "binary":
        require(pos_label is not None)
        if labels is not None:
            label_array(labels)  # it is checked, and then ignored
        data = read_supported(y_true, y_pred, sample_weight, None, pos_label)
    else:
        data = read_supported(y_true, y_pred, sample_weight, labels)
    averaged = Averaged(data, count_supported(data), average, zero_division)
    if average != "binary" and pos_label not in (None, 1):  # warn that it is ignored
        THEIRS["recall_score"]([[1, 1]], [[1, 1]], average=average, pos_label=pos_label)
    return averaged


def require_zero_division(given: object) -> None:
    if isinstance(given, str):
        require(given == "warn")
    else:
        require(isinstance(given, int | float) and (given in (0, 1) or given != given))


def cell_type(data: SupportedData, table: CountTable, sample_weight: object) -> DTypeLike:
    """Return the type of scikit-learn's cells, which shows in the text of a report."""
    if isinstance(data, SingleLabel):
        is_whole = sample_weight is None and (table.cells[0].any() or (data.y == data.p).any())
        return np.intp if is_whole else np.float64
    if sample_weight is None:
        return np.intp
    if table.cells[:3].any() or every_sample(data)[:3].any():
        return np.float64
    return np.result_type(np.asarray(sample_weight)[:0].sum().dtype, np.intp)


def every_sample(data: SupportedData) -> Cells:
    """Return the cells of each sample of multilabel data."""
    return np.concatenate([cells for cells, _ in cells_by_sample(data)], axis=1, dtype=np.float64)


def _sample_cells(data: SupportedData, table: CountTable) -> tuple[Cells, Floats]:
    if data.samples.count > _FEW_SAMPLES:
        return count_samples(data, table)
    weights = data.samples.weights
    return every_sample(data), np.ones(data.samples.count) if weights is None else weights


def _averaged_score(measure: Measure) -> AveragedScore:
    """Make ``precision_score`` or the like."""
    name = f"{measure.name}_score"

    def function(
        y_true: Any,
        y_pred: Any,
        *,
        labels: Any = None,
        pos_label: Any = 1,
        average: str | None = "binary",
        sample_weight: Any = None,
        zero_division: str | float = "warn",
    ) -> Any:
        if measure is JACCARD:  # it alone refuses NaN, and gives a NumPy float in some releases
            require(not (isinstance(zero_division, float) and math.isnan(zero_division)))
        averaged = _read_averaged(
            y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
        )
        averaged.warn(measure)
        value = averaged.value(measure)
        return float_type(name)(value) if measure is JACCARD and average is not None else value

    function.__name__ = function.__qualname__ = name
    function.__doc__ = describe_score(measure, name, with_example=True)
    return drop_in(function)


precision_score = _averaged_score(PRECISION)
recall_score = _averaged_score(RECALL)
f1_score = _averaged_score(F1)
jaccard_score = _averaged_score(JACCARD)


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
    measure = _f_measure(beta)
    averaged = _read_averaged(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    if 0 < beta < math.inf:
        averaged.warn(measure)
    return averaged.value(measure)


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
    measure = _f_measure(beta)
    require(isinstance(warn_for, list | tuple | set))
    is_unset = isinstance(average, str) and average == "warn" and _warns_of_default_average()
    average = None if is_unset else average
    averaged = _read_averaged(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    if is_unset:
        warn_as("precision_recall_fscore_support", (0, 1), (0, 1))
    warned = {"precision": PRECISION, "recall": RECALL}
    if 0 < beta < math.inf:
        warned["f-score"] = measure
    averaged.warn(*(warned[word] for word in warned if word in warn_for))
    support = averaged.support(sample_weight) if average is None else None
    return averaged.value(PRECISION), averaged.value(RECALL), averaged.value(measure), support


@functools.cache
def _warns_of_default_average() -> bool:
    """Tell whether this release, like 1.10, warns that the default of None is to change."""
    parameters = inspect.signature(THEIRS["precision_recall_fscore_support"]).parameters
    return bool(parameters["average"].default == "warn")
