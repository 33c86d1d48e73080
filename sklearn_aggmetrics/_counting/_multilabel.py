"""Cells of 0/1 matrices: dense ones a block at a time, and sparse ones from their entries."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from .._input import Block, DenseMultilabel, SparseMultilabel
from .._input._codes import chunks
from .._input._data import sample_slices
from .._typing import Array, Bools, Cells, Floats, Sparse
from ._table import true_negatives

_BYTE = 255  # the most ones that a uint8 can add up
_CHUNK = 2**19  # stored entries; bincount copies the ones that it is given


def entry_cells(block: Block) -> list[Bools]:
    """Return where each entry is a tp, an fp, an fn and a tn."""
    y, p = block.y, block.p
    neither = ~(y | p) if block.observed is None else block.observed > (y | p)
    return [y & p, p > y, y > p, neither]


def count_dense(data: DenseMultilabel) -> Cells:
    """Count each column."""
    cells = np.zeros((4, len(data.labels)))
    if data.samples.weights is not None:
        # Each cell is summed on its own: a difference of weighted sums is not exactly 0.
        for block in data.blocks():
            assert block.weights is not None
            cells += [block.weights @ entries for entries in entry_cells(block)]
        return cells
    # Whole blocks are added to one another as bytes, which is many times quicker than
    # summing the short columns of each.
    blocks = data.blocks()
    for first in blocks:
        sums = np.array(_margins(first), dtype=np.uint8)
        for block in islice(blocks, _BYTE - 1):
            for total, ones in zip(sums, _margins(block), strict=True):
                total[: len(ones)] += ones.view(np.uint8)
        cells[: len(sums)] += np.einsum("kij->kj", sums, dtype=np.uint32)
        if first.observed is None:
            cells[3] = data.samples.count
    return _from_margins(*cells)


def dense_samples(data: DenseMultilabel) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each sample."""
    for y, p, seen, weights in data.blocks():
        observed = y.shape[1] if seen is None else _row_sums(seen)
        yield _from_margins(_row_sums(y & p), _row_sums(p), _row_sums(y), observed), weights


def _from_margins(both: Array, predicted: Array, true: Array, observed: Array | int) -> Array:
    """Derive the four cells from whole-number totals."""
    fp = predicted - both
    return np.array([both, fp, true - both, observed - true - fp])


def _margins(block: Block) -> list[Bools]:
    """Return the entries that ``_from_margins`` needs counted; the observed only under a mask."""
    y, p, observed, _ = block
    return [y & p, p, y] if observed is None else [y & p, p, y, observed]


def _row_sums(ones: Bools) -> Array:
    if ones.shape[1] <= _BYTE:
        return np.einsum("ij->i", ones.view(np.uint8))
    return ones.sum(axis=1)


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
    tn = true_negatives(
        weights.sum(), tp + fp + fn, lambda at: weight_of_zeros(y[:, at] + p[:, at], weights)
    )
    return np.array([tp, fp, fn, tn], dtype=np.float64)


def weight_of_zeros(ones: Sparse, weights: Floats) -> Floats:
    """Sum the weights of the zeros in each column of a boolean CSR matrix with few columns."""
    return np.sum([weights[at] @ ~ones[at].toarray() for at in sample_slices(*ones.shape)], axis=0)


def sparse_samples(data: SparseMultilabel) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each sample."""
    both, predicted, true = (np.diff(m.indptr) for m in (data.y.multiply(data.p), data.p, data.y))
    observed = len(data.labels) if data.observed is None else np.diff(data.observed.indptr)
    cells = _from_margins(both, predicted, true, observed)
    for samples in sample_slices(data.samples.count, 1):
        yield cells[:, samples], data.samples.weights_of(samples)


def _errors(y: Sparse, p: Sparse) -> Floats:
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


def _column_counts(matrix: Sparse) -> Floats:
    counts = np.zeros(matrix.shape[1])
    for at in chunks(matrix.nnz, _CHUNK):
        counts += np.bincount(matrix.indices[: matrix.nnz][at], minlength=len(counts))
    return counts
