"""From the folds of every candidate to the winner, ``cv_results_`` and the ranking."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._counting._by_group import GroupCounts
from .._decisions._choice import ROUNDING
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._findings import Finding, caution, warn_of
from .._input import SampleWeights
from .._measures import Objective
from .._typing import Array, Bools, Classifier, Codes, Floats, Label
from .._uncertainty._method import Question, Settings, estimate
from .._uncertainty._models import read_dataset
from ..exceptions import NoFeasibleThresholdError, brief, listing
from ._fitting import Fold, Parameters
from ._out_of_fold import Judged, OutOfFold

_BATCH_ENTRIES = 2**20  # of the largest array of a batch of folds


def choose(
    out_of_fold: OutOfFold,
    candidates: list[Parameters],
    fitted: Sequence[Sequence[Fold]],
    objective: Objective,
    error_score: float,
) -> tuple[dict[str, Any], int, Judged]:
    """Return ``cv_results_``, and the winner with how it was judged."""
    has_failed = np.array([[fold.error is not None for fold in folds] for folds in fitted])
    by_fold, pooled = np.where(has_failed, error_score, np.nan), np.full(len(candidates), np.nan)
    stored, any_feasible = out_of_fold.for_objective(objective), False
    for at in stored.succeeded:
        judged = stored.judge(at, objective)
        pooled[at] = objective.sign * judged.value
        any_feasible |= judged.is_feasible
        if judged.matrix is not None:
            by_fold[at] = fold_scores(out_of_fold, judged.matrix, objective)
    ranks = ranks_of(pooled)
    best = int(ranks.argmin())
    if not np.isfinite(pooled[best]):
        raise _no_winner_error(objective, any_feasible, stored.tuned is not None, pooled[best])
    # An error_score above the score of a working candidate would make a failure look better.
    if beats(np.nanmin(pooled), error_score):
        pooled[has_failed.any(axis=1)] = error_score
    times = np.array([[(fold.fit_time, fold.score_time) for fold in folds] for folds in fitted])
    return tabulate(candidates, times, by_fold, pooled, ranks), best, stored.judge(best, objective)


def unused_actions(actions: Sequence[Label], models: Sequence[Classifier]) -> Finding | None:
    """Find candidates that are all scikit-learn's own classifiers, which predict only classes."""
    parts = [*models, *(part for model in models for part in model.get_params().values())]
    modules = {type(part).__module__ for part in parts if hasattr(part, "predict")}
    if not actions or not all(module.startswith("sklearn.") for module in modules):
        return None
    return caution(
        "unused_actions",
        f"The candidates predict only classes, so the search will never predict "
        f"{listing(actions)}. To use every column of the cost matrix, pass tune_threshold=True.",
    )


def beats(gains: Floats | float, best: Floats | float) -> Bools:
    """Tell where a gain is greater by more than rounding. Any number beats NaN."""
    with np.errstate(invalid="ignore"):
        margin = np.where(np.isfinite(best), ROUNDING * np.abs(best), 0.0)
        return np.asarray((gains > best + margin) | (np.isnan(best) & ~np.isnan(gains)))


def ranks_of(gains: Floats) -> Codes:
    """Rank from 1 for the greatest. Ties share the lowest rank, and NaN comes last."""
    ranks = np.empty(len(gains), dtype=np.int32)
    rank, leader = 0, np.nan
    for place, at in enumerate(np.argsort(-gains, kind="stable"), start=1):
        if not rank or beats(leader, gains[at]):
            rank, leader = place, gains[at]
        ranks[at] = rank
    return ranks


def _no_winner_error(
    objective: Objective, any_feasible: bool, tunes: bool, best: float
) -> Exception:
    if not any_feasible:
        where = "at any threshold" if tunes else "with its default threshold"
        other = "add candidates" if tunes else "pass tune_threshold=True"
        return NoFeasibleThresholdError(
            f"No candidate meets the constraints {where}, on the out-of-fold predictions. Loosen "
            f"at_least or at_most, or {other}."
        )
    if np.isnan(best) and objective.undefined not in ("smooth", "smooth_warn"):
        return ValueError(
            f"{objective.measure.name} is undefined for every candidate under "
            f"undefined={brief(objective.undefined)}. Pass undefined='smooth'."
        )
    if np.isnan(best):
        return ValueError(
            f"{objective.measure.name} is undefined for every candidate, whatever it predicts, "
            "since the test sets lack a class. Pass a cv whose test sets hold every class."
        )
    return ValueError(
        f"The measure {brief(objective.measure.name)} rules out every candidate: it has no finite "
        "value on their out-of-fold predictions. Loosen its constraint, or add candidates."
    )


def fold_scores(out_of_fold: OutOfFold, matrix: IndicatorMatrix, objective: Objective) -> Floats:
    """Return the value of each fold on its own, negated if lower is better."""
    sizes, n_entries = out_of_fold.fold_sizes, len(out_of_fold.truth)
    weights = out_of_fold.counted_weights / out_of_fold.scale  # a fold's total is its own
    folds = sparse.csr_array((weights, np.arange(n_entries), np.append(0, sizes.cumsum())))
    whole = replace(matrix._table(objective.parts), weights=SampleWeights.of(weights))
    counts = GroupCounts(matrix._data, whole, folds)
    each = sparse.csr_array(sparse.identity(len(sizes)))
    step, values = max(1, _BATCH_ENTRIES // counts.width(objective.parts)), []
    for start in range(0, len(sizes), step):
        table = counts.table(each[start : start + step], objective.parts)
        if objective.operator == "macro" and table.schema.is_one_vs_rest:
            # As under a scorer, a fold has only the classes that are true or predicted in it.
            table.cells *= table.cells[:3].any(axis=0)
        values.append(objective.value(table))
    return np.where(counts.totals > 0, objective.measure.sign * np.concatenate(values), np.nan)


def tabulate(
    candidates: list[Parameters], times: Floats, by_fold: Floats, pooled: Floats, ranks: Array
) -> dict[str, object]:
    """Gather the results. ``times`` has the shape (n_candidates, n_folds, 2)."""
    results: dict[str, object] = {}
    for name, seconds in (("fit_time", times[..., 0]), ("score_time", times[..., 1])):
        results[f"mean_{name}"], results[f"std_{name}"] = seconds.mean(axis=1), seconds.std(axis=1)
    for name in dict.fromkeys(name for parameters in candidates for name in parameters):
        results[f"param_{name}"] = _parameter_column(candidates, name)
    results["params"] = candidates
    results.update({f"split{at}_test_score": values for at, values in enumerate(by_fold.T)})
    results["mean_test_score"] = pooled
    with np.errstate(invalid="ignore"):
        results["std_test_score"] = by_fold.std(axis=1)
    results["rank_test_score"] = ranks
    return results


def _parameter_column(candidates: Sequence[Parameters], name: str) -> Array:
    """Return one parameter's values, masked for the candidates that don't set it."""
    given = {at: own[name] for at, own in enumerate(candidates) if name in own}
    are_numbers = all(isinstance(value, Number) for value in given.values())
    dtype = np.array(list(given.values())).dtype if are_numbers else object
    values, is_unset = np.zeros(len(candidates), dtype=dtype), np.ones(len(candidates), dtype=bool)
    for at, value in given.items():
        values[at], is_unset[at] = value, False
    return np.ma.MaskedArray(values, mask=is_unset)


def rank_candidates(
    out_of_fold: OutOfFold, candidates: list[Parameters], objective: Objective, settings: Settings
) -> pd.DataFrame:
    """Return the table of ``MeasureSearchCV.rank``."""
    judged = {at: out_of_fold.judge(at, objective) for at in out_of_fold.succeeded}
    table = np.full((len(candidates), 4), np.nan)
    table[list(judged), 0] = [own.value for own in judged.values()]
    order = ranks_of(objective.measure.sign * table[:, 0]).argsort(kind="stable")
    best = judged.get(int(order[0]))
    if best is not None and best.matrix is not None and np.isfinite(best.value):
        findings, seed = list(best.findings), int(settings.rng.integers(2**32))
        table[:, 1] = table[:, 0] - best.value
        for at, own in judged.items():
            if own is best:
                table[at, 2:] = 0.0
            elif own.matrix is not None and np.isfinite(own.value):
                dataset, _ = read_dataset([own.matrix, best.matrix], out_of_fold.shared_groups)
                # With one seed, equal candidates get equal intervals.
                seeded = settings._replace(rng=np.random.default_rng(seed), verbose=0)
                question = Question(objective.for_table(best.matrix._table()), 0, 1)
                answers = estimate([dataset], [question], seeded)
                table[at, 2:] = answers.estimates[0].holding(table[at, 1]).ravel()
                findings += answers.findings
        warn_of(findings)
    frame = pd.DataFrame(table, columns=["score", "difference", "low", "high"])
    frame.insert(0, "params", pd.Series([dict(own) for own in candidates], dtype=object))
    return frame.rename_axis("candidate").iloc[order]
