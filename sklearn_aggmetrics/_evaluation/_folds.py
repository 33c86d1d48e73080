"""The counts of the folds of a cross-validation, with a record of how the data was split."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from .._input._containers import n_columns
from ._counts import Counts


class Split(NamedTuple):
    """What is kept of one split. The indices of leave-one-out would take quadratic memory."""

    train_size: int
    test_size: int
    digest: str  # equal for splits with the same training and test samples
    overlaps: bool  # whether a test sample has been tested before


def read_cv(cv: Any, y: Any, *, classifier: bool = True, random_state: Any = None) -> Any:
    """Return a splitter. A float is the share of the samples in a single test set."""
    if not isinstance(cv, float | np.floating):
        return check_cv(cv, None if sparse.issparse(y) else y, classifier=classifier)
    if not 0 < cv < 1:
        raise ValueError(
            f"cv={cv} is a float, which is the share of the samples to test on. Pass a share "
            "between 0 and 1, or an int for the number of folds."
        )
    is_stratified = classifier and n_columns(y) == 1
    splitter = StratifiedShuffleSplit if is_stratified else ShuffleSplit
    return splitter(n_splits=1, test_size=cv, random_state=random_state)


def as_index(side: Any) -> Any:
    """Return one side of a split as NumPy takes it, which reads a tuple as several axes."""
    return list(side) if isinstance(side, tuple) else side


class RecordingSplitter:
    """A splitter that records the splits of another as they are made."""

    def __init__(self, cv: Any) -> None:
        self.cv = cv
        self.splits: list[Split] = []

    def split(self, X: Any, y: Any, **params: Any) -> Iterator[tuple[Any, Any]]:
        samples = np.arange(y.shape[0] if hasattr(y, "shape") else len(y), dtype="<i8")
        tested = np.zeros(len(samples), dtype=bool)
        for train, test in self.cv.split(X, y, **params):
            trained_on, tested_on = (np.sort(samples[as_index(side)]) for side in (train, test))
            digest = hashlib.sha256(np.concatenate([trained_on, [-1], tested_on]).tobytes())
            overlaps = bool(tested[tested_on].any() or not np.diff(tested_on).all())
            tested[tested_on] = True
            self.splits.append(
                Split(len(trained_on), len(tested_on), digest.hexdigest()[:32], overlaps)
            )
            yield train, test

    def get_n_splits(self, *args: Any, **params: Any) -> Any:
        return self.cv.get_n_splits(*args, **params)

    def get_metadata_routing(self) -> Any:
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
            reason = "overlapping folds" if split.overlaps else "groups" if has_groups else None
            folds.append(Counts._of(replace(own._table(), dependence=reason)) if reason else own)
        folds.train_sizes = tuple(split.train_size for split in splits)
        folds.test_sizes = tuple(split.test_size for split in splits)
        folds._digests = tuple(split.digest for split in splits)
        folds._as_returned = tuple(folds)
        return folds
