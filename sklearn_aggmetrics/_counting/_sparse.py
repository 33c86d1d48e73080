"""Cells of sparse 0/1 data, from its stored entries alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._input import Sparse
from .._input._encoded import row_slices
from .._typing import Array, Cells, Floats
from ._dense import from_margins
from ._tally import NEARLY_ALL

_CHUNK = 2**19  # stored entries; bincount copies the ones that it is given


def count_sparse(data: Sparse) -> Cells:
    """Count each column."""
    y, p, observed, weights = data.y, data.p, data.observed, data.rows.weights
    both = y.multiply(p)
    if weights is None:
        totals = data.rows.count if observed is None else _column_counts(observed)
        return from_margins(_column_counts(both), _column_counts(p), _column_counts(y), totals)
    # Each cell is summed on its own: a difference of weighted sums is not exactly 0.
    tp, fp, fn = (weights @ entries for entries in (both, p > y, y > p))
    if observed is not None:
        return np.array([tp, fp, fn, weights @ (observed > (y + p))], dtype=np.float64)
    touched = tp + fp + fn
    tn = weights.sum() - touched
    if len(heavy := np.flatnonzero(touched > NEARLY_ALL * weights.sum())):
        either = y[:, heavy] + p[:, heavy]
        tn[heavy] = sum(weights[at] @ ~either[at].toarray() for at in row_slices(*either.shape))
    return np.array([tp, fp, fn, tn], dtype=np.float64)


def sparse_rows(data: Sparse) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each row."""
    both, predicted, true = (np.diff(m.indptr) for m in (data.y.multiply(data.p), data.p, data.y))
    observed = len(data.labels) if data.observed is None else np.diff(data.observed.indptr)
    cells = from_margins(both, predicted, true, observed)
    for rows in row_slices(data.rows.count, 1):
        yield cells[:, rows], data.rows.weights_of(rows)


def _column_counts(matrix: Any) -> Floats:
    counts = np.zeros(matrix.shape[1])
    for start in range(0, matrix.nnz, _CHUNK):
        stored = matrix.indices[start : min(start + _CHUNK, matrix.nnz)]
        counts += np.bincount(stored, minlength=len(counts))
    return counts
