"""Cells of degrees of membership, through a t-norm."""

from collections.abc import Iterator

import numpy as np

from .._input import Block, Soft
from .._input._tnorms import TNorm
from .._typing import Array, Cells, Floats


def soft_entry_cells(block: Block, tnorm: TNorm) -> Cells:
    """Return the degree to which each entry is a tp, an fp, an fn and a tn."""
    y, p = block.y, block.p
    not_y, not_p = 1 - y, 1 - p
    with np.errstate(all="ignore"):  # the unused arm of a np.where may divide by zero
        cells = np.array([tnorm(y, p), tnorm(not_y, p), tnorm(y, not_p), tnorm(not_y, not_p)])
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


def soft_samples(data: Soft) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each row."""
    for block in data.blocks():
        weights = block.weights
        if block.observed is not None:
            # Choosing some of the labels can leave a row with nothing observed.
            weights = np.where(block.observed.any(axis=1), 1.0 if weights is None else weights, 0.0)
        yield soft_entry_cells(block, data.tnorm).sum(axis=2), weights
