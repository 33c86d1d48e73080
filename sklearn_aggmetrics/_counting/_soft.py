"""Cells of degrees of membership, through a t-norm."""

from collections.abc import Iterator

import numpy as np

from .._input import Block, Soft
from .._input._tnorms import TNorm
from .._typing import Array, Cells, Floats


def soft_entry_cells(block: Block, tnorm: TNorm) -> Cells:
    """Return the degree to which each entry is a tp, an fp, an fn and a tn."""
    y, p = block.y, block.p
    cells = np.array([tnorm(y, p), tnorm(1 - y, p), tnorm(y, 1 - p), tnorm(1 - y, 1 - p)])
    if not np.isfinite(cells).all():
        raise ValueError("tnorm is not finite for some of these degrees. Guard its divisions.")
    return cells if block.observed is None else cells * block.observed


def count_soft(data: Soft) -> Cells:
    """Sum each column."""
    cells = np.zeros((4, len(data.labels)))
    for block in data.blocks():
        entries = soft_entry_cells(block, data.tnorm)
        cells += entries.sum(axis=1) if block.weights is None else block.weights @ entries
    return cells


def soft_rows(data: Soft) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each row."""
    for block in data.blocks():
        yield soft_entry_cells(block, data.tnorm).sum(axis=2), block.weights
