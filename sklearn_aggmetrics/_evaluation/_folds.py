"""``cross_val_counts``: the counts of each fold, with a record of how the data was split."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    GroupShuffleSplit,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedShuffleSplit,
    check_cv,
    cross_validate,
)
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from .._checks._input import misordered_index
from .._counting._table import check_dense_size
from .._findings import warn_of
from .._input._containers import n_columns
from .._typing import Task
from ._counts import Counts


class Split(NamedTuple):
    """What is kept of one split. The indices of leave-one-out would take quadratic memory."""

    train_size: int
    test_size: int
    digest: str  # equal for splits with the same training and test samples
    overlaps: bool  # whether a test sample has been tested before


def read_cv(
    cv: Any, y: Any, groups: object, *, classifier: bool = True, random_state: object = None
) -> BaseCrossValidator:
    """Return a splitter. A float is the share of the samples in a single test set.

    A number keeps each group on one side, since a model would otherwise be tested on its own.
    """
    is_stratified = classifier and y is not None and n_columns(y) == 1
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        return (StratifiedGroupKFold if is_stratified else GroupKFold)(5 if cv is None else cv)
    if not isinstance(cv, float | np.floating):
        return check_cv(cv, None if sparse.issparse(y) else y, classifier=classifier)
    if not 0 < cv < 1:
        raise ValueError(
            f"cv={cv} is a float, which is the share of the samples to test on. Pass a share "
            "between 0 and 1, or an int for the number of folds."
        )
    splitter = StratifiedShuffleSplit if is_stratified else ShuffleSplit
    splitter = splitter if groups is None else GroupShuffleSplit
    return splitter(n_splits=1, test_size=cv, random_state=random_state)


def as_index(side: Any) -> Any:
    """Return one side of a split as NumPy takes it, which reads a tuple as several axes."""
    return list(side) if isinstance(side, tuple) else side


class _RecordingSplitter:
    """A splitter that records the splits of another as they are made."""

    def __init__(self, cv: BaseCrossValidator) -> None:
        self.cv = cv
        self.splits: list[Split] = []

    def split(self, X: object, y: Any, **params: object) -> Iterator[tuple[ArrayLike, ArrayLike]]:
        samples = np.arange(y.shape[0] if hasattr(y, "shape") else len(y), dtype="<i8")
        tested = np.zeros(len(samples), dtype=bool)
        for train, test in self.cv.split(X, y, **params):
            trained_on, tested_on = (np.sort(samples[as_index(side)]) for side in (train, test))
            digest = hashlib.sha256(np.concatenate([trained_on, [-1], tested_on]).tobytes())
            overlaps = bool(tested[tested_on].any() or not np.diff(tested_on).all())
            tested[tested_on] = True
            split = Split(len(trained_on), len(tested_on), digest.hexdigest()[:32], overlaps)
            self.splits.append(split)
            yield train, test

    def get_n_splits(self, *args: object, **params: object) -> int:
        return self.cv.get_n_splits(*args, **params)

    def get_metadata_routing(self) -> MetadataRequest:
        return get_routing_for_object(self.cv)


class Folds(list[Counts]):
    """A list of ``Counts``, one for each fold, that also records the splits.

    :func:`cross_val_counts` returns it, and :func:`compare` needs the record.

    Attributes
    ----------
    train_sizes, test_sizes : tuple of int
        The numbers of training and test samples of each split.
    """

    train_sizes: tuple[int, ...] = ()
    test_sizes: tuple[int, ...] = ()
    _digests: tuple[str, ...] = ()
    _as_returned: tuple[Counts, ...] = ()  # a list can be changed, and the record then misleads

    @classmethod
    def _of(cls, counts: Iterable[Counts], splits: list[Split], has_groups: bool) -> "Folds":
        # Any sum that counts a sample twice includes a fold that is marked here.
        folds = cls()
        for own, split in zip(counts, splits, strict=True):
            if split.overlaps or has_groups:
                reason = "overlapping folds" if split.overlaps else "groups"
                own = Counts._of(replace(own._table(), dependence=reason))
            folds.append(own)
        folds.train_sizes = tuple(split.train_size for split in splits)
        folds.test_sizes = tuple(split.test_size for split in splits)
        folds._digests = tuple(split.digest for split in splits)
        folds._as_returned = tuple(folds)
        return folds


def cross_val_counts(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
    task: Task | None = None,
    labels: Any = None,
    pos_label: Any = None,
) -> Folds:
    """Fit on each training set, and count the predictions on each test set.

    Pooled, per-fold and per-class values of any measure then come from one set of fits. A fit
    that fails raises its error, since a sum that lacks a fold would mislead.

    Parameters
    ----------
    estimator : estimator
        Anything with ``fit`` and ``predict``. It is cloned for each fold.
    X : array-like of shape (n_samples, n_features)
        The features.
    y : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true labels.
    cv : int, float, splitter or iterable of splits, default=None
        How to split the data. None means 5 folds, which are stratified for a classifier. A float
        is the share of the samples in a single, random test set.
    groups : array-like of shape (n_samples,), default=None
        The group of each sample. Unless ``cv`` is a splitter, each group stays in one fold.
    n_jobs : int, default=None
        The number of folds to fit in parallel. -1 means all processors.
    params : dict, default=None
        Without metadata routing they go to ``fit`` alone, and the counts are unweighted. With
        it, ``sample_weight`` weighs the counts, and goes to ``fit`` too if the estimator
        requests it; ``groups`` then belongs here as well.
    task : {"binary", "multiclass", "multilabel", "ordinal"}, default=None
        The kind of data. By default it follows from ``y``.
    labels : array-like, default=None
        The labels to score, in order. By default a fold has the classes that occur in it, as it
        does under a scorer.
    pos_label : label, default=None
        The positive one of two classes. None means 1 (or True).

    Returns
    -------
    folds : list of Counts
        In the order of the splits. ``sum(folds)`` pools them. The list also has the attributes
        ``train_sizes`` and ``test_sizes``, so :func:`compare` takes one for each model. If
        test sets overlap, as repeated folds do, or there are groups, their
        sum has no confidence interval.

    Examples
    --------
    >>> from sklearn.model_selection import LeaveOneOut
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_aggmetrics import cross_val_counts
    >>> X, y = [[1], [1], [0], [0], [0]], [1, 1, 0, 0, 0]
    >>> folds = cross_val_counts(DecisionTreeClassifier(), X, y, cv=LeaveOneOut())
    >>> [fold.compute("f1", undefined=0) for fold in folds]
    [1.0, 1.0, 0.0, 0.0, 0.0]
    >>> sum(folds).compute("f1")
    1.0
    """
    if y is None:
        raise ValueError("y is None, but counting needs the true labels. Pass them as y.")
    if sparse.issparse(y):  # cross_validate takes no sparse y, and nor do most estimators
        remedy = "Fit the folds in a loop, and count each with Counts.from_predictions."
        check_dense_size(y.shape, "A dense copy of y", remedy)
        y = y.toarray()
    given = (params or {}).get("groups") if groups is None else groups
    splitter = _RecordingSplitter(read_cv(cv, y, given, classifier=is_classifier(estimator)))
    results = cross_validate(
        estimator,
        X,
        y,
        groups=groups,
        scoring=_FoldCounter({"task": task, "labels": labels, "pos_label": pos_label}),
        cv=splitter,
        n_jobs=n_jobs,
        params=params,
        error_score="raise",
    )
    warn_of([misordered_index({"y": y, "groups": given})])
    counts = (score.counts for score in results["test_score"])
    return Folds._of(counts, splitter.splits, given is not None)


@dataclass(eq=False)
class _FoldScore(Number):
    """Counts as a number, which is all that ``cross_validate`` lets a scorer return.

    So each fold is predicted in the job that fitted it, and no fitted model is kept.
    """

    counts: Counts

    def __hash__(self) -> int:
        return id(self)


@dataclass
class _FoldCounter:
    """A scorer that counts, and that asks for the weights under metadata routing."""

    data: dict[str, object]

    def __call__(
        self, estimator: BaseEstimator, X: object, y: object, sample_weight: object = None
    ) -> _FoldScore:
        predicted = estimator.predict(X)
        counts = Counts.from_predictions(y, predicted, sample_weight=sample_weight, **self.data)
        return _FoldScore(counts)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner="cross_val_counts")
        request.score.add_request(param="sample_weight", alias=True)
        return request
