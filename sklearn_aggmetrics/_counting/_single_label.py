"""Cells of binary and multiclass data, with no one-hot matrix and no large table."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._input import Options, Schema, SingleLabel
from .._input._codes import chunks
from .._input._frames import count_true
from .._input._labels import are_same, has_no_answer, positions
from .._typing import Array, Bools, Cells, Codes, Floats, Task
from ._table import Confusion, CountTable, SampleCells, true_negatives

_CHUNK = 2**16  # samples; their temporary arrays stay in the processor's cache
_FEW_SAMPLES = 2**11  # up to here a path of its own for two classes gains nothing
_FEW_CLASSES = 12  # up to here one product turns the confusion table of few samples into cells
_TABLE_CLASSES = 128  # up to here a confusion table is small enough to be the quickest
_LARGEST_OWN_CODE = 2**18  # integer labels beyond this are hashed rather than used as codes
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def count_single_label(data: SingleLabel) -> CountTable:
    """Count each class, one-vs-rest."""
    is_boolean = data.y.dtype.kind == "b"
    if is_boolean and not _has_many_unweighted(data):
        return count_single_label(data.named())
    if (cells := _count_few(data)) is not None:
        classes = np.arange(cells.shape[1]) if data.names is None else data.names.copy()
        return CountTable(Schema.of_classes(classes, None, data.pos_label, data.task), cells)
    counted = _count_codes(data)
    if counted is None:
        return count_single_label(data.named())
    cells, seen = counted
    # The cells tell the total weight, with no further pass over the samples.
    total = data.samples.count if data.samples.weights is None else cells[::2].sum()
    codes = seen.nonzero()[0]
    names = codes if data.names is None else data.names[codes]
    if is_boolean:
        names = names.astype(bool)
    schema = Schema.of_classes(names, data.labels, data.pos_label, data.task)
    if data.labels is not None or len(schema.others):
        at = positions(names, schema.labels)
        codes = np.append(codes, -1)[at]
        cells = np.append(cells, np.zeros((4, 1)), axis=1)  # for the labels that never occur
    cells = cells.take(codes, axis=1)
    cells[3] = _true_negatives(cells, codes, data, total)
    return CountTable(schema, cells)


def samples_from_totals(cells: Cells) -> SampleCells:
    """Where every class is scored, a sample is right or wrong, and the cells tell how many."""
    m = cells.shape[1]
    right_and_wrong = np.array([[1.0, 0, 0, max(m - 1, 0)], [0, 1, 1, max(m - 2, 0)]])
    weights = np.add.reduce(cells[:2], 1)
    occur = weights > 0
    return SampleCells(right_and_wrong[occur].T, weights[occur])


def cells_of_samples(true: Codes, predicted: Codes, n_labels: int, task: Task | None) -> Array:
    """Return the (4, n) cells of samples, given their positions among the classes."""
    true, predicted = true.astype(np.intp, copy=False), predicted.astype(np.intp, copy=False)
    if task == "ordinal":  # a class has as many labels as there are classes below it
        tp = np.minimum(true, predicted)
        fp, fn = predicted - tp, true - tp
    else:
        tp = ((true == predicted) & (true < n_labels)).astype(np.intp)
        fp, fn = (predicted < n_labels) - tp, (true < n_labels) - tp
    return np.array([tp, fp, fn, n_labels - (tp + fp + fn)])


def single_label_samples(data: SingleLabel) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the cells of each sample of a snapshot."""
    assert data.labels is not None
    for at in chunks(data.samples.count, _CHUNK):
        cells = cells_of_samples(data.y[at], data.p[at], len(data.labels), data.task)
        yield cells, data.samples.weights_of(at)


def count_confusion(data: SingleLabel) -> Confusion:
    """Sum the weight of each (true, predicted) pair of codes of a snapshot."""
    size = int(max(data.y.max(initial=0), data.p.max(initial=0))) + 1
    if size * size > _CHUNK:
        which, pairs = pd.factorize(_pair_keys(data.y, data.p, size), size_hint=256, sort=True)
        totals = np.bincount(which, data.samples.weights).astype(np.float64)
        return Confusion(pairs // size, pairs % size, totals)
    table, weightless = np.zeros(size * size), np.zeros(size * size, dtype=bool)
    for samples in chunks(data.samples.count, _CHUNK):
        keys = _pair_keys(data.y[samples], data.p[samples], size)
        weights = data.samples.weights_of(samples)
        table += np.bincount(keys, weights, size * size)
        if weights is not None:
            weightless[keys[weights == 0]] = True
    pairs = np.logical_or(table, weightless).nonzero()[0]
    return Confusion(pairs // size, pairs % size, table[pairs])


def _count_few(data: SingleLabel) -> Cells | None:
    """Count the usual fold of a search, where the time goes into calling NumPy, in few calls.

    Returns None unless there are few samples and classes, and every code occurs or is listed.
    """
    samples, y, p = data.samples, data.y, data.p
    are_listed = (
        data.labels is not None and data.names is not None and are_same(data.labels, data.names)
    )
    is_plain = samples.weights is None and (data.labels is None or are_listed)
    is_plain = is_plain and (data.names is None or not has_no_answer(data.names))
    if not (is_plain and 0 < samples.count <= _FEW_SAMPLES):
        return None
    size = max(_highest(y), _highest(p)) + 1 if data.names is None else len(data.names)
    if size > _FEW_CLASSES:
        return None
    table = np.bincount(_pair_keys(y, p, size), minlength=size * size)
    sums: Cells = _sums_of_entries(size).dot(table).reshape(5, size)
    return sums[:4] if are_listed or all(sums[4].tolist()) else None


@functools.cache
def _sums_of_entries(size: int) -> Floats:
    """Say which entries of a flat confusion table add up to each class's tp, fp, fn and tn, and
    to its occurrences on either side."""
    y, p = (side == np.arange(size)[:, None] for side in np.divmod(np.arange(size * size), size))
    return np.concatenate([y & p, p > y, y > p, ~(y | p), y | p], dtype=np.float64)


def _count_codes(data: SingleLabel) -> tuple[Cells, Bools] | None:
    """Return tp, fp and fn for each code, and whether it occurs.

    Returns None if the user's own integers turn out not to be small and non-negative.
    """
    n_samples = data.samples.count
    size = 2 if data.names is None else max(len(data.names), 2)
    may_be_binary = size == 2 and _has_many_unweighted(data)
    if may_be_binary and (binary := _count_zeros_and_ones(data)) is not None:
        return binary, np.logical_or.reduce(binary)
    step = max(_CHUNK, size)
    cells = np.zeros((4, size))
    weightless = []
    for start in range(0, n_samples, step):
        samples = slice(start, start + step)
        y, p, weights = data.y[samples], data.p[samples], data.samples.weights_of(samples)
        if data.names is None:
            needed = max(_highest(y), _highest(p)) + 1
            if needed > min(n_samples, _LARGEST_OWN_CODE) + _TABLE_CLASSES:
                return None
            if needed > size:
                cells, smaller = np.zeros((4, needed)), cells
                cells[:, :size], size = smaller, needed
        _add_chunk(cells, y, p, weights)
        if weights is not None and not weights.min():
            # As in scikit-learn, a class counts as present even where its samples weigh nothing.
            weightless += [pd.unique(y[weights == 0]), pd.unique(p[weights == 0])]
    seen: Bools = np.logical_or.reduce(cells)
    for codes in weightless:
        seen[codes] = True
    return cells, seen


def _has_many_unweighted(data: SingleLabel) -> bool:
    return data.samples.count > _FEW_SAMPLES and data.samples.weights is None


def _highest(codes: Codes) -> int:
    """Return the highest code, or a huge number if any is negative."""
    unsigned = codes.view(_UNSIGNED[codes.itemsize])
    is_short = len(codes) <= _FEW_SAMPLES  # argmax is the quicker to start, and the slower to run
    top = int(unsigned.item(unsigned.argmax()) if is_short else np.maximum.reduce(unsigned))
    is_negative = codes.dtype.kind == "i" and top >> (8 * codes.itemsize - 1)
    return 2**64 if is_negative else top


def _count_zeros_and_ones(data: SingleLabel) -> Cells | None:
    """Return tp, fp and fn of the codes 0 and 1; None as soon as another turns up."""
    y, p = (codes.view(_UNSIGNED[codes.itemsize]) for codes in (data.y, data.p))
    # A boolean is true for any byte but 0, and NumPy counts it so.
    may_be_larger = data.names is None and data.y.dtype.kind != "b"
    both = true = predicted = 0
    for samples in chunks(len(y), 2 * _CHUNK):  # the temporary arrays are only bytes
        ones = []
        for codes in (y[samples], p[samples]):  # one side at a time, while it is in the cache
            if may_be_larger and np.maximum.reduce(codes) > 1:
                return None
            ones.append(codes.view(bool) if codes.itemsize == 1 else codes == 1)
        true += int(np.count_nonzero(ones[0]))
        predicted += int(np.count_nonzero(ones[1]))
        both += int(np.count_nonzero(ones[0] & ones[1]))
    missed, false = true - both, predicted - both
    cells = [(len(y) - true - false, both), (missed, false), (false, missed), (0, 0)]
    return np.array(cells, dtype=np.float64)


def _pair_keys(y: Codes, p: Codes, size: int) -> Codes:
    """Return each sample's place in a flat confusion table."""
    keys: Codes = np.multiply(y, size, dtype=np.int64, casting="unsafe")
    return np.add(keys, p, out=keys, dtype=np.int64, casting="unsafe")


def _add_chunk(cells: Cells, y: Codes, p: Codes, weights: Floats | None) -> None:
    size = cells.shape[1]
    if size <= _TABLE_CLASSES and size * size <= 4 * len(y):
        table = np.bincount(_pair_keys(y, p, size), weights, size * size).astype(np.float64)
        tp, fp, fn = cells[0], cells[1], cells[2]
        tp += table[:: size + 1]
        table[:: size + 1] = 0
        fp += np.add.reduce(table.reshape(size, size), 0)
        fn += np.add.reduce(table.reshape(size, size), 1)
    else:
        right = y == p
        for codes, row in ((p, 1), (y, 2)):
            keys = np.multiply(codes, 2, dtype=np.intp, casting="unsafe")
            keys += right
            counts = np.bincount(keys, weights, 2 * size)
            cells[row] += counts[::2]
        cells[0] += counts[1::2]


def _true_negatives(cells: Cells, codes: Codes, data: SingleLabel, total: float) -> Floats:
    weights = data.samples.weights
    touched: Floats = np.add.reduce(cells)
    if weights is None:
        return total - touched

    def count_again(at: Bools) -> Floats:
        heavy = codes[at].tolist()
        return np.array([weights.sum(where=(data.y != code) & (data.p != code)) for code in heavy])

    return true_negatives(total, touched, count_again)


def with_bits_counted(y_true: Any, y_pred: Any, options: Options) -> tuple[Any, Any, Options]:
    """Return two columns of packed booleans as four rows with a ``sample_count``.

    polars and Arrow count such bits far quicker than they unpack them. Other input stays as it is.
    """
    if type(y_true) is np.ndarray:
        return y_true, y_pred, options
    others = options._replace(labels=None, pos_label=None, prevalence=None)
    if any(value is not None and value is not False for value in others):
        return y_true, y_pred, options
    if (found := count_true(y_true, y_pred)) is None or not len(y_true):
        return y_true, y_pred, options
    tp, true, predicted = found
    copies = [tp, predicted - tp, true - tp, len(y_true) - true - predicted + tp]
    y, p = np.array([[1, 0, 1, 0], [1, 1, 0, 0]], dtype=bool)
    return y, p, options._replace(sample_count=copies)
