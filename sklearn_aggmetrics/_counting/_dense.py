"""Cells of dense 0/1 data, a block of samples at a time."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from .._input import Block, DenseMultilabel, Ordinal
from .._typing import Array, Bools, Cells, Floats
from ._ordinal import count_ordinal, ordinal_samples

_BYTE = 255  # the most ones that a uint8 can add up


def entry_cells(block: Block) -> list[Bools]:
    """Return where each entry is a tp, an fp, an fn and a tn."""
    y, p = block.y, block.p
    neither = ~(y | p) if block.observed is None else block.observed > (y | p)
    return [y & p, p > y, y > p, neither]


def count_dense(data: DenseMultilabel | Ordinal) -> Cells:
    """Count each column."""
    if isinstance(data, Ordinal):
        return count_ordinal(data)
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
    return from_margins(*cells)


def dense_samples(data: DenseMultilabel | Ordinal) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each sample."""
    if isinstance(data, Ordinal):
        yield from ordinal_samples(data)
        return
    for y, p, seen, weights in data.blocks():
        observed = y.shape[1] if seen is None else _row_sums(seen)
        yield from_margins(_row_sums(y & p), _row_sums(p), _row_sums(y), observed), weights


def from_margins(both: Array, predicted: Array, true: Array, observed: Array | int) -> Array:
    """Derive the four cells from whole-number totals."""
    fp = predicted - both
    return np.array([both, fp, true - both, observed - true - fp])


def _margins(block: Block) -> list[Bools]:
    """Return the entries that ``from_margins`` needs counted; the observed only under a mask."""
    y, p, observed, _ = block
    return [y & p, p, y] if observed is None else [y & p, p, y, observed]


def _row_sums(ones: Bools) -> Array:
    if ones.shape[1] <= _BYTE:
        return np.einsum("ij->i", ones.view(np.uint8))
    return ones.sum(axis=1)
