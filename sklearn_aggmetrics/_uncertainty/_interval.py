"""``confidence_interval``: how far a score may be from its value on the whole population."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._evaluation._as_matrices import resampleable
from .._evaluation._counts import Counts
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._findings import warn_of
from .._measures import MeasureLike, Objective
from .._measures._averaging import Undefined
from ._method import Question, Settings, estimate
from ._models import read_dataset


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
    """Put an interval around a score.

    The interval tells how the score would vary with other test data, not with other training
    data. It allows for errors that the data happens to lack. For a share of unweighted samples,
    such as recall or accuracy, it is the exact interval of Clopper and Pearson.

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
        The number of draws, at most 1,000,000. An exact interval needs none.
    groups : array-like of shape (n_samples,), default=None
        Samples with the same value, such as those of one patient, are drawn together.
        It has a value for every sample that ``im`` was given, masked or not. Under
        ``elementwise=True``, whole images or sentences are drawn without it.
    undefined : str or float, default="warn"
        As in :func:`score`, for the estimate and in every draw. At a pole, as of ``lr_plus``
        with no false positive, the interval has a finite and an infinite end.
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
        If the interval can't be trusted: there are fewer than 8 large groups, the score is a
        macro mean over classes that mostly have one sample or none, or ``n_resamples`` is too
        small for the level.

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
    settings = Settings.read(confidence_level, n_resamples, random_state, verbose)
    dataset, misordered = read_dataset([matrix], groups)
    value, findings = im._value(objective)
    answers = estimate([dataset], [Question(objective)], settings)
    warn_of([misordered, *findings, *answers.findings])

    [found] = answers.estimates
    ends = found.holding(np.asarray(value))[:, 0]
    if objective.operator is None:
        lows, highs = (pd.Series(end, value.index, name=value.name) for end in ends)
        return ConfidenceInterval(value, lows, highs, float(confidence_level))
    return ConfidenceInterval(value, ends.item(0), ends.item(1), float(confidence_level))
