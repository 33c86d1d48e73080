"""The occupied entries of a confusion matrix. No step here builds the whole matrix."""

from collections.abc import Sequence

import numpy as np

from .._input import SingleLabel
from .._input._containers import one_hot
from .._input._labels import are_same, positions
from .._input._segments import renumber
from .._typing import Codes, Floats, Labels
from ._single_label import count_confusion
from ._table import Confusion, CountTable, SampleCells


def confusion_of_data(
    data: SingleLabel, classes: Labels, *, keep_weightless: bool = False
) -> Confusion:
    """Count the entries, as positions among ``classes``."""
    data = data.named()
    assert data.names is not None
    entries = count_confusion(data)  # they are in order
    if not are_same(data.names, classes):
        entries = joined([renumbered(entries, data.names, classes)])
    return entries if keep_weightless else occupied(entries)


def known_confusion(table: CountTable) -> Confusion | None:
    """Return the entries that a table holds, or that the rest of it determines."""
    if table.confusion is not None or table.tnorm is not None:
        return table.confusion
    if table.has_every_class and 0 < (m := len(table.labels)) <= 2:
        true, predicted = np.divmod(np.arange(m * m), m)
        weights = np.where(true == predicted, table.cells[0][..., true], table.cells[2][..., true])
        return occupied(Confusion(true, predicted, weights))
    if table.task == "ordinal" and isinstance(table.samples, SampleCells):
        tp, fp, fn, _ = table.samples.cells.astype(np.intp)  # a class has so many below it
        return joined([Confusion(tp + fn, tp + fp, table.samples.weights)])
    return None


def renumbered(entries: Confusion, old: Labels, new: Labels) -> Confusion:
    """Refer to another list of the classes."""
    if are_same(old, new):
        return entries
    at = positions(new, old)
    return Confusion(at[entries.true], at[entries.predicted], entries.weights)


def joined(parts: Sequence[Confusion]) -> Confusion:
    """Add up the weights of equal entries, and sort the entries."""
    true, predicted = (np.concatenate([part[side] for part in parts]) for side in (0, 1))
    size = int(predicted.max(initial=0)) + 1
    places = np.asarray(true.astype(np.int64) * size + predicted, dtype=np.int64)
    n_rows = int(true.max(initial=0)) + 1
    which, keys = renumber(places, n_rows * size)
    weights = side_by_side([part.weights for part in parts])
    small = np.min_scalar_type(-max(size, n_rows))
    rows, columns = (side.astype(small) for side in np.divmod(keys, size))
    return Confusion(rows, columns, sum_by(weights, which, len(keys)))


def occupied(entries: Confusion) -> Confusion:
    kept = entries.weights.any(axis=tuple(range(entries.weights.ndim - 1)))
    return Confusion(entries.true[kept], entries.predicted[kept], entries.weights[..., kept])


def side_by_side(parts: Sequence[Floats]) -> Floats:
    """Join arrays along their last axis, broadcasting their batch axes."""
    if all(part.ndim == 1 for part in parts):
        return np.concatenate(parts)
    batch = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return np.concatenate([np.broadcast_to(p, (*batch, p.shape[-1])) for p in parts], axis=-1)


def sum_by(values: Floats, codes: Codes, size: int) -> Floats:
    """Do what ``np.bincount(codes, values, size)`` does, along the last axis."""
    if values.ndim == 1:
        return np.bincount(codes, values, size).astype(np.float64, copy=False)
    flat = values.reshape(int(np.prod(values.shape[:-1])), len(codes))
    sums = flat @ one_hot(codes, size)
    return np.asarray(sums).reshape(*values.shape[:-1], size)
