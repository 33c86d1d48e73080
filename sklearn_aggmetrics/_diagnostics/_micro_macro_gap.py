"""Why micro and macro differ."""

from dataclasses import dataclass

import numpy as np

from .._checks._values import checked_value
from .._counting import CountTable
from .._evaluation._base import Evaluation, table_of
from .._findings import warn_of
from .._measures import Measure, MeasureLike, Objective
from .._measures._averaging import Undefined, aggregate
from .._measures._parser import read_measure


@dataclass(frozen=True)
class MicroMacroGap:
    """A measure's micro and macro values, as :func:`micro_macro_gap` returns them.

    Attributes
    ----------
    measure : str
        The measure's name.
    micro, macro : float
        Its value under each operator.
    gap : float
        ``micro - macro``.
    predicted_gap : float or None
        The gap, computed from the per-label values and their denominators. It is None unless the
        measure is decomposable, that is, a ratio of two weighted sums of tp, fp, fn and tn.
    """

    measure: str
    micro: float
    macro: float
    gap: float
    predicted_gap: float | None


def micro_macro_gap(
    im: Evaluation, measure: MeasureLike, *, undefined: Undefined = "warn"
) -> MicroMacroGap:
    """Return the gap between a measure's micro and macro values, and what explains it.

    For a decomposable measure the gap is cov(denominator, value) / mean(denominator), over
    the labels in the macro average. So micro exceeds macro when the labels with large
    denominators score higher than the others.

    Parameters
    ----------
    im : IndicatorMatrix or Counts
        The counted predictions of a model.
    measure : str, Measure or callable
        The measure to compute for each label, one-vs-rest.
    undefined : str or float, default="warn"
        What to do where the measure is undefined. "warn" uses its fallback value and warns,
        "exclude" leaves the label out, and a number is used as the value. :func:`score` lists
        the other rules.

    Returns
    -------
    gap : MicroMacroGap
        With the attributes ``micro``, ``macro``, ``gap`` and ``predicted_gap``.

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix, micro_macro_gap
    >>> gap = micro_macro_gap(IndicatorMatrix([0] * 6 + [1] * 2, [0] * 7 + [1]), "recall")
    >>> gap.micro, gap.macro, gap.gap, gap.predicted_gap
    (0.875, 0.75, 0.125, 0.125)
    """
    table = table_of(im)
    measure, _ = read_measure(measure, "auto")
    objective = Objective.read(measure, "micro", undefined).for_table(table)
    micro, of_micro = checked_value(table, objective)
    macro, of_macro = checked_value(table, objective._replace(operator="macro"))
    warn_of([*of_micro, *of_macro])
    measure = objective.measure
    predicted = predicted_gap(table, measure, undefined) if measure.decomposable else None
    return MicroMacroGap(measure.name, micro, macro, micro - macro, predicted)


def predicted_gap(table: CountTable, measure: Measure, undefined: Undefined) -> float:
    """Return micro - macro from the per-label values of a decomposable measure."""
    values, missing = aggregate(table.cells, measure, None, undefined)
    sizes, counted = measure.denominator(table.cells), ~np.isnan(values)
    if not counted.any() or not sizes.sum() or (undefined == "propagate" and missing.any()):
        return np.nan
    # A label with no denominator, as under tp / fp, can still add to the pooled numerator.
    unweighted = measure.numerator(table.cells)[sizes == 0].sum()
    deviations = values[counted] - values[counted].mean()
    return float((sizes[counted] @ deviations + unweighted) / sizes.sum())
