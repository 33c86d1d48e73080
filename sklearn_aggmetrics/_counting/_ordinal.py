"""Cells of ordinal data, with no matrix of samples by labels.

Label j says "above class j". So a sample is a tp for the labels below both of its classes, a tn
for those from the higher one on, and an error for the run of labels between the two.

The runs could be summed as differences of running totals, but then light weights would be lost
beside heavy ones, and a cell of 0 would come out as 1e-16. So each run is split among the nodes of
a binary tree over the labels, and nothing is ever subtracted.
"""

from collections.abc import Iterator

import numpy as np

from .._input import Ordinal
from .._input._containers import ones_at
from .._typing import Cells, Codes, Floats, Sparse
from ._single_label import count_confusion


def count_ordinal(data: Ordinal) -> Cells:
    """Count each label, from the distinct pairs of a true and a predicted class."""
    true, predicted, weights = count_confusion(data)
    m = len(data.labels)
    sums = np.zeros(6 * _leaves(m))
    for pairs, nodes in _nodes(true, predicted, m):
        sums += np.bincount(nodes, weights[pairs], len(sums))
    return cells_of_nodes(sums, m)


def node_indicators(data: Ordinal) -> Sparse:
    """Return a matrix with the nodes that each sample adds its weight to."""
    m = len(data.labels)
    samples, nodes = map(np.concatenate, zip(*_nodes(data.y, data.p, m), strict=True))
    return ones_at(samples, nodes, (len(data.y), 6 * _leaves(m)))


def cells_of_nodes(sums: Floats, m: int) -> Cells:
    """Turn the weights of the nodes, (*batch, n_nodes), into cells of shape (4, *batch, m)."""
    size = _leaves(m)
    lower, higher, fp, fn = np.split(sums, [size, 2 * size, 4 * size], axis=-1)
    cells = np.empty((4, *sums.shape[:-1], m))
    cells[0] = lower[..., m:0:-1].cumsum(axis=-1)[..., ::-1]
    cells[3] = higher[..., :m].cumsum(axis=-1)
    for errors, tree in zip(cells[1:3], (fp, fn), strict=True):
        level = tree[..., 1:2]
        while (width := 2 * level.shape[-1]) <= size:
            level = level.repeat(2, axis=-1) + tree[..., width : 2 * width]
        errors[...] = level[..., :m]
    return cells


def _leaves(m: int) -> int:
    """Return the least power of 2 that leaves room for the m + 1 classes."""
    return 1 << m.bit_length()


def _nodes(y: Codes, p: Codes, m: int) -> Iterator[tuple[Codes, Codes]]:
    """Yield positions among the samples, each with a node that the sample adds to.

    The nodes are: the lower class, the higher class, the tree of fp, and the tree of fn. In a
    tree, node k has the children 2k and 2k + 1.
    """
    size, at = _leaves(m), np.arange(len(y))
    start, stop = np.minimum(y, p).astype(np.intp), np.maximum(y, p).astype(np.intp) + size
    yield at, start
    yield at, stop
    start, tree = start + size, np.where(p > y, 2 * size, 4 * size)
    while (unfinished := start < stop).any():
        at, start, stop, tree = (values[unfinished] for values in (at, start, stop, tree))
        for is_odd, node in ((start % 2 == 1, start), (stop % 2 == 1, stop - 1)):
            yield at[is_odd], (tree + node)[is_odd]
        start, stop = (start + 1) // 2, stop // 2
