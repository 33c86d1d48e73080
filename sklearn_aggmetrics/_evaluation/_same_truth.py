"""Whether several models were scored on the same thing, so that they can be compared."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .._input import Data, DenseMultilabel, Ordinal, Samples, SingleLabel, Soft, SparseMultilabel
from .._input._labels import positions
from .._typing import Array, Codes, Labels
from ..exceptions import listing
from ._indicator_matrix import IndicatorMatrix

_SAME_LABELS = "Pass the same labels= for both."
_SAME_MASK = "have different masks. Pass the same mask= for both."
_SAME_TRUTH = "Score both against the same y_true, with its rows in the same order."


def check_same_truth(matrices: Mapping[str, IndicatorMatrix]) -> None:
    """Raise unless all have the same truth row by row, weights, mask and kind of task.

    The labels may come in another order. On single-label data a model may also lack a class
    that is never true, if it does not predict it and another model does.
    """
    for name, matrix in matrices.items():
        if not isinstance(matrix, IndicatorMatrix):
            raise TypeError(
                f"{name!r} is of type {type(matrix).__name__}, but comparing models needs their "
                "rows. Pass IndicatorMatrix(y_true, y_pred) for each."
            )
    predicted: set[object] = set()
    for matrix in matrices.values():
        table = matrix._table()
        predicted.update(table.labels[table.cells[1] > 0].tolist())
    names = list(matrices)
    for at, name in enumerate(names):
        for other in names[:at]:
            a, b = matrices[other], matrices[name]
            # Equal truth carries over from the first model, but compatible labels do not.
            is_first = other == names[0]
            fault = (
                (
                    is_first
                    and (_setting_fault(a, b) or _samples_fault(a._data.samples, b._data.samples))
                )
                or (is_first and _classes_fault(a._data, b._data))
                or _labels_fault(a, b, predicted)
                or _labels_fault(b, a, predicted)
                or (is_first and _entries_fault(a._data, b._data))
            )
            if fault:
                raise ValueError(f"{other!r} and {name!r} can't be compared: they {fault}")


def _kind(matrix: IndicatorMatrix) -> str:
    # One stray prediction turns a binary task into a multiclass one.
    kind = "single-label" if matrix.task in ("binary", "multiclass") else matrix.task
    return f"soft {kind}" if isinstance(matrix._data, Soft) else kind


def _setting_fault(a: IndicatorMatrix, b: IndicatorMatrix) -> str | None:
    if _kind(a) != _kind(b):
        return (
            f"are different kinds of task, {_kind(a)} and {_kind(b)}. "
            "Give both the same y_true, task= and tnorm=."
        )
    if isinstance(a._data, Soft) and isinstance(b._data, Soft):
        grid = np.meshgrid(*[np.linspace(0, 1, 12)] * 2)
        if not np.allclose(a._data.tnorm(*grid), b._data.tnorm(*grid), rtol=0, atol=1e-12):
            return "use different t-norms. Pass the same tnorm= for both."
    given = [matrix._table().pos_label for matrix in (a, b)]
    first, second = (1 if label is None else label for label in given)
    if first != second and a.task != "multilabel":
        return f"have pos_label={given[0]!r} and {given[1]!r}. Pass the same pos_label= for both."
    return None


def _samples_fault(a: Samples, b: Samples) -> str | None:
    sizes = [samples.count if samples.kept is None else len(samples.kept) for samples in (a, b)]
    if sizes[0] != sizes[1]:
        return f"have {sizes[0]} and {sizes[1]} rows. {_SAME_TRUTH}"
    if _differ(a.kept, b.kept):
        return _SAME_MASK
    if _differ(a.weights, b.weights):
        return "have different weights. Pass the same sample_weight= for both."
    return None


def _differ(a: Array | None, b: Array | None) -> bool:
    """Compare two masks or two sets of weights, where None stands for all ones."""
    return bool(np.any((True if a is None else a) != (True if b is None else b)))


def _classes_fault(a: Data, b: Data) -> str | None:
    """Compare truth that is held as one class a row."""
    if not (isinstance(a, SingleLabel | Ordinal) and isinstance(b, SingleLabel | Ordinal)):
        return None
    first, second = _names(a), _names(b)
    if len(unequal := np.flatnonzero(positions(second, first)[a.y] != b.y)):
        return _truth_fault(a.samples, unequal[0])
    if isinstance(a, Ordinal) and first.tolist() != second.tolist():
        return (
            f"have different scales of grades, [{listing(first)}] and [{listing(second)}]. "
            "Pass the whole scale as labels= for both."
        )
    return None


def _names(data: SingleLabel | Ordinal) -> Labels:
    names = data.classes if isinstance(data, Ordinal) else data.names
    assert names is not None
    return names


def _labels_fault(a: IndicatorMatrix, b: IndicatorMatrix, predicted: set[object]) -> str | None:
    """Look for labels that the first scores, and that the second can't do without."""
    own, other = a._table(), b._table()
    extra = positions(other.labels, own.labels) < 0
    if own.task in ("binary", "multiclass") and extra.any():
        is_stray = np.array([label in predicted for label in own.labels.tolist()])
        is_stray &= (own.cells[0] + own.cells[2] == 0) & (positions(other.others, own.labels) < 0)
        extra &= ~is_stray
    if extra.any():
        return f"score different labels: only one has {listing(own.labels[extra])}. {_SAME_LABELS}"
    return None


def _entries_fault(a: Data, b: Data) -> str | None:
    """Compare truth and masks that are held as matrices."""
    if not (
        isinstance(a, DenseMultilabel | SparseMultilabel | Soft)
        and isinstance(b, DenseMultilabel | SparseMultilabel | Soft)
    ):
        return None
    at = positions(b.labels, a.labels)
    if isinstance(a, SparseMultilabel) and isinstance(b, SparseMultilabel):
        return _sparse_fault(a, b, at)
    if len(a.labels) != len(b.labels) or (at < 0).any():
        assert isinstance(a, Soft)
        assert isinstance(b, Soft)
        a, b = _columns(a, np.flatnonzero(at >= 0)), _columns(b, at[at >= 0])
        at = np.arange(len(a.labels))
    start = 0
    for first, second in zip(a.blocks(), b.blocks(), strict=True):
        if _differ(first.observed, None if second.observed is None else second.observed[:, at]):
            return _SAME_MASK
        if (unequal := first.y != second.y[:, at]).any():
            return _truth_fault(a.samples, start + unequal.any(axis=1).argmax())
        start += len(first.y)
    return None


def _columns(data: Soft, at: Codes) -> Soft:
    observed = None if data.observed is None else data.observed[:, at]
    return replace(
        data, y=data.y[:, at], p=data.p[:, at], observed=observed, labels=data.labels[at]
    )


def _sparse_fault(a: SparseMultilabel, b: SparseMultilabel, at: Codes) -> str | None:
    if a.observed is not None and b.observed is not None:
        if (a.observed != b.observed[:, at]).nnz:
            return _SAME_MASK
    elif any(
        side.observed is not None and side.observed.count_nonzero() < side.samples.count * len(at)
        for side in (a, b)
    ):
        return _SAME_MASK
    unequal = (a.y != b.y[:, at]).nonzero()[0]
    return _truth_fault(a.samples, unequal.min()) if len(unequal) else None


def _truth_fault(samples: Samples, observed_sample: "int | np.integer") -> str:
    row = observed_sample if samples.kept is None else np.flatnonzero(samples.kept)[observed_sample]
    return f"have different truths, first in row {row} (counting from 0). {_SAME_TRUTH}"
