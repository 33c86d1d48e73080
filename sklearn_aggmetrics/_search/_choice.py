"""From the folds of every candidate to the winner and ``cv_results_``."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._counting._batched import scaled
from .._decisions._best_threshold import warn_if_barely_met
from .._decisions._refit import warn_if_refit_differs
from .._measures._averaging import score_table
from .._measures._table_value import warn_undefined
from .._typing import Array, Floats
from ..exceptions import MeasureWarning, NoFeasibleThresholdError, brief, warn
from ._criterion import Criterion, Judged, beats, judge, ranks_of
from ._cv_results import fold_scores, tabulate
from ._fitting import Fold, report_failures
from ._predictions import Predictions

# For a label that is not tuned. OneVsRestClassifier gives a decision of exactly 0 to a label that
# it never saw, and that must not be positive.
_DEFAULT_THRESHOLDS = {"predict_proba": 0.5, "decision_function": float(np.finfo(float).tiny)}


def choose(
    predictions: Predictions,
    candidates: list[dict[str, Any]],
    fitted: Iterable[list[Fold]],
    criterion: Criterion,
    error_score: float,
) -> tuple[dict[str, Any], int, Floats | None]:
    """Store the outputs, and return ``cv_results_``, the winner and its thresholds."""
    times, errors = [], []
    for folds in fitted:
        times.append([(fold.fit_time, fold.score_time) for fold in folds])
        errors.append([fold.error for fold in folds])
        outputs = [fold.output for fold in folds if fold.output is not None]
        predictions.outputs.append(None if any(errors[-1]) else np.concatenate(outputs))
        if predictions.default_thresholds is not None:
            predictions.default_thresholds.append(_DEFAULT_THRESHOLDS.get(folds[0].method, np.nan))
    report_failures(errors)
    predictions.note_predicted_classes()

    has_failed = np.array([[error is not None for error in own] for own in errors])
    by_fold, pooled = np.where(has_failed, error_score, np.nan), np.full(len(candidates), np.nan)
    any_feasible = False
    for at in predictions.succeeded:
        judged = judge(predictions, at, criterion)
        pooled[at] = criterion.measure.sign * judged.value
        any_feasible |= judged.is_feasible
        if judged.matrix is not None:
            by_fold[at] = fold_scores(predictions, judged.matrix, criterion)
    ranks = ranks_of(pooled)
    best = int(ranks.argmin())
    if not np.isfinite(pooled[best]):
        raise _no_winner_error(criterion, any_feasible, predictions.tuned is not None, pooled[best])
    winner = judge(predictions, best, criterion)
    warn_undefined(winner.notes)
    _warn_if_constant(predictions, winner, criterion)
    _warn_if_totals_repeat(predictions, winner, criterion)
    if predictions.tuned is not None and criterion.constraints.confidence_level is not None:
        scores = predictions.threshold_input(best, predictions.weights)
        warn_if_barely_met(scores, criterion.objective)
    # An error_score above the score of a working candidate would make a failure look better.
    if beats(np.nanmin(pooled), error_score):
        pooled[has_failed.any(axis=1)] = error_score
    return tabulate(candidates, np.array(times), by_fold, pooled, ranks), best, winner.thresholds


def check_refit(
    predictions: Predictions,
    best: int,
    output: Array,
    thresholds: Floats | None,
    criterion: Criterion,
) -> None:
    """Check the choice on what the refitted winner gives for the samples of the test sets."""
    refitted = predictions.only(best)
    refitted.outputs[best] = output
    has_classes = output.ndim == 1 and not predictions.actions
    if has_classes and output.max() >= len(predictions.classes):
        return  # it predicts an action that no model of a fold did
    before, after = (
        own.matrix(best, criterion.operator, thresholds)._table(criterion.parts)
        for own in (predictions, refitted)
    )
    warn_if_refit_differs(before, after, criterion.objective)


def _no_winner_error(
    criterion: Criterion, any_feasible: bool, tunes: bool, best: float
) -> Exception:
    if not any_feasible:
        where = "at any threshold" if tunes else "with its default threshold"
        other = "add candidates" if tunes else "pass tune_threshold=True"
        return NoFeasibleThresholdError(
            f"No candidate meets the constraints {where}, on the out-of-fold predictions. Loosen "
            f"at_least or at_most, or {other}."
        )
    if np.isnan(best) and criterion.undefined not in ("smooth", "smooth_warn"):
        return ValueError(
            f"{criterion.measure.name} is undefined for every candidate under "
            f"undefined={brief(criterion.undefined)}. Pass undefined='smooth'."
        )
    if np.isnan(best):
        return ValueError(
            f"{criterion.measure.name} is undefined for every candidate, whatever it predicts, "
            "since the test sets lack a class. Pass a cv whose test sets hold every class."
        )
    return ValueError(
        f"The measure {brief(criterion.measure.name)} rules out every candidate: it has no finite "
        "value on their out-of-fold predictions. Loosen its constraint, or add candidates."
    )


def _warn_if_constant(predictions: Predictions, winner: Judged, criterion: Criterion) -> None:
    """Warn of tuned thresholds at which the winner predicts the same for every sample."""
    assert winner.matrix is not None
    tp, fp, fn, tn = winner.matrix._table().cells
    if predictions.tuned is not None and ((tp + fp == 0) | (fn + tn == 0)).all():
        warn(
            f"At its best thresholds the winner predicts the same for every sample. Either "
            f"{criterion.measure.name} counts only one kind of error, as recall does, or the "
            "scores tell too little. Add at_least or at_most, or choose a measure such as 'mcc'.",
            MeasureWarning,
        )


def _warn_if_totals_repeat(predictions: Predictions, winner: Judged, criterion: Criterion) -> None:
    """Warn of a total, such as a profit, that counts a sample once for each of its test sets."""
    assert winner.matrix is not None
    if (repeats := len(predictions.truth) / predictions.n_tested) == 1:
        return
    table = winner.matrix._table(criterion.parts)
    limits = [
        (item.measure, item.operator_on(table, criterion.operator))
        for item in criterion.constraints.items
    ]
    for measure, operator in [(criterion.measure, criterion.operator), *limits]:
        once, twice = (
            score_table(scaled(table, k), measure, operator, "exclude").value for k in (1, 2)
        )
        if not np.allclose(once, twice, rtol=0.01, atol=0, equal_nan=True):
            warn(
                f"{measure.name} depends on the number of samples, and the test sets of cv hold "
                f"each of {predictions.n_tested:,} samples {repeats:.3g} times, so its pooled "
                f"value is that of {len(predictions.truth):,} samples. Divide the formula by "
                "tp + fp + fn + tn, or use a cv whose test sets don't overlap.",
                MeasureWarning,
            )
            return
