"""``threshold_table``: any measures at every threshold, or at enough of them to draw."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._checks._input import probable_mistake
from .._counting._by_threshold import Sweep, join
from .._findings import warn_of
from .._input import Options
from .._input._read import for_one_threshold
from .._measures import Objective
from .._measures._averaging import Undefined, check_undefined, operator_for
from .._measures._extended_catalog import at_threshold, follows_threshold
from .._measures._parser import read_items, read_one_number_operator
from .._typing import Array, Floats
from ._threshold_curve import fill_each, shared_values, takes_pooled_cells
from ._threshold_input import ThresholdInput

_POINTS = 500  # this many are spread by rank, and as many again by value
# Beyond this, the labels' own curves would take far more memory than sparse scores do.
_MOST_SPARSE_CURVES = 5000


def threshold_table(
    y_true: Any,
    y_score: Any,
    measures: Any = None,
    operator: str = "binary",
    *,
    undefined: Undefined = "fallback",
    **data: Any,
) -> pd.DataFrame:
    """Compute measures at every threshold, from one sort of the scores.

    Each value is what :func:`score` gives at that threshold.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        Two classes, or a 0/1 matrix (dense or sparse) for multilabel data, whose labels then
        share each threshold.
    y_score : array-like of shape (n_samples,), (n_samples, 2) or (n_samples, n_labels)
        Scores on any scale, higher for the positive class.
    measures : measure or list of measures, default=None
        Names, :class:`Measure` objects or formulas. One may have its own operator, as in
        ``"f1_macro"`` or ``("f1", "macro")``. By default, those of :func:`list_measures`.
    operator : {"binary", "micro", "macro", "weighted", "samples"}, default="binary"
        How the labels are averaged. Measures of the whole confusion matrix ignore it.
    undefined : str or float, default="fallback"
        The rule for undefined values; see :func:`score`. Many measures are undefined at the
        lowest threshold, so there is no warning. Pass "propagate" to get NaN there.
    **data
        ``task``, ``labels``, ``pos_label``, ``sample_weight``, ``sample_count``, ``mask``,
        ``prevalence``, ``ignore_index``, ``elementwise`` and ``class_axis``, which
        :class:`IndicatorMatrix` describes.

    Returns
    -------
    table : DataFrame
        A column for each measure. The index, "threshold", holds the distinct scores in rising
        order, and a score at or above the threshold is positive. Scores that are masked or have
        weight 0 are left out, as are sparse scores that are not above 0.

    See Also
    --------
    best_threshold : Finds the best threshold, optionally under constraints.

    Examples
    --------
    >>> from sklearn_aggmetrics import threshold_table
    >>> threshold_table([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.8], ["precision", "recall"]).round(2)
               precision  recall
    threshold
    0.1             0.50     1.0
    0.3             0.67     1.0
    0.6             0.50     0.5
    0.8             1.00     0.5
    """
    check_undefined(undefined)
    objectives = _read_columns(measures, read_one_number_operator(operator), undefined)
    options = Options.read(data)
    scores = ThresholdInput.read(y_true, y_score, for_one_threshold(y_true, options))
    objectives = {name: own.for_table(scores.outline) for name, own in objectives.items()}
    scores.refuse_multiclass()
    if any(objective.operator == "binary" for objective in objectives.values()):
        scores.outline.positive_cells()  # refuses data that has no one positive class
    counted = scores.shared_sweep()
    n_scores = len(counted.above) - bool(np.isnan(counted.above[-1]))
    values = np.empty((len(objectives), n_scores))
    pooled = []
    for objective, column in zip(objectives.values(), values, strict=True):
        if follows_threshold(objective.measure):
            column[:] = _decision_curve(scores, counted, objective, n_scores)
        elif takes_pooled_cells(scores, objective):
            pooled.append((objective, column))
        else:
            column[:] = shared_values(scores, counted, objective)[:n_scores]
    fill_each(pooled, counted.cells[:, :n_scores])
    warn_of([probable_mistake(scores.outline, y_true, y_score, options, predicted=False)])
    index = pd.Index(counted.above[:n_scores].astype(np.float64), name="threshold")
    return pd.DataFrame(values.T, index, list(objectives), copy=False)


def _decision_curve(
    scores: ThresholdInput, counted: Sweep, objective: Objective, n_scores: int
) -> Floats:
    """Return the net benefit at each threshold. It is linear in the odds of that threshold."""
    risks = counted.above[:n_scores].astype(np.float64)
    if risks.min() < 0 or risks.max() > 1:
        at_threshold(objective.measure, np.nan)  # refuses scores that are no risks
    measures = (at_threshold(objective.measure, risk) for risk in (0.0, 0.5))
    benefit, at_even_odds = (
        shared_values(scores, counted, objective._replace(measure=measure))[:n_scores]
        for measure in measures
    )
    alarms = benefit - at_even_odds
    with np.errstate(divide="ignore", invalid="ignore"):
        harm = np.where(alarms > 0, alarms * risks / (1 - risks), 0.0)
    return np.asarray(benefit - harm)


def _read_columns(measures: Any, operator: str, undefined: Undefined) -> dict[str, Objective]:
    columns = {}
    for name, measure, own in read_items(measures):
        key = name if own in (None, "overall") else f"{name}_{own}"
        columns[key] = Objective(measure, str(operator_for(measure, own or operator)), undefined)
    return columns


def profile(
    data: ThresholdInput, objective: Objective, best: ArrayLike
) -> tuple[Floats, Floats, pd.DataFrame | None]:
    """Return rising thresholds, the measure when all labels share each, and each label's values."""
    data.refuse_multiclass()
    objective = objective._replace(weights=data.outline.weights)
    has_curves = data.classes is None and objective.operator in ("macro", "weighted")
    if not has_curves or (data.scores.is_sparse and data.n_columns > _MOST_SPARSE_CURVES):
        counted = data.shared_sweep()
        # Thousands of best thresholds would add nothing to the curve but points.
        grid = _grid(counted, best if np.size(best) <= _MOST_SPARSE_CURVES else [])
        return grid, shared_values(data, counted, objective)[_locate(counted.above, grid)], None
    counted = join(list(data.label_sweeps()))
    grid, firsts = _grid(counted, best), counted.labels.firsts
    at = [_locate(above, grid) for above in np.split(counted.above, firsts[1:])]
    cells = counted.cells[:, np.column_stack(at) + firsts].astype(np.float64)
    each = objective.on(cells, None)
    table = pd.DataFrame(each, pd.Index(grid, name="threshold"), data.outline.schema.index)
    return grid, objective.on(cells, objective.operator), table


def _grid(counted: Sweep, best: ArrayLike) -> Floats:
    """Choose among the scores, where the curve steps, and add the highest and best thresholds."""
    scores = np.unique(counted.above).astype(np.float64)
    scores = scores[np.isfinite(scores)]
    if len(scores) > 2 * _POINTS:
        by_rank = np.linspace(0, len(scores) - 1, _POINTS).astype(np.intp)
        by_value = scores.searchsorted(np.linspace(scores[0], scores[-1], _POINTS))
        scores = scores[np.append(by_rank, by_value)]
    highest = counted.thresholds(counted.labels.lasts).max()
    return np.unique(np.concatenate([scores, [highest], np.ravel(best)]))


def _locate(above: Array, grid: Floats) -> Array:
    # NaN sorts last, so a threshold above every score finds the end of the sweep.
    return above.astype(np.float64).searchsorted(grid)
