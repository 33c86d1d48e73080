"""The count table of any weighted sum of groups of samples, as a product of two matrices.

Counts are sums over samples. So what each group adds is tabulated once, and the table of a
resample is its number of copies of each group times that.

Such tables can then be scaled, reshaped and added. Unlike ``merge``, those functions take the
tables to be of the same data, and check nothing.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from .._input import Data, Indicators, Ordinal, Schema, SingleLabel, Soft, SparseMultilabel
from .._input._containers import dense, one_hot
from .._input._labels import positions
from .._typing import Bools, Cells, Codes, Floats, Matrix, Sparse
from ._by_image import count_images, end_to_end
from ._column_sums import Sums, sums_of_groups
from ._confusion import joined, renumbered, side_by_side
from ._count import cells_by_sample
from ._multilabel import entry_cells
from ._ordinal import cells_of_nodes, node_indicators
from ._soft import is_sparse, soft_entry_cells, stored_cells
from ._table import (
    Confusion,
    CountTable,
    ImageCells,
    Parts,
    SampleCells,
    channels_in,
    distinct,
    needs_confusion,
    true_negatives,
)

_DENSE_ENTRIES = 2**22  # a table up to this size may be dense, for the sake of BLAS
_FEW_ENTRIES = 2**12  # of one-hot matrices, which are then quicker to build densely
_DENSE_SHARE = 1 / 16  # of stored entries, from which the dense product is the quicker


class GroupCounts:
    """What each group of samples adds to a count table.

    ``members`` has the weight that each group gives to each sample of ``data``, which is a
    snapshot whose own weights play no part. ``whole`` is the table of all the data.
    ``by_image`` has the weight that each group gives to each of the whole's images.
    """

    def __init__(
        self, data: Data, whole: CountTable, members: Sparse, by_image: Sparse | None = None
    ) -> None:
        self.data, self.whole, self.members, self.by_image = data, whole, members, by_image
        self.totals = np.asarray(members.sum(axis=1)).ravel()
        self._sums: Sums = {}

    def table(self, copies: Matrix, parts: Parts = ()) -> CountTable:
        """Return a table with one batch axis, given the (n_batch, n_groups) copies."""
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

    def _cells(self, copies: Matrix) -> Cells:
        if isinstance(self.data, Ordinal):
            return cells_of_nodes(_product(copies, self._nodes), len(self.whole.labels))
        is_implied, by_group = self._labels
        totals = (copies @ self.totals)[:, None]
        return cells_of_sums(_product(copies, by_group), totals * is_implied)

    @cached_property
    def _nodes(self) -> Matrix:
        assert isinstance(self.data, Ordinal)
        return _for_products(self.members @ node_indicators(self.data))

    @cached_property
    def _labels(self) -> tuple[Bools, Matrix]:
        data = self.data
        is_implied = np.asarray(self.whole.cells[3] > self.whole.weights.total / 2)
        if isinstance(data, SingleLabel) and data.samples.count * len(is_implied) > _FEW_ENTRIES:
            y, p = (one_hot(codes, len(is_implied)) for codes in (data.y, data.p))
            data = SparseMultilabel(data.samples, y, p, None, self.whole.schema)
        if isinstance(data, Indicators) and is_sparse(data) and data.observed is not None:
            is_implied[:] = False  # the mask stores every true negative anyway
        return is_implied, _for_products(label_sums(data, self.members, is_implied))

    @cached_property
    def _samples(self) -> tuple[Cells, Matrix]:
        cells, by_group = sample_sums(self.data, self.members)
        return cells, _for_products(by_group)

    @cached_property
    def _images(self) -> tuple[ImageCells | None, Matrix]:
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
    def _confusion(self) -> tuple[Codes, Codes, Matrix]:
        (true, predicted), size = self.classes, len(self.whole.classes)
        keys, which = np.unique(true * size + predicted, return_inverse=True)
        by_group = _for_products(self.members @ one_hot(which, len(keys)))
        return keys // size, keys % size, by_group


def _product(copies: Matrix, by_group: Matrix) -> Floats:
    return np.ascontiguousarray(dense(copies @ by_group), float)


def label_sums(data: Data, members: Sparse, is_implied: Bools) -> Sparse:
    """Return the tp, fp, fn and tn of each group's labels, as four matrices side by side.

    Most entries of data with many labels are true negatives. Where a label's tn ``is_implied``,
    it is stored less the whole weight of the group, which keeps the matrix sparse.
    """
    if isinstance(data, SparseMultilabel):
        entries = _sparse_entries(data, is_implied)
    elif isinstance(data, Soft) and is_sparse(data):
        entries = _stored_entries(data, is_implied)
    else:
        entries = _block_entries(data, is_implied)
    sums = sparse.csr_array(members @ entries, dtype=np.float64)
    sums.data *= np.append(np.ones(3 * len(is_implied)), np.where(is_implied, -1, 1))[sums.indices]
    return sums


def cells_of_sums(sums: Floats, implied: Floats) -> Cells:
    """Turn dense rows of ``label_sums`` into cells, given the weight that each tn lacks."""
    cells = np.ascontiguousarray(sums.reshape(len(sums), 4, -1).swapaxes(0, 1))
    cells[3] = true_negatives(implied, -cells[3])
    return cells


def sample_sums(data: Data, members: Sparse) -> tuple[Cells, Sparse]:
    """Return the distinct cells of the samples, and the weight that each group gives to each."""
    by_sample = np.concatenate([cells for cells, _ in cells_by_sample(data)], axis=1)
    cells, which = distinct(by_sample)
    # A sample with nothing observed is not averaged over. Its cells are empty, but under some
    # t-norms so are those of an observed sample.
    if not isinstance(data, Soft):
        which[~by_sample.any(axis=0)] = -1
    elif data.observed is not None:
        which[np.asarray(data.observed.sum(axis=1)).ravel() == 0] = -1
    return cells.astype(np.float64), sparse.csr_array(members @ one_hot(which, cells.shape[1]))


def _sparse_entries(data: SparseMultilabel, is_implied: Bools) -> Sparse:
    """Return the cells of each entry side by side, with ``1 - tn`` where tn is implied."""
    y, p = data.y, data.p
    touched = y + p
    if data.observed is not None:
        last = data.observed > touched
    else:
        # tn is 1 - touched, and few labels can be touched by half of the weight.
        last = touched != _whole_columns(y.shape[0], ~is_implied)
    return sparse.hstack([y.multiply(p), p > y, y > p, last], format="csr")


def _stored_entries(data: Soft, is_implied: Bools) -> Sparse:
    """Return the same for sparse soft labels."""
    stored, (tp, fp, fn, tn), unstored = stored_cells(data)
    if unstored is None:
        unstored = _whole_columns(stored.shape[0], ~is_implied) > stored
        tn.data = np.where(is_implied[tn.indices], 1 - tn.data, tn.data)
    return sparse.hstack([tp, fp, fn, tn + unstored], format="csr")


def _whole_columns(n_samples: int, columns: Bools) -> Sparse:
    return sparse.csr_array(np.ones((n_samples, 1), dtype=bool)) @ sparse.csr_array(columns[None])


def _block_entries(data: Data, is_implied: Bools) -> Sparse:
    """Return the same for data that comes as dense blocks of samples."""
    parts = []
    for block in data.blocks():
        if isinstance(data, Soft):
            tp, fp, fn, tn = soft_entry_cells(block, data.tnorm)
            last = np.where(is_implied, 1 - tn, tn)
        else:
            tp, fp, fn, tn = entry_cells(block)
            last = tn ^ is_implied
        parts.append(sparse.csr_array(np.hstack([tp, fp, fn, last])))
    return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")


def _for_products(table: Sparse) -> Matrix:
    """Return a table in the form in which it is multiplied fastest, memory permitting."""
    size = table.shape[0] * table.shape[1]
    share = _DENSE_SHARE if size <= _DENSE_ENTRIES else 0.5
    return table.toarray() if table.nnz >= share * size else sparse.csr_array(table)


def scaled(table: CountTable, factor: Floats | float) -> CountTable:
    """Multiply each entry of the batch by its factor."""
    factor = np.asarray(factor)[..., None]
    cells = np.array([counts * factor for counts in table.cells])
    samples, confusion = table.samples, table.confusion
    samples = samples and samples._replace(weights=samples.weights * factor)
    confusion = confusion and confusion._replace(weights=confusion.weights * factor)
    sums = table.sums and {
        channel: np.array([row * factor[..., 0] for row in own])
        for channel, own in table.sums.items()
    }
    return replace(table, cells=cells, samples=samples, confusion=confusion, sums=sums)


def reshaped(table: CountTable, batch: tuple[int, ...]) -> CountTable:
    """Give the batch another shape."""

    def in_shape(weights: Floats) -> Floats:
        return weights.reshape(*batch, weights.shape[-1])

    samples, confusion = table.samples, table.confusion
    samples = samples and samples._replace(weights=in_shape(samples.weights))
    confusion = confusion and confusion._replace(weights=in_shape(confusion.weights))
    cells = table.cells.reshape(4, *batch, table.cells.shape[-1])
    sums = table.sums and {channel: own.reshape(4, *batch) for channel, own in table.sums.items()}
    return replace(table, cells=cells, samples=samples, confusion=confusion, sums=sums)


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
