"""A threshold for each label, chosen together so that a measure of the pooled cells is best."""

from collections.abc import Iterable

import numpy as np

from .._counting._by_threshold import Ragged, Sweep, join
from .._measures import Objective
from .._typing import Array, Bools, Cells, Codes, Floats
from ._choice import ROUNDING, Optimum, best_column, fewest_errors, is_best, is_constant
from ._threshold_curve import values_at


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
