"""A measure's value, and the shortfall from the constraints, at each threshold of a sweep.

In a mean over labels, samples or images, each score that a shared threshold passes changes one
term. So the sums are kept running rather than taken anew at each threshold.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._counting import CountTable, ImageCells, Parts, distinct
from .._counting._by_threshold import Ragged, Sweep, sort_with_order, sweep_each, two_class_table
from .._counting._column_sums import sums_by_threshold
from .._counting._table import channels_in
from .._input import UNIT_WEIGHTS, Schema
from .._input._data import sample_slices
from .._input._labels import as_labels, positions
from .._input._scores import Entries
from .._measures import Measure, Objective, get_measure
from .._measures._averaging import image_values, values_of
from .._measures._constraints import UNDEFINED, Constraints
from .._measures._formula import Formula
from .._progress import progress
from .._typing import Array, Bools, Cells, Codes, Floats
from ._confident_limits import confident_shortfall
from ._threshold_input import ThresholdInput

_EPSILON = np.finfo(np.float64).eps

_THRESHOLDS_AT_ONCE = 2**14  # a formula's temporary arrays then stay in the processor's cache


class Changes(NamedTuple):
    """Some terms of a mean: the values of each as the threshold rises, one term after another."""

    values: Floats
    scores: Array  # for each value but a term's last, the score that takes it to the next
    terms: Ragged
    weights: Floats  # of each term

    @classmethod
    def of(cls, counted: Sweep, values: Floats, weights: Floats) -> "Changes":
        """Describe the values of a sweep, given a weight for each of its labels."""
        lengths, weighs = counted.labels.lengths, weights > 0
        kept, terms = weighs.repeat(lengths), Ragged(lengths[weighs])
        scores = np.delete(counted.above[kept], terms.lasts)
        return cls(values[kept], scores, terms, weights[weighs])

    def apply(self, term: Callable[[Floats, Floats], Array]) -> Array:
        return term(self.values, self.terms.spread(self.weights))


def running_mean(
    parts: Iterable[Changes], thresholds: Array, worst: float, propagates: bool
) -> Floats:
    """Return the mean at each threshold, where NaN stands for one above all the scores.

    An infinite term makes the mean ``worst``. A NaN term is left out, unless it ``propagates``.
    """
    sums = _Sums(list(parts), thresholds)
    weights = np.concatenate([part.weights for part in sums.parts])
    if all(np.isfinite(part.values).all() for part in sums.parts):
        return np.asarray(sums.total(np.multiply) / weights.sum())
    total = sums.total(lambda values, weights: np.where(np.isfinite(values), values, 0) * weights)
    total[sums.count(np.isinf) > 0] = worst
    is_defined = sums.count(np.isnan) < (1 if propagates else len(weights))
    weight = sums.total(lambda values, weights: np.where(np.isnan(values), 0, weights))
    return np.divide(total, weight, out=np.full(len(total), np.nan), where=is_defined)


class _Sums:
    """Sums over the terms of a mean, at each threshold. A term is a value and its weight."""

    def __init__(self, parts: list[Changes], thresholds: Array) -> None:
        scores, order = sort_with_order(np.concatenate([part.scores for part in parts]))
        self.parts, self.order = parts, order
        self.n_below: slice | Codes = slice(None)
        if not (np.isnan(thresholds[-1]) and np.array_equal(scores, thresholds[:-1])):
            self.n_below = scores.searchsorted(thresholds)  # NaN sorts last

    def count(self, holds: Callable[[Floats], Bools]) -> Array:
        return self._running(lambda values, _: holds(values).astype(np.intp), np.intp)

    def total(self, term: Callable[[Floats, Floats], Floats]) -> Floats:
        """Add up so that a term which is taken out leaves no trace, however large it was."""
        most = sum(np.abs(part.apply(term)).sum() for part in self.parts)

        def in_two(values: Floats, weights: Floats) -> Array:
            # The real parts have so few digits that their sums are exact. The rest is tiny.
            whole, parts = term(values, weights), np.empty(len(values), dtype=np.complex128)
            parts.real = (whole + 4 * most) - 4 * most
            parts.imag = whole - parts.real
            return parts

        sums = self._running(in_two, np.complex128)
        total = sums.real + sums.imag
        total[np.abs(total) <= most * len(self.order) * _EPSILON**2] = 0  # for a limit of 0
        return np.asarray(total)

    def _running(self, term: Callable[[Floats, Floats], Array], dtype: type) -> Array:
        changes: Array = np.empty(len(self.order), dtype)
        highest, start = 0, 0
        for part in self.parts:
            terms, lasts, stop = part.apply(term), part.terms.lasts, start + len(part.scores)
            highest += terms[lasts].sum()
            changes[start:stop] = np.delete(terms[:-1] - terms[1:], lasts[:-1])
            start = stop
        sums: Array = np.full(len(changes) + 1, highest, dtype)
        changes.take(self.order, out=sums[:-1], mode="clip")  # the default mode would copy
        np.cumsum(sums[::-1], out=sums[::-1])
        return np.asarray(sums[self.n_below])


def follows_images(data: ThresholdInput, objective: Objective) -> bool:
    """Tell whether the value is one that ``mean_at_thresholds`` gives."""
    samples = data.scores.samples
    has_images = samples.is_elementwise and samples.prevalence is None
    needs_images = objective.operator == "samples" or objective.measure.name == "subset_accuracy"
    return has_images and needs_images and data.classes is not None


def mean_at_thresholds(data: ThresholdInput, counted: Sweep, objective: Objective) -> Floats:
    """Sweep each image on its own, and follow the mean as the shared threshold falls."""
    assert data.classes is not None
    samples = data.scores.samples
    starts = samples.image_starts
    weights = np.ones(len(starts)) if samples.weights is None else samples.weights[starts]
    y, scores, _ = data.scores.indicators()
    sizes = np.diff(starts, append=samples.count)
    each = sweep_each(Entries(y[:, 0], scores[:, 0], None, sizes), data.floor)
    cells = each.cells.astype(np.float64)

    def mean(values: Floats) -> Floats:
        changes = [Changes.of(each, values, weights)]
        return running_mean(changes, counted.above, -objective.sign * np.inf, False)

    if objective.operator == "overall":
        return mean(1.0 * (cells[1] + cells[2] == 0))
    like = two_class_table(cells[:, :1], data.classes, data.outline, data.has_labels)
    names = as_labels(np.array(data.classes, dtype=object), "y_true")
    table = replace(like, samples=_as_images(cells, positions(like.classes, names)))
    values, missing = image_values(table, objective.measure, objective.undefined)
    if objective.undefined == "propagate":
        return np.where(mean(missing.astype(np.float64)) > 0, np.nan, mean(values))
    return mean(values)


def _as_images(positive: Cells, places: Codes) -> ImageCells:
    """Take each image at each threshold for an image, given the places of the two classes."""
    both = np.stack([positive[::-1], positive], axis=-1)
    image, side = np.nonzero(both[:3].any(axis=0))
    sizes = positive.sum(axis=0)
    return ImageCells(image, places[side], both[:, image, side], sizes, np.ones(len(sizes)))


def values_at(objective: Objective, cells: Array, verbose: int = 0) -> Floats:
    """Evaluate each column of (4, n) cells on its own."""
    values = np.empty(cells.shape[1])
    fill_each([(objective, values)], cells, verbose)
    return values


def slopes_at(objective: Objective, cells: Cells) -> Floats:
    """Return how much one more of each cell adds to the measure, for each column of (4, n) cells.

    Half a sample is added to every cell first, so that an empty one has a slope too.
    """
    half = objective.weights.typical / 2
    steps = half * np.eye(4)[:, :, None] / 2
    ends = np.array([cells[:, None] + half + steps, cells[:, None] + half - steps])
    up, down = values_at(objective, ends.swapaxes(0, 1).reshape(4, -1)).reshape(2, 4, -1)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nan_to_num((up - down) / half, posinf=0, neginf=0))


def takes_pooled_cells(data: ThresholdInput, objective: Objective) -> bool:
    """Tell whether the value is the formula on the cells of ``data.shared_sweep()``."""
    if objective.measure.input == "columns":
        return False
    return objective.operator == "binary" or (
        objective.operator == "micro" and data.classes is None
    )


def fill_each(outputs: list[tuple[Objective, Floats]], cells: Array, verbose: int = 0) -> None:
    """Evaluate several measures on each column of (4, n) cells, each into its own array."""
    for run in _runs(cells.shape[1], verbose):
        counts = cells[:, run].astype(np.float64, copy=False)
        for (measure, _, undefined, weights, _), values in outputs:
            values[run] = values_of(counts, measure, undefined, weights).value


# The mean of this over the samples is the subset accuracy.
_ALL_RIGHT = Measure(
    "subset_accuracy",
    Formula(lambda tp, fp, fn, tn: 1.0 * (fp + fn == 0), vectorized=True),
    get_measure("subset_accuracy").properties,
)


def shared_values(
    data: ThresholdInput, counted: Sweep, objective: Objective, verbose: int = 0
) -> Floats:
    """Evaluate the measure at each threshold of ``data.shared_sweep()``."""
    measure, operator, undefined, *_ = objective
    if takes_pooled_cells(data, objective):
        return values_at(objective, counted.cells, verbose)
    if follows_images(data, objective):
        return mean_at_thresholds(data, counted, objective)
    if data.classes is not None:
        return _on_two_classes(data, counted, objective.value, objective.parts, verbose)
    if operator == "overall":
        # This refuses all but subset_accuracy, the only such measure of multilabel data.
        objective.value(data.table(1.0, objective.parts))
        objective = objective._replace(measure=_ALL_RIGHT, operator="samples")
    if objective.operator == "samples":
        changes = _changes_of_samples(data, objective, verbose)
    else:
        changes = _changes_of_labels(
            data, partial(values_at, objective), by_support=operator == "weighted"
        )
    return running_mean(changes, counted.above, -measure.sign * np.inf, undefined == "propagate")


def shared_shortfall(data: ThresholdInput, counted: Sweep, objective: Objective) -> Floats:
    """Return by how much each threshold of ``data.shared_sweep()`` misses the constraints."""
    constraints, tuned = objective.constraints, objective.operator
    if data.classes is not None and constraints.confidence_level is not None:
        return confident_shortfall(data, counted, constraints, tuned)
    if data.classes is not None:
        return _two_class_shortfall(data, counted, objective)
    missed = np.zeros(len(counted.above))
    for item in constraints.items:
        operator, alone = item.operator_on(data.outline, tuned), replace(constraints, items=(item,))
        if operator is None:
            of_cells = partial(shortfall_of_each, data, constraints=alone, operator=tuned)
            changes = _changes_of_labels(data, of_cells, exempt=constraints.exempt)
            missed += running_mean(changes, counted.above, np.inf, True) * data.n_columns
        elif data.n_columns == 1 and operator in ("micro", "macro", "weighted"):
            missed += shortfall_of_each(data, counted.cells, alone, tuned)  # it may be a bound
        else:
            own = Objective(item.measure, operator, UNDEFINED, objective.weights)
            missed += item.shortfall(shared_values(data, counted, own))
    return missed


def _two_class_shortfall(data: ThresholdInput, counted: Sweep, objective: Objective) -> Floats:
    """Judge the limits on a mean over images by that mean, and the others by the pooled cells."""
    missed, pooled = np.zeros(len(counted.above)), []
    for item in objective.constraints.items:
        own = Objective(item.measure, item.operator_on(data.outline, objective.operator), UNDEFINED)
        if follows_images(data, own):
            missed += item.shortfall(mean_at_thresholds(data, counted, own))
        else:
            pooled.append(item)
    objective = objective._replace(constraints=replace(objective.constraints, items=tuple(pooled)))
    return missed + _on_two_classes(data, counted, objective.shortfall, objective.parts, 0)


def shortfall_of_each(
    data: ThresholdInput, cells: Array, constraints: Constraints, operator: str | None
) -> Floats:
    """Judge each column of (4, n) cells as if it were the only label of multilabel data."""
    like = replace(data.outline, schema=Schema.of_labels(data.outline.labels[:1]))
    runs = (cells[:, run, None].astype(np.float64) for run in _runs(cells.shape[1], 0))
    shortfall = replace(constraints, exempt=None).shortfall
    return np.concatenate([shortfall(replace(like, cells=run), operator) for run in runs])


def _on_two_classes(
    data: ThresholdInput,
    counted: Sweep,
    function: Callable[[CountTable], Floats],
    parts: Parts,
    verbose: int,
) -> Floats:
    """Apply a function to the count table of each threshold."""
    assert data.classes is not None
    values = np.empty(counted.cells.shape[1])
    channels = channels_in(parts)
    sums = sums_by_threshold(data.scores, channels, counted.above) if channels else {}
    for run in _runs(len(values), verbose):
        positive = counted.cells[:, run].astype(np.float64)
        table = two_class_table(positive, data.classes, data.outline, data.has_labels)
        table.sums = {channel: own[:, run] for channel, own in sums.items()}
        values[run] = function(table)
    if not counted.cells[[0, 2], 0].any() or not counted.cells[[1, 3], 0].any():
        # A class that is neither true nor predicted is no label, which changes the two ends.
        for at in (0, -1):
            values[at] = function(data.table(counted.thresholds(at)[0], parts))
    return values


def _changes_of_labels(
    data: ThresholdInput,
    value_of: Callable[[Array], Floats],
    by_support: bool = False,
    exempt: Array | None = None,
) -> Iterator[Changes]:
    # With no support at all, the weighted mean is the plain one.
    by_support, done = by_support and bool(data.outline.cells[[0, 2]].any()), 0
    for counted in data.label_sweeps():
        cells, values = counted.cells[:, counted.labels.firsts], value_of(counted.cells)
        if exempt is not None:
            is_exempt = exempt[done : done + len(counted.labels)]
            values = np.where(counted.labels.spread(is_exempt), 0, values)
            done += len(counted.labels)
        weights = cells[0] + cells[2] if by_support else cells.any(axis=0)
        yield Changes.of(counted, values, np.asarray(weights, dtype=np.float64))


def _changes_of_samples(
    data: ThresholdInput, objective: Objective, verbose: int
) -> Iterator[Changes]:
    # The cells of one sample count its labels, whatever the sample weighs.
    objective, samples = objective._replace(weights=UNIT_WEIGHTS), data.scores.samples
    if not data.scores.is_sparse:
        n_blocks = len(sample_slices(samples.count, data.n_columns))
        for block in progress(data.scores.blocks(), n_blocks, "blocks of samples", verbose):
            yield _changes_of_block(*block, objective)
        return
    done = 0
    for counted in data.sample_sweeps():
        at = slice(done, done + len(counted.labels))
        done = at.stop
        weights = np.asarray(counted.cells[:, counted.labels.firsts].any(axis=0), dtype=np.float64)
        weights *= 1 if samples.weights is None else samples.weights[at]
        yield Changes.of(counted, values_at(objective, counted.cells), weights)


def _changes_of_block(
    y: Array, scores: Array, seen: Array, weights: Floats, objective: Objective
) -> Changes:
    """Return each sample's value with nothing predicted, and the change at each of its scores."""
    n_samples, n_labels = y.shape
    order = np.where(seen, scores, -np.inf).argsort(axis=1)
    order += n_labels * np.arange(n_samples)[:, None]  # flat positions are quicker to take
    y, scores, seen = (part.take(order) for part in (y, scores, seen))
    cells = np.zeros((4, n_samples, n_labels + 1), dtype=np.int32)
    np.cumsum([y & seen, ~y & seen], axis=2, dtype=np.int32, out=cells[2:, :, 1:])
    np.subtract(cells[2:, :, -1:], cells[2:], out=cells[:2])
    if objective.measure.fn.vectorized:
        values = values_at(objective, cells.reshape(4, -1))
    else:  # a formula for scalars may be slow, and few counts are distinct
        vectors, which = distinct(cells.reshape(4, -1))
        values = values_at(objective, vectors).take(which)
    if not seen.all():
        values = values[np.column_stack([seen, np.ones(n_samples, dtype=bool)]).ravel()]
    return Changes(values, scores[seen], Ragged(seen.sum(axis=1) + 1), weights)


def moves_of_one_label(
    data: ThresholdInput, counted: Sweep, choice: Codes, objective: Objective
) -> tuple[float, Floats]:
    """Return a mean over the samples at a choice of thresholds, and how moving one changes it."""
    objective, labels = objective._replace(weights=UNIT_WEIGHTS), counted.labels
    total, weight, sums = 0.0, 0.0, np.zeros(len(counted.above))
    for y, scores, seen, weights in data.scores.blocks():
        p = scores >= counted.above[choice]
        own = np.array([y & p, ~y & p, y & ~p, ~y & ~p]) & seen
        cells = own.sum(axis=2, keepdims=True)
        now = np.nan_to_num(values_at(objective, cells[..., 0]))
        flipped = values_at(objective, (cells - own + own[[2, 3, 0, 1]]).reshape(4, -1))
        gains = (np.nan_to_num(flipped).reshape(y.shape) - now[:, None]) * np.where(p, -1, 1)
        total, weight = total + float(now @ weights), weight + weights.sum()
        for label, (first, last) in enumerate(zip(labels.firsts, labels.lasts, strict=True)):
            # An entry is predicted up to the last threshold that it reaches.
            at = counted.above[first : last + 1].searchsorted(scores[:, label], side="right")
            reached = np.bincount(at, gains[:, label] * weights, last - first + 2)
            sums[first : last + 1] += reached[:0:-1].cumsum()[::-1]
    return total / weight, (sums - labels.spread(sums[choice])) / weight


def _runs(n_thresholds: int, verbose: int) -> Iterator[slice]:
    runs = [
        slice(at, at + _THRESHOLDS_AT_ONCE)
        for at in range(0, max(n_thresholds, 1), _THRESHOLDS_AT_ONCE)
    ]
    return progress(runs, len(runs), "blocks of thresholds", verbose)
