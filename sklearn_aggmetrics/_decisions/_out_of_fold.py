"""Scores of samples by models that were fitted without them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._input._containers import dense, shape_of, take
from .._input._frames import is_arrow
from .._typing import Bools, Codes, Floats
from ._meta_classifier import Split


def score_fold(
    estimator: Any,
    X: Any,
    y: Any,
    truth: Bools,
    split: Split,
    params: dict[str, Any],
    scores_of: Callable[[Any, Any], Floats],
) -> tuple[Floats, Bools]:
    """Return the scores of the held-out samples, and the labels that had both classes to learn."""
    train, test = split
    if isinstance(estimator, FrozenEstimator):  # the training samples have no say in its scores
        return scores_of(estimator, take(X, test)), np.ones(truth.shape[1], dtype=bool)
    always, never = truth[train].all(axis=0), ~truth[train].any(axis=0)
    learnt = np.asarray(~(always | never))
    certain = np.where(always, np.inf, -np.inf)
    if not learnt.any():
        return np.tile(certain, (len(test), 1)), learnt
    X_train, X_test, y_train = take(X, train), take(X, test), take(y, train)
    if get_tags(estimator).input_tags.pairwise:
        X_train, X_test = (take_columns(part, train) for part in (X_train, X_test))
    params = {name: samples_of(value, train, len(truth)) for name, value in params.items()}
    try:
        model = clone(estimator).fit(X_train, y_train, **params)
    except ValueError:
        if learnt.all() or len(shape_of(y)) == 1:
            raise
        # MultiOutputClassifier refuses a label with one class, and leaving its column out would
        # upset whatever is set by position. One made-up entry lets the others be fitted, and
        # the label's own scores are thrown away.
        model = clone(estimator).fit(X_train, _flip_first_sample(y_train, ~learnt), **params)
        return np.where(learnt, scores_of(model, X_test), certain), learnt
    return scores_of(model, X_test), learnt


def take_columns(kernel: Any, columns: Codes) -> Any:
    if isinstance(kernel, pd.DataFrame):
        return kernel.iloc[:, columns]
    return (kernel if sparse.issparse(kernel) else np.asarray(kernel))[:, columns]


def samples_of(value: Any, samples: Codes, n_samples: int) -> Any:
    """Split a parameter of ``fit`` if it has an entry for each sample, as scikit-learn does."""
    is_array = isinstance(value, list | tuple) or hasattr(type(value), "shape") or is_arrow(value)
    return take(value, samples) if is_array and shape_of(value)[:1] == (n_samples,) else value


def _flip_first_sample(y: Any, labels: Bools) -> Any:
    values = np.array(dense(y))
    values[0, labels] = values[0, labels] == 0
    if isinstance(y, pd.DataFrame):
        return pd.DataFrame(values, y.index, y.columns).astype(y.dtypes)
    return type(y)(values) if sparse.issparse(y) else values
