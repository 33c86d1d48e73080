"""The search for the best cuts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._counting._by_threshold import Sweep
from .._typing import Array, Bools, Cells, Floats
from ._class_thresholds import class_thresholds
from ._threshold_curve import Objective, label_sweeps, shared_curve, two_class_shortfall
from ._threshold_input import ThresholdInput

_ROUNDING = 1e-12  # values this close, relative to their size, are tied


class Optimum(NamedTuple):
    """One cut, or one for each label."""

    threshold: float | Floats
    # Whether predicting all positive, and all negative, does as well: shape (2,), or
    # (n_labels, 2) where each label is judged on its own.
    constant: Bools
    is_feasible: bool = True
    is_exact: bool = True


def search(data: ThresholdInput, objective: Objective, verbose: int = 0) -> Optimum:
    """Find the best thresholds by the method that the data, operator and measure allow.

    It raises no warning. If no thresholds meet the constraints, it returns the nearest ones.
    """
    objective = objective._replace(weights=data.outline.weights)
    if data.multiclass is not None:
        thresholds, is_feasible = class_thresholds(data, objective, verbose)
        return Optimum(thresholds, np.zeros(2, dtype=bool), is_feasible, is_exact=False)
    if objective.constraints:
        if data.classes is None:
            raise ValueError("Constraints need single-label data.")
        counted, values = shared_curve(data, objective, verbose)
        missed = two_class_shortfall(data, counted, objective)
        nearest = missed == missed.min()
        found = _best_of(counted.take(nearest), values[nearest], objective)
        return found._replace(is_feasible=not missed.min())
    if data.classes is None and objective.operator in ("macro", "weighted"):
        # A label's weight in the mean does not depend on its cut, so each is best on its own.
        sweeps = label_sweeps(data, verbose)
        each = [_best_of(counted, objective.each(counted.cells), objective) for counted in sweeps]
        return Optimum(*(np.array([found[at] for found in each]) for at in (0, 1)))
    if data.classes is None and objective.operator == "micro":
        ratio = _as_ratio(objective)
        if ratio is not None:
            best = _best_pooled(label_sweeps(data, verbose), *ratio, objective)
            if best is not None:
                return best
            # The best ratio breaks a constraint. The labels then share one threshold.
            threshold, constant, *_ = _best_of(*shared_curve(data, objective, verbose), objective)
            return Optimum(np.full(data.n_columns, threshold), constant)
    return _best_of(*shared_curve(data, objective, verbose), objective)


def _best_of(counted: Sweep, values: Floats, objective: Objective) -> Optimum:
    is_best = _is_best(objective.sign * values)
    at = _fewest_errors(counted.cells, is_best)
    ends = [0, -1]
    constant = is_best[ends] & _is_constant(counted.cells[:, ends]) & np.isfinite(values[ends])
    # With a single way to cut there was no choice to warn about.
    return Optimum(float(counted.thresholds(at)[0]), constant & (len(values) > 1))


def _is_best(gains: Floats) -> Bools:
    """Mark the greatest and its ties. NaN and minus infinity lose to any number."""
    gains = np.where(np.isinf(gains), np.nan, gains)
    best = np.fmax.reduce(gains)
    if np.isnan(best):
        return np.ones(len(gains), dtype=bool)
    size = max(abs(best), min(1.0, best - np.fmin.reduce(gains)))
    return np.asarray(gains >= best - _ROUNDING * size)


def _fewest_errors(cells: Array, among: Bools) -> int:
    """Break a tie by the fewest errors, and then by the highest cut."""
    tied = np.flatnonzero(among)
    errors = cells[1, tied] + cells[2, tied]
    return int(tied[errors <= errors.min() * (1 + _ROUNDING)][-1])


def _is_constant(ends: Array) -> Bools:
    """Tell whether the lowest cut predicts all positive, and the highest all negative."""
    return np.array([not ends[2:, 0].any(), not ends[:2, 1].any()])


def _as_ratio(objective: Objective) -> tuple[Floats, Floats] | None:
    """Write what is maximised as a·v / b·v with b ≥ 0, if it can be."""
    if objective.measure.linear is None:
        return None
    a, b = np.array(objective.measure.linear, dtype=np.float64)
    if (b <= 0).all():
        a, b = -a, -b
    return (objective.sign * a, b) if (b >= 0).all() else None


def _best_pooled(
    sweeps: Iterable[Sweep], a: Floats, b: Floats, objective: Objective
) -> Optimum | None:
    """Choose a cut for each label so that the ratio of the pooled cells is greatest.

    Return None if the formula has no value there.
    """
    labels = [counted.take(_corners(counted.cells, b)) for counted in sweeps]
    cells = [counted.cells.astype(np.float64) for counted in labels]
    above, below = [a @ c for c in cells], [b @ c for c in cells]

    def pooled(choice: list[int]) -> Cells:
        return np.sum([c[:, at] for c, at in zip(cells, choice, strict=True)], axis=0)

    choices = [[0] * len(cells), [-1] * len(cells)]
    if all((part == 0).any() for part in below):
        # With no denominator the value is a guard's or a stand-in, which may beat any ratio.
        gains = [np.where(d == 0, n, np.nan) for n, d in zip(above, below, strict=True)]
        choices.append([_fewest_errors(c, _is_best(g)) for c, g in zip(cells, gains, strict=True)])
    if any(part.any() for part in below):
        # Dinkelbach's iteration: cuts beat the ratio r exactly if a·v - r b·v is above 0 for
        # them, and that is a sum over the labels, greatest where each of its terms is.
        choice = [int(part.argmax()) for part in below]
        ratio = -np.inf
        while (better := float(a @ pooled(choice) / (b @ pooled(choice)))) > ratio:
            ratio, best = better, choice
            gains = [n - ratio * d for n, d in zip(above, below, strict=True)]
            choice = _with_denominator([int(g.argmax()) for g in gains], gains, below, cells)
        slack = _ROUNDING * (np.abs(a) + abs(ratio) * b)
        choice = [
            _fewest_errors(c, g >= g.max() - slack @ c) for c, g in zip(cells, gains, strict=True)
        ]
        choices += [best, _with_denominator(choice, gains, below, cells)]
        if np.isnan([objective.measure.fn(*pooled(tied)) for tied in choices[-2:]]).all():
            return None
    totals = np.column_stack([pooled(choice) for choice in choices])
    values = objective.each(totals)
    is_best = _is_best(objective.sign * values)
    choice = choices[_fewest_errors(totals, is_best)]
    thresholds = np.concatenate(
        [counted.thresholds(at) for counted, at in zip(labels, choice, strict=True)]
    )
    return Optimum(thresholds, is_best[:2] & _is_constant(totals) & np.isfinite(values[:2]))


def _corners(cells: Array, b: Floats) -> Bools:
    """Mark the cuts at which a linear function of the cells can peak, so as to keep few.

    Between two corners only positives, or only negatives, change sides. The first cut with a
    denominator is kept too, since those with none may be ruled out.
    """
    moves = np.diff(cells, axis=1) != 0
    positives, negatives = moves[0] | moves[2], moves[1] | moves[3]
    is_empty = b @ cells == 0
    direction = positives.astype(np.int8) - negatives  # 0 for a tie of both classes
    is_straight = (direction[:-1] == direction[1:]) & (direction[1:] != 0)
    kept = np.ones(cells.shape[1], dtype=bool)
    kept[1:-1] = ~is_straight | (is_empty[:-2] != is_empty[2:])
    return kept


def _with_denominator(
    choice: list[int], gains: list[Floats], below: list[Floats], cells: list[Cells]
) -> list[int]:
    """If the pooled denominator is 0, move the one cut that loses least by giving it one."""
    if any(part[at] for part, at in zip(below, choice, strict=True)):
        return choice
    moves = []
    for label, (gain, part, at) in enumerate(zip(gains, below, choice, strict=True)):
        if part.any():
            allowed = np.where(part > 0, gain, -np.inf)
            to = _fewest_errors(cells[label], allowed == allowed.max())
            moves.append((gain[at] - gain[to], label, to))
    _, label, to = min(moves)
    return [*choice[:label], to, *choice[label + 1 :]]
