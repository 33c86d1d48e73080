"""Cells of binary and multiclass data, with no one-hot matrix and no large table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._input import Ordinal, SingleLabel
from .._input._labels import positions, split_classes
from .._typing import Array, Bools, Cells, Codes, Floats
from ._tally import NEARLY_ALL, Tally

_CHUNK = 2**16  # rows; their temporary arrays stay in the processor's cache
_TABLE_CLASSES = 128  # up to here a confusion table is small enough to be the quickest
_LARGEST_OWN_CODE = 2**18  # integer labels beyond this are hashed rather than used as codes
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Pairs(NamedTuple):
    """The occupied entries of a confusion matrix."""

    true: Codes
    predicted: Codes
    weights: Floats


def count_single_label(data: SingleLabel) -> Tally:
    """Count each class against the rest."""
    counted = _count_codes(data)
    if counted is None:
        return count_single_label(data.named())
    cells, seen = counted
    codes = seen.nonzero()[0]
    names = codes if data.names is None else data.names[codes]
    labels, others = split_classes(names, data.labels)
    if data.labels is not None:
        at = positions(names, labels)
        codes = np.append(codes, -1)[at]
        cells = np.append(cells, np.zeros((4, 1)), axis=1)  # for the labels that never occur
    cells = cells.take(codes, axis=1)
    _add_true_negatives(cells, codes, data)
    task = data.task or ("binary" if len(labels) + len(others) <= 2 else "multiclass")
    return Tally(task, labels, cells, others, data.pos_label)


def rows_from_totals(tally: Tally) -> tuple[Array, Floats]:
    """Where every class is scored, a row is right or wrong, and the label cells tell how many."""
    m = len(tally.labels)
    kinds = np.array([[1, 0, 0, max(m - 1, 0)], [0, 1, 1, max(m - 2, 0)]]).T
    return kinds, tally.cells[:2].sum(axis=1)


def single_label_rows(data: SingleLabel) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each row of a snapshot."""
    assert data.labels is not None
    m = len(data.labels)
    for start in range(0, data.rows.count, _CHUNK):
        rows = slice(start, start + _CHUNK)
        y, p = data.y[rows].astype(np.intp), data.p[rows].astype(np.intp)
        tp, fp, fn = (y == p) & (y < m), (y != p) & (p < m), (y != p) & (y < m)
        yield np.array([tp, fp, fn, m - (tp * 1 + fp + fn)]), data.rows.weights_of(rows)


def count_pairs(data: SingleLabel | Ordinal) -> Pairs:
    """Sum the weight of each (true, predicted) pair of codes of a snapshot."""
    size = int(max(data.y.max(initial=0), data.p.max(initial=0))) + 1
    keys = data.y.astype(np.int64) * size + data.p
    which, pairs = pd.factorize(keys, size_hint=256, sort=True)
    weights = np.bincount(which, data.rows.weights).astype(np.float64)
    return Pairs(pairs // size, pairs % size, weights)


def _count_codes(data: SingleLabel) -> tuple[Cells, Bools] | None:
    """Return tp, fp and fn for each code, and whether it occurs.

    Returns None if the user's own integers turn out not to be small and non-negative.
    """
    n_rows = data.rows.count
    size = 2 if data.names is None else max(len(data.names), 2)
    step = max(_CHUNK, size)
    cells = np.zeros((4, size))
    weightless = []
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        y, p, weights = data.y[rows], data.p[rows], data.rows.weights_of(rows)
        if data.names is None:
            needed = max(_highest(y), _highest(p)) + 1
            if needed > min(n_rows, _LARGEST_OWN_CODE) + _TABLE_CLASSES:
                return None
            if needed > size:
                cells, smaller = np.zeros((4, needed)), cells
                cells[:, :size], size = smaller, needed
        _add_chunk(cells, y, p, weights)
        if weights is not None and not weights.all():
            # As in scikit-learn, a class counts as present even where its rows weigh nothing.
            weightless += [pd.unique(y[weights == 0]), pd.unique(p[weights == 0])]
    seen: Bools = np.logical_or.reduce(cells)
    for codes in weightless:
        seen[codes] = True
    return cells, seen


def _highest(codes: Codes) -> int:
    """Return the highest code, or a huge number if any is negative."""
    top = int(codes.view(_UNSIGNED[codes.itemsize]).max())
    is_negative = codes.dtype.kind == "i" and top >> (8 * codes.itemsize - 1)
    return 2**64 if is_negative else top


def _add_chunk(cells: Cells, y: Codes, p: Codes, weights: Floats | None) -> None:
    size = cells.shape[1]
    if size == 2 and weights is None:
        true, predicted = y != 0, p != 0
        both = np.count_nonzero(true & predicted)
        missed, false = np.count_nonzero(true) - both, np.count_nonzero(predicted) - both
        cells[:3] += ((len(y) - both - missed - false, both), (missed, false), (false, missed))
    elif size <= _TABLE_CLASSES and size * size <= 4 * len(y):
        keys = np.multiply(y, size, dtype=np.intp, casting="unsafe")
        np.add(keys, p, out=keys, dtype=np.intp, casting="unsafe")
        table = np.bincount(keys, weights, size * size)
        cells[0] += table[:: size + 1]
        table[:: size + 1] = 0
        cells[1] += table.reshape(size, size).sum(axis=0)
        cells[2] += table.reshape(size, size).sum(axis=1)
    else:
        right = y == p
        for codes, row in ((p, 1), (y, 2)):
            keys = np.multiply(codes, 2, dtype=np.intp, casting="unsafe")
            keys += right
            counts = np.bincount(keys, weights, 2 * size)
            cells[row] += counts[::2]
        cells[0] += counts[1::2]


def _add_true_negatives(cells: Cells, codes: Codes, data: SingleLabel) -> None:
    weights = data.rows.weights
    touched = cells.sum(axis=0)
    total = data.rows.count if weights is None else weights.sum()
    cells[3] = total - touched
    if weights is not None:
        for at in np.flatnonzero(touched > NEARLY_ALL * total):
            code = int(codes[at])
            cells[3, at] = weights.sum(where=(data.y != code) & (data.p != code))
