"""A measure at enough cuts to draw it."""

from typing import Any

import numpy as np
import pandas as pd

from .._counting._by_threshold import Sweep
from .._typing import Array, Floats
from ._threshold_curve import Objective, label_sweeps, shared_curve
from ._threshold_input import ThresholdInput

_POINTS = 500  # this many are spread by rank, and as many again by value


def profile(
    data: ThresholdInput, objective: Objective, best: Any
) -> tuple[Floats, Floats, pd.DataFrame | None]:
    """Return rising cuts, the measure when all labels share each, and the labels' own values."""
    if data.multiclass is not None:
        raise ValueError(
            f"The scores have {data.n_columns} columns for single-label data, so there is no one "
            "threshold to draw the measure against. For one-vs-rest curves, pass y_true as a 0/1 "
            "matrix (sklearn.preprocessing.label_binarize)."
        )
    objective = objective._replace(weights=data.outline.weights)
    if data.classes is not None or objective.operator in ("micro", "samples", "overall"):
        counted, values = shared_curve(data, objective)
        grid = _grid([counted], best)
        return grid, values[_locate(counted, grid)], None
    sweeps = list(label_sweeps(data))
    grid = _grid(sweeps, best)
    columns = [counted.cells[:, _locate(counted, grid)] for counted in sweeps]
    cells = np.stack(columns, axis=-1, dtype=np.float64)
    each = objective.on(cells, None)
    table = pd.DataFrame(each, pd.Index(grid, name="threshold"), data.outline.schema.index)
    return grid, objective.on(cells, objective.operator), table


def _grid(sweeps: list[Sweep], best: Any) -> Floats:
    """Choose among the scores, where the curve steps, and add the highest and the best cuts."""
    scores = np.unique(np.concatenate([counted.above for counted in sweeps])).astype(np.float64)
    scores = scores[np.isfinite(scores)]
    if len(scores) > 2 * _POINTS:
        by_rank = np.linspace(0, len(scores) - 1, _POINTS).astype(np.intp)
        by_value = scores.searchsorted(np.linspace(scores[0], scores[-1], _POINTS))
        scores = scores[np.append(by_rank, by_value)]
    highest = max(counted.thresholds(-1)[0] for counted in sweeps)
    return np.unique(np.concatenate([scores, [highest], np.ravel(best)]))


def _locate(counted: Sweep, grid: Floats) -> Array:
    # NaN sorts last, so a cut above every score finds the end of the sweep.
    return counted.above.astype(np.float64).searchsorted(grid)
