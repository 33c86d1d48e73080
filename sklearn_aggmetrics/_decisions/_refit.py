"""Whether thresholds that were chosen out of fold carry over to the model fitted on all samples.

The scores of some models move with the training set: they spread out under strong regularisation,
and those of a small tree jump. A threshold from the folds then selects other samples.
"""

import numpy as np

from .._counting import CountTable
from .._measures._averaging import score_table
from ..exceptions import MeasureWarning, warn
from ._threshold_curve import Objective

_FEW_ERRORS = 10
_NOTABLE_GROWTH = 0.2  # of one kind of error
_NOTABLE_LOSS = 0.1  # of the score


def warn_if_refit_differs(
    out_of_fold: CountTable, refitted: CountTable, objective: Objective
) -> None:
    """Compare the counts of the same samples, at the same thresholds."""
    if out_of_fold.cells.shape != refitted.cells.shape:
        return
    # Having seen the samples can only lessen the errors, so more of one kind show a shift.
    before, after = out_of_fold.cells[1:3], refitted.cells[1:3]
    least = np.maximum(_NOTABLE_GROWTH * before, _FEW_ERRORS * out_of_fold.weights.typical)
    if not (after - before >= least).any():
        return
    measure, operator, undefined, _, constraints = objective
    promised, reached = (
        float(score_table(table, measure, operator, undefined).value)
        for table in (out_of_fold, refitted)
    )
    if not constraints.met(refitted, operator):
        found = f"{constraints.describe_values(refitted, operator)} on them, which breaks a limit"
    elif measure.sign * (promised - reached) > _NOTABLE_LOSS * abs(promised):
        found = f"{measure.name} {reached:.4g} on them, against {promised:.4g} out of fold"
    else:
        return
    warn(
        f"Fitted on all the samples, the model has {found}. Its scores move with the training "
        "set, as under strong regularisation or in a small tree, so the folds' thresholds don't "
        "suit it. Wrap it in CalibratedClassifierCV, or tune a FrozenEstimator on other samples.",
        MeasureWarning,
    )
