"""Whether several models were scored on the same thing, so that they can be compared."""

from collections.abc import Mapping

import numpy as np

from .._counting import CountTable
from .._counting._batched import laid_out
from .._input import Schema
from .._input._labels import check_comparable, concatenate, positions
from .._input._same_truth import truth_difference
from .._input._schema import intended_positive
from .._typing import Bools, Cells
from ..exceptions import listing
from ._base import Evaluation
from ._indicator_matrix import IndicatorMatrix

_ROUNDING = 1e-10  # sums of fractional weights depend on their order


def check_same_truth(models: Mapping[str, Evaluation], *, need_samples: bool = True) -> None:
    """Raise unless all have the same truth, weights, mask and kind of task.

    Matrices are compared sample by sample, and ``Counts`` by the size of each label. The labels
    may come in another order. On single-label data a model may also lack a class that is never
    true, if it does not predict it and another model does.
    """
    for name, model in models.items():
        if need_samples and not isinstance(model, IndicatorMatrix):
            raise TypeError(
                f"{name!r} is of type {type(model).__name__}, but comparing models needs their "
                "rows. Pass IndicatorMatrix(y_true, y_pred) for each."
            )
    tables = [model._table() for model in models.values()]
    predicted = {label for t in tables for label in t.labels[t.cells[1] > 0].tolist()}
    names = list(models)
    for at, name in enumerate(names):
        for other in names[:at]:
            a, b = models[other], models[name]
            # Equal truth carries over from the first model, but compatible labels do not.
            fault = _truth_fault(a, b) if other == names[0] else None
            is_exact = isinstance(a, IndicatorMatrix) and isinstance(b, IndicatorMatrix)
            for own, rival in ((a, b), (b, a)):
                allowed = predicted if is_exact else None
                fault = fault or _labels_fault(own._table(), rival._table(), allowed)
            if not (fault or is_exact):
                fault = _sizes_fault(a._table(), b._table())
            if fault:
                raise ValueError(f"{other!r} and {name!r} can't be compared: they {fault}")


def shared_schema(a: Schema, b: Schema) -> Schema:
    """Return the first schema, with the classes that only the second has."""
    labels = concatenate(a.labels, b.labels[positions(a.classes, b.labels) < 0])
    others = concatenate(a.others, b.others[positions(concatenate(labels, a.others), b.others) < 0])
    return Schema(a.task, labels, others, a.pos_label, a.order)


def same_counts(a: Cells, b: Cells) -> Bools:
    is_whole = not (a % 1).any() and not (b % 1).any()
    return np.abs(a - b) <= (0 if is_whole else _ROUNDING) * np.maximum(a, b)


def _kind(table: CountTable) -> str:
    # One prediction of a further class turns a binary task into a multiclass one.
    kind = "single-label" if table.schema.is_one_vs_rest else table.task
    return f"soft {kind}" if table.tnorm else kind


def _truth_fault(a: Evaluation, b: Evaluation) -> str | None:
    first, second = a._table(), b._table()
    if _kind(first) != _kind(second):
        return (
            f"are different kinds of task, {_kind(first)} and {_kind(second)}. "
            "Give both the same y_true, task= and tnorm=."
        )
    if not (isinstance(a, IndicatorMatrix) and isinstance(b, IndicatorMatrix)):
        check_comparable(first.labels, "One model", second.labels, "the other")
        if first.task == "ordinal" and first.classes.tolist() != second.classes.tolist():
            return "have different scales of grades. Pass the whole scale as labels= for both."
        return None
    given = first.pos_label, second.pos_label
    if intended_positive(given[0]) != intended_positive(given[1]) and a.task != "multilabel":
        return f"have pos_label={given[0]!r} and {given[1]!r}. Pass the same pos_label= for both."
    return truth_difference(a._data, b._data)


def _labels_fault(own: CountTable, other: CountTable, predicted: set[object] | None) -> str | None:
    """Look for labels that the first scores, and that the second can't do without."""
    extra = positions(other.labels, own.labels) < 0
    if own.schema.is_one_vs_rest and extra.any():
        # A class that the other model never sees has known cells there.
        may_lack = positions(other.others, own.labels) < 0
        if predicted is not None:
            may_lack &= np.array([label in predicted for label in own.labels.tolist()])
            may_lack &= own.cells[0] + own.cells[2] == 0
        extra &= ~may_lack
    if extra.any():
        return (
            f"score different labels: only one has {listing(own.labels[extra])}. "
            "Pass the same labels= for both."
        )
    return None


def _sizes_fault(a: CountTable, b: CountTable) -> str | None:
    if a.tnorm != b.tnorm:
        return "are different kinds of task. Give both the same y_true, task= and tnorm=."
    if a.tnorm not in (None, "product"):
        return (
            "are soft, and under this t-norm the cells don't show whether the truth is the same. "
            "Pass an IndicatorMatrix for each."
        )
    schema = shared_schema(a.schema, b.schema)
    first, second = (laid_out(table, schema).cells for table in (a, b))
    unequal = ~same_counts(first[:2] + first[2:], second[:2] + second[2:]).all(axis=0)
    if unequal.any():
        return (
            "have different truths: the numbers of positives and negatives differ for "
            f"{listing(schema.labels[unequal])}. Count both on the same samples."
        )
    return None
