"""``confidence_interval``: how far a score may be from its value on the whole population."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._evaluation._counts import Counts
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._evaluation._resampleable import resampleable
from .._measures import MeasureLike, Objective
from .._measures._averaging import Undefined, averaged_cells, is_smoothed
from .._measures._smoothing import pole_sides
from .._typing import Bools, Floats
from ._added_sample import added_sample_limits
from ._bootstrap import HUGE, Model, Resampled, bootstrap, check_settings, restore_infinite
from ._limits import score_limits
from ._reliability import Reliability, extreme_scores
from ._resample import find_population, read_random_state


@dataclass(frozen=True)
class ConfidenceInterval:
    """A score with its interval, as :func:`confidence_interval` returns it.

    Attributes
    ----------
    estimate : float, or a Series indexed by label
        The score of the data as it is.
    low, high : float, or a Series indexed by label
        The ends of the interval.
    confidence_level : float
        The level that was asked for, such as 0.95.
    """

    estimate: Any
    low: Any
    high: Any
    confidence_level: float

    def __repr__(self) -> str:
        level = f"{100 * self.confidence_level:g}%"
        if isinstance(self.estimate, pd.Series):
            table = pd.DataFrame({"estimate": self.estimate, "low": self.low, "high": self.high})
            return f"<ConfidenceInterval: {level}, for each label>\n{table!r}"
        estimate, low, high = (
            f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
            for value in (self.estimate, self.low, self.high)
        )
        return f"<ConfidenceInterval: {estimate}, {level} from {low} to {high}>"


def confidence_interval(
    im: IndicatorMatrix | Counts,
    measure: MeasureLike,
    operator: str | None = "binary",
    *,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    groups: Any = None,
    undefined: Undefined = "warn",
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    verbose: int = 0,
) -> ConfidenceInterval:
    """Put a bootstrap interval around a score.

    Samples are drawn with replacement, each with its weight and its mask. Of elementwise data,
    whole images or sentences are drawn. The interval tells how the score would vary with other
    test data, not with other training data.

    Parameters
    ----------
    im : IndicatorMatrix or Counts
        The predictions. Counts must be of independent, unweighted, single-label samples. Whole
        numbers given to ``Counts.from_cells`` or ``Counts.from_confusion_matrix`` count as such.
    measure : str, Measure or callable
        The measure's name, the measure, or a formula of tp, fp, fn and tn.
    operator : {"binary", "micro", "macro", "weighted", "samples"} or None, default="binary"
        As in :func:`score`. None gives each label an interval of its own.
    confidence_level : float, default=0.95
        The share of test sets whose interval should hold the true score.
    n_resamples : int, default=2000
        The number of bootstrap resamples.
    groups : array-like of shape (n_samples,), default=None
        Samples with the same value, such as those of one patient, are drawn together.
        It has a value for every sample that ``im`` was given, masked or not.
    undefined : str or float, default="warn"
        As in :func:`score`, for the estimate and in every resample. A class that a resample
        misses stays a label, and its value follows this rule.
    random_state : int, Generator or RandomState, default=None
        Pass an int for the same interval every time, whatever the order of the samples.
    verbose : int, default=0
        If not 0, print progress.

    Returns
    -------
    interval : ConfidenceInterval
        With ``estimate``, ``low`` and ``high``.

    Warns
    -----
    MeasureWarning
        If the interval can't be trusted: there are few samples or groups, the score is nearly
        perfect, or it depends on rare labels.

    See Also
    --------
    compare : Test the difference between models.

    Examples
    --------
    >>> import sklearn_aggmetrics as agg
    >>> y_true = [1] * 100 + [0] * 300
    >>> y_pred = [1] * 80 + [0] * 290 + [1] * 30
    >>> im = agg.IndicatorMatrix(y_true, y_pred)
    >>> interval = agg.confidence_interval(im, "recall", random_state=0)
    >>> interval.estimate, round(interval.low, 1), round(interval.high, 1)
    (0.8, 0.7, 0.9)

    The four counts give the same interval:

    >>> counts = agg.Counts.from_cells(tp=80, fp=30, fn=20, tn=270)
    >>> agg.confidence_interval(counts, "recall", random_state=0) == interval
    True
    """
    matrix = resampleable(im, "the first argument", groups)
    objective = Objective.read(measure, operator, undefined).for_table(im._table())
    measure, operator = objective.measure, objective.operator
    check_settings(confidence_level, n_resamples, verbose)
    population = find_population([matrix._data], groups)
    estimate = im.compute(measure, operator, undefined=undefined)
    model = Model(matrix, population, [(measure, operator)], undefined)
    rng, alpha = read_random_state(random_state), 1 - float(confidence_level)
    [[result]] = bootstrap([model], [(measure, operator)], n_resamples, rng, verbose)
    reliability = Reliability(n_resamples, alpha, undefined)
    reliability.check_size(model)
    [low], [high] = score_interval(result, np.atleast_2d(estimate), alpha, rng, reliability)
    reliability.warn()

    if operator is None:
        lows, highs = (pd.Series(end, estimate.index, name=measure.name) for end in (low, high))
        return ConfidenceInterval(estimate, lows, highs, float(confidence_level))
    return ConfidenceInterval(estimate, float(low[0]), float(high[0]), float(confidence_level))


def score_interval(
    result: Resampled,
    estimates: Floats,
    alpha: float,
    rng: np.random.Generator,
    reliability: Reliability,
) -> Floats:
    """Return the low and the high ends of the intervals.

    They have the shape of the estimates: a row for each segment, with an entry for each label
    under operator None and otherwise one entry.
    """
    model, measure, operator = result.model, result.measure, result.operator
    estimates, values = estimates.clip(-HUGE, HUGE), result.by_segment
    size = np.reshape(model.population.effective_size, (-1, 1))
    is_missing = np.any if model.undefined == "propagate" else np.all
    is_known = ~np.isnan(estimates) & ~is_missing(np.isnan(values), axis=0)
    limits = np.where(is_known, score_limits(estimates, values, alpha, size), np.nan)
    wider = added_sample_limits(result, limits[0], limits[1], alpha, rng)
    if wider.has_step.any():
        stepped = score_limits(estimates, values, alpha, size, has_step=True)
        limits = np.where(wider.has_step, stepped, limits)
    # The shift against bias must not take an end beyond what the measure can be.
    known = np.concatenate([[estimates], values, extreme_scores(result, model.undefined)])
    low, high = limits.clip(np.fmin.reduce(known), np.fmax.reduce(known))
    limits = np.where(is_known, [np.fmin(low, wider.low), np.fmax(high, wider.high)], np.nan)
    is_open = is_known & is_at_pole(result)

    # One added sample can't stand for a whole group or image.
    draws_singly = model.population.noun == "samples" and model.table.dependence != "elementwise"
    reliability.check_spread(
        model,
        measure.name if operator is None else f"{measure.name} ({operator})",
        np.where(is_known & ~wider.has_step, values, np.nan),
        by_label=operator is None,
        is_widened=draws_singly,
    )
    name = f"{measure.name} ({operator or 'per label'})"
    reliability.check_labels(name, result, (limits[1] - limits[0]) / 4)
    return np.where(is_open, [[[-np.inf]], [[np.inf]]], restore_infinite(limits))


def is_at_pole(result: Resampled) -> Bools:
    """Tell for each end whether a smoothed value stands for an infinite one on that side.

    With no false positive in the data, the true odds ratio may be as large as one likes.
    """
    model, measure, operator = result.model, result.measure, result.operator
    if operator in ("samples", "overall") or not is_smoothed(measure, model.undefined):
        return np.zeros((2, *result.by_segment.shape[1:]), dtype=bool)
    cells = averaged_cells(model.observed, operator)[0]
    cells = cells.sum(axis=-1, keepdims=True) if operator == "micro" else cells
    missing = model.score(model.observed, measure, operator).undefined
    sides = np.zeros(missing.shape)
    if missing.any():
        sides[missing] = pole_sides(measure.fn, measure.sign, cells[:, missing])
    found = np.array([sides < 0, sides > 0])
    return found if operator is None else np.asarray(found.any(axis=-1, keepdims=True))
