"""The cells of any resample of one model's predictions, as a product of two matrices.

Cells are sums over rows. So the cells that each kind of unit adds are tabulated once, and a
resample's cells are its counts of the kinds times that table.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._evaluation._indicator_matrix import IndicatorMatrix
from .._input import Data, Ordinal, Samples, SingleLabel, Soft, SparseMultilabel
from .._typing import Bools, Cells, Codes, Floats
from .._uncertainty._resample import Units
from . import cells_by_sample, distinct
from ._dense import entry_cells
from ._soft import soft_entry_cells

_DENSE_ENTRIES = 2**22  # a table up to this size may be dense, for the sake of BLAS
_DENSE_SHARE = 1 / 16  # of stored entries, from which the dense product is the quicker
_ROUNDING = 1e-12  # share of the total weight below which a difference of sums is 0


class LabelCells:
    """The cells of each label.

    Most entries of data with many labels are true negatives. Where a label's are the greater
    part, the table holds ``1 - tn`` in their place, which keeps it as sparse as the data.
    """

    def __init__(self, im: IndicatorMatrix, units: Units) -> None:
        data, self._units, self._totals = (
            _distinct_samples(im._data, units.samples),
            units,
            units.totals,
        )
        if isinstance(data, SingleLabel):
            data = _one_hot(data)
        self._inverted: Bools = im._table().cells[3] > units.sizes @ self._totals / 2
        if isinstance(data, SparseMultilabel):
            if data.observed is not None:
                self._inverted[:] = False  # the mask stores every true negative anyway
            entries = _sparse_entries(data, self._inverted)
        else:
            entries = _block_entries(data, self._inverted)
        self._table = _for_products(units.weights @ entries)

    def of(self, counts: Floats) -> Cells:
        """Return the (4, n_resamples, n_labels) cells of a batch of resamples."""
        sums = (counts @ self._table).reshape(len(counts), 4, -1)
        cells = np.ascontiguousarray(sums.swapaxes(0, 1))
        total = (counts @ self._totals)[:, None]
        rest = total - cells[3]
        rest[rest < _ROUNDING * total] = 0  # or an undefined value would become a number
        np.copyto(cells[3], rest, where=self._inverted)
        return cells

    @cached_property
    def support(self) -> Floats:
        """The number of units that hold a positive of each label, and a negative: (2, n_labels).

        Negatives that are most of the weight are taken to be in every unit.
        """
        m, sizes = len(self._inverted), self._units.sizes
        tp, fp, fn, tn = (self._table[:, at * m : (at + 1) * m] for at in range(4))
        negatives = np.where(self._inverted, sizes.sum(), sizes @ (fp + tn > 0))
        return np.array([sizes @ (tp + fn > 0), negatives])


class RowWeights:
    """The distinct cells of the rows, which a resample only weighs anew."""

    def __init__(self, im: IndicatorMatrix, units: Units) -> None:
        data = _distinct_samples(im._data, units.samples)
        by_sample = np.concatenate([cells for cells, _ in cells_by_sample(data)], axis=1)
        cells, which = distinct(by_sample)
        self.cells: Cells = cells.astype(np.float64)
        # A row with nothing observed is not averaged over. Its cells are empty, but under some
        # t-norms so are those of an observed row.
        if not isinstance(data, Soft):
            which[~by_sample.any(axis=0)] = cells.shape[1]
        elif data.observed is not None:
            which[np.asarray(data.observed.sum(axis=1)).ravel() == 0] = cells.shape[1]
        self._table = _for_products(units.weights @ _indicators(which, cells.shape[1]))

    def of(self, counts: Floats) -> Floats:
        """Return the (n_resamples, n_distinct) weights of a batch of resamples."""
        return np.ascontiguousarray(counts @ self._table)


def _distinct_samples(data: Data, samples: Codes | None) -> Data:
    if samples is None:
        return data
    assert isinstance(data, SingleLabel | Ordinal)
    return replace(
        data, samples=Samples(len(samples), None, None), y=data.y[samples], p=data.p[samples]
    )


def _indicators(codes: Codes, width: int) -> Any:
    """Return a sparse row for each code, which is empty if the code has no column."""
    samples = np.flatnonzero(codes < width)
    ones = np.ones(len(samples), dtype=bool), (samples, codes[samples].astype(np.intp))
    return sparse.csr_array(ones, shape=(len(codes), width))


def _one_hot(data: SingleLabel) -> SparseMultilabel:
    assert data.labels is not None
    y, p = (_indicators(codes, len(data.labels)) for codes in (data.y, data.p))
    return SparseMultilabel(data.samples, y, p, None, data.labels)


def _sparse_entries(data: SparseMultilabel, inverted: Bools) -> Any:
    """Return the cells of each entry, as four matrices side by side."""
    y, p = data.y, data.p
    touched = y + p
    if data.observed is not None:
        last = data.observed > touched
    else:
        # tn is 1 - touched, and few labels can be touched by half of the weight.
        whole_columns = sparse.csr_array(np.ones((y.shape[0], 1), dtype=bool)) @ (
            sparse.csr_array(~inverted[None, :])
        )
        last = touched != whole_columns
    return sparse.hstack([y.multiply(p), p > y, y > p, last], format="csr")


def _block_entries(data: Data, inverted: Bools) -> Any:
    """Return the same for data that comes as dense blocks of rows."""
    parts = []
    for block in data.blocks():
        if isinstance(data, Soft):
            tp, fp, fn, tn = soft_entry_cells(block, data.tnorm)
            last = np.where(inverted, 1 - tn, tn)
        else:
            tp, fp, fn, tn = entry_cells(block)
            last = tn ^ inverted
        parts.append(sparse.csr_array(np.hstack([tp, fp, fn, last])))
    return sparse.vstack(parts, format="csr")


def _for_products(table: Any) -> Any:
    """Return a table in the form in which it is multiplied fastest, memory permitting."""
    size = table.shape[0] * table.shape[1]
    share = _DENSE_SHARE if size <= _DENSE_ENTRIES else 0.5
    return table.toarray() if table.nnz >= share * size else sparse.csr_array(table)
