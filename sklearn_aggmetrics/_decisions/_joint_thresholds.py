"""A threshold for each label, where pooled cells or a limit on an average tie the labels together.

A ratio of pooled cells is maximised exactly, by Dinkelbach's iteration. A limit on an average makes
a knapsack problem. That search sweeps a multiplier over the labels' own curves, and then moves one
or two thresholds at a time for as long as that helps. It is not exact, except on two short sweeps.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._counting._by_threshold import Ragged, Sweep, join
from .._measures import Objective
from .._measures._constraints import UNDEFINED, Constraint
from .._typing import Array, Bools, Cells, Codes, Floats
from ._choice import ROUNDING, Optimum, best_column, fewest_errors, is_best, is_constant, nearest
from ._threshold_curve import moves_of_one_label, shortfall_of_each, slopes_at, values_at
from ._threshold_input import ThresholdInput

_MULTIPLIERS, _ZOOMS = np.linspace(-12, 12, 9), 5  # logarithms, and how often they are refined
_ROUNDS = 3  # of taking the slopes anew
_PAIRED = 300  # thresholds that are tried in pairs: so many promising ones, and so many others
_MOST_MOVES, _MOST_TRIED = 30, 2**21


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


def coupled_thresholds(data: ThresholdInput, counted: Sweep, objective: Objective) -> Floats:
    """Find good thresholds under limits on averages."""
    problem = _Problem.of(data, counted, objective)
    # The best pooled cells lie near the convex hull of the ROC points, whatever the formula.
    choice, merits = problem.along(problem.terms[0], -problem.terms[1])
    if any(own.operator != "micro" for own in problem.measures):
        choice, merits = problem.by_multipliers(choice)
    tried, sums = [], []
    for _ in range(min(_MOST_MOVES, 2 + _MOST_TRIED // len(merits))):
        tried.append(choice)
        sums.append(problem.sums_at(choice))
        choice = problem.moved(choice, merits)
        if any(np.array_equal(choice, own) for own in tried):
            break
    return problem.counted.thresholds(tried[problem.best_among(np.column_stack(sums))])


@dataclass
class _Problem:
    """A choice has a position in the sweep for each label."""

    data: ThresholdInput
    counted: Sweep
    measures: list[Objective]  # the tuned one, and then those of the limits
    limits: tuple[Constraint, ...]
    terms: Floats  # what each threshold adds to the four pooled cells, and to each measure's mean

    @classmethod
    def of(cls, data: ThresholdInput, counted: Sweep, objective: Objective) -> Self:
        limits, measures = objective.constraints.items, [objective]
        for limit in limits:
            operator = limit.operator_on(data.outline, objective.operator)
            measures.append(Objective(limit.measure, operator, UNDEFINED, objective.weights))
        values = np.zeros((len(measures), len(counted.above)))
        for row, own in zip(values, measures, strict=True):
            if own.operator in ("macro", "weighted"):
                row[:] = values_at(own, counted.cells)
        # A threshold with no value loses to any that has one.
        kept = nearest(np.count_nonzero(~np.isfinite(values), axis=0) * 1.0, counted.labels)
        counted, values = counted.take(kept), values[:, kept]
        labels, cells = counted.labels, counted.cells.astype(np.float64)
        support = cells[0] + cells[2]
        for row, own in zip(values, measures, strict=True):
            weights = support if own.operator == "weighted" and support.any() else cells.any(axis=0)
            weights = weights * np.isfinite(row)
            row[:] = np.where(weights > 0, row, 0) * weights / (weights[labels.firsts].sum() or 1)
        return cls(data, counted, measures, limits, np.vstack([cells, values]))

    def sums_at(self, choice: Codes) -> Floats:
        """Return the sums of a choice.

        A mean over the samples is no sum over the labels. Its terms are taken anew here, so that
        they are exact for this choice and for any move of one threshold.
        """
        for row, own in zip(self.terms[4:], self.measures, strict=True):
            if own.operator == "samples":
                mean, changes = moves_of_one_label(self.data, self.counted, choice, own)
                row[:] = changes + mean / len(choice)
        return np.asarray(self.terms[:, choice].sum(axis=1))

    def best_among(self, sums: Floats) -> int:
        """Return the best column of sums of terms. A tie goes to the last."""
        # Without this, 1e-16 in place of 0 would turn an undefined value into a number.
        pooled: Cells = np.where(sums[:4] > ROUNDING * sums[:4].sum(axis=0), sums[:4], 0.0)
        objective, missed = self.measures[0], np.zeros(sums.shape[1])
        for limit, own, mean in zip(self.limits, self.measures[1:], sums[5:], strict=True):
            if own.operator == "micro":
                alone = replace(objective.constraints, items=(limit,))
                missed += shortfall_of_each(self.data, pooled, alone, "micro")
            else:
                missed += limit.shortfall(mean)
        values = values_at(objective, pooled) if objective.operator == "micro" else sums[4]
        return best_column(pooled, objective.sign * values, missed)

    def best_of(self, choices: list[Codes]) -> int:
        return self.best_among(np.column_stack([self.terms[:, own].sum(axis=1) for own in choices]))

    def along(self, gains: Floats, prices: Floats) -> tuple[Codes, Floats]:
        """Let each label maximise gain + multiplier * price. Return the best choice and those."""
        prices = prices * (np.ptp(gains) or 1) / (np.ptp(prices) or 1)
        logs = _MULTIPLIERS
        for _ in range(_ZOOMS):
            choices = [self.counted.labels.argmax(gains + np.exp(log) * prices) for log in logs]
            best = logs[at := self.best_of(choices)]
            logs = best + np.linspace(-1, 1, len(logs)) * (logs[1] - logs[0])
        return choices[at], gains + np.exp(best) * prices

    def by_multipliers(self, choice: Codes) -> tuple[Codes, Floats]:
        """Find a multiplier for one limit at a time, with the measures taken to be linear."""
        priced, found = np.zeros((len(self.limits), len(self.counted.above))), []
        for _ in range(_ROUNDS):
            for at, limit in enumerate(self.limits):
                priced[at] = 0
                self.sums_at(choice)
                gains = self.measures[0].sign * self._linear(0, choice) + priced.sum(axis=0)
                found.append(self.along(gains, limit.side * self._linear(at + 1, choice)))
                choice, priced[at] = found[-1][0], found[-1][1] - gains
        return found[self.best_of([own for own, _ in found])]

    def _linear(self, measure: int, choice: Codes) -> Floats:
        """Return what each threshold adds to a measure, near this choice."""
        if self.measures[measure].operator != "micro":
            return np.asarray(self.terms[4 + measure])
        pooled = self.terms[:4, choice].sum(axis=1, keepdims=True)
        return np.asarray(slopes_at(self.measures[measure], pooled)[:, 0] @ self.terms[:4])

    def moved(self, choice: Codes, merits: Floats) -> Codes:
        """Make the best move of one threshold, or of two that make room for each other."""
        labels = self.counted.labels
        label_of = np.arange(len(labels)).repeat(labels.lengths)
        now = self.terms[:, choice].sum(axis=1, keepdims=True)
        changes = self.terms - self.terms[:, choice[label_of]]
        losses = labels.spread(labels.reduce(np.maximum, merits)) - merits
        losses[choice] = np.inf
        promising = losses.argpartition(min(_PAIRED, len(losses)) - 1)[:_PAIRED]
        spread = np.linspace(0, len(losses) - 1, _PAIRED).astype(np.intp)
        paired = np.union1d(promising, spread)
        if len(losses) <= 2 * _PAIRED:
            paired = np.arange(len(losses))
        first, second = (paired[at] for at in np.less.outer(*[label_of[paired]] * 2).nonzero())
        single = self.best_among(now + changes)
        first, second = np.append(first, single), np.append(second, choice[label_of[single] - 1])
        at = self.best_among(np.hstack([now + changes[:, first] + changes[:, second], now]))
        moved = choice.copy()
        if at < len(first):
            moved[label_of[second[at]]], moved[label_of[first[at]]] = second[at], first[at]
        return moved
