"""Why micro and macro differ."""

from dataclasses import dataclass

import numpy as np

from .._counting import CountTable
from .._evaluation._base import Evaluation, table_of
from .._measures import Measure, MeasureLike, resolve
from .._measures._averaging import Undefined, aggregate


@dataclass(frozen=True)
class MicroMacroGap:
    """A measure's micro and macro values, as :func:`micro_macro_gap` returns them.

    Attributes
    ----------
    measure : str
    micro, macro : float
    gap : float
        ``micro - macro``.
    predicted_gap : float or None
        The gap as the per-label values and their denominators give it. None unless the
        measure is decomposable.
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
    the labels in the macro mean. So micro is the higher where the large labels score higher.

    Parameters
    ----------
    im : IndicatorMatrix or Counts
    measure : str, Measure or callable
    undefined : str or float, default="warn"
        As in :func:`score`.

    Returns
    -------
    gap : MicroMacroGap

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix, micro_macro_gap
    >>> gap = micro_macro_gap(IndicatorMatrix([0] * 6 + [1] * 2, [0] * 7 + [1]), "recall")
    >>> gap.micro, gap.macro, gap.gap, gap.predicted_gap
    (0.875, 0.75, 0.125, 0.125)
    """
    table, measure = table_of(im), resolve(measure)
    both = [(measure, "micro"), (measure, "macro")]
    micro, macro = im.report(both, undefined=undefined).iloc[0].tolist()
    predicted = predicted_gap(table, measure, undefined) if measure.decomposable else None
    return MicroMacroGap(measure.name, micro, macro, micro - macro, predicted)


def predicted_gap(table: CountTable, measure: Measure, undefined: Undefined) -> float:
    """Return micro - macro from the per-label values of a decomposable measure."""
    values, missing = aggregate(table.cells, measure, None, undefined)
    sizes, counted = measure.denominator(list(table.cells)), ~np.isnan(values)
    if not counted.any() or not sizes.sum() or (undefined == "propagate" and missing.any()):
        return np.nan
    # A label with no denominator, as under tp / fp, can still add to the pooled numerator.
    unweighed = measure.numerator(list(table.cells))[sizes == 0].sum()
    deviations = values[counted] - values[counted].mean()
    return float((sizes[counted] @ deviations + unweighed) / sizes.sum())
