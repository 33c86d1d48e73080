"""The count table of any weighted sum of groups of samples, as a product of two matrices.

Counts are sums over samples. So what each group adds is tabulated once, and the table of a
resample is its number of copies of each group times that.

Unlike ``merge``, it takes the tables to be of the same data, and checks nothing.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._input import Data, Ordinal, Schema, SingleLabel, Soft, SparseMultilabel
from .._input._labels import positions
from .._typing import Bools, Cells, Codes, Floats
from ._by_image import count_images, end_to_end
from ._confusion import joined, renumbered, side_by_side
from ._count import cells_by_sample
from ._multilabel import entry_cells
from ._ordinal import cells_of_nodes, node_indicators
from ._soft import is_sparse, soft_entry_cells, stored_cells
from ._sums import Sums, sums_of_groups
from ._table import (
    ROUNDING,
    Confusion,
    CountTable,
    ImageCells,
    Parts,
    SampleCells,
    channels_in,
    distinct,
    needs_confusion,
)

_DENSE_ENTRIES = 2**22  # a table up to this size may be dense, for the sake of BLAS
_FEW_ENTRIES = 2**12  # of one-hot matrices, which are then quicker to build densely
_DENSE_SHARE = 1 / 16  # of stored entries, from which the dense product is the quicker


class GroupCounts:
    """What each group of samples adds to a count table.

    ``members`` is a CSR matrix with the weight that each group gives to each sample of ``data``,
    a snapshot whose own weights play no part. ``whole`` is the table of all the data.
    ``by_image`` has the weight that each group gives to each of the whole's images.
    """

    def __init__(self, data: Data, whole: CountTable, members: Any, by_image: Any = None) -> None:
        self.data, self.whole, self.members, self.by_image = data, whole, members, by_image
        self.totals = np.asarray(members.sum(axis=1)).ravel()
        self._sums: Sums = {}

    def table(self, copies: Any, parts: Parts = ()) -> CountTable:
        """Return a table with one batch axis, given an array or CSR matrix (n_batch, n_groups)."""
        table = replace(self.whole, cells=self._cells(copies), samples=None, confusion=None)
        for channel in channels_in(parts):
            if channel not in self._sums:
                self._sums[channel] = sums_of_groups(self.data, channel, self.members)
        table.sums = {own: _product(copies, self._sums[own]).T for own in channels_in(parts)}
        if "samples" in parts and table.is_elementwise:
            images, by_group = self._images
            table.samples = images and images._replace(weights=_product(copies, by_group))
        elif "samples" in parts:
            cells, by_group = self._samples
            table.samples = SampleCells(cells, _product(copies, by_group))
        if needs_confusion(table, parts) and isinstance(self.data, SingleLabel):
            true, predicted, by_group = self._confusion
            table.confusion = Confusion(true, predicted, _product(copies, by_group))
        return table

    def width(self, parts: Parts) -> int:
        """Return the most numbers that one entry of a batch takes in any array."""
        one = self.table(np.zeros((1, len(self.totals))), parts)
        return max([one.cells.size, *(p.weights.size for p in (one.samples, one.confusion) if p)])

    def _mostly_negative(self) -> Bools:
        return np.asarray(self.whole.cells[3] > self.whole.weights.total / 2)

    def _cells(self, copies: Any) -> Cells:
        if isinstance(self.data, Ordinal):
            return cells_of_nodes(_product(copies, self._nodes), len(self.whole.labels))
        inverted, by_group = self._labels
        sums = _product(copies, by_group).reshape(copies.shape[0], 4, -1)
        cells = np.ascontiguousarray(sums.swapaxes(0, 1))
        total = (copies @ self.totals)[:, None]
        rest = total - cells[3]
        rest[rest < ROUNDING * total] = 0  # or an undefined value would become a number
        np.copyto(cells[3], rest, where=inverted)
        return cells

    @cached_property
    def _nodes(self) -> Any:
        assert isinstance(self.data, Ordinal)
        return _for_products(self.members @ node_indicators(self.data))

    @cached_property
    def _labels(self) -> tuple[Bools, Any]:
        """Most entries of data with many labels are true negatives. Where a label's are the
        greater part, the matrix holds ``1 - tn`` in their place, which keeps it sparse."""
        data, inverted = self.data, self._mostly_negative()
        if isinstance(data, SingleLabel) and data.samples.count * len(inverted) > _FEW_ENTRIES:
            data = _one_hot(data)
        if isinstance(data, SparseMultilabel):
            if data.observed is not None:
                inverted[:] = False  # the mask stores every true negative anyway
            entries = sparse_entries(data, inverted)
        elif isinstance(data, Soft) and is_sparse(data):
            if data.observed is not None:
                inverted[:] = False
            entries = stored_entries(data, inverted)
        else:
            entries = block_entries(data, inverted)
        return inverted, _for_products(self.members @ entries)

    @cached_property
    def _samples(self) -> tuple[Cells, Any]:
        data = self.data
        by_sample = np.concatenate([cells for cells, _ in cells_by_sample(data)], axis=1)
        cells, which = distinct(by_sample)
        # A sample with nothing observed is not averaged over. Its cells are empty, but under
        # some t-norms so are those of an observed sample.
        if not isinstance(data, Soft):
            which[~by_sample.any(axis=0)] = cells.shape[1]
        elif data.observed is not None:
            which[np.asarray(data.observed.sum(axis=1)).ravel() == 0] = cells.shape[1]
        by_group = _for_products(self.members @ _indicators(which, cells.shape[1]))
        return cells.astype(np.float64), by_group

    @cached_property
    def _images(self) -> tuple[ImageCells | None, Any]:
        """Without ``by_image``, the data must hold whole images of one weight in each group."""
        if self.by_image is not None:
            assert not isinstance(self.whole.samples, SampleCells)
            return self.whole.samples, _for_products(self.by_image)
        by_group = self.members[:, self.data.samples.image_starts]
        return count_images(self.data, self.whole), _for_products(by_group)

    @property
    def classes(self) -> tuple[Codes, Codes]:
        """The true and the predicted class of each single-label sample, among the whole's."""
        assert isinstance(self.data, SingleLabel)
        assert self.data.names is not None
        at = positions(self.whole.classes, self.data.names)
        return at[self.data.y], at[self.data.p]

    @cached_property
    def _confusion(self) -> tuple[Codes, Codes, Any]:
        (true, predicted), size = self.classes, len(self.whole.classes)
        keys, which = np.unique(true * size + predicted, return_inverse=True)
        by_group = _for_products(self.members @ _indicators(which, len(keys)))
        return keys // size, keys % size, by_group


def _product(copies: Any, by_group: Any) -> Floats:
    product = copies @ by_group
    return np.ascontiguousarray(product.toarray() if sparse.issparse(product) else product, float)


def _indicators(codes: Codes, width: int) -> Any:
    """Return a sparse row for each code, which is empty if the code has no column."""
    samples = np.flatnonzero(codes < width)
    ones = np.ones(len(samples), dtype=bool), (samples, codes[samples].astype(np.intp))
    return sparse.csr_array(ones, shape=(len(codes), width))


def _one_hot(data: SingleLabel) -> SparseMultilabel:
    assert data.labels is not None
    y, p = (_indicators(codes, len(data.labels)) for codes in (data.y, data.p))
    return SparseMultilabel(data.samples, y, p, None, Schema.of_labels(data.labels))


def sparse_entries(data: SparseMultilabel, inverted: Bools) -> Any:
    """Return the cells of each entry, as four matrices side by side."""
    y, p = data.y, data.p
    touched = y + p
    if data.observed is not None:
        last = data.observed > touched
    else:
        # tn is 1 - touched, and few labels can be touched by half of the weight.
        last = touched != _whole_columns(y.shape[0], ~inverted)
    return sparse.hstack([y.multiply(p), p > y, y > p, last], format="csr")


def stored_entries(data: Soft, inverted: Bools) -> Any:
    """Return the same for sparse soft labels."""
    stored, (tp, fp, fn, tn), unstored = stored_cells(data)
    if unstored is None:
        unstored = _whole_columns(stored.shape[0], ~inverted) > stored
        tn.data = np.where(inverted[tn.indices], 1 - tn.data, tn.data)
    return sparse.hstack([tp, fp, fn, tn + unstored], format="csr")


def _whole_columns(n_samples: int, columns: Bools) -> Any:
    return sparse.csr_array(np.ones((n_samples, 1), dtype=bool)) @ sparse.csr_array(columns[None])


def block_entries(data: Data, inverted: Bools) -> Any:
    """Return the same for data that comes as dense blocks of samples."""
    parts = []
    for block in data.blocks():
        if isinstance(data, Soft):
            tp, fp, fn, tn = soft_entry_cells(block, data.tnorm)
            last = np.where(inverted, 1 - tn, tn)
        else:
            tp, fp, fn, tn = entry_cells(block)
            last = tn ^ inverted
        parts.append(sparse.csr_array(np.hstack([tp, fp, fn, last])))
    return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")


def _for_products(table: Any) -> Any:
    """Return a table in the form in which it is multiplied fastest, memory permitting."""
    size = table.shape[0] * table.shape[1]
    share = _DENSE_SHARE if size <= _DENSE_ENTRIES else 0.5
    return table.toarray() if table.nnz >= share * size else sparse.csr_array(table)


def scaled(table: CountTable, factor: Floats | float) -> CountTable:
    """Multiply each entry of the batch by its factor."""
    factor = np.asarray(factor)[..., None]
    cells = np.array([counts * factor for counts in table.cells])
    samples, confusion = (
        part and part._replace(weights=part.weights * factor)
        for part in (table.samples, table.confusion)
    )
    sums = table.sums and {
        channel: np.array([row * factor[..., 0] for row in own])
        for channel, own in table.sums.items()
    }
    return replace(table, cells=cells, samples=samples, confusion=confusion, sums=sums)  # type: ignore[arg-type]


def reshaped(table: CountTable, batch: tuple[int, ...]) -> CountTable:
    """Give the batch another shape."""
    samples, confusion = (
        part and part._replace(weights=part.weights.reshape(*batch, part.weights.shape[-1]))
        for part in (table.samples, table.confusion)
    )
    cells = table.cells.reshape(4, *batch, table.cells.shape[-1])
    sums = table.sums and {channel: own.reshape(4, *batch) for channel, own in table.sums.items()}
    return replace(table, cells=cells, samples=samples, confusion=confusion, sums=sums)  # type: ignore[arg-type]


def added(table: CountTable, other: CountTable) -> CountTable:
    """Add two tables of one schema, broadcasting their batch axes. Parts need to be in both."""
    total = replace(table, cells=table.cells + other.cells, samples=None, confusion=None)
    if (first := table.samples) and (second := other.samples):
        weights = side_by_side([first.weights, second.weights])
        if isinstance(first, ImageCells) and isinstance(second, ImageCells):
            unweighted = [own._replace(weights=own.sizes) for own in (first, second)]
            total.samples = end_to_end(unweighted)._replace(weights=weights)
        elif isinstance(first, SampleCells) and isinstance(second, SampleCells):
            total.samples = SampleCells(np.hstack([first.cells, second.cells]), weights)
    if table.confusion and other.confusion:
        total.confusion = joined([table.confusion, other.confusion])
    sums = table.sums or {}
    total.sums = {channel: sums[channel] + own for channel, own in (other.sums or {}).items()}
    return total


def laid_out(table: CountTable, schema: Schema) -> CountTable:
    """Put the labels in another order. A class that the table lacks is all true negatives."""
    at = positions(table.labels, schema.labels)
    cells = table.cells[..., at]
    cells[:3, ..., at < 0] = 0
    cells[3][..., at < 0] = table.cells[..., :1].sum(axis=0)
    confusion = table.confusion and renumbered(table.confusion, table.classes, schema.classes)
    return replace(table, schema=schema, cells=cells, confusion=confusion)
