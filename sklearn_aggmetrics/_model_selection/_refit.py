"""Whether thresholds that were chosen out of fold carry over to the model fitted on all samples.

The scores of some models move with the training set: they spread out under strong regularisation,
and those of a small tree jump. A threshold from the folds then selects other samples.
"""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._counting import CountTable
from .._findings import Finding, caution
from .._measures import Objective
from .._measures._averaging import score_table
from ._base import Plan
from ._fitting import FoldFitter
from ._out_of_fold import Judged

_FEW_ERRORS = 10
_NOTABLE_GROWTH = 0.2  # of one kind of error
_NOTABLE_LOSS = 0.1  # of the score


def refit_differs(
    plan: Plan, fitter: FoldFitter, best: int, winner: Judged, model: Any
) -> Finding | None:
    """Check the choice on what the refitted winner gives for the samples of the test sets."""
    objective, training, stored = (
        plan.objective,
        plan.training,
        plan.out_of_fold.for_objective(plan.objective),
    )
    if winner.matrix is None or isinstance(model, FrozenEstimator) or stored.actions:
        return None
    if not (objective.constraints if stored.tuned is None else stored.tuned.all()):
        return None
    held_out = np.concatenate([test for _, test in training.splits])
    again = stored.only(best)
    again.outputs[best] = fitter.output(model, training.X)[1][held_out]
    matrix = again.matrix(best, objective, winner.tuned and winner.tuned.decision)
    return _compare(
        winner.matrix._table(objective.parts), matrix._table(objective.parts), objective
    )


def _compare(out_of_fold: CountTable, refitted: CountTable, objective: Objective) -> Finding | None:
    """Compare the counts of the same samples, at the same thresholds."""
    if out_of_fold.cells.shape != refitted.cells.shape:
        return None
    # Having seen the samples can only lessen the errors, so more of one kind show a shift.
    before, after = out_of_fold.cells[1:3], refitted.cells[1:3]
    least = np.maximum(_NOTABLE_GROWTH * before, _FEW_ERRORS * out_of_fold.weights.typical)
    if not (after - before >= least).any():
        return None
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
        return None
    message = (
        f"Fitted on all the samples, the model has {found}. Its scores move with the training "
        "set, as under strong regularisation or in a small tree, so the folds' thresholds don't "
        "suit it. Wrap it in CalibratedClassifierCV, or tune a FrozenEstimator on other samples."
    )
    return caution("refit_differs", message)
