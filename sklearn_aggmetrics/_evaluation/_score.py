"""``score`` and ``mean_cost``: predictions to a number, in one pass."""

import math
from typing import Any

from .._checks._input import probable_mistake
from .._checks._values import checked_value
from .._counting import count_input
from .._findings import warn_of
from .._input import Options
from .._input._cost_matrix import read_cost_matrix
from .._measures import Measure, MeasureLike, Objective, rule_for_choosing
from .._measures._averaging import Undefined
from .._measures._objective import read_for
from ._indicator_matrix import read_matrix


def score(
    y_true: Any,
    y_pred: Any,
    measure: MeasureLike,
    operator: str | None = "binary",
    *,
    undefined: Undefined = "warn",
    sample_weight: Any = None,
    **data: Any,
) -> Any:
    """Score predictions by any measure under any operator.

    Parameters
    ----------
    y_true, y_pred : array-like
        The truth, and the predicted labels or scores, as for :class:`IndicatorMatrix`. Dask
        arrays, Series and DataFrames are counted on the active scheduler, and never gathered.
    measure : str, Measure or callable
        The measure's name, the measure, or a formula of tp, fp, fn and tn. It may come with its
        operator, as in "f1_macro" or ``(formula, "macro")``.
    operator : {"binary", "auto", "micro", "macro", "weighted", "samples"} or None, default="binary"
        - "binary": the formula on ``pos_label`` alone, for two true classes only. Any other
          answer than these two is an error.
        - "auto": "binary" for two classes with a known positive one, and otherwise "macro".
        - "micro": the formula on the cells pooled over all labels.
        - "macro": the mean of the per-label values.
        - "weighted": their mean weighted by support, tp + fn.
        - "samples", or "exemplar": the mean of the per-sample values.
        - None: the per-label values.
    undefined : str or float, default="warn"
        What to do where the formula divides by zero, leaves a domain or is not finite.

        - "warn": use the measure's fallback, or leave the value out if it has none; and warn.
        - "fallback": the same, with no warning.
        - "smooth": use the limit, or the value with half a sample added to each count, or the
          worst value for a broken constraint. Use this rule to choose between models.
        - "smooth_warn": the default of scorers. Use the fallback, or else smooth; and warn.
        - "exclude": average over the defined values.
        - "propagate": return NaN.
        - a number: use it.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight for each sample.
    **data
        How to read the data. :class:`IndicatorMatrix` has the details.

        - ``task``: "binary", "multiclass", "multilabel" or "ordinal"; inferred by default.
        - ``labels``: the labels to score, in order. It also names the columns of scores.
        - ``pos_label``: the positive one of two classes; 1 by default.
        - ``sample_count``: how many identical samples each row stands for.
        - ``mask``: true where a sample or an entry is observed.
        - ``ignore_index``: a label of ``y_true``, or a list of them, that marks padding.
        - ``elementwise``: whether each entry, such as a pixel or a token, is one prediction.
        - ``class_axis``: with ``elementwise``, the axis of ``y_pred`` that holds class scores.
        - ``threshold``: the least score that is positive; one number, or one for each label.
        - ``top_k``: predict each sample's k highest scores.
        - ``prevalence``: reweight to this share of positives, or to a dict of class shares.
        - ``sample_data``: a DataFrame or a dict with the :doc:`columns </money>` of the formula.
        - ``tnorm``: take both sides as soft labels, and count them through this t-norm.

    Returns
    -------
    value : float, or a Series indexed by label if ``operator`` is None

    Examples
    --------
    >>> from sklearn_aggmetrics import score
    >>> score([0, 0, 0, 0, 1, 1], [0, 1, 1, 1, 1, 1], "gmean", "macro")
    0.5
    >>> tags, predicted = [[0, 1, -100], [2, 1, 0]], [[0, 0, 1], [2, 1, 0]]
    >>> score(tags, predicted, "recall", "micro", elementwise=True, ignore_index=-100)
    0.8
    """
    if sample_weight is not None:  # scikit-learn sends weights only to a parameter of this name
        data["sample_weight"] = sample_weight
    objective = Objective.read(measure, operator, undefined)
    return score_input(y_true, y_pred, objective, Options.read(data))


def score_input(
    y_true: Any, y_pred: Any, objective: Objective, options: Options, *, is_fold: bool = False
) -> Any:
    """Take the input of a public function to a number, in one pass and with no copy of it.

    A model is chosen by the value of a fold, which is the worst if it breaks a constraint.
    """
    y_true, y_pred, options = read_for(objective.measures, y_true, y_pred, options)
    table = count_input(y_true, y_pred, options, objective.parts)
    objective = objective.for_table(table)
    value, findings = checked_value(table, objective, is_choice=is_fold)
    mistake = probable_mistake(table, y_true, y_pred, options, is_part=is_fold)
    if objective.constraints and objective.shortfall(table):
        value, findings = -objective.sign * math.inf, []
    if mistake or any(findings):
        warn_of([mistake, *findings], is_part=is_fold)
    return value


def _score_fold(
    y_true: Any,
    y_pred: Any,
    measure: Measure,
    operator: str | None,
    undefined: Undefined,
    data: dict[str, Any],
) -> Any:
    rule = rule_for_choosing(measure, undefined) if measure.sign else undefined
    objective = Objective.read(measure, operator, rule)
    return score_input(y_true, y_pred, objective, Options.read(data), is_fold=True)


Measure._score = _score_fold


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
    matrix, mistake = read_matrix(y_true, y_pred, options)
    warn_of([mistake])
    return matrix.cost(cost_matrix)
