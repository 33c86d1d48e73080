"""Cells of sparse 0/1 data, from its stored entries alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._input import SparseMultilabel
from .._input._codes import chunks
from .._input._data import sample_slices
from .._typing import Array, Cells, Floats
from ._dense import from_margins
from ._table import NEARLY_ALL

_CHUNK = 2**19  # stored entries; bincount copies the ones that it is given


def count_sparse(data: SparseMultilabel) -> Cells:
    """Count each column."""
    y, p, observed, weights = data.y, data.p, data.observed, data.samples.weights
    if weights is None:
        true = _column_counts(y)
        fp, fn = _errors(y, p)
        totals = data.samples.count if observed is None else _column_counts(observed)
        return np.array([true - fn, fp, fn, totals - true - fp])
    # Each cell is summed on its own: a difference of weighted sums is not exactly 0.
    tp, fp, fn = (weights @ entries for entries in (y.multiply(p), p > y, y > p))
    if observed is not None:
        return np.array([tp, fp, fn, weights @ (observed > (y + p))], dtype=np.float64)
    touched = tp + fp + fn
    tn = weights.sum() - touched
    if len(heavy := np.flatnonzero(touched > NEARLY_ALL * weights.sum())):
        tn[heavy] = weight_of_zeros(y[:, heavy] + p[:, heavy], weights)
    return np.array([tp, fp, fn, tn], dtype=np.float64)


def weight_of_zeros(ones: Any, weights: Floats) -> Any:
    """Sum the weights of the zeros in each column of a boolean CSR matrix with few columns."""
    return sum(weights[at] @ ~ones[at].toarray() for at in sample_slices(*ones.shape))


def sparse_samples(data: SparseMultilabel) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each sample."""
    both, predicted, true = (np.diff(m.indptr) for m in (data.y.multiply(data.p), data.p, data.y))
    observed = len(data.labels) if data.observed is None else np.diff(data.observed.indptr)
    cells = from_margins(both, predicted, true, observed)
    for samples in sample_slices(data.samples.count, 1):
        yield cells[:, samples], data.samples.weights_of(samples)


def _errors(y: Any, p: Any) -> Floats:
    """Count fp and fn in one merge of the two matrices, which keeps only the errors."""
    true, predicted = (
        sparse.csr_array((m.data.view(np.int8), m.indices, m.indptr), m.shape) for m in (y, p)
    )
    errors = true - predicted
    counts = np.zeros(2 * y.shape[1])
    for at in chunks(errors.nnz, _CHUNK):
        keys = np.multiply(errors.indices[at], 2, dtype=np.intp)
        keys += errors.data[at] > 0
        counts += np.bincount(keys, minlength=len(counts))
    return counts.reshape(-1, 2).T


def _column_counts(matrix: Any) -> Floats:
    counts = np.zeros(matrix.shape[1])
    for at in chunks(matrix.nnz, _CHUNK):
        counts += np.bincount(matrix.indices[: matrix.nnz][at], minlength=len(counts))
    return counts
