"""Averages that reward a model for predicting a class that no sample has.

That class is a label for this model alone, and nearly every sample is a true negative of it.
"""

import functools

import numpy as np

from .._counting import CountTable
from ..exceptions import MeasureWarning, listing, warn
from ._averaging import Scorable

# The second cells have more true negatives than the first. The third are of an ordinary label.
_POOLED = np.array([[700, 300, 300, 1700], [700, 300, 300, 2700]]).T * 1.0
_NEVER_TRUE = np.array([[0, 1, 0, 999], [0, 1, 0, 1999], [240, 60, 60, 640]]).T * 1.0


@functools.lru_cache(maxsize=256)
def rewards_extra_classes(measure: Scorable, operator: str | None) -> bool:
    """Tell whether a class that is predicted, but never true, can improve the average."""
    if operator not in ("micro", "macro", "samples"):
        return False
    try:
        values = measure.fn.on_cells(_NEVER_TRUE if operator == "macro" else _POOLED)
    except Exception:  # such as a table that ends before these counts
        return False
    fewer, more, *ordinary = measure.sign * values
    return bool(more > fewer + 1e-9 * abs(fewer) or any(fewer > value for value in ordinary))


def warn_of_extra_classes(table: CountTable, measure: Scorable, operator: str | None) -> None:
    """Warn whoever chooses a model by such an average, and has not listed the labels."""
    if not table.has_every_class or not rewards_extra_classes(measure, operator):
        return
    if len(extra := table.labels[(table.cells[0] + table.cells[2] == 0) & (table.cells[1] > 0)]):
        warn(
            f"The model predicts {listing(extra)}, which none of these samples has. That adds a "
            f"label for this model alone, which can improve its {measure.name} under "
            f"operator={operator!r}. Use stratified folds, or list all the classes, as in "
            "make_scorer(measure, operator, labels=...).",
            MeasureWarning,
        )
