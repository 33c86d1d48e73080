"""Whether several models were scored on the same thing, so that they can be compared."""

import math
from collections.abc import Hashable, Mapping

import numpy as np

from .._counting import Confusion, CountTable
from .._counting._by_group import laid_out
from .._counting._by_key import table_of_pairs
from .._input import Schema
from .._input._labels import NO_ANSWER, check_comparable, concatenate, positions
from .._input._same_truth import SAME_TRUTH, truth_difference
from .._input._schema import intended_positive
from .._measures import Measure
from .._measures._matrix_formula import MatrixFormula
from .._typing import Bools, Cells, Label, Labels
from ..exceptions import brief, listing
from ._base import Evaluation
from ._indicator_matrix import IndicatorMatrix

_ROUNDING = 1e-10  # sums of fractional weights depend on their order
_CLASSES_TRIED = 20


def check_same_truth(models: Mapping[str, Evaluation], *, need_samples: bool = True) -> None:
    """Raise unless all have the same truth, weights, mask and kind of task.

    Matrices are compared sample by sample, and ``Counts`` by the size of each label. The labels
    may come in another order. On single-label data a model may also lack a class that is never
    true, if it does not predict it and another model does.
    """
    for name, model in models.items():
        if need_samples and not isinstance(model, IndicatorMatrix):
            raise TypeError(
                f"{brief(name)} is of type {type(model).__name__}, but a paired comparison needs "
                "the samples. Pass IndicatorMatrix(y_true, y_pred) for each model, or y_true= with "
                "their predictions. For Counts of different test sets, pass paired=False."
            )
    tables = [model._table() for model in models.values()]
    predicted = {label for t in tables for label in t.labels[t.cells[1] > 0].tolist()}
    names, examples = list(models), _first_with_each_schema(models)
    for at, name in enumerate(names):
        for other in (names[k] for k in examples if k < at):
            a, b = models[other], models[name]
            # Equal truth carries over from the first model, but compatible labels do not.
            fault = _truth_fault(a, b) if other == names[0] else None
            if fault and need_samples and fault.endswith(SAME_TRUTH):
                fault += " To compare different test sets, pass paired=False."
            is_exact = isinstance(a, IndicatorMatrix) and isinstance(b, IndicatorMatrix)
            for own, rival in ((a, b), (b, a)):
                allowed = predicted if is_exact else None
                fault = fault or _labels_fault(own._table(), rival._table(), allowed)
            if not (fault or is_exact):
                fault = _sizes_fault(a._table(), b._table())
            if fault:
                raise _cannot_compare(other, name, fault)


def check_same_task(models: Mapping[str, Evaluation]) -> None:
    """Raise unless a score means the same for all, although their samples may differ."""
    names, tables = list(models), [model._table() for model in models.values()]
    examples = _first_with_each_schema(models)
    for at, table in enumerate(tables):
        for k in (k for k in examples if k < at):
            if fault := _task_fault(tables[k], table):
                raise _cannot_compare(names[k], names[at], fault)


def check_same_matrix(models: Mapping[str, Evaluation], measure: Measure) -> None:
    """Raise if a measure of the whole matrix gives the same predictions two values.

    That happens where it goes by the positions of the classes, and those differ.
    """
    (first_name, first), *others = ((name, model._table()) for name, model in models.items())
    if not isinstance(formula := measure.fn, MatrixFormula) or "samples" in formula.parts:
        return
    if not first.schema.is_one_vs_rest or first.tnorm is not None:
        return
    for name, table in others:
        if _layout(first) == _layout(table):
            continue
        own, other = (t.labels[t.cells[0] + t.cells[2] > 0] for t in (first, table))
        shared = own[positions(other, own) >= 0][:_CLASSES_TRIED]
        a, b = (_on_made_up_matrix(formula, like, shared) for like in (first, table))
        if math.isfinite(a - b) and not math.isclose(a, b):
            raise ValueError(
                f"{brief(first_name)} and {brief(name)} can't be compared by {measure.name}: it "
                f"goes by the positions of the classes, which are {listing(first.classes)} in one "
                f"and {listing(table.classes)} in the other. Pass the same labels= for both."
            )


def _cannot_compare(first: str, second: str, fault: str) -> ValueError:
    return ValueError(f"{brief(first)} and {brief(second)} can't be compared: they {fault}")


def _layout(table: CountTable) -> tuple[list[Label], list[Label] | None]:
    order = table.schema.order
    return table.classes.tolist(), None if order is None else order.tolist()


def _on_made_up_matrix(formula: MatrixFormula, like: CountTable, classes: Labels) -> float:
    if not len(at := positions(like.classes, classes)):
        return math.nan
    weights = np.random.default_rng(0).uniform(1, 20, (1, len(at) ** 2))
    entries = Confusion(at.repeat(len(at)), np.tile(at, len(at)), weights)
    return float(formula.on_table(table_of_pairs(entries, like, ()))[0])


def shared_schema(a: Schema, b: Schema) -> Schema:
    """Return the first schema, with the classes that only the second has."""
    labels = concatenate(a.labels, b.labels[positions(a.classes, b.labels) < 0])
    others = concatenate(a.others, b.others[positions(concatenate(labels, a.others), b.others) < 0])
    if a.has_missing_answers:  # their class stays the last
        others = np.append(others[np.not_equal(others, NO_ANSWER)], NO_ANSWER)
    return Schema(a.task, labels, others, a.pos_label, a.order)


def same_counts(a: Cells, b: Cells) -> Bools:
    is_whole = not (a % 1).any() and not (b % 1).any()
    return np.abs(a - b) <= (0 if is_whole else _ROUNDING) * np.maximum(a, b)


def _first_with_each_schema(models: Mapping[str, Evaluation]) -> list[int]:
    """Return the models to check the later ones against, so that not all pairs are needed."""
    first: dict[Hashable, int] = {}
    for at, model in enumerate(models.values()):
        table = model._table()
        key = type(model), tuple(table.labels.tolist()), tuple(table.others.tolist())
        first.setdefault(key, at)
    return list(first.values())


def _task_fault(a: CountTable, b: CountTable) -> str | None:
    if fault := _kind_fault(a, b) or _classes_fault(a, b) or _positive_fault(a, b):
        return fault
    if a.tnorm != b.tnorm:
        return f"have the t-norms {a.tnorm!r} and {b.tnorm!r}. Pass the same tnorm= for both."
    return _labels_fault(a, b, None) or _labels_fault(b, a, None)


def _kind(table: CountTable) -> str:
    # One prediction of a further class turns a binary task into a multiclass one.
    kind = "single-label" if table.schema.is_one_vs_rest else table.task
    return f"soft {kind}" if table.tnorm else kind


def _kind_fault(a: CountTable, b: CountTable) -> str | None:
    if _kind(a) != _kind(b):
        return (
            f"are different kinds of task, {_kind(a)} and {_kind(b)}. "
            "Give both the same kind of y_true, and the same task= and tnorm=."
        )
    return None


def _classes_fault(a: CountTable, b: CountTable) -> str | None:
    check_comparable(a.labels, "One model", b.labels, "the other")
    if a.task == "ordinal" and a.classes.tolist() != b.classes.tolist():
        return "have different scales of ordinal classes. Pass them all as labels= for both."
    return None


def _positive_fault(a: CountTable, b: CountTable) -> str | None:
    if intended_positive(a.pos_label) != intended_positive(b.pos_label) and a.task != "multilabel":
        return (
            f"have pos_label={a.pos_label!r} and {b.pos_label!r}. "
            "Pass the same pos_label= for both."
        )
    return None


def _truth_fault(a: Evaluation, b: Evaluation) -> str | None:
    first, second = a._table(), b._table()
    if fault := _kind_fault(first, second):
        return fault
    if not (isinstance(a, IndicatorMatrix) and isinstance(b, IndicatorMatrix)):
        return _classes_fault(first, second)
    return _positive_fault(first, second) or truth_difference(a._data, b._data)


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
            f"score different labels: only one has {listing(own.labels[extra])}. Pass the same "
            "labels= for both. On multilabel data list these too, or predicting them is no error."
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
