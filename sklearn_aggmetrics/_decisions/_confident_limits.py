"""The thresholds at which limits hold with confidence, although every threshold was tried.

Where precision stays just under its floor, one of many bounds passes by luck. So some threshold
must pass at a level that allows for all that were tried. From there the thresholds are taken in
order, each at the stated level, up to the first that fails. That is fixed-sequence testing, which
costs nothing more. A rate such as recall moves one way, and so needs no such start.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from .._counting import CountTable
from .._counting._by_threshold import Ragged, Sweep, two_class_table
from .._input import Schema
from .._measures._averaging import score_table
from .._measures._constraints import UNDEFINED, Constraint, Constraints
from .._typing import Bools, Cells, Codes, Floats
from ._threshold_input import ThresholdInput

BY_LUCK = 1e-300  # the shortfall of a threshold whose bound passes, but may do so by luck
_FULL_GRID, _GRID_STEP = 512, 0.02  # a longer sweep has a grid that grows by 2% from either end


def confident_shortfall(
    data: ThresholdInput, counted: Sweep, constraints: Constraints, tuned: str | None
) -> Floats:
    """Return by how much each threshold of two classes, or of each label, misses the limits."""
    like = replace(data.outline, schema=Schema.of_labels(data.outline.labels[:1]))

    def table_of(cells: Cells) -> CountTable:
        if data.classes is None:
            return replace(like, cells=cells[..., None].astype(np.float64))
        positive = cells.astype(np.float64)
        return two_class_table(positive, data.classes, data.outline, data.has_labels)

    level = constraints.confidence_level
    assert level is not None
    first, *others = (
        _shortfall(_Margins(item, level, tuned, table_of), counted) for item in constraints.items
    )
    return sum(others, first)


class _Margins(NamedTuple):
    """By how much one limit is met at (4, n) cells: below 0 where it is missed."""

    item: Constraint
    level: float
    tuned: str | None  # the operator of the measure that is tuned
    table_of: Callable[[Cells], CountTable]

    def __call__(self, cells: Cells, level: float | Floats | None) -> Floats:
        """Compare the limit with the bound at this level, or with the value if there is none."""
        item, table = self.item, self.table_of(cells)
        operator = item.operator_on(table, self.tuned)
        if level is None:
            values = score_table(table, item.measure, operator, UNDEFINED).value
        else:
            levels = np.expand_dims(level, -1) if operator is None else level
            values = item.bounds(table, operator, levels)
        missed = item.shortfall(values)
        margins = np.where(missed > 0, -missed, np.abs(values - item.limit))
        if operator is None:  # a label with nothing observed need not meet a limit
            margins = np.where(table.cells.any(axis=0), margins, np.inf).min(axis=-1)
        return margins


def _shortfall(margins: _Margins, counted: Sweep) -> Floats:
    """Bounds are slow, so they are computed on a grid, and in full only next to the limit."""
    grid, on_grid = _grid(counted.labels)
    cells = counted.cells[:, grid].astype(np.float64)
    at_grid = margins(cells, margins.level)
    with np.errstate(invalid="ignore"):
        is_near = np.abs(at_grid) < (margins(cells, None) - at_grid) / 2
    is_met, steps = at_grid >= 0, np.diff(grid, append=grid[-1] + 1)
    is_in_doubt = is_near | np.roll(is_near, -1) | (is_met != np.roll(is_met, -1))
    is_in_doubt &= steps > 1
    at_ends = np.maximum(-at_grid, 0.0)
    missed = np.maximum(at_ends, np.roll(at_ends, -1)).repeat(steps)
    if len(doubtful := np.flatnonzero(is_in_doubt.repeat(steps))):
        missed[doubtful] = np.maximum(-margins(counted.cells[:, doubtful], margins.level), 0.0)
    missed[grid] = at_ends
    if margins.item.is_monotone or not is_met.any():
        return missed
    levels = _levels_for_search(margins, cells, on_grid, is_met).repeat(on_grid.lengths)
    starts = grid[is_met][margins(cells[:, is_met], levels[is_met]) >= 0]
    missed[_not_reached_from(starts, missed == 0, counted.labels)] = BY_LUCK
    return missed


def _grid(labels: Ragged) -> tuple[Codes, Ragged]:
    """Return the positions of some thresholds of each label, with its first and its last."""
    grids = []
    for first, length in zip(labels.firsts, labels.lengths, strict=True):
        if length <= _FULL_GRID:
            grids.append(np.arange(first, first + length))
            continue
        from_end = np.exp(np.arange(0, np.log(length / 2), _GRID_STEP)).astype(np.intp)
        grids.append(first + np.union1d(from_end - 1, length - from_end))
    return np.concatenate(grids), Ragged(np.array([len(grid) for grid in grids]))


def _levels_for_search(margins: _Margins, cells: Cells, labels: Ragged, is_met: Bools) -> Floats:
    """Return for each label the level at which luck passes any threshold with the stated risk.

    On a flat curve the bounds move like a standardised random walk. Its chance to cross a line
    grows with the logarithm of the range of sample sizes, and less where the steps are coarse
    (Siegmund's approximation). Only thresholds at which perfect scores would pass count.
    """
    tp, fp, fn, tn = cells
    swapped = np.minimum(fp, fn)
    perfect = np.array([tp + swapped, fp - swapped, fn - swapped, tn + swapped])
    may_pass = is_met | (margins(perfect, margins.level) >= 0)
    is_step = may_pass & np.roll(may_pass, 1)
    is_step[labels.firsts] = False
    risk = 1 - margins.level
    with np.errstate(all="ignore"):
        sizes = np.log(_sample_sizes(margins, cells))
        steps = np.abs(sizes - np.roll(sizes, 1)).clip(1e-12, 10)
    half = (1 - special.ndtri(risk)) * np.sqrt(np.nan_to_num(steps, nan=10)) / 2
    cdf = special.ndtr(half)
    coarseness = (cdf - 0.5) / half / (half * cdf + stats.norm.pdf(half))
    ranges = labels.reduce(np.add, np.where(is_step, np.nan_to_num(steps) * coarseness, 0.0))
    each = np.full(len(labels), risk / 2)
    for _ in range(5):
        z = -special.ndtri(each)
        each = risk / (1 + ranges * z * stats.norm.pdf(z) / (2 * each))
    return 1 - each


def _sample_sizes(margins: _Margins, cells: Cells) -> Floats:
    """Return the denominator of precision and its kin, or else the odds of being predicted."""
    item, table = margins.item, margins.table_of(cells[:, :1])
    is_one_label = table.task == "multilabel" or item.operator_on(table, margins.tuned) == "binary"
    if is_one_label and item.measure.linear is not None:
        is_counted = np.array(item.measure.linear[1]) != 0
        if not is_counted[:2].any() or not is_counted[2:].any():
            return np.asarray(cells[is_counted].sum(axis=0))
    return np.asarray((cells[0] + cells[1]) / (cells[2] + cells[3]))


def _not_reached_from(starts: Codes, is_met: Bools, labels: Ragged) -> Bools:
    """Mark the runs of passing thresholds that hold none of the starts."""
    is_new = np.ones(len(is_met), dtype=bool)
    np.not_equal(is_met[1:], is_met[:-1], out=is_new[1:])
    is_new[labels.firsts] = True
    firsts = np.flatnonzero(is_new)
    is_lucky = is_met[firsts]
    is_lucky[firsts.searchsorted(starts, side="right") - 1] = False
    return is_lucky.repeat(np.diff(firsts, append=len(is_met)))
