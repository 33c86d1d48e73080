"""A measure at enough thresholds to draw it."""

from typing import Any

import numpy as np
import pandas as pd

from .._counting._by_threshold import Sweep, join
from .._measures import Objective
from .._typing import Array, Floats
from ._threshold_curve import shared_values
from ._threshold_input import ThresholdInput

_POINTS = 500  # this many are spread by rank, and as many again by value
# Beyond this, the labels' own curves would take far more memory than sparse scores do.
_MOST_SPARSE_CURVES = 5000


def profile(
    data: ThresholdInput, objective: Objective, best: Any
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


def _grid(counted: Sweep, best: Any) -> Floats:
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
