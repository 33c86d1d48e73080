"""``cross_val_counts``: the counts of each fold."""

from dataclasses import dataclass
from numbers import Number
from typing import Any

from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import cross_validate
from sklearn.utils.metadata_routing import MetadataRequest

from .._checks._input import misordered_index
from .._counting._dense_limit import check_dense_size
from .._findings import warn_of
from .._typing import Task
from ._counts import Counts
from ._folds import Folds, RecordingSplitter, read_cv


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
        The group of each sample, for a splitter such as ``GroupKFold``.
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
    splitter = RecordingSplitter(read_cv(cv, y, classifier=is_classifier(estimator)))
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
    groups = (params or {}).get("groups") if groups is None else groups
    warn_of([misordered_index({"y": y, "groups": groups})])
    counts = (score.counts for score in results["test_score"])
    return Folds._of(counts, splitter.splits, groups is not None)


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

    data: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> _FoldScore:
        predicted = estimator.predict(X)
        return _FoldScore(
            Counts.from_predictions(y, predicted, sample_weight=sample_weight, **self.data)
        )

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner="cross_val_counts")
        request.score.add_request(param="sample_weight", alias=True)
        return request
