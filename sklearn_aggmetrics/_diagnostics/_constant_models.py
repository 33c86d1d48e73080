"""The best value that a constant prediction reaches, for each count table of a batch.

A constant predicts one class for every sample or, on multilabel data, one set of labels. Where
there are few, all are scored. Otherwise the form of the operator leaves a short list that holds
the best one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._counting import CountTable
from .._counting._by_key import ConfusionEntries, table_of_entries
from .._input._cost_matrix import CostMatrix
from .._measures import Measure, Objective
from .._measures._averaging import Undefined, aggregate, values_of
from .._measures._matrix_formula import class_cells, class_places
from .._typing import Bools, Cells, Codes, Floats
from ..exceptions import brief, listing

_FEW_LABELS = 4  # up to here every constant is scored
MOST_ENUMERATED = 14  # labels whose sets are all scored, where nothing quicker is exact
_AT_ONCE = 2**20  # numbers in an array of candidates
_HUGE = 1e150  # stands for an infinite value in a difference
_ZERO_FOR_CONSTANTS = ("linear_kappa", "quadratic_kappa")
_MOST_STEPS = 30  # of an iteration that takes a handful, unless rounding makes it go round


class Constant(NamedTuple):
    """The best constant for each table of a batch."""

    value: Floats  # NaN where no constant has a value
    chosen: Bools  # shape (n_tables, n_labels): the labels that it predicts


def perfect_cells(cells: Cells) -> Cells:
    """Return the cells of a model that is always right, on the same truth."""
    tp, fp, fn, tn = cells
    return np.array([tp + fn, 0 * fp, 0 * fn, fp + tn])


def constant_cells(cells: Cells, chosen: Bools) -> Cells:
    """Return the cells of a model that always predicts the chosen labels, on the same truth."""
    positives, negatives = cells[0] + cells[2], cells[1] + cells[3]
    return np.array([size * on for on in (chosen, ~chosen) for size in (positives, negatives)])


def all_label_sets(n_labels: int, size: int | None = None) -> Bools:
    sets: Bools = (np.arange(2**n_labels)[::-1, None] >> np.arange(n_labels)) % 2 == 1
    return sets if size is None else sets[sets.sum(axis=1) == min(size, n_labels)]


def best_for_each_label(table: CountTable, measure: Measure, undefined: Undefined) -> Floats:
    """Return each label's better value, of predicting it always and never."""
    gains = [
        measure.sign * aggregate(cells, measure, None, undefined, None, table.weights).value
        for cells in _always_and_never(table.cells)
    ]
    return np.asarray(measure.sign * np.fmax(*gains))


def best_constant(
    table: CountTable, objective: Objective, top_k: int | None = None
) -> Constant | None:
    """Find the best constants of a table with one batch axis; None if it does not determine them.

    The table must have the parts that the measure needs. Of soft cells, only those of the
    product tell the truth. With ``top_k``, a constant has that many labels.
    """
    if table.tnorm not in (None, "product"):
        return None
    if objective.operator in ("samples", "overall"):
        if table.task == "multilabel" or table.tnorm is not None:
            return None
        if not table.has_every_class and table.confusion is None:
            return None
        return _best_of(_scored_classes(table, objective), objective.sign)
    if top_k is None or table.task != "multilabel":
        candidates = _shortlist(table, objective)
    else:
        candidates = _best_of_size(table, objective, top_k)
    if candidates is None:
        return None
    return _best_of(_scored_labels(table, candidates, objective), objective.sign)


def perfect_value(table: CountTable, objective: Objective) -> Floats:
    """Return the value of a model that is always right, where ``best_constant`` has a result."""
    perfect = replace(table, cells=perfect_cells(table.cells))
    if objective.operator in ("samples", "overall"):
        perfect = table_of_entries(table, _truth(table), len(table.cells[0]), objective.parts)
    return objective.value(perfect)


def describe_constant(table: CountTable, chosen: Bools) -> str:
    """Say what a constant predicts, given its labels."""
    if table.task == "multilabel":
        if chosen.all() or not chosen.any():
            return "every label" if chosen.any() else "no label"
        return describe_labels(table.labels[chosen].tolist())
    if table.task != "ordinal" and not chosen.any():
        return "a class or an action that is not scored"
    at = chosen.sum() if table.task == "ordinal" else chosen.argmax()
    return f"{brief(table.classes[at])} every time"


def describe_labels(labels: list[object]) -> str:
    noun = "the labels" if len(labels) > 1 else "the label"
    return f"{noun} {listing(labels, 3)}"


def _best_of(scored: Iterable[Constant], sign: int) -> Constant:
    """Choose among runs of candidates, whose arrays have an axis for them after the batch axis."""
    best = None
    for values, chosen in scored:
        rows, at = np.arange(len(values)), _best_position(sign * values)
        chosen = np.broadcast_to(chosen, (*values.shape, chosen.shape[-1]))
        new = Constant(values[rows, at], chosen[rows, at])
        if best is not None:
            stays = (sign * best.value >= sign * new.value) | np.isnan(new.value)
            new.value[stays], new.chosen[stays] = best.value[stays], best.chosen[stays]
        best = new
    assert best is not None
    return best


def _best_position(gains: Floats) -> Codes:
    """Return the position of the greatest gain along the last axis. Any number beats NaN."""
    return np.asarray((gains == np.fmax.reduce(gains, axis=-1, keepdims=True)).argmax(axis=-1))


def _always_and_never(cells: Cells) -> tuple[Cells, Cells]:
    return constant_cells(cells, np.array(True)), constant_cells(cells, np.array(False))


def _labels_of_class(table: CountTable, classes: Codes) -> Bools:
    has_label = np.greater if table.task == "ordinal" else np.equal
    return np.asarray(has_label(classes[..., None], np.arange(len(table.labels))))


def _scored_labels(
    table: CountTable, candidates: Bools, objective: Objective
) -> Iterator[Constant]:
    step = max(1, _AT_ONCE // table.cells.size)
    for start in range(0, candidates.shape[1], step):
        chosen = candidates[:, start : start + step]
        constants = replace(table, cells=constant_cells(table.cells[:, :, None], chosen))
        yield Constant(objective.value(constants), chosen)


def _scored_classes(table: CountTable, objective: Objective) -> Iterator[Constant]:
    """Score the confusion matrix of each constant class."""
    measure, parts = objective.measure, objective.parts
    truth, size = _truth(table), len(table.cells[0])
    if measure._costs is not None and measure._costs.rows is not None:
        yield _cheapest_column(table, truth, measure._costs)
        return
    candidates: Iterable[Codes] = (np.full(size, at) for at in range(len(table.classes)))
    name = measure.name if measure.builtin else None
    support = class_cells(table)[[0, 2]].sum(axis=0)
    if (table.has_every_class and "confusion" not in parts) or name in _ZERO_FOR_CONSTANTS:
        # Such a measure treats all classes alike, so only the size of the class matters.
        candidates = support.argmax(axis=1), support.argmin(axis=1)
    elif name == "macro_mae":  # the median of the true classes is nearest to them
        order = class_places(table).argsort()
        n_true = (support[:, order] > 0).cumsum(axis=1)
        candidates = [order[(2 * n_true >= n_true[:, -1:]).argmax(axis=1)]]
    for classes in candidates:
        entries = truth._replace(predicted=classes[truth.matrix])
        constant = table_of_entries(table, entries, size, parts)
        values = objective.value(constant)
        yield Constant(values[:, None], _labels_of_class(table, classes[:, None]))


def _cheapest_column(table: CountTable, truth: ConfusionEntries, costs: CostMatrix) -> Constant:
    """Price each column of a cost matrix, which may be a class or an action that never occurs."""
    assert costs.columns is not None
    present, at = np.unique(truth.true, return_inverse=True)
    support = np.zeros((len(table.cells[0]), len(present)))
    support[truth.matrix, at] = truth.weights
    with np.errstate(invalid="ignore"):
        values = support @ costs.of_classes(table.classes, present) / support.sum(1, keepdims=True)
    best = _best_position(-values)
    place = {str(name): at for at, name in enumerate(table.classes.tolist())}
    classes = np.array([place.get(str(name), -1) for name in costs.columns.tolist()])[best, None]
    return Constant(np.take_along_axis(values, best[:, None], 1), _labels_of_class(table, classes))


def _truth(table: CountTable) -> ConfusionEntries:
    """Return the entries of a model that is always right."""
    tp, _, fn, _ = class_cells(table)
    matrix, true = (tp + fn).nonzero()
    return ConfusionEntries(matrix, true, true, (tp + fn)[matrix, true])


def _shortlist(table: CountTable, objective: Objective) -> Bools | None:
    """Return the labels of some constants, of shape (1 or n_tables, n_constants, n_labels)."""
    n_labels = len(table.labels)
    if table.task == "multilabel":
        return _shortlist_of_sets(table, objective)
    n_classes = n_labels + bool(len(table.others))
    if n_labels <= _FEW_LABELS:
        return _labels_of_class(table, np.arange(n_classes)[None])
    on, off = _summands(table, objective)
    if table.task == "ordinal":
        sums = _sums_before(on) + _sums_from(off)
    else:
        # Not the total minus one label, which would fail where that label's value is infinite.
        others = _sums_before(off)[..., :-1] + _sums_from(off)[..., 1:]
        sums = np.concatenate([on + others, off.sum(axis=-1, keepdims=True)], axis=-1)
    best = _best_position(_gains(sums[..., :n_classes], table, objective))
    return _labels_of_class(table, best[:, None])


def _shortlist_of_sets(table: CountTable, objective: Objective) -> Bools | None:
    n_labels = len(table.labels)
    if n_labels <= _FEW_LABELS:
        return all_label_sets(n_labels)[None]
    on, off = _summands(table, objective)
    if objective.operator == "micro":
        # Of the sets of one size, the most common labels have the most tp and the fewest fp.
        # Under a mask the labels differ in size, and that order is still best for a ratio of sums.
        sizes = table.cells.sum(axis=0)
        if objective.measure.linear is None and not np.allclose(
            sizes, sizes[:, :1], rtol=1e-9, atol=0
        ):
            return all_label_sets(n_labels)[None] if n_labels <= MOST_ENUMERATED else None
        first = np.ones(sizes.shape, dtype=bool)
        merit = on[0] / np.where(sizes > 0, sizes, 1)
    else:
        # Each label takes its better value. If its other value is left out of the mean, it may
        # be better to leave the label out, which the labels with the lowest values do first.
        first = (on[1] > 0) & ((off[1] == 0) | (on[0] >= off[0]))
        on, off = np.where(first, on, off), np.where(first, off, on)
        merit = np.where(off[1] > 0, np.inf, on[0] / np.where(on[1] > 0, on[1], 1))
    order = np.argsort(-merit, axis=-1, kind="stable")
    on, off = (np.take_along_axis(side, order[None], axis=-1) for side in (on, off))
    gains = _gains(_sums_before(on) + _sums_from(off), table, objective)
    is_leading = order.argsort(axis=-1) < _best_position(gains)[:, None]
    return np.asarray(is_leading == first)[:, None]


def _best_of_size(table: CountTable, objective: Objective, size: int) -> Bools | None:
    """Return sets of one size. Dinkelbach's iteration finds the one with the greatest mean."""
    n_labels, totals = len(table.labels), table.cells.sum(axis=0)
    if objective.operator == "micro" and not np.allclose(totals, totals[:, :1], rtol=1e-9, atol=0):
        return all_label_sets(n_labels, size)[None] if n_labels <= MOST_ENUMERATED else None

    def leading(merit: Floats) -> Bools:
        return np.asarray(np.argsort(-merit, axis=-1, kind="stable").argsort(axis=-1) < size)

    on, off = (side.clip(-_HUGE, _HUGE) for side in _summands(table, objective))
    tried = [leading(on[0] - off[0])]
    while objective.operator != "micro" and len(tried) < _MOST_STEPS:
        gain, weight = np.where(tried[-1], on, off).sum(axis=-1, keepdims=True)
        mean = gain / np.where(weight > 0, weight, 1)
        chosen = leading(on[0] - off[0] - mean * (on[1] - off[1]))
        if np.array_equal(chosen, tried[-1]):
            break
        tried.append(chosen)
    return np.stack(tried, axis=1)


def _summands(table: CountTable, objective: Objective) -> list[Floats]:
    """Return what each label adds to the sums of an operator, if it is predicted and if not.

    Under "micro" those are its cells. Under a mean they are its weighted gain, and its weight.
    """
    sides = _always_and_never(table.cells)
    if objective.operator == "micro":
        return list(sides)
    weights, support = table.cells.any(axis=0) * 1.0, table.cells[0] + table.cells[2]
    if objective.operator == "weighted":
        weights = np.where(support.any(axis=-1, keepdims=True), support, weights)
    summands = []
    for cells in sides:
        gains = _gain_of_each(cells, table, objective)
        if objective.undefined == "propagate":
            gains[np.isnan(gains)] = -np.inf
        counts = (weights > 0) & ~np.isnan(gains)
        summands.append(np.array([np.where(counts, gains, 0.0) * weights, counts * weights]))
    return summands


def _gain_of_each(cells: Cells, table: CountTable, objective: Objective) -> Floats:
    values = values_of(cells, objective.measure, objective.undefined, table.weights).value
    return objective.sign * values


def _gains(sums: Floats, table: CountTable, objective: Objective) -> Floats:
    if objective.operator == "micro":
        return _gain_of_each(sums, table, objective)
    with np.errstate(invalid="ignore"):
        return np.asarray(sums[0] / sums[1])


def _sums_before(values: Floats) -> Floats:
    """Return the sums of the first 0, 1, ..., n entries along the last axis."""
    return np.concatenate([np.zeros_like(values[..., :1]), values.cumsum(axis=-1)], axis=-1)


def _sums_from(values: Floats) -> Floats:
    return _sums_before(values[..., ::-1])[..., ::-1]
