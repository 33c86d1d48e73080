"""A batch of count tables from the occupied entries of their confusion matrices."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array, Bools, Cells, Codes, Floats
from ._table import NEARLY_ALL, Confusion, CountTable, Parts, SampleCells, distinct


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
    keys: Any = np.multiply(true, n_classes, dtype=np.int64, casting="unsafe")
    keys += predicted
    if n_matrices * size >= 2**63:
        pairs, keys = np.unique(keys, return_inverse=True)
        size = len(pairs)
    keys += np.multiply(matrix, size, dtype=np.int64)
    if n_matrices * size <= 2 * len(keys) + 2**16:
        totals = np.bincount(keys)
        used = np.flatnonzero(totals)
        totals = (totals if weights is None else np.bincount(keys, weights))[used]
    elif weights is None:
        used, totals = np.unique(keys, return_counts=True)
    else:
        used, which = np.unique(keys, return_inverse=True)
        totals = np.bincount(which, weights)
    matrix, used = np.divmod(used, max(size, 1))
    true, predicted = np.divmod(used if pairs is None else pairs[used], max(n_classes, 1))
    return Entries(matrix, true, predicted, totals.astype(np.float64))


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


def needs_confusion(table: CountTable, parts: Parts) -> bool:
    return "confusion" in parts or ("class_cells" in parts and not table.has_every_class)


def _sums(rows: Codes, columns: Codes, weights: Array, height: int, width: int) -> Floats:
    sums = np.bincount(rows * width + columns, weights, height * width)
    return sums.astype(np.float64, copy=False).reshape(height, width)


def _one_vs_rest_cells(entries: Entries, size: int, n_labels: int) -> Cells:
    matrix, true, predicted, weights = entries
    right = weights * (true == predicted)
    cells = np.empty((4, size, n_labels))
    for at, codes in enumerate((true, predicted, true)):
        # One spare column takes the classes that are not scored.
        columns, own = np.minimum(codes, n_labels), weights - right if at else right
        cells[at] = _sums(matrix, columns, own, size, n_labels + 1)[:, :-1]
    totals, touched = np.bincount(matrix, weights, size)[:, None], cells[:3].sum(axis=0)
    cells[3] = totals - touched
    if (weights % 1).any() or totals.max(initial=0) >= 2**53:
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
