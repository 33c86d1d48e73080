"""The samples that may be added to the data for an interval, and what each weighs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._counting import CountTable, SampleCells, count
from .._counting._batched import scaled
from .._counting._by_group import GroupCounts
from .._counting._confusion import sum_by
from .._input import Ordinal, Samples, SingleLabel
from .._input._cost_matrix import CostMatrix
from .._typing import Bools, Cells, Codes, Floats
from ._bootstrap import Model, Resampled

_RAREST = 3
_MOST_CLASSES = 8  # up to here every pair of classes is tried as the added sample
_MOST_SAMPLES = 50


def candidate_samples(whole: CountTable, result: Resampled) -> tuple[CountTable, Any]:
    """Return a batch of tables of one sample each, among which the extreme ones will be.

    Also return whether each can occur in each segment.
    """
    n_labels, blank = whole.cells.shape[-1], replace(whole, samples=None, confusion=None)
    model = result.model
    if result.operator in ("binary", None):  # each label may take its own cell
        weights = _label_weights(model, result.operator)
        return replace(blank, cells=np.eye(4)[:, :, None] * weights), True
    if whole.task != "multilabel" and whole.tnorm is None and len(whole.classes) > 1:
        return _pairs_of_classes(whole, result)
    if isinstance(whole.samples, SampleCells) and result.operator in ("samples", "overall"):
        common = np.argsort(-whole.samples.weights[0].sum(axis=0))[:_MOST_SAMPLES]
        tp, fp, fn, tn = whole.samples.cells[:, common]
        vectors = np.hstack(
            [[tp + fn, 0 * fp, 0 * fn, fp + tn], [0 * tp, fp + tn, tp + fn, 0 * tn]]
        )
        cells = np.zeros((4, vectors.shape[1], n_labels))
        typical = np.array(whole.weights.typical)
        weight = _mean_weights(model, typical, np.sum, lambda: model.population.size)
        each = np.eye(vectors.shape[1]) * weight
        return replace(blank, cells=cells, samples=SampleCells(vectors, each)), True
    # A sample that is wrong in every label at once would widen ordinary intervals.
    labels = np.flatnonzero(_shortlist(whole).any(axis=0))
    cells = np.zeros((4, 4, len(labels), n_labels))
    cells[:, :, np.arange(len(labels)), labels] = np.eye(4)[:, :, None]
    cells = cells.reshape(4, -1, n_labels) * _label_weights(model, result.operator)
    return replace(blank, cells=cells), True


def _pairs_of_classes(whole: CountTable, result: Resampled) -> tuple[CountTable, Bools]:
    classes, schema = np.arange(len(whole.classes)), whole.schema
    occurs = np.ones((whole.cells.shape[2], len(classes)), dtype=bool)  # in each segment
    is_tried, costs = occurs.copy(), result.measure._costs
    if (entries := whole.confusion) is not None and (schema.is_one_vs_rest or costs):
        occurs = sum_by(entries.weights[0], entries.true, len(classes)) > 0
    elif schema.is_one_vs_rest:  # a class that is never true is not part of the population
        occurs[:, : len(whole.labels)] = whole.cells[0, 0] + whole.cells[2, 0] > 0
    if len(classes) > _MOST_CLASSES:
        is_tried[:, 1:-1] = False
        is_tried[:, : len(whole.labels)] |= _shortlist(whole)
    can_be_predicted = np.ones(len(classes), dtype=bool)
    if costs is not None:
        costs = costs.for_schema(result.model.table.schema)
        can_be_predicted = costs.has_columns(whole.classes)
        is_tried |= _costliest(result.model, costs, occurs, classes[can_be_predicted])
    can_be_true, is_tried = is_tried & occurs, is_tried & can_be_predicted
    pairs = np.meshgrid(classes[can_be_true.any(axis=0)], classes[is_tried.any(axis=0)])
    y, p = (side.ravel() for side in pairs)
    kind = Ordinal if whole.task == "ordinal" else SingleLabel
    data = kind(Samples(len(y), None, None), y, p, whole.classes, whole.labels, None, whole.task)
    each = sparse.csr_array(sparse.identity(len(y)))
    table = GroupCounts(data, result.model.table, each).table(each, result.model.parts)
    is_possible = (can_be_true[:, y] & is_tried[:, p]).T[..., None]
    return scaled(table, _class_weights(result.model)[y]), is_possible


def _costliest(model: Model, costs: CostMatrix, occurs: Bools, priced: Codes) -> Bools:
    """Mark in each segment the classes of the pairs with the highest and the lowest cost."""
    true = np.flatnonzero(occurs.any(axis=0))
    y, p = (side.ravel() for side in np.meshgrid(true, priced, indexing="ij"))
    each = costs.of_pairs(model.table.classes, y, p).reshape(len(true), -1)
    effects = (each - np.median(each)) * _class_weights(model)[true, None]
    marks, segments = np.zeros(occurs.shape, dtype=bool), np.arange(len(occurs))
    for gains in (effects, -effects):
        row = np.where(occurs[:, true], gains.max(axis=1), -np.inf).argmax(axis=1)
        marks[segments, true[row]] = marks[segments, priced[gains.argmax(axis=1)[row]]] = True
    return marks


def _shortlist(whole: CountTable) -> Bools:
    """Mark in each segment the labels that one sample affects most, and the most common one."""
    tp, fp, fn, tn = whole.cells[:, 0]
    sizes = np.array([tp + fn, tp + fp, fp + tn])
    rarest = np.where(sizes > 0, sizes, np.inf).argsort(kind="stable")[..., :_RAREST]
    marks, segments = np.zeros(tp.shape, dtype=bool), np.arange(len(tp))
    marks[segments[:, None], rarest] = marks[segments, sizes[0].argmax(axis=1)] = True
    return marks


def _label_weights(model: Model, operator: str | None) -> Cells:
    """Return the weight of an added sample in each cell of each label: shape (4, 1, n_labels).

    It is the mean weight of the label's positives or of its negatives. With the mean of all the
    samples, one missed positive might weigh next to nothing, or as much as all the others.
    """

    def by_side(of_each: Floats) -> Cells:
        samples = Samples(len(of_each), of_each, None)
        cells = count(replace(model.counts.data, samples=samples)).cells
        return np.asarray(cells + cells[[2, 3, 0, 1]])

    table = model.table
    weights = np.full(table.cells.shape, table.weights.typical)
    weights = _mean_weights(model, weights, by_side, lambda: model.support[[0, 1, 0, 1], 0])
    if operator == "binary":
        labels = table.labels.tolist()  # of data with one class, the positive one may be absent
        weights = weights[:, [labels.index(table.schema.positive) if len(labels) > 1 else 0]]
    return weights[:, None]


def _class_weights(model: Model) -> Floats:
    """Return the weight of an added sample of each class."""
    population, size, true = model.population, len(model.table.classes), model.counts.classes[0]

    def holders() -> Floats:
        ones = np.ones(len(true)), true, np.arange(len(true) + 1)
        held = population.weights @ sparse.csr_array(ones, shape=(len(true), size))
        return np.asarray(population.sizes @ (held > 0))

    typical = np.full(size, model.table.weights.typical)
    return _mean_weights(model, typical, lambda values: sum_by(values, true, size), holders)


def _mean_weights(
    model: Model,
    otherwise: Floats,
    sums: Callable[[Floats], Floats],
    holders: Callable[[], Any],
) -> Floats:
    """Return the mean weight of each part of the samples, which ``sums`` adds up.

    Where errors come in groups, one added sample stands for as many as err together, but for no
    more than each of the groups that are ``holders`` of that part has.
    """
    population = model.population
    if population.unweighted is None:
        return otherwise
    of_each = population.sizes @ population.weights
    totals, sizes = sums(of_each), sums(population.unweighted)
    means = np.divide(totals, sizes, out=otherwise, where=sizes > 0)
    if population.design_effects is None:
        return means
    together = sums(of_each * population.design_effects) / np.where(sizes > 0, sizes, 1)
    return np.maximum(means, np.minimum(together, totals / np.maximum(holders(), 1)))
