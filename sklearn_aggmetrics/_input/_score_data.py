"""``ScoreData``: validated truth and scores, which a decision rule turns into ``Data``."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._typing import Array, Bools, Codes, Floats
from ._containers import dense
from ._data import Data, sample_slices
from ._samples import Samples
from ._schema import Schema
from ._scores import to_bfloat16

_ENTRIES_AT_ONCE = 2**16
_LONG_COLUMN = 2**11  # from here on, a column is quicker to handle on its own


class Entries(NamedTuple):
    """The entries that count, of one label after another, or of one sample after another."""

    y: Bools
    scores: Array
    weights: Floats | None
    lengths: Codes  # the number of entries of each label or sample, which may be 0


class ClassProbabilities(NamedTuple):
    """The probabilities of three or more classes, which a threshold for each class divides."""

    schema: Schema  # of every class that is true or can be predicted
    true: Codes  # each sample's class, as a position among the schema's classes
    values: Any  # an array or a CSR matrix
    columns: Codes  # each column's class, as such a position
    order: Codes  # the column that each entry of an array of thresholds applies to


@dataclass(slots=True)
class ScoreData(ABC):
    """The observed samples, with a score for each class or label."""

    samples: Samples
    name: str  # of the user's argument, for messages
    is_bfloat16: bool = field(default=False, kw_only=True)  # if so, they are held as float32

    @abstractmethod
    def choose(self, threshold: Any = None) -> Any:
        """Return what ``decide`` predicts: a column for each sample, or a boolean matrix."""

    @abstractmethod
    def predicting(self, chosen: Any) -> Data:
        """Return the data in which this is predicted."""

    @abstractmethod
    def decide(self, threshold: Any = None) -> Data:
        """Predict by a threshold, or by the default: the highest score, or 0.5 for a label."""

    @abstractmethod
    def indicators(self) -> tuple[Any, Any, Any]:
        """Return the truth, the scores and the mask or None, with a column for each threshold."""

    def storable(self, thresholds: Any) -> Any:
        """Return thresholds that predict alike once they are rounded to the type of the scores."""
        return to_bfloat16(thresholds, np.ceil)[()] if self.is_bfloat16 else thresholds

    def check_thresholds_apply(self) -> None:  # noqa: B027
        """Refuse scores on which thresholds can't decide."""

    @property
    def floor(self) -> float | None:
        """The score that a threshold must lie above, if there is one."""
        return None

    @property
    def thresholded_classes(self) -> list[Any] | None:
        """The negative and the positive class, if one threshold decides between two."""
        return None

    def class_probabilities(self) -> ClassProbabilities | None:
        """Return the probabilities of multiclass data, or None for other data."""
        return None

    @property
    def is_sparse(self) -> bool:
        """Whether scores that are not stored, or not above 0, are never predicted."""
        return False

    def columns(self) -> Iterator[Entries]:
        """Yield a few columns at a time, without their masked and weightless entries."""
        if self.is_sparse:
            yield from self.stored(by_sample=False)
            return
        matrices = [
            m.tocsc() if sparse.issparse(m) else m for m in self.indicators() if m is not None
        ]
        (n_samples, n_columns), weights = matrices[0].shape, self.samples.weights
        weighs = None if weights is None or weights.all() else weights > 0
        step = 1 if n_samples >= _LONG_COLUMN else _ENTRIES_AT_ONCE // max(n_samples, 1)
        for at in range(0, n_columns, step):
            y, scores, *masks = (dense(matrix[:, at : at + step]).T for matrix in matrices)
            kept = masks[0] if masks else None
            if weighs is not None:
                kept = np.broadcast_to(weighs, y.shape) if kept is None else kept & weighs
            lengths = np.full(len(y), n_samples) if kept is None else kept.sum(axis=1)
            chosen = slice(None) if kept is None else kept.ravel()
            own = None if weights is None else np.broadcast_to(weights, y.shape).ravel()[chosen]
            yield Entries(y.ravel()[chosen] != 0, _as_floats(scores.ravel()[chosen]), own, lengths)

    def stored(self, *, by_sample: bool) -> Iterator[Entries]:
        """Yield the sparse scores above 0 that count, for a few labels or samples at a time."""
        truth, scores, observed = self.indicators()
        weights, stored = self.samples.weights, (scores if by_sample else scores.tocsc()).tocoo()
        kept = stored.data > 0
        if weights is not None:
            kept &= weights[stored.row] > 0
        if observed is not None:
            kept &= _look_up(observed, stored.row, stored.col)
        rows, columns, values = stored.row[kept], stored.col[kept], _as_floats(stored.data[kept])
        y = _look_up(truth, rows, columns)
        lengths = np.bincount(rows if by_sample else columns, minlength=scores.shape[1 - by_sample])
        starts = np.append(0, lengths.cumsum())
        block = (starts[:-1] + np.arange(len(lengths))) // _ENTRIES_AT_ONCE
        for first, stop in pairwise([0, *(np.flatnonzero(np.diff(block)) + 1), len(lengths)]):
            at = slice(starts[first], starts[stop])
            own = None if weights is None or by_sample else weights[rows[at]]
            yield Entries(y[at], values[at], own, lengths[first:stop])

    def blocks(self) -> Iterator[tuple[Bools, Array, Bools, Floats]]:
        """Yield truth, scores, mask and weights for the samples that count, a block at a time."""
        truth, all_scores, observed = self.indicators()
        for at in sample_slices(*truth.shape):
            y, scores = dense(truth[at]) != 0, _as_floats(dense(all_scores[at]))
            seen = np.ones_like(y) if observed is None else dense(observed[at])
            weights = np.ones(len(y)) if self.samples.weights is None else self.samples.weights[at]
            kept = (weights > 0) & seen.any(axis=1)
            yield y[kept], scores[kept], seen[kept], weights[kept]


def _look_up(matrix: Any, rows: Array, columns: Array) -> Bools:
    """Tell which of these entries of an array or a CSR matrix are not 0."""
    if not len(rows):
        return np.zeros(0, dtype=bool)
    return np.asarray(np.asarray(dense(matrix[rows, columns])).ravel() != 0)


def _as_floats(scores: Array) -> Array:
    """Return the scores in the type in which they are compared with a threshold."""
    if scores.dtype.kind != "f":
        return scores.astype(np.float64)
    if scores.itemsize <= 8:
        return scores
    # A threshold is a float64, and rounding down keeps a score on its side of every such number.
    rounded = scores.astype(np.float64)
    return np.where(rounded > scores, np.nextafter(rounded, -np.inf), rounded)
