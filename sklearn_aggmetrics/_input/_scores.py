"""Scores: how they are recognised, and ``ScoreData``, which pairs them with the truth."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._typing import Array, Bools, Codes, Floats, Label, Labels, Matrix
from ..exceptions import brief, listing
from ._codes import chunks
from ._containers import Argument, as_numbers, dense, from_tensor, is_tensor, read, stored_values
from ._data import Data, sample_slices
from ._frames import Coded
from ._labels import missing_value_error, positions, read_labels
from ._samples import Samples
from ._schema import Schema

DEFAULT_THRESHOLD = 0.5
_FINE_ERROR, _COARSE_ERROR = 1e-3, 0.025  # in a sum of probabilities, and of rounded ones
_FLOAT16_BITS, _BFLOAT16_BITS = 11, 8  # significant ones
_LEAST_EXPONENT = -125  # of a bfloat16 that has all its bits, as frexp counts it
_ENTRIES_AT_ONCE = 2**16
_LONG_COLUMN = 2**11  # from here on, a column is quicker to handle on its own


def read_predictions(given: Any, name: str = "y_pred") -> Argument:
    """Read ``y_pred``, which may be a multi-output model's list of (n, 2) probabilities."""
    if not (isinstance(given, list | tuple) and given and np.ndim(given[0]) == 2):
        return read(given, name)
    outputs = [np.asarray(output) for output in given]
    for at, output in enumerate(outputs):
        if output.shape != (len(outputs[0]), 2):
            raise ValueError(
                f"{name} is a list of arrays, and array {at} has shape {output.shape}, not "
                f"({len(outputs[0])}, 2). A model that saw one class of a label gives one "
                "column: use its classes_ to build a matrix of the probabilities of class 1."
            )
    return read(np.column_stack([output[:, 1] for output in outputs]), name)


def has_fractions(argument: Argument) -> bool:
    """Tell whether a column holds numbers that can't be labels."""
    values = argument.values
    if isinstance(values, Coded) or values.dtype.kind not in "fO" or not len(values):
        return False
    if values.dtype.kind == "O":
        if isinstance(values[0], str):
            return False
        kind = pd.api.types.infer_dtype(values)
        if kind == "mixed":  # numbers of several types, or with several kinds of missing values
            kind = pd.api.types.infer_dtype(values[pd.notna(values)])
        if kind not in ("floating", "mixed-integer-float", "decimal"):
            return False
        values = as_numbers(argument)
    return any((np.floor(values[at]) < values[at]).any() for at in chunks(len(values)))


def spread_rows(scores: Array, most: int = 2**9) -> Array:
    """Return a few rows from all over an array, which are enough to tell what kind it is."""
    return scores[:: len(scores) // most + 1]


def add_up_to_one(rows: Matrix, *, is_coarse: bool = False) -> bool:
    """Tell whether each row of an array or a CSR matrix does so, as far as its digits allow."""
    error = np.abs(rows.sum(axis=1, dtype=np.float64) - 1).max(initial=0)
    if not _FINE_ERROR < error <= _COARSE_ERROR:
        return bool(error <= _FINE_ERROR)
    # The sigmoids of a good multilabel model often come this close, so demand a reason.
    return is_coarse or is_rounded(stored_values(rows))


def is_rounded(values: Array) -> bool:
    """Tell whether these were written with at most 3 decimals, or computed in half precision."""
    if np.allclose(values, values.round(3), rtol=1e-6, atol=0):
        return True
    fractions = np.frexp(values[np.isfinite(values)].astype(np.float64))[0]
    return not (fractions * 2**_FLOAT16_BITS % 1).any()


def is_bfloat16(given: Any) -> bool:
    """Recognise a tensor, or a list of them, whose type NumPy lacks."""
    first = given[0] if isinstance(given, list | tuple) and given else given
    return is_tensor(first) and "bfloat" in str(first.dtype)


def to_bfloat16(thresholds: Any, rounding: Callable[[Floats], Floats]) -> Floats:
    """Round thresholds to the values that a bfloat16 score can have."""
    exponents = np.maximum(np.frexp(thresholds)[1], _LEAST_EXPONENT) - _BFLOAT16_BITS
    return np.asarray(np.ldexp(rounding(np.ldexp(thresholds, -exponents)), exponents))


def read_threshold(given: Any, labels: Labels | None = None) -> Floats | None:
    """Read one threshold, or one for each of ``labels``."""
    if given is None:
        return None
    # A Series that was given no index is in order. pandas may make a RangeIndex of keys too.
    is_in_order = isinstance(given, pd.Series) and given.index.equals(pd.RangeIndex(len(given)))
    is_in_order = is_in_order and isinstance(given.index, pd.RangeIndex)
    if isinstance(given, Mapping):
        given = pd.Series(given)
    if isinstance(given, pd.Series) and labels is not None:
        at = positions(read_labels(given.index, "threshold's labels"), labels)
        if at.min() >= 0:
            given = given.iloc[at]
        elif not is_in_order:
            raise ValueError(
                f"threshold has no value for {listing(labels[at < 0])}. Give one for each label."
            )
    thresholds = np.asarray(from_tensor(given))
    if thresholds.dtype.kind not in "iuf" or np.isnan(thresholds).any():
        raise ValueError(f"threshold must be a number, or one for each label, not {brief(given)}.")
    n_thresholds = 1 if labels is None else len(labels)
    if thresholds.shape not in ((), (n_thresholds,)):
        each = "" if labels is None else f", or {n_thresholds}: one for each label"
        raise ValueError(f"threshold has shape {thresholds.shape}. Pass one number{each}.")
    return thresholds.astype(np.float64)


def apply_threshold(scores: Array, threshold: Floats | None, name: str = "y_pred") -> Bools:
    """Predict positive where the score is at least the threshold."""
    low, high = value_range(scores, name)
    if threshold is None:
        if not within_unit_interval(low, high, scores.dtype):
            raise ValueError(
                f"y_pred holds scores outside [0, 1], such as {low if low < 0 else high:g}, so "
                "they are not probabilities and the default threshold of 0.5 does not apply. Pass "
                "threshold=, for example threshold=0 for logits or a decision function."
            )
        return scores >= DEFAULT_THRESHOLD
    if scores.dtype.kind == "f":
        # As in NumPy's ``scores >= 0.7``, a float32 score of 0.7 reaches a threshold of 0.7.
        with np.errstate(over="ignore"):
            threshold = threshold.astype(scores.dtype)
    return scores >= threshold


def value_range(values: Array, name: str) -> tuple[float, float]:
    """Return the least and the greatest value, refusing missing ones."""
    if not values.size:
        return 0.0, 0.0
    low, high = float(values.min()), float(values.max())
    if np.isnan(low):
        raise missing_value_error(name)
    return low, high


def within_unit_interval(low: float, high: float, dtype: np.dtype[Any]) -> bool:
    """Allow for the rounding in a sum of probabilities."""
    slack = 4 * float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0
    return low >= -slack and high <= 1 + slack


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
    def thresholded_classes(self) -> list[Label] | None:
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


def _look_up(matrix: Matrix, rows: Array, columns: Array) -> Bools:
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
