"""A threshold for each label, chosen together so that a measure of the pooled cells is best."""

from collections.abc import Iterable

import numpy as np

from .._counting._by_threshold import Sweep, join
from .._counting._ragged import Ragged
from .._measures import Objective
from .._typing import Array, Bools, Cells, Codes, Floats
from ._choice import ROUNDING, Optimum, best_column, fewest_errors, is_best, is_constant
from ._threshold_curve import shortfall_of_each, values_at
from ._threshold_input import ThresholdInput

_NEIGHBOURS = np.array([step for step in range(-8, 9) if step])
_MOST_MOVES = 30
_MOST_NEIGHBOURS_TRIED = 2**21


def as_ratio(objective: Objective) -> tuple[Floats, Floats] | None:
    """Write what is maximised as a·v / b·v with b ≥ 0, if it can be."""
    if objective.measure.linear is None:
        return None
    a, b = np.array(objective.measure.linear, dtype=np.float64)
    if (b <= 0).all():
        a, b = -a, -b
    return (objective.sign * a, b) if (b >= 0).all() else None


def best_ratio(
    sweeps: Iterable[Sweep], a: Floats, b: Floats, objective: Objective
) -> Optimum | None:
    """Find the thresholds with the greatest ratio, or None if the formula has no value there."""
    counted = join([part.take(_corners(part, b)) for part in sweeps])
    labels, cells = counted.labels, counted.cells.astype(np.float64)
    above, below = a @ cells, b @ cells

    def pooled(choice: Codes) -> Cells:
        return np.asarray(cells[:, choice].sum(axis=1))

    choices = [labels.firsts, labels.lasts]
    if labels.reduce(np.logical_or, below == 0).all():
        # With no denominator the value is a guard's or the fallback, which may beat any ratio.
        choices.append(fewest_errors(cells, is_best(above, labels, below == 0), labels))
    if below.any():
        # Dinkelbach's iteration: thresholds beat the ratio r exactly if a·v - r b·v is above 0
        # for them, and that is a sum over the labels, greatest where each of its terms is.
        choice, ratio = labels.argmax(below), -np.inf
        while (better := float(a @ pooled(choice) / (b @ pooled(choice)))) > ratio:
            ratio, best = better, choice
            gains = above - ratio * below
            choice = _with_denominator(labels.argmax(gains), gains, below, counted)
        slack = ROUNDING * (np.abs(a) + abs(ratio) * b) @ cells
        tied = gains >= labels.spread(labels.reduce(np.maximum, gains)) - slack
        choice = fewest_errors(cells, tied, labels)
        choices += [best, _with_denominator(choice, gains, below, counted)]
        if np.isnan([objective.measure.fn(*pooled(last)) for last in choices[-2:]]).all():
            return None
    totals = np.column_stack([pooled(choice) for choice in choices])
    gains = objective.sign * values_at(objective, totals)
    as_good = is_best(gains, Ragged(np.array([len(gains)])))
    thresholds = counted.thresholds(choices[best_column(totals, gains)])
    return Optimum(thresholds, as_good[:2] & is_constant(totals) & np.isfinite(gains[:2]))


def best_near_hull(data: ThresholdInput, sweeps: Iterable[Sweep], objective: Objective) -> Floats:
    """Find good thresholds under constraints on the pooled cells, where no quick method is exact.

    Take the best corner of the convex hull of the pooled ROC points, and then move one label's
    threshold at a time for as long as that helps.
    """
    counted = join(list(sweeps))
    labels, cells = counted.labels, counted.cells.astype(np.float64)

    def best_among(pooled: Cells) -> int:
        # Without this, 1e-16 in place of 0 would turn an undefined value into a number.
        pooled = np.where(pooled > ROUNDING * pooled.sum(axis=0), pooled, 0.0)
        missed = shortfall_of_each(data, pooled, objective.constraints, "micro")
        return best_column(pooled, objective.sign * values_at(objective, pooled), missed)

    starts, ends = _hull_edges(cells, labels)
    steps = np.column_stack(
        [cells[:, labels.firsts].sum(axis=1), cells[:, ends] - cells[:, starts]]
    )
    choice, reached = labels.firsts, ends[: best_among(steps.cumsum(axis=1))]
    np.maximum.at(choice, labels.lasts.searchsorted(reached), reached)
    n_moves = min(_MOST_MOVES, _MOST_NEIGHBOURS_TRIED // (len(labels) * len(_NEIGHBOURS)))
    for _ in range(n_moves):
        near = choice[:, None] + _NEIGHBOURS
        label, step = np.nonzero((near >= labels.firsts[:, None]) & (near <= labels.lasts[:, None]))
        now = cells[:, choice].sum(axis=1, keepdims=True)
        moved = now + cells[:, near[label, step]] - cells[:, choice[label]]
        if (at := best_among(np.hstack([moved, now]))) == len(label):
            break
        choice[label[at]] = near[label[at], step[at]]
    return counted.thresholds(choice)


def _hull_edges(cells: Cells, labels: Ragged) -> tuple[Codes, Codes]:
    """Return the edges of each label's convex ROC hull, the least precise first."""
    is_end = np.zeros(cells.shape[1], dtype=bool)
    is_end[labels.firsts] = is_end[labels.lasts] = True
    corners = np.arange(cells.shape[1])
    while True:
        tp, fp = -np.diff(cells[:2, corners], axis=1)
        with np.errstate(all="ignore"):
            precision = tp / (tp + fp)
        is_inside = ~(precision[:-1] < precision[1:]) & ~is_end[corners[1:-1]]
        if not is_inside.any():
            break
        corners = np.delete(corners, 1 + np.flatnonzero(is_inside))
    edges = np.flatnonzero(~np.isin(corners[:-1], labels.lasts))
    edges = edges[precision[edges].argsort(kind="stable")]
    return corners[edges], corners[edges + 1]


def _corners(counted: Sweep, b: Floats) -> Bools:
    """Mark the thresholds at which a linear function of the cells can peak, so as to keep few.

    Between two corners only positives, or only negatives, change sides. The first threshold with
    a denominator is kept too, since those with none may be ruled out.
    """
    cells = counted.cells
    moves = np.diff(cells, axis=1) != 0
    positives, negatives = moves[0] | moves[2], moves[1] | moves[3]
    is_empty = b @ cells == 0
    direction = positives.astype(np.int8) - negatives  # 0 for a tie of both classes
    is_straight = (direction[:-1] == direction[1:]) & (direction[1:] != 0)
    kept = np.ones(cells.shape[1], dtype=bool)
    kept[1:-1] = ~is_straight | (is_empty[:-2] != is_empty[2:])
    kept[counted.labels.firsts] = kept[counted.labels.lasts] = True
    return kept


def _with_denominator(choice: Codes, gains: Floats, below: Array, counted: Sweep) -> Codes:
    """If the pooled denominator is 0, move the one threshold that loses least by giving it one."""
    if below[choice].any():
        return choice
    labels, allowed = counted.labels, np.where(below > 0, gains, -np.inf)
    greatest = labels.reduce(np.maximum, allowed)
    to = fewest_errors(counted.cells, allowed == labels.spread(greatest), labels)
    return np.where(np.arange(len(to)) == (gains[choice] - greatest).argmin(), to, choice)
