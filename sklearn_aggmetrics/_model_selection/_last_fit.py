"""The model that a tuning estimator returns, and scores to tune on that suit it.

A threshold is chosen on the scores of the folds' models, and those of a model that is fitted on
all the samples may differ. They spread out under strong regularisation, and in forests and nearest
neighbours, most of all where the folds are much smaller, as in a time series. There even the mean
of the folds' models has another scale than each of them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._input._containers import take
from .._typing import Array, Classifier, Floats
from ._base import Plan
from ._fitting import Fold, FoldFitter, Training, fit_candidates, spaced
from ._fold_average import FoldAverageClassifier
from ._out_of_fold import OutOfFold

# By how much the spread of the scores must grow for them to be matched. A limit is more sensitive
# to it than a measure is near its optimum.
_NOTABLE_GROWTH, _NOTABLE_GROWTH_WITH_LIMITS = 0.1, 0.02
_TRAINING_SCORES, _TRAINING_SCORES_WITH_LIMITS = 1000, 10_000
_NOTABLE_EXCESS = 0.1  # share of a limit


def fitter_for(plan: Plan, method: str | None, *, raises: bool, refits: bool) -> FoldFitter:
    """Return the job for a fold, which also keeps what the last fit will need."""
    objective, out_of_fold = plan.objective, plan.out_of_fold
    fitter = FoldFitter(out_of_fold.target, method, raises)
    fitter.keeps_model = refits and objective.constraints.confidence_level is not None
    # A rule of expected gain calibrates each of the kept models, so their scores stay as they are.
    calibrates_each = fitter.keeps_model and bool(objective.measure.columns)
    if refits and method and not (out_of_fold.labels_per_sample or calibrates_each):
        has_limits = bool(objective.constraints)
        fitter.n_training_scores = _TRAINING_SCORES_WITH_LIMITS if has_limits else _TRAINING_SCORES
    return fitter


def average_of(
    estimator: Classifier, folds: Sequence[Fold], training: Training, cv: object, voting: str
) -> Classifier:
    """Return the models of the folds as one classifier, with no further fit."""
    if isinstance(estimator, FrozenEstimator):
        return estimator
    if not (cv is None or np.isscalar(cv) or hasattr(cv, "split")):
        cv = len(folds)  # the positions of the training samples are no use to the model
    models = {at: fold.model for at, fold in enumerate(folds) if fold.model is not None}
    trains = [training.splits[at][0] for at in models]
    average = FoldAverageClassifier(clone(estimator), cv=clone(cv, safe=False), voting=voting)
    return average._keep(list(models.values()), trains, training.y)


def on_scale_of(
    model: Classifier, plan: Plan, candidate: int, folds: Sequence[Fold], fitter: FoldFitter
) -> OutOfFold | None:
    """Return the candidate's scores as this model would give them; None if they are so already.

    Each fold's model is compared with this one on the fold's training samples. Only a growing
    spread counts: one that shrinks shows that the smaller models overfit those samples.
    """
    objective, training, stored, _ = plan
    known = {at: own for at, fold in enumerate(folds) if (own := fold.training_scores) is not None}
    if not known:
        return None
    samples = {at: spaced(training.splits[at][0], fitter.n_training_scores) for at in known}
    scored = np.unique(np.concatenate(list(samples.values())))
    scores = fitter.output(model, take(training.X, scored))[1]
    last = {at: scores[scored.searchsorted(own)] for at, own in samples.items()}
    with np.errstate(all="ignore"):
        growth = np.mean([np.log(last[at].std(axis=0) / known[at].std(axis=0)) for at in known], 0)
    least = _NOTABLE_GROWTH_WITH_LIMITS if objective.constraints else _NOTABLE_GROWTH
    has_grown = np.isfinite(growth) & (growth > least) & stored.tuned
    if not has_grown.any():
        return None
    is_multiclass = stored.truth.ndim == 1 and stored.positive is None
    outputs = [np.array(fold.output, dtype=np.float64) for fold in folds]
    for at in known:
        for column in np.flatnonzero(has_grown | is_multiclass & np.isfinite(growth)):
            own = outputs[at][:, column]
            own[:] = _match_quantiles(own, known[at][:, column], last[at][:, column])
    matched = np.concatenate(outputs)
    if scores.min() >= 0 and scores.max() <= 1 and folds[min(known)].method == "predict_proba":
        np.clip(matched, 0, 1, out=matched, where=np.isfinite(matched))
    if is_multiclass:
        matched /= np.maximum(matched.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    stored = stored.only(candidate)
    stored.outputs[candidate] = matched
    return stored


def _match_quantiles(scores: Floats, source: Array, target: Array) -> Floats:
    """Give each score the value that has the same rank in ``target`` as it has in ``source``."""
    levels, firsts, counts = np.unique(np.sort(source), return_index=True, return_counts=True)
    inside = np.interp(scores, levels, np.sort(target)[firsts + counts // 2])
    beyond = scores - scores.clip(levels[0], levels[-1])
    return np.asarray(inside + beyond * (target.std() / source.std()))


def breaks_limits(model: Classifier, plan: Plan, candidate: int) -> bool:
    """Tell whether the last fit's own ``predict`` clearly breaks limits that the folds meet."""
    objective, training, stored, _ = plan
    if not objective.constraints or isinstance(model, FrozenEstimator):
        return False
    stored = stored.for_objective(objective)
    again = stored.only(candidate)
    again.outputs[candidate] = stored.target.predicted(model, training.X)[stored.samples]
    before, after = (
        own.matrix(candidate, objective, None)._table(objective.parts) for own in (stored, again)
    )
    if after.cells[1:3].sum() < before.cells[1:3].sum() / 2:
        return False  # it has learnt these samples by heart, so they tell nothing of new ones
    least_limit = min(abs(item.limit) for item in objective.constraints.items)
    return bool(objective.shortfall(after) > _NOTABLE_EXCESS * least_limit)


def vote_of(
    estimator: Classifier, candidate: int, fitter: FoldFitter, training: Training, cv: object
) -> Classifier:
    """Fit the folds' models again, since they were not kept, and let them vote."""
    training = training._replace(params=[training.params[candidate]])
    fitter = replace(fitter, keeps_model=True, raises=True)
    [folds] = fit_candidates(fitter, [estimator], training, None, 0)
    return average_of(estimator, folds, training, cv, "hard")
