"""Reading ``y``, fitting each candidate once on each fold, and keeping what it predicts."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.utils import check_array, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed

from .._counting._table import check_dense_size
from .._evaluation._folds import as_index, read_cv
from .._findings import Finding, caution
from .._input._containers import as_numbers, dense, from_tensor, read, shape_of, stored_values, take
from .._input._frames import column_names, is_arrow
from .._input._labels import as_labels
from .._input._model_scores import Scores
from .._progress import progress
from .._typing import Array, Bools, Classifier, Codes, Floats, Label
from ..exceptions import brief, listing

FEWER_LABELS = "Use fewer labels or samples, or pass sparse scores to best_threshold or score."

Split = tuple[Codes, Codes]  # the positions of the training samples, and of the test samples
Parameters = dict[str, object]  # of an estimator or of its ``fit``, by name

_LONGEST_QUOTE = 1000  # characters of an estimator's error message


def read_target(y: Any) -> tuple[Any, Array, Array]:
    """Return ``y`` for the estimator, the classes, and positions among them or a boolean matrix."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    values = from_tensor(y)
    if not sparse.issparse(y) and column_names(y) is None:
        values = np.asarray(values)
    is_tensor = hasattr(type(y), "detach")  # under array API dispatch it must stay one, as X does
    if len(values.shape) == 2 and values.shape[1] > 1:
        return y if is_tensor else values, np.arange(values.shape[1]), _ones_of(values)
    column = column_or_1d(dense(values), warn=True)
    column = check_array(column, ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(column)
    classes, truth = np.unique(column, return_inverse=True)
    is_column = len(getattr(y, "shape", ())) == 1  # a Series keeps its index and its categories
    return y if is_column else column, classes, truth.astype(np.min_scalar_type(len(classes) - 1))


def _ones_of(y: Any) -> Array:
    values = as_numbers(read(y, "y"))
    stored = stored_values(values)
    if len(wrong := stored[(stored != 0) & (stored != 1)]):
        raise ValueError(
            f"y is a matrix that holds {wrong[0]}, but multilabel data is 0 or 1. "
            "Fit a model for each column of a multiclass output."
        )
    check_dense_size(y.shape, "The scores for y", FEWER_LABELS)
    return dense(values != 0)


class Target(NamedTuple):
    """The classes of ``y``, or the numbers of its columns if it is multilabel."""

    classes: Array
    is_multilabel: bool
    positive: int | None  # the position of the one of two classes whose score is thresholded
    actions: Sequence[Label] = ()  # what else may be predicted; they are numbered after the classes

    def predicted(self, model: Classifier, X: object) -> Array:
        """Return the predicted classes as small integers, or multilabel predictions as bits."""
        predicted = np.asarray(dense(from_tensor(model.predict(X))))
        if self.is_multilabel:
            if predicted.shape[1:] != self.classes.shape or not np.isin(predicted, (0, 1)).all():
                raise ValueError(
                    f"{type(model).__name__}.predict does not return a 0/1 matrix with "
                    f"{len(self.classes)} columns, as y is. Use a multilabel classifier."
                )
            return np.packbits(predicted != 0, axis=1)
        if predicted.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"{type(model).__name__}.predict returns shape {predicted.shape}, but y has one "
                "class for each sample. Use a classifier that predicts one."
            )
        return self._codes(predicted.ravel())

    def _codes(self, labels: Array) -> Array:
        """Return the position of each label among the classes."""
        known = pd.Index([*self.classes.tolist(), *self.actions], dtype=object)
        codes = known.get_indexer(pd.Index(labels, dtype=object))
        if len(unknown := labels[codes < 0]):
            raise ValueError(
                f"The estimator predicts {listing(pd.unique(unknown), 3)}, but the classes of y "
                f"are {listing(self.classes)}. Use a classifier that predicts those classes. To "
                "price other actions, pass measure=cost_measure(cost_matrix)."
            )
        return codes.astype(np.min_scalar_type(len(known) - 1))

    def scores(
        self, model: Classifier, X: object, response_method: str, *, may_lack: bool = True
    ) -> Scores:
        """Return a column of scores for each threshold.

        A model ``may_lack`` a class because its training fold did.
        """
        n_labels = len(self.classes) if self.is_multilabel else None
        scores = Scores.from_model(model, X, response_method, n_labels)
        if not self.is_multilabel:
            scores = scores.with_classes(as_labels(self.classes, "y"), may_lack=may_lack)
        if self.positive is not None:
            scores = scores.of_class(self.positive)
        elif not self.is_multilabel and scores.method != "predict_proba":
            remedy = "Wrap it in CalibratedClassifierCV"
            if hasattr(model, "predict_proba"):
                remedy = "Leave out response_method"
            raise ValueError(
                f"Only binary classification is supported with the decision_function of "
                f"{type(model).__name__}, since thresholds for {len(self.classes)} classes "
                f"({listing(self.classes)}) need probabilities. {remedy}."
            )
        return scores._replace(values=_compact(scores.values))


def _compact(scores: Array) -> Array:
    """Halve the size of scores where that changes none of them."""
    with np.errstate(over="ignore"):
        single = scores.astype(np.float32)
    return single if np.array_equal(single, scores) else scores


class Training(NamedTuple):
    """What the candidates are fitted on."""

    X: object
    y: Any
    truth: Array  # positions among the classes, or a boolean matrix
    splits: Sequence[Split]
    params: Sequence[Parameters]  # of ``fit``, for each candidate


class Fold(NamedTuple):
    """What one candidate gives on one fold."""

    output: Array | None  # None if the fit or the prediction failed
    method: str  # the method of the estimator that gave the output
    fit_time: float
    score_time: float
    error: str | None = None
    is_difference: bool = False  # whether the score is one of two logits minus the other
    # These two are kept only for the last fit.
    model: Classifier | None = None
    training_scores: Array | None = None  # of some training samples


class _AllFailedError(ValueError, TypeError):
    """No candidate works. The estimator's own error may have been of either kind."""


@dataclass
class FoldFitter:
    """The job that is sent to the workers, apart from the data."""

    target: Target
    response_method: str | None  # None to keep predictions, and not scores
    raises: bool
    keeps_model: bool = False
    n_training_scores: int = 0

    def __call__(
        self,
        model: Classifier,
        X: object,
        y: Any,
        split: Split,
        params: Parameters,
        constant: Floats,
    ) -> Fold:
        """``constant`` has the score of each column that the training set settles, or NaN."""
        train, test = split
        X_train, X_test = (features_of(model, X, samples, train) for samples in split)
        params = {name: samples_of(value, train, y.shape[0]) for name, value in params.items()}
        began, fitted, is_constant = time.perf_counter(), None, ~np.isnan(constant)
        if is_constant.all() and not self.target.is_multilabel:  # most models would refuse
            return Fold(np.tile(constant, (len(test), 1)), "", 0.0, 0.0)
        try:
            is_made_up = _fit(model, X_train, take(y, train), params, is_constant)
            fitted = time.perf_counter()
            method, output, is_difference = self.output(model, X_test)
            scored, training_scores = time.perf_counter(), None
            if self.n_training_scores and not isinstance(model, FrozenEstimator):
                some = spaced(np.arange(len(train)), self.n_training_scores)
                training_scores = self.output(model, take(X_train, some))[1]
        except Exception as error:
            if self.raises:
                raise
            message = f"{type(error).__name__}: {error}"[:_LONGEST_QUOTE]
            return Fold(None, "", (fitted or time.perf_counter()) - began, 0.0, message)
        if is_made_up:
            output = np.where(is_constant, constant, output)
        fold = Fold(output, method, fitted - began, scored - fitted, None, is_difference)
        return fold._replace(
            model=model if self.keeps_model else None, training_scores=training_scores
        )

    def output(self, model: Classifier, X: object) -> tuple[str, Array, bool]:
        """Return the method that is called, what is kept of its result, and ``is_difference``."""
        if self.response_method is None:
            return "predict", self.target.predicted(model, X), False
        may_lack = not isinstance(model, FrozenEstimator)
        scores = self.target.scores(model, X, self.response_method, may_lack=may_lack)
        return scores.method, scores.values, scores.is_difference

    def constant_scores(self, model: Classifier, truth: Array) -> Floats:
        """Return infinite scores for the columns that have one class to learn from, else NaN."""
        target = self.target
        if target.positive is not None:
            truth = truth[:, None] == target.positive
        # The training samples have no say in the scores of a frozen model.
        if self.response_method is None or truth.ndim == 1 or isinstance(model, FrozenEstimator):
            return np.full(1, np.nan)
        return np.select([truth.all(axis=0), ~truth.any(axis=0)], [np.inf, -np.inf], np.nan)


def read_splits(
    cv: object, X: object, y: Any, params: Parameters, random_state: object = None
) -> list[Split]:
    splitter = read_cv(cv, y, params.get("groups"), random_state=_as_seed(random_state))
    given = splitter.split(X, y, **params)
    positions = np.arange(y.shape[0])
    splits = [(positions[as_index(train)], positions[as_index(test)]) for train, test in given]
    if not splits:
        raise ValueError("cv gives no splits. Pass a splitter, or a list of (train, test).")
    return splits


def _as_seed(random_state: object) -> object:
    """scikit-learn takes no ``Generator``."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    return random_state


def features_of(model: Classifier, X: object, samples: Codes, train: Codes) -> object:
    """Take some samples. Of a precomputed kernel, take also the training samples' columns."""
    if not get_tags(model).input_tags.pairwise or isinstance(model, FrozenEstimator):
        return take(X, samples)
    if len(shape := shape_of(X)) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"The estimator takes a precomputed kernel or distances, but X has shape "
            f"{shape}. Pass a square matrix."
        )
    return take_columns(take(X, samples), train)


def spaced(samples: Codes, size: int) -> Codes:
    """Return at most so many of the samples, at equal steps."""
    places = np.linspace(0, len(samples) - 1, min(size, len(samples)))
    return samples[places.round().astype(int)]


def _fit(model: Classifier, X: object, y: object, params: Parameters, is_constant: Bools) -> bool:
    """Fit the model, and tell whether the scores of the constant labels must be thrown away."""
    try:
        model.fit(X, y, **params)
    except ValueError:
        if not is_constant.any():
            raise
        # MultiOutputClassifier refuses a label with one class, and leaving its column out would
        # upset whatever is set by position. One made-up entry lets the others be fitted.
        model.fit(X, _flip_first_sample(y, is_constant), **params)
        return True
    return False


def list_candidates(
    param_grid: object, n_iter: int | None, random_state: object
) -> list[Parameters]:
    """Return the parameters of each candidate: all of the grid, or ``n_iter`` draws from it."""
    if n_iter is not None:
        candidates = list(ParameterSampler(param_grid, n_iter, random_state=_as_seed(random_state)))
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


def configured(estimator: Classifier, parameters: Parameters) -> Classifier:
    """Return an unfitted candidate. Estimators among the parameters are cloned too."""
    model = clone(estimator)
    # The set_params of a FrozenEstimator returns None.
    model.set_params(**clone(parameters, safe=False))
    return model


def fit_candidates(
    fitter: FoldFitter,
    models: Sequence[Classifier],
    training: Training,
    n_jobs: int | None,
    verbose: int,
) -> list[list[Fold]]:
    """Return the folds of each of these unfitted models."""
    X, y, truth, splits, params = training
    jobs = (
        delayed(fitter)(
            clone(model), X, y, split, own, fitter.constant_scores(model, truth[split[0]])
        )
        for model, own in zip(models, params, strict=True)
        for split in splits
    )
    n_fits, job = len(models) * len(splits), "search" if len(models) > 1 else "thresholds"
    folds = Parallel(n_jobs=n_jobs)(progress(jobs, n_fits, "fits", verbose, job))
    return [folds[start : start + len(splits)] for start in range(0, n_fits, len(splits))]


def failures(fitted: Sequence[Sequence[Fold]]) -> Finding | None:
    """Describe the candidates that failed, or raise if none is left."""
    errors = [[fold.error for fold in folds] for folds in fitted]
    messages = [error for own in errors for error in own if error is not None]
    if not messages:
        return None
    n_fits, n_failed = len(errors) * len(errors[0]), sum(any(own) for own in errors)
    found = f"{len(messages)} of the {n_fits} fits failed"
    if len(messages) == n_fits:
        found = f"All the {n_fits} fits failed"
    remedy = f"Pass error_score='raise' for the traceback. The first error was:\n{messages[0]}"
    if n_failed == len(errors):
        raise _AllFailedError(f"{found}, and no candidate succeeded on every fold. {remedy}")
    return caution(
        "failed_fits",
        f"{found}, so {n_failed} of the {len(errors)} candidates can't be chosen. {remedy}",
    )


def take_columns(kernel: Any, columns: Codes) -> object:
    if isinstance(kernel, pd.DataFrame):
        return kernel.iloc[:, columns]
    return (kernel if sparse.issparse(kernel) else np.asarray(kernel))[:, columns]


def samples_of(value: Any, samples: Codes, n_samples: int) -> object:
    """Split a parameter of ``fit`` if it has an entry for each sample, as scikit-learn does."""
    if isinstance(value, list | tuple) or is_arrow(value):
        return take(value, samples) if len(value) == n_samples else value
    is_array = hasattr(type(value), "shape")
    return take(value, samples) if is_array and tuple(value.shape[:1]) == (n_samples,) else value


def _flip_first_sample(y: Any, labels: Bools) -> object:
    values = np.array(dense(y))
    values[0, labels] = values[0, labels] == 0
    if isinstance(y, pd.DataFrame):
        return pd.DataFrame(values, y.index, y.columns).astype(y.dtypes)
    return type(y)(values) if sparse.issparse(y) else values
