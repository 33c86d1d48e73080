"""The samples that may be added to a draw, and what each weighs.

Draws can't show an error that the data happens to lack, so each end of an interval gets one more
sample: the most harmful or the most helpful. The extreme ones are among a few candidates. Each
is a truth with a prediction, and models on the same samples have the same truths.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._counting import CountTable, ImageCells, Parts, SampleCells, cells_by_sample
from .._counting._by_group import GroupCounts, reshaped
from .._counting._table import channels_in
from .._input import Schema, SingleLabel
from .._input._labels import NO_LABELS, positions
from .._input._sample_data import values_of_channel
from .._measures import Objective
from .._typing import Bools, Cells, Codes, Floats
from ._models import OPPOSITE, SAME_PREDICTION, SAME_TRUTH, Model, Predictions
from ._population import identity, ratio

_MOST_CLASSES = 8  # up to here every class or label is tried
_MOST_TRUTHS = 20  # numbers of true labels that are tried under "samples"
_FEW_DIFFERENT = 100  # samples that two models predict differently
_MOST_CELLS = 2**21  # of the groups by which it is judged how errors cluster
_BY_TRUTH = np.array([0, 2, 1, 3])  # the cells of a positive, and then those of a negative


class Candidates(NamedTuple):
    """Samples that are numbered by their truth, and then by their prediction."""

    n_truths: int
    n_predictions: int
    # The table of those at positions of shape (n_batch, n_segments, n_labels or 1).
    table: Callable[[Codes], CountTable]


# The candidates that were found so far, which most objectives can share.
KnownCandidates = dict[Hashable, list[Candidates]]


def find_candidates(
    models: tuple[Model, ...], objective: Objective, known: KnownCandidates
) -> list[Candidates]:
    """Find the candidates of one model, or of two on the same samples."""
    first, parts = models[0], objective.parts
    find: Callable[[Sequence[Model], Objective], list[Candidates]]
    if objective.operator is None:
        find = _in_each_label
    elif first.observed.is_elementwise and "samples" in parts:
        find = _whole_images
    elif _pools_objects_of_several_classes(models, objective):
        find = _in_one_label
    elif first.has_classes and (len(first.observed.classes) > 1 or parts):
        find = _pairs_of_classes
    else:
        find = _whole_samples if "samples" in parts else _in_one_label
    # Only the costs of a measure change its candidates.
    key = models, find, parts, objective.measure._costs and objective.measure
    if key not in known:
        known[key] = find(models, objective)
    return known[key]


def _pools_objects_of_several_classes(models: Sequence[Model], objective: Objective) -> bool:
    """Tell whether one image can fail in several of the labels, as a multilabel sample can."""
    if not models[0].observed.is_elementwise or objective.parts or objective.operator == "binary":
        return False
    first, last = (model.observed.labels.tolist() for model in (models[0], models[-1]))
    return len(first) > 1 and first == last


def _in_each_label(models: Sequence[Model], _: Objective) -> list[Candidates]:
    """Try each cell, for each label on its own."""

    def table(model: Model, weights: Cells, at: Codes) -> CountTable:
        is_chosen = _BY_TRUTH[at] == np.arange(4).reshape(4, 1, 1, 1)
        return replace(model.observed, cells=is_chosen * weights[:, None])

    return [Candidates(2, 2, partial(table, *pair)) for pair in _with_weights(models)]


def _in_one_label(models: Sequence[Model], _: Objective) -> list[Candidates]:
    """Try each cell of some labels, and then errors in several labels.

    A sample that is wrong in every label at once would widen ordinary intervals.
    """
    pairs = _with_weights(models)
    tried = np.any([_shortlist(model.observed.cells, own) for model, own in pairs], axis=0)
    labels = np.flatnonzero(tried)
    is_elementwise = models[0].observed.is_elementwise
    in_several = [_missed_image(*pairs[0]) if is_elementwise else _usual_errors(models)]
    if _differ_in_few_samples(models):
        in_several.append(_errors_of_a_wrong_sample(models))
    n_single = 4 * len(labels)
    cells = np.zeros((4, n_single + 2 * len(in_several), len(tried)))
    cells[np.tile(_BY_TRUTH, len(labels)), np.arange(n_single), labels.repeat(4)] = 1
    cells[:, n_single + 1 :: 2] = np.stack(in_several, axis=1)  # each follows one with no errors

    def table(model: Model, own: Cells, at: Codes) -> CountTable:
        return replace(model.observed, cells=cells[:, at[..., 0]] * own[:, None])

    return [Candidates(cells.shape[1] // 2, 2, partial(table, *pair)) for pair in pairs]


def _missed_image(model: Model, weights: Cells) -> Cells:
    """Return a miss of each label's usual object, in the share of the images that have one."""
    errors = np.zeros(weights[:, 0].shape)
    positives = model.observed.cells[[0, 2], 0].sum(axis=0)
    errors[2] = ratio(positives / model.population.n_groups, weights[2, 0], 0.0).clip(max=1)
    return errors


def _usual_errors(models: Sequence[Model]) -> Cells:
    """Return as many errors as come together in one sample, spread over the labels that err."""
    errors = np.sum([model.observed.cells.sum(axis=1) for model in models], axis=0)
    errors[[0, 3]] = 0
    if not errors.any():
        return np.asarray(errors)
    _, fp, fn, _ = _cells_of_samples(models)
    n_errors = fp + fn
    sizes = np.tile(models[0].population.moments[0].sum(axis=0), len(models))
    return np.asarray(errors / errors.sum() * (sizes @ n_errors**2) / (sizes @ n_errors))


def _differ_in_few_samples(models: Sequence[Model]) -> bool:
    """Tell whether two multilabel models differ too rarely to show how badly one can fail."""
    first = models[0]
    if len(models) == 1 or first.has_classes or len(first.observed.labels) == 1:
        return False
    n_different = first.population.moments[0] @ first.disagreements(models[1])
    return bool(n_different.min() < _FEW_DIFFERENT)


def _errors_of_a_wrong_sample(models: Sequence[Model]) -> Cells:
    """Return as many misses as a sample has true labels, and false alarms as it has predicted."""
    tp, fp, fn, _ = _cells_of_samples(models)
    n_misses, n_false_alarms = (tp + fn).max(), (tp + fp).max()
    cells = models[0].observed.cells.sum(axis=1)
    positives, negatives = cells[:2] + cells[2:]
    errors = np.zeros(cells.shape)
    errors[1] = n_false_alarms * ratio(negatives, negatives.sum(), 0.0)
    errors[2] = n_misses * ratio(positives, positives.sum(), 0.0)
    return errors / np.maximum(errors.sum(axis=0), 1)  # a label is wrong at most once


def _cells_of_samples(models: Sequence[Model]) -> Cells:
    """Return the cells of each distinct sample, of one model after the other."""
    runs = [cells for model in models for cells, _ in cells_by_sample(model.predictions.data)]
    return np.concatenate(runs, axis=1, dtype=np.float64)


def _whole_samples(models: Sequence[Model], _: Objective) -> list[Candidates]:
    """Try the common numbers of true labels, each predicted wholly right and wholly wrong."""
    seen = models[0].table(models[0].population.sizes, ("samples",)).samples
    assert isinstance(seen, SampleCells)
    truths, which = np.unique(seen.cells[:2] + seen.cells[2:], axis=1, return_inverse=True)
    common = np.argsort(-np.bincount(which.ravel(), seen.weights.sum(axis=0)), kind="stable")
    positives, negatives = truths[:, common[:_MOST_TRUTHS]]
    cells = np.zeros((4, len(positives) * 2))
    cells[0, ::2] = cells[2, 1::2] = positives
    cells[3, ::2] = cells[1, 1::2] = negatives

    def table(model: Model, own: Cells, at: Codes) -> CountTable:
        each = np.eye(cells.shape[1])[at[..., 0]] * own.mean(axis=(0, 2))[:, None]
        none = np.zeros((4, *at.shape[:2], own.shape[-1]))
        return replace(model.observed, cells=none, samples=SampleCells(cells, each))

    return [Candidates(len(positives), 2, partial(table, *pair)) for pair in _with_weights(models)]


def _whole_images(models: Sequence[Model], _: Objective) -> list[Candidates]:
    """Try the image with the most true labels, predicted wholly right and wholly wrong."""
    return [_richest_image(model) for model in models]


def _richest_image(model: Model) -> Candidates:
    images = model.predictions.table.samples
    assert isinstance(images, ImageCells)
    positives, negatives = images.pair_cells[:2] + images.pair_cells[2:]
    richest = np.bincount(images.image, positives > 0, len(images.sizes)).argmax()
    is_own = (images.image == richest) & (positives > 0)
    n_pairs = np.count_nonzero(is_own)
    cells = np.zeros((4, 2 * n_pairs))
    cells[0, :n_pairs] = cells[2, n_pairs:] = positives[is_own]
    cells[3, :n_pairs] = cells[1, n_pairs:] = negatives[is_own]
    pairs = np.arange(2).repeat(n_pairs), np.tile(images.label[is_own], 2), cells
    weights = images.weights / images.weights.max()
    heavy = model.population.unit * (weights**3).sum() / (weights**2).sum()

    def table(at: Codes) -> CountTable:
        both = ImageCells(*pairs, images.sizes[[richest] * 2], heavy * np.eye(2)[at[..., 0]])
        none = np.zeros((4, *at.shape[:2], len(model.observed.labels)))
        return replace(model.observed, cells=none, samples=both)

    return Candidates(1, 2, table)


def _pairs_of_classes(models: Sequence[Model], objective: Objective) -> list[Candidates]:
    """Try pairs of a true and a predicted class."""
    nominal = [_with_every_class(model) for model in models]
    weights = [_cell_weights(model) for model in nominal]
    first = models[0].observed.classes
    tried, is_true = [], np.zeros(len(first), dtype=bool)
    for model, by_class, own in zip(models, nominal, weights, strict=True):
        cells, classes = by_class.observed.cells, model.observed.classes
        can_be_true, can_be_predicted = _possible_classes(model, cells, objective)
        is_tried = _shortlist(cells, np.fmax(*own), can_be_true)
        is_tried[np.flatnonzero(can_be_true)[:2]] = True  # one can be taken for the other
        is_tried |= _costliest(model, objective, can_be_true, can_be_predicted)
        is_true |= positions(classes[is_tried & can_be_true], first) >= 0
        tried.append(is_tried & can_be_predicted)
    for model in models:
        is_true &= positions(model.observed.classes, first) >= 0

    found = []
    for model, is_tried, (single, grouped) in zip(models, tried, weights, strict=True):
        true = positions(model.observed.classes, first[is_true])
        if objective.measure._costs is None:
            is_tried[true] = True
        y, p = (side.ravel() for side in np.meshgrid(true, is_tried.nonzero(), indexing="ij"))
        # An error is a miss of one class and a false alarm of another. Weights may go by either.
        tp, fp, fn, _ = single
        each = tp[:, y]
        if not model.is_weighted_by_class:
            each = np.where(y == p, each, np.minimum(fn[:, y], fp[:, p]))
        table = _table_of_pairs(model, y, p, np.fmax(each, grouped[0][:, y]), objective.parts)
        found.append(Candidates(len(true), len(y) // len(true), table))
    return found


def _table_of_pairs(
    model: Model, y: Codes, p: Codes, weights: Floats, parts: Parts
) -> Callable[[Codes], CountTable]:
    data, whole = model.predictions
    assert isinstance(data, SingleLabel)
    examples = data.take(_with_large_amounts(model, y, parts))
    examples = replace(examples, y=y, p=p, names=whole.classes)
    counts = GroupCounts(examples, whole, identity(len(y)))

    def table(at: Codes) -> CountTable:
        copies = np.eye(len(y))[at[..., 0]] * weights
        return reshaped(counts.table(copies.reshape(-1, len(y)), parts), at.shape[:2])

    return table


def _with_large_amounts(model: Model, true: Codes, parts: Parts) -> Codes:
    """Find for each of these classes a sample whose amounts are as large as a heavy weight is."""
    data, examples = model.predictions.data, np.zeros(len(true), dtype=np.intp)
    amounts = [np.abs(values_of_channel(own, data.samples.columns)) for own in channels_in(parts)]
    if not amounts:
        return examples
    sizes = np.sum([ratio(own, own.max(), 0.0) for own in amounts], axis=0)
    copies, classes = model.population.moments[0].sum(axis=0), model.counts.classes[0]
    for label in np.unique(true):
        own = np.flatnonzero((classes == label) | (label not in classes))
        heavy = ratio(copies[own] @ sizes[own] ** 3, copies[own] @ sizes[own] ** 2, 0.0)
        is_heavy = sizes[own] >= min(heavy, sizes[own].max())
        examples[true == label] = own[np.where(is_heavy, sizes[own], np.inf).argmin()]
    return examples


def _with_every_class(model: Model) -> Model:
    """Return the model with a label for each class, also of ordinal data."""
    data, table = model.predictions
    if table.has_every_class:
        return model
    y, p = model.counts.classes
    numbers = np.arange(len(table.classes))
    cells = np.outer([0, 0, 0, table.weights.total], np.ones(len(numbers)))
    like = CountTable(Schema("multiclass", numbers, NO_LABELS), cells, weights=table.weights)
    nominal = SingleLabel(data.samples, y, p, numbers, numbers, None, None)
    return Model(Predictions(nominal, like), model.population)


def _possible_classes(model: Model, cells: Cells, objective: Objective) -> tuple[Bools, Bools]:
    """Tell which classes can be true, and which can be predicted."""
    whole = model.predictions.table
    classes, n_labels = whole.classes, len(whole.labels)
    if (costs := objective.measure._costs) is not None:
        costs = costs.for_schema(whole.schema)
        return positions(costs.true_classes(classes), classes) >= 0, costs.has_columns(classes)
    can_be_true = (cells[0] + cells[2]).any(axis=0)
    if whole.task == "ordinal":
        can_be_true[:] = True
    elif n_labels == 1:  # without a sample of another class, nothing could be a false alarm
        can_be_true[: len(whole.schema.real_classes)] = True
    elif objective.operator == "binary" and n_labels > 2:  # the others are invalid answers
        can_be_true[:n_labels] |= whole.is_true | (whole.labels == whole.positive)
    else:  # an answer that is never true may be no class at all
        can_be_true[:n_labels] |= whole.is_true | whole.schema.are_labels_given | (n_labels <= 2)
    return can_be_true, np.ones(len(classes), dtype=bool)


def _costliest(model: Model, objective: Objective, true: Bools, predicted: Bools) -> Bools:
    """Mark the classes of the pairs with the highest and the lowest cost."""
    marks, whole = np.zeros(len(true), dtype=bool), model.predictions.table
    if (costs := objective.measure._costs) is not None:
        y, p = (side.ravel() for side in np.meshgrid(true.nonzero(), predicted.nonzero()))
        each = costs.for_schema(whole.schema).of_pairs(whole.classes, y, p)
        extremes = [each.argmin(), each.argmax()]
        marks[y[extremes]] = marks[p[extremes]] = True
    return marks


def _shortlist(cells: Cells, weights: Cells, can_be_true: Bools | bool = True) -> Bools:
    """Mark the labels whose recall or precision one sample moves most, and the outermost ones."""
    marks = np.full(cells.shape[-1], cells.shape[-1] <= _MOST_CLASSES)
    if marks.all():
        return marks
    tp, fp, fn, _ = cells
    for errors, weight, is_possible in ((fn, weights[2], can_be_true), (fp, weights[1], True)):
        share = ratio(tp, tp + errors, 0.0)
        reach = weight / (tp + errors + weight) * is_possible
        marks[(share * reach).argmax(axis=1)] = True
        marks[((1 - share) * reach).argmax(axis=1)] = True
    marks[(tp + fn).argmax(axis=1)] = marks[[0, -1]] = True
    return marks


def _with_weights(models: Sequence[Model]) -> list[tuple[Model, Cells]]:
    return [(model, np.fmax(*_cell_weights(model))) for model in models]


def _cell_weights(model: Model) -> tuple[Cells, Cells]:
    """Return the weight of an added sample in each cell: as one sample, and as part of a group."""
    population, shape = model.population, model.observed.cells.shape
    single = _heavy_weights(model) if population.is_weighted else np.ones(shape)
    if not population.is_grouped:
        return single * population.unit, np.zeros(shape)
    together, whole = _errors_together(model)
    if model.observed.is_elementwise:
        # A model often misses an object whole, however well it does on the others. The same goes
        # for a false one of that size, but not for all the background.
        single = np.fmax(single, np.minimum(whole[0], whole[1]))
    return single * population.unit, together * population.unit


def _heavy_weights(model: Model) -> Cells:
    """Return weights as heavy as that of an unseen sample could be.

    With skewed weights the mean is far too light. The sum of the cubes over that of the squares
    is near the largest weight there, and not far above the mean of ordinary weights.
    """
    totals, squares, cubes = model.of_samples(model.population.moments[1:]).swapaxes(0, 1)
    moments = model.population.moments.sum(axis=-1, keepdims=True)
    overall = moments[3] / moments[2]
    if model.is_weighted_by_class:
        heavy = ratio(cubes + cubes[SAME_TRUTH], squares + squares[SAME_TRUTH])
        return np.where(np.isnan(heavy), overall, heavy)
    # Weights that are a factor of the truth times one of the prediction, as class weights and
    # those of a stratified audit are, follow from the other three cells. A cell that is empty,
    # or that holds only light samples by chance, could have such a one.
    usual = ratio(squares, totals)
    implied = ratio(usual[SAME_TRUTH] * usual[SAME_PREDICTION], usual[OPPOSITE])
    heavy = ratio(cubes, squares)
    heavy = np.fmax(heavy, np.minimum(implied, np.fmax.reduce(heavy)))
    heavy = np.where(np.isnan(heavy), np.fmax(heavy[SAME_TRUTH], heavy[SAME_PREDICTION]), heavy)
    return np.where(np.isnan(heavy), overall, heavy)


def _errors_together(model: Model) -> tuple[Cells, Cells]:
    """Return how many errors come together, from how much the groups vary in their errors.

    Where there is none to go by, all the positives or all the negatives of a group might.
    Also return the number of those.
    """
    sizes, unit = model.population.sizes[0], model.population.unit
    step = 1 + len(sizes) * model.observed.cells.size // _MOST_CELLS
    chosen = identity(len(sizes))[::step]
    cells, sizes = model.table(chosen).cells / unit, sizes[::step]
    rows = cells + cells[SAME_TRUTH]
    totals = sizes @ rows
    shares = ratio(sizes @ cells, totals, 0.0)
    between = sizes @ (cells - shares[:, None] * rows) ** 2
    independent = totals * shares * shares[SAME_TRUTH]
    together = ratio(between, independent, 0.0)
    whole = ratio(sizes @ rows**2, totals, 0.0)
    return np.where(independent > 0, together, whole)[:, None], whole[:, None]
