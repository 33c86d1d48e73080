"""Multilabel input: 0/1 matrices, dense or sparse, predicted as 0/1 or as scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._typing import Array, Bools, Floats, Labels, Matrix, Sparse
from ._columns import align_columns
from ._containers import as_numbers, dense, plain_bools
from ._data import DenseMultilabel, Indicators, SparseMultilabel, sample_slices
from ._labels import missing_value_error
from ._samples import Observed
from ._schema import Reading, Schema
from ._scores import ScoreData, apply_threshold, read_threshold


@dataclass(slots=True)
class LabelScores(ScoreData):
    """Aligned arrays or CSR matrices. ``decide`` checks their entries, a block at a time."""

    y: Any
    scores: Any
    observed: Matrix | None  # None if every entry is
    labels: Labels
    is_top_k: bool = False  # if so, a score of minus infinity reaches no threshold
    reading: Reading | None = None

    @classmethod
    def of(cls, given: Observed, labels: Labels | None, reading: Reading | None = None) -> Self:
        (true, predicted, *masks), labels, _ = align_columns(given.matrices, labels)
        observed = masks[0].values if masks else None
        y, scores = as_numbers(true, observed), as_numbers(predicted, observed)
        return cls(given.samples, predicted.name, y, scores, observed, labels, reading=reading)

    def choose(self, threshold: Any = None) -> Any:
        data = self.decide(threshold)
        return data.matrices()[1] if isinstance(data, DenseMultilabel) else data.p

    def predicting(self, chosen: Matrix) -> Indicators:
        return replace(self, scores=chosen, is_top_k=False).decide()

    def decide(self, threshold: Any = None) -> Indicators:
        try:
            return self._decide(threshold)
        except ValueError:
            if threshold is not None or (answers := self._missing_as_wrong()) is None:
                raise
        return replace(self, scores=answers)._decide(None)

    def _missing_as_wrong(self) -> Array | None:
        """Fill the gaps in 0/1 predictions with the wrong answer; None for other predictions."""
        if self.is_sparse or self.scores.dtype.kind != "f":
            return None
        is_missing = np.isnan(self.scores)
        are_answers = is_missing | (self.scores == 0) | (self.scores == 1)
        if self.observed is not None:
            are_answers |= ~dense(self.observed)
        if not are_answers.all() or is_missing.all():
            return None
        return np.where(is_missing, dense(self.y) == 0, self.scores == 1)

    def _decide(self, threshold: Any) -> Indicators:
        y, p, observed, schema = self.y, self.scores, self.observed, Schema.of_labels(self.labels)
        schema.reading = self.reading
        thresholds = read_threshold(threshold, self.labels)
        if self.is_top_k and thresholds is not None and not self.is_sparse:
            thresholds = np.asarray(np.maximum(thresholds, np.finfo(p.dtype).min))
        if sparse.issparse(y) or sparse.issparse(p):
            observed = None if observed is None else sparse.csr_array(observed)
            y = _sparse_ones(y, observed, None, "y_true")
            p = _sparse_ones(p, observed, thresholds, self.name)
            return SparseMultilabel(self.samples, y, p, observed, schema)
        slices = sample_slices(*y.shape)

        def pack(values: Array, to_ones: Callable[[Array], Bools]) -> list[Array]:
            return [np.packbits(_block_ones(values, at, observed, to_ones)) for at in slices]

        return DenseMultilabel(
            self.samples,
            pack(y, partial(_ones, thresholds=None, name="y_true")),
            pack(p, partial(_ones, thresholds=thresholds, name=self.name)),
            None if observed is None else [np.packbits(dense(observed[at])) for at in slices],
            schema,
        )

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.scores))

    @property
    def floor(self) -> float | None:
        # Entries that a sparse matrix does not store score 0, and are never made positive.
        if self.is_sparse:
            return 0.0
        return -np.inf if self.is_top_k else None

    def indicators(self) -> tuple[Any, Any, Any]:
        return self.y, self.scores, self.observed


def _block_ones(
    values: Array, samples: slice, observed: Matrix | None, to_ones: Callable[[Array], Bools]
) -> Bools:
    if observed is None:
        return to_ones(values[samples])
    seen = dense(observed[samples])
    return to_ones(np.where(seen, values[samples], values.dtype.type(0))) & seen


def _ones(values: Array, thresholds: Floats | None, name: str) -> Bools:
    """Return where the entries are positive, refusing any that is not 0, 1 or a score."""
    kind = values.dtype.kind
    if thresholds is not None or (kind == "f" and name == "y_pred"):
        return apply_threshold(values, thresholds, name)
    if kind == "b":
        return plain_bools(values)
    ones: Bools = values == 1
    if kind == "f":
        valid = np.count_nonzero(values != 0) == np.count_nonzero(ones)
    else:  # seen as unsigned, a negative number is huge: one maximum checks both bounds
        valid = values.view(f"u{values.itemsize}").max(initial=0) <= 1
    if valid:
        return ones
    wrong = values[~ones & (values != 0)][0]
    if np.isnan(wrong):
        raise missing_value_error(name)
    remedy = "Unknown entries need mask=, soft labels need tnorm="
    if name == "y_pred":
        remedy = "Scores need threshold="
    raise ValueError(
        f"{name} is a matrix that holds {wrong}, but multilabel data is 0 or 1. {remedy}, and a "
        "multiclass output is scored one column at a time."
    )


def _sparse_ones(
    values: Any, observed: Sparse | None, thresholds: Floats | None, name: str
) -> Sparse:
    if not sparse.issparse(values):
        to_ones = partial(_ones, thresholds=thresholds, name=name)
        blocks = (_block_ones(values, at, observed, to_ones) for at in sample_slices(*values.shape))
        empty = sparse.csr_array((0, values.shape[1]), dtype=bool)
        return sparse.csr_array(sparse.vstack([empty, *map(sparse.csr_array, blocks)]))
    if thresholds is not None and (thresholds <= 0).any():
        raise ValueError(
            "y_pred is sparse and threshold is not above 0, so every entry that is not stored "
            "would be positive. Raise the threshold, or pass dense scores."
        )
    if observed is not None:
        values = keep_observed(values, observed)
    if thresholds is not None and thresholds.ndim:
        thresholds = thresholds[values.indices]
    ones = _ones(values.data, thresholds, name)
    matrix = sparse.csr_array((ones, values.indices, values.indptr), shape=values.shape)
    if not ones.all():
        matrix = matrix.copy()  # eliminate_zeros works in place, on arrays that the user owns
        matrix.eliminate_zeros()
    return matrix


def keep_observed(values: Sparse, observed: Matrix) -> Sparse:
    """Drop the masked entries of a CSR matrix. A product with the mask would keep NaN."""
    places = np.arange(1, values.nnz + 1)
    kept = sparse.csr_array((places, values.indices, values.indptr), shape=values.shape)
    kept = sparse.csr_array(kept.multiply(sparse.csr_array(observed)))
    return sparse.csr_array((values.data[kept.data - 1], kept.indices, kept.indptr), values.shape)
