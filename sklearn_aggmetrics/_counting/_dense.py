"""Cells of dense 0/1 data, a block of rows at a time."""

from collections.abc import Iterator

import numpy as np

from .._input import Block, Dense, Ordinal
from .._input._encoded import UINT8_ROWS
from .._typing import Array, Bools, Cells, Floats


def entry_cells(block: Block) -> list[Bools]:
    """Return where each entry is a tp, an fp, an fn and a tn."""
    y, p = block.y, block.p
    neither = ~(y | p) if block.observed is None else block.observed > (y | p)
    return [y & p, p > y, y > p, neither]


def count_dense(data: Dense | Ordinal) -> Cells:
    """Count each column."""
    cells = np.zeros((4, len(data.labels)))
    if data.rows.weights is not None:
        # Each cell is summed on its own: a difference of weighted sums is not exactly 0.
        for block in data.blocks():
            assert block.weights is not None
            cells += [block.weights @ entries for entries in entry_cells(block)]
        return cells
    both, predicted, true, observed = cells
    for y, p, seen, _ in data.blocks():
        both += _column_sums(y & p)
        predicted += _column_sums(p)
        true += _column_sums(y)
        observed += len(y) if seen is None else _column_sums(seen)
    return from_margins(both, predicted, true, observed)


def dense_rows(data: Dense | Ordinal) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each row."""
    for y, p, seen, weights in data.blocks():
        observed = y.shape[1] if seen is None else _row_sums(seen)
        yield from_margins(_row_sums(y & p), _row_sums(p), _row_sums(y), observed), weights


def from_margins(both: Array, predicted: Array, true: Array, observed: Array | int) -> Array:
    """Derive the four cells from whole-number totals."""
    fp = predicted - both
    return np.array([both, fp, true - both, observed - true - fp])


def _column_sums(ones: Bools) -> Array:
    n_rows, width = ones.shape
    if n_rows > UINT8_ROWS and n_rows % UINT8_ROWS:
        return ones.sum(axis=0)
    # Bytes are added many at a time, and laying rows side by side keeps the runs long.
    folded = ones.view(np.uint8).reshape(min(n_rows, UINT8_ROWS), -1).sum(axis=0, dtype=np.uint8)
    return folded.reshape(-1, width).sum(axis=0)


def _row_sums(ones: Bools) -> Array:
    if ones.shape[1] <= UINT8_ROWS:
        return np.einsum("ij->i", ones.view(np.uint8))
    return ones.sum(axis=1)
