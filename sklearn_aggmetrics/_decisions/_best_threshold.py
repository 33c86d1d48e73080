"""``best_threshold``: the exact best cut of scores, for any measure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._counting import warn_of_mistakes
from .._measures import MeasureLike, resolve, rule_for_choosing
from .._measures._averaging import Undefined, operator_for
from .._measures._unequal_costs import warn_if_costs_cancel
from .._progress import check_verbose
from .._typing import Task
from ..exceptions import MeasureWarning, listing, warn
from ._threshold_curve import Objective
from ._threshold_input import ThresholdInput
from ._threshold_search import Optimum, search


@dataclass(frozen=True, eq=False)
class BestThreshold:
    """What :func:`best_threshold` finds.

    Attributes
    ----------
    threshold : float, or a Series indexed by label
        A score at or above it is positive. Pass it as ``threshold`` to :func:`score`.
    score : float
        The measure's value there, on the data that the cut was chosen on. It is not negated
        where lower is better.
    pos_label : label, or None for multilabel data
        The class whose score the threshold applies to.
    """

    threshold: Any
    score: float
    pos_label: Any = None


def best_threshold(
    y_true: Any,
    y_score: Any,
    measure: MeasureLike,
    operator: str = "binary",
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    labels: Any = None,
    mask: Any = None,
    undefined: Undefined = "warn",
    verbose: int = 0,
    task: Task | None = None,
) -> BestThreshold:
    """Find the cut of the scores at which a measure is best, among all cuts.

    Two-class data has one cut. Multilabel data has one for each label under "macro" and
    "weighted", and under "micro" if the measure is decomposable; otherwise the labels share one.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,) or (n_rows, n_labels)
        Two classes, or a 0/1 matrix (dense or sparse) for multilabel data.
    y_score : array-like of shape (n_rows,), (n_rows, 2) or (n_rows, n_labels)
        Scores on any scale, higher for the positive class: what ``predict_proba`` or
        ``decision_function`` returns.
    measure : str, Measure or callable
        It is minimised if lower is better.
    operator : {"binary", "micro", "macro", "weighted", "samples"}, default="binary"
    pos_label : label, default=None
    sample_weight : array-like of shape (n_rows,), default=None
    labels : array-like, default=None
    mask : array-like of bool, default=None
    undefined : str or float, default="warn"
        All as for :func:`score`, except that by default a measure with no fallback is smoothed,
        as in a scorer. A threshold with no value loses to every threshold that has one.
    verbose : int, default=0
        If not 0, print progress.
    task : {"binary", "multilabel"}, default=None
        Told from the data by default. Pass "binary" for one-hot truth of two classes.

    Returns
    -------
    result : BestThreshold
        With the attributes ``threshold``, ``score`` and ``pos_label``.

    Warns
    -----
    MeasureWarning
        If no cut beats a constant model.

    See Also
    --------
    PerLabelThresholdClassifierCV : Tunes the cuts of a classifier on out-of-fold scores.
    ThresholdDisplay : Draws the measure against the cut.

    Notes
    -----
    A cut lies midway between the two scores that it separates. Of equally good cuts, the one
    with the fewest errors is taken. The score is optimistic: judge the cut on other rows.

    Examples
    --------
    >>> from sklearn_aggmetrics import best_threshold
    >>> best_threshold([0, 0, 1, 0, 1], [0.0, 0.125, 0.25, 0.5, 0.75], "f1")
    BestThreshold(threshold=0.1875, score=0.8, pos_label=1)
    """
    objective = read_objective(measure, operator, undefined)
    check_verbose(verbose)
    keywords = {
        "task": task,
        "labels": labels,
        "pos_label": pos_label,
        "sample_weight": sample_weight,
        "mask": mask,
    }
    data = ThresholdInput.read(y_true, y_score, **keywords)
    result = tune(data, objective, verbose)
    warn_of_mistakes(data.outline, y_true, y_score, {**keywords, "threshold": 1}, predicted=False)
    return result


def read_objective(
    measure: MeasureLike, operator: str, undefined: Undefined, default: str = "binary"
) -> Objective:
    found = resolve(measure)
    name = operator_for(found, operator, default)
    if name is None:
        raise ValueError(
            "A cut is chosen by one number, so operator=None does not apply. Choose 'binary', "
            "'micro', 'macro', 'weighted' or 'samples'; 'macro' finds each label's own best cut."
        )
    return Objective(found, name, rule_for_choosing(found, undefined))


def find_thresholds(data: ThresholdInput, objective: Objective, verbose: int) -> Any:
    """Return the best cut, or an array of them, warning if a constant model does as well."""
    if objective.operator == "binary":
        data.outline.positive_cells()  # refuses data that has no one positive class
    warn_if_costs_cancel(data.outline, objective.measure, objective.operator)
    optimum = search(data, objective._replace(weights=data.outline.weights), verbose)
    if optimum.constant.any():
        warn(_describe_constant(data, objective, optimum), MeasureWarning)
    return optimum.threshold


def tune(data: ThresholdInput, objective: Objective, verbose: int = 0) -> BestThreshold:
    threshold = find_thresholds(data, objective, verbose)
    score = objective.at(data, threshold)
    if np.ndim(threshold):
        threshold = pd.Series(threshold, index=data.outline.schema.index, name="threshold")
    return BestThreshold(threshold, score, data.classes and data.classes[1])


def _describe_constant(data: ThresholdInput, objective: Objective, optimum: Optimum) -> str:
    ways = []
    for side, flags in zip(("positive", "negative"), optimum.constant.T, strict=True):
        if np.ndim(flags) and flags.any():
            labels = data.outline.labels[flags]
            ways.append(f"always {side} for the label{'s' * (len(labels) > 1)} {listing(labels)}")
        elif flags.any():
            ways.append(f"always {side}")
    return (
        f"No cut gives a better {objective.measure.name} than a constant model does "
        f"({'; '.join(ways)}). Either the measure counts only one kind of error, as recall "
        "does, or the scores tell too little. Choose a measure that a constant can't satisfy, "
        "such as 'mcc', and check that positives have the higher scores."
    )
