"""The candidates in order, each with a paired interval for its difference from the best."""

from typing import Any

import numpy as np
import pandas as pd

from .._findings import warn_of
from .._measures import Objective
from .._uncertainty._compare import compare
from .._warning_filters import warnings_of_this_thread
from ._choice import ranks_of
from ._out_of_fold import Judged, OutOfFold


def rank_candidates(
    out_of_fold: OutOfFold,
    candidates: list[dict[str, Any]],
    objective: Objective,
    confidence_level: float,
    n_resamples: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the table of ``MeasureSearchCV.rank``."""
    judged = {at: out_of_fold.judge(at, objective) for at in out_of_fold.succeeded}
    table = np.full((len(candidates), 4), np.nan)
    table[list(judged), 0] = [own.value for own in judged.values()]
    order = ranks_of(objective.measure.sign * table[:, 0]).argsort(kind="stable")
    best = judged.get(int(order[0]))
    if best is not None and best.matrix is not None and np.isfinite(best.value):
        warn_of(best.findings)
        options = {
            "confidence_level": confidence_level,
            "n_resamples": n_resamples,
            "groups": out_of_fold.shared_groups,
            "undefined": objective.undefined,
            "random_state": int(rng.integers(2**32)),  # equal candidates get equal intervals
        }
        table[:, 1] = table[:, 0] - best.value
        for at, own in judged.items():
            if own is best:
                table[at, 2:] = 0.0
            elif np.isfinite(own.value):
                table[at, 2:] = _difference_interval(own, best, objective, options)
    frame = pd.DataFrame(table, columns=["score", "difference", "low", "high"])
    frame.insert(0, "params", pd.Series([dict(own) for own in candidates], dtype=object))
    return frame.rename_axis("candidate").iloc[order]


def _difference_interval(
    own: Judged, best: Judged, objective: Objective, options: dict[str, Any]
) -> tuple[float, float]:
    """Return the ends of the interval of a candidate's value minus that of the best."""
    models: Any = {"best": best.matrix, "own": own.matrix}
    # Its warnings would come once for each candidate, and advise arguments that a search lacks.
    with warnings_of_this_thread("ignore"):
        comparison = compare(models, [(objective.measure, objective.operator)], **options)
    verdict = comparison.verdicts.iloc[0]
    # compare tells by how much its winner is better, whatever the direction of the measure.
    sign = objective.measure.sign * (-1 if verdict["best"] == "best" else 1)
    low, high = sorted((sign * verdict["low"] + 0.0, sign * verdict["high"] + 0.0))
    return low, high
