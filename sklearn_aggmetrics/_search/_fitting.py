"""Fitting each candidate once on each fold, which is all the fitting that a search does."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._decisions._classifier_scores import choose_method
from .._decisions._meta_classifier import Split
from .._decisions._out_of_fold import samples_of, take_columns
from .._input._containers import shape_of, take
from .._progress import progress
from .._typing import Array
from ..exceptions import brief, warn
from ._outputs import Target, compact

_LONGEST_QUOTE = 1000  # characters of an estimator's error message


class Fold(NamedTuple):
    """What one candidate gives on one fold."""

    output: Array | None  # None if the fit or the prediction failed
    method: str  # the method of the estimator that gave the output
    fit_time: float
    score_time: float
    error: str | None = None


class _AllFailedError(ValueError, TypeError):
    """No candidate works. The estimator's own error may have been of either kind."""


@dataclass
class FoldFitter:
    """The job that is sent to the workers, apart from the data."""

    target: Target
    wants_scores: bool
    raises: bool

    def __call__(self, model: Any, X: Any, y: Any, split: Split, params: dict[str, Any]) -> Fold:
        train, test = split
        X_train, X_test = take(X, train), take(X, test)
        if get_tags(model).input_tags.pairwise:
            if len(shape := shape_of(X)) != 2 or shape[0] != shape[1]:
                raise ValueError(
                    f"The estimator takes a precomputed kernel or distances, but X has shape "
                    f"{shape}. Pass a square matrix."
                )
            X_train, X_test = (take_columns(part, train) for part in (X_train, X_test))
        params = {name: samples_of(value, train, y.shape[0]) for name, value in params.items()}
        began, fitted = time.perf_counter(), None
        try:
            model.fit(X_train, take(y, train), **params)
            fitted = time.perf_counter()
            method, output = self.output(model, X_test)
        except Exception as error:
            if self.raises:
                raise
            message = f"{type(error).__name__}: {error}"[:_LONGEST_QUOTE]
            return Fold(None, "", (fitted or time.perf_counter()) - began, 0.0, message)
        return Fold(output, method, fitted - began, time.perf_counter() - fitted)

    def output(self, model: Any, X: Any) -> tuple[str, Array]:
        """Return the name of the method that is called, and what is kept of its result."""
        if self.wants_scores:
            return choose_method(model, "auto"), compact(self.target.scores(model, X))
        return "predict", self.target.predicted(model, X)


def list_candidates(param_grid: Any, n_iter: Any, random_state: Any) -> list[dict[str, Any]]:
    """Return the parameters of each candidate: all of the grid, or ``n_iter`` draws from it."""
    if n_iter is not None:
        if isinstance(random_state, np.random.Generator):
            random_state = int(random_state.integers(2**32))
        candidates = list(ParameterSampler(param_grid, n_iter, random_state=random_state))
    else:
        for grid in param_grid if isinstance(param_grid, list | tuple) else [param_grid]:
            for name, values in grid.items() if isinstance(grid, dict) else ():
                if hasattr(values, "rvs"):
                    raise ValueError(
                        f"param_grid gives a distribution for {brief(name)}. Pass n_iter, the "
                        "number of candidates to draw."
                    )
        candidates = list(ParameterGrid(param_grid))
    if not candidates:
        raise ValueError("param_grid has no candidates. Pass {} to try the estimator as it is.")
    return candidates


def configured(estimator: Any, parameters: dict[str, Any]) -> Any:
    """Return an unfitted candidate. Estimators among the parameters are cloned too."""
    model = clone(estimator)
    # The set_params of a FrozenEstimator returns None.
    model.set_params(**clone(parameters, safe=False))
    return model


def fit_candidates(
    fitter: FoldFitter,
    estimator: Any,
    candidates: Sequence[dict[str, Any]],
    X: Any,
    y: Any,
    splits: Sequence[Split],
    fit_params: Sequence[dict[str, Any]],
    n_jobs: int | None,
    verbose: int,
) -> Iterator[list[Fold]]:
    """Yield the folds of each candidate in turn."""
    try:
        parallel = Parallel(n_jobs=n_jobs, return_as="generator")
    except ValueError:  # some backends return all the results at once
        parallel = Parallel(n_jobs=n_jobs)
    results = parallel(
        delayed(fitter)(configured(estimator, parameters), X, y, split, params)
        for parameters, params in zip(candidates, fit_params, strict=True)
        for split in splits
    )
    folds = []
    for fold in progress(results, len(candidates) * len(splits), "fits", verbose, "search"):
        folds.append(fold)
        if len(folds) == len(splits):
            yield folds
            folds = []


def report_failures(errors: Sequence[Sequence[str | None]]) -> None:
    """Warn of the candidates that failed, given the error of each on each fold or None."""
    messages = [error for own in errors for error in own if error is not None]
    if not messages:
        return
    n_fits, n_failed = len(errors) * len(errors[0]), sum(any(own) for own in errors)
    found = f"{len(messages)} of the {n_fits} fits failed"
    if len(messages) == n_fits:
        found = f"All the {n_fits} fits failed"
    remedy = f"Pass error_score='raise' for the traceback. The first error was:\n{messages[0]}"
    if n_failed == len(errors):
        raise _AllFailedError(f"{found}, and no candidate succeeded on every fold. {remedy}")
    warn(
        f"{found}, so {n_failed} of the {len(errors)} candidates can't be chosen. {remedy}",
        FitFailedWarning,
    )
