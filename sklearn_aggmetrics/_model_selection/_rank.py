"""The candidates in order, each with a paired interval for its difference from the best."""

from typing import Any

import numpy as np
import pandas as pd

from .._findings import warn_of
from .._measures import Objective
from .._uncertainty._method import Question, Settings, estimate
from .._uncertainty._models import read_dataset
from ._choice import ranks_of
from ._out_of_fold import OutOfFold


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
        findings, seed = list(best.findings), int(rng.integers(2**32))
        table[:, 1] = table[:, 0] - best.value
        for at, own in judged.items():
            if own is best:
                table[at, 2:] = 0.0
            elif own.matrix is not None and np.isfinite(own.value):
                dataset, _ = read_dataset([own.matrix, best.matrix], out_of_fold.shared_groups)
                # With one seed, equal candidates get equal intervals.
                settings = Settings.read(confidence_level, n_resamples, seed)
                question = Question(objective.for_table(best.matrix._table()), 0, 1)
                answers = estimate([dataset], [question], settings)
                table[at, 2:] = answers.estimates[0].holding(table[at, 1]).ravel()
                findings += answers.findings
        warn_of(findings)
    frame = pd.DataFrame(table, columns=["score", "difference", "low", "high"])
    frame.insert(0, "params", pd.Series([dict(own) for own in candidates], dtype=object))
    return frame.rename_axis("candidate").iloc[order]
