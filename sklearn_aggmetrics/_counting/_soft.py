"""Cells of soft labels, through a t-norm. Sparse matrices are counted by their stored entries."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._input import Block, Indicators, Soft
from .._input._codes import chunks
from .._input._data import sample_slices
from .._input._tnorms import TNorm
from .._typing import Array, Bools, Cells, Floats, Sparse
from ..exceptions import listing
from ._multilabel import weight_of_zeros
from ._table import true_negatives

_ROUNDED_SUM = 0.02  # how far from 1 a sample's probabilities may add up, after rounding


class StoredCells(NamedTuple):
    """The entries of sparse data where either side is not 0. Any other is a whole tn."""

    stored: Sparse  # of booleans
    cells: list[Sparse]  # the tp, fp, fn and tn of those entries
    unstored: Sparse | None  # under a mask, true at the other observed entries


def soft_entry_cells(block: Block, tnorm: TNorm) -> Cells:
    """Return the share of each entry that is a tp, an fp, an fn and a tn."""
    y, p = block.y, block.p
    not_y, not_p = 1 - y, 1 - p
    with np.errstate(all="ignore"):  # the unused arm of a np.where may divide by zero
        cells = np.array([tnorm(y, p), tnorm(not_y, p), tnorm(y, not_p), tnorm(not_y, not_p)])
    if not np.isfinite(cells).all():
        raise ValueError("tnorm is not finite for some of these soft labels. Guard its divisions.")
    return cells if block.observed is None else cells * block.observed


def is_sparse(data: Indicators) -> bool:
    return bool(sparse.issparse(data.y) and sparse.issparse(data.p))


def stored_cells(data: Soft) -> StoredCells:
    """Apply the t-norm to the stored entries of sparse data."""
    both = _paired(data)
    cells = np.empty((4, both.nnz))
    for at in chunks(both.nnz):
        pairs = both.data[: both.nnz][at]
        # Rounding can leave a probability just outside [0, 1].
        block = Block(pairs.real.clip(0, 1), pairs.imag.clip(0, 1), None, None)
        cells[:, at] = soft_entry_cells(block, data.tnorm)
    stored, *matrices = (
        sparse.csr_array((values, both.indices[: both.nnz], both.indptr), both.shape)
        for values in (np.ones(both.nnz, dtype=bool), *cells)
    )
    unstored = None if data.observed is None else sparse.csr_array(data.observed) > stored
    return StoredCells(stored, matrices, unstored)


def _paired(data: Soft) -> Sparse:
    """As the two parts of a complex number, the sides are paired in one merge."""
    both = sparse.csr_array(data.y.astype(np.complex128) + data.p.astype(np.complex128) * 1j)
    both.sort_indices()
    return both


def narrow_blocks(data: Soft) -> Iterator[Block]:
    """Yield blocks for a sum or a product over each sample, whose columns need not be labels.

    The stored entries of sparse data are moved to the first columns. Its mask has one column,
    which says whether the sample has anything observed.
    """
    if not is_sparse(data):
        yield from data.blocks()
        return
    both = _paired(data)
    lengths = np.diff(both.indptr)
    seen = None if data.observed is None else data.observed @ np.ones((len(data.labels), 1)) > 0
    for at in sample_slices(len(lengths), int(lengths.max(initial=0))):
        is_stored = np.arange(lengths[at].max()) < lengths[at, None]
        pairs = np.zeros(is_stored.shape, dtype=np.complex128)
        pairs[is_stored] = both.data[both.indptr[at.start] : both.indptr[at.stop]]
        y, p = pairs.real.clip(0, 1), pairs.imag.clip(0, 1)
        yield Block(y, p, None if seen is None else seen[at], data.samples.weights_of(at))


def count_soft(data: Soft) -> Cells:
    """Sum each column."""
    if is_sparse(data):
        return _count_stored(data)
    cells = np.zeros((4, len(data.labels)))
    for block in data.blocks():
        entries = soft_entry_cells(block, data.tnorm)
        cells += entries.sum(axis=1) if block.weights is None else block.weights @ entries
    return cells


def soft_samples(data: Soft) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each sample."""
    if is_sparse(data):
        yield _stored_samples(data)
        return
    for block in data.blocks():
        weights = block.weights
        if block.observed is not None:
            weights = if_observed(weights, block.observed.any(axis=1))
        yield soft_entry_cells(block, data.tnorm).sum(axis=2), weights


def _count_stored(data: Soft) -> Cells:
    stored, matrices, unstored = stored_cells(data)
    weights = np.ones(data.samples.count) if data.samples.weights is None else data.samples.weights
    cells = np.array([weights @ matrix for matrix in matrices])
    if unstored is not None:
        cells[3] += weights @ unstored
        return cells
    cells[3] += true_negatives(
        weights.sum(), weights @ stored, lambda at: weight_of_zeros(stored[:, at], weights)
    )
    return cells


def _stored_samples(data: Soft) -> tuple[Array, Floats | None]:
    stored, matrices, unstored = stored_cells(data)
    ones, n_stored = np.ones(len(data.labels)), np.diff(stored.indptr)
    cells = np.array([matrix @ ones for matrix in matrices])
    if unstored is None:
        cells[3] += len(ones) - n_stored
        return cells, data.samples.weights
    n_unstored = unstored @ ones
    cells[3] += n_unstored
    return cells, if_observed(data.samples.weights, n_stored + n_unstored > 0)


def if_observed(weights: Floats | None, is_observed: Bools | np.bool_) -> Floats:
    """Give weight 0 to the samples that the choice of labels has left with nothing observed."""
    return np.where(is_observed, 1.0 if weights is None else weights, 0.0)


def independent_blocks(data: Soft, blocks: Iterator[Block], purpose: str) -> Iterator[Block]:
    """Yield soft labels that can be read as the probabilities of independent draws."""
    for block in blocks:
        y, p = block.y, block.p
        if data.tnorm is not np.multiply and not np.allclose(data.tnorm(y, p), y * p):
            raise ValueError(
                f"{purpose} of soft labels is an expected value, and only the product treats "
                "them as probabilities. Pass tnorm='product'."
            )
        yield block


def distribution_blocks(data: Soft, blocks: Iterator[Block], purpose: str) -> Iterator[Block]:
    """Yield samples that are, on both sides, distributions over all the classes."""
    if len(data.schema.others):
        raise ValueError(
            f"{purpose} needs the probability of every class, but labels leaves out "
            f"{listing(data.schema.others)}. Pass all the classes as labels=."
        )
    for block in independent_blocks(data, blocks, purpose):
        for name, side in (("y_true", block.y), ("y_pred", block.p)):
            sums = side.sum(axis=1)
            if (odd := sums[np.abs(sums - 1) > _ROUNDED_SUM]).size:
                raise ValueError(
                    f"{purpose} needs one class for each sample, but the observed soft labels of "
                    f"a sample of {name} add up to {odd[0]:g}. Divide each row by its sum, and "
                    "mask whole samples only."
                )
        yield block
