"""A batch of count tables from the occupied entries of their confusion matrices."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._input._codes import chunks
from .._typing import Array, Bools, Cells, Codes, Floats
from ._table import NEARLY_ALL, Confusion, CountTable, Parts, SampleCells, distinct, needs_confusion

_CHUNK = 2**16  # samples; their temporary arrays stay in the processor's cache


class Entries(NamedTuple):
    """Entries of several confusion matrices, with positions among the classes."""

    matrix: Codes  # which matrix each entry belongs to
    true: Codes
    predicted: Codes
    weights: Floats

    def take(self, at: Codes | Bools | slice) -> "Entries":
        return Entries(self.matrix[at], self.true[at], self.predicted[at], self.weights[at])


def summed(entries: Entries, n_matrices: int, n_classes: int) -> Entries:
    """Add up equal entries, and sort them. Weights of None are 1; entries of weight 0 stay."""
    matrix, true, predicted, weights = entries
    size, pairs = n_classes * n_classes, None
    if n_matrices * size <= min(2 * len(matrix) + _CHUNK, 2**31 - 1):
        return _summed_densely(entries, n_matrices, n_classes)
    keys: Any = true.astype(np.int64) * n_classes + predicted
    if n_matrices * size >= 2**63:
        pairs, keys = np.unique(keys, return_inverse=True)
        size = len(pairs)
    keys += np.multiply(matrix, size, dtype=np.int64)
    if weights is None:
        used, totals = np.unique(keys, return_counts=True)
    else:
        used, which = np.unique(keys, return_inverse=True)
        totals = np.bincount(which, weights)
    matrix, used = np.divmod(used, size)
    true, predicted = np.divmod(used if pairs is None else pairs[used], n_classes)
    return Entries(matrix, true, predicted, totals.astype(np.float64))


def _summed_densely(entries: Entries, n_matrices: int, n_classes: int) -> Entries:
    size = n_matrices * n_classes * n_classes
    counts = np.zeros(size)
    sums = counts if entries.weights is None else np.zeros(size)
    for at in chunks(len(entries.matrix), _CHUNK):
        keys = np.multiply(entries.matrix[at], n_classes, dtype=np.int32, casting="unsafe")
        keys += entries.true[at]
        keys *= n_classes
        keys += entries.predicted[at]
        places = keys.astype(np.intp)
        np.add.at(counts, places, 1.0)  # bincount would make a new table for each chunk
        if entries.weights is not None:
            np.add.at(sums, places, entries.weights[at])
    used = np.flatnonzero(counts > 0)
    totals = sums.take(used)
    del counts, sums  # fresh memory takes longer to get than to fill, so let this be reused
    rows = used // n_classes
    used -= rows * n_classes
    matrix = rows // n_classes
    rows -= matrix * n_classes
    return Entries(matrix, rows, used, totals)


def table_of_entries(like: CountTable, entries: Entries, size: int, parts: Parts) -> CountTable:
    """Return a table with the schema of another, and a batch axis of ``size`` matrices."""
    matrix, true, predicted, weights = entries
    n_labels, is_ordinal = len(like.labels), like.task == "ordinal"
    cells = (_ordinal_cells if is_ordinal else _one_vs_rest_cells)(entries, size, n_labels)
    table = replace(like, cells=cells, samples=None, confusion=None)
    if "samples" in parts:
        vectors, which = distinct(_sample_cells(true, predicted, n_labels, is_ordinal))
        by_matrix = _sums(matrix, which, weights, size, vectors.shape[1])
        table.samples = SampleCells(vectors.astype(np.float64), by_matrix)
    if needs_confusion(table, parts):
        n_classes = len(table.classes)
        pairs, which = np.unique(true * n_classes + predicted, return_inverse=True)
        by_matrix = _sums(matrix, which, weights, size, len(pairs))
        table.confusion = Confusion(pairs // n_classes, pairs % n_classes, by_matrix)
    return table


def _sums(rows: Codes, columns: Codes, weights: Array, height: int, width: int) -> Floats:
    keys = rows * width
    keys += columns
    sums = np.bincount(keys, weights, height * width)
    return sums.astype(np.float64, copy=False).reshape(height, width)


def _one_vs_rest_cells(entries: Entries, size: int, n_labels: int) -> Cells:
    matrix, true, predicted, weights = entries
    right = np.flatnonzero(true == predicted)
    errors = weights.copy()
    errors[right] = 0

    def by_class(rows: Codes, codes: Codes, own: Floats) -> Floats:
        # One spare column takes the classes that are not scored.
        columns = codes if codes.max(initial=0) <= n_labels else np.minimum(codes, n_labels)
        return _sums(rows, columns, own, size, n_labels + 1)

    tp = by_class(matrix[right], true[right], weights[right])
    fp, fn = by_class(matrix, predicted, errors), by_class(matrix, true, errors)
    cells = np.empty((4, size, n_labels))
    cells[0], cells[1], cells[2] = tp[:, :-1], fp[:, :-1], fn[:, :-1]
    totals, touched = (tp + fn).sum(axis=1, keepdims=True), cells[:3].sum(axis=0)
    cells[3] = totals - touched
    if (weights != np.rint(weights)).any() or totals.max(initial=0) >= 2**53:
        is_heavy = touched > NEARLY_ALL * totals  # a sample touches two labels at most
        rows = np.flatnonzero(is_heavy.any(axis=1))
        for label in (is_heavy.argmax(axis=1), n_labels - 1 - is_heavy[:, ::-1].argmax(axis=1)):
            is_negative = (true != label[matrix]) & (predicted != label[matrix])
            cells[3, rows, label[rows]] = np.bincount(matrix, weights * is_negative, size)[rows]
    return cells


def _ordinal_cells(entries: Entries, size: int, n_labels: int) -> Cells:
    """An entry is a tp below both its classes, an error between them, and a tn from there on."""
    matrix, true, predicted, weights = entries
    low, high = np.minimum(true, predicted), np.maximum(true, predicted)

    def up_to(classes: Codes, own: Array) -> Floats:
        return _sums(matrix, classes, own, size, n_labels + 1).cumsum(axis=1)[:, :-1]

    def between(own: Floats) -> Floats:
        # A difference of weighted sums is not exactly 0, but a difference of counts is.
        is_occupied = up_to(low, own > 0) > up_to(high, own > 0)
        return np.where(is_occupied, (up_to(low, own) - up_to(high, own)).clip(min=0), 0.0)

    fp, fn = between(weights * (true < predicted)), between(weights * (true > predicted))
    return np.array([up_to(n_labels - low, weights)[:, ::-1], fp, fn, up_to(high, weights)])


def _sample_cells(true: Codes, predicted: Codes, n_labels: int, is_ordinal: bool) -> Array:
    if is_ordinal:
        tp = np.minimum(true, predicted)
        fp, fn = predicted - tp, true - tp
    else:
        tp = ((true == predicted) & (true < n_labels)).astype(np.int64)
        fp, fn = (predicted < n_labels) - tp, (true < n_labels) - tp
    return np.array([tp, fp, fn, n_labels - (tp + fp + fn)])
