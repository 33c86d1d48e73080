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
# The more labels there are, the less one move can gain, so these are shared out among them.
_TRIED, _FEWEST_TRIED = 2**19, 1000  # promising thresholds for a move, and as many others
_PAIRED, _FEWEST_PAIRED, _MOST_PAIRED = 12_000, 20, 300  # the same, for a move of two
_MOST_MOVES, _RESTARTS = 30, 64
_SAMPLES_RESTARTED = 10_000  # in all restarts together, unless a limit is still missed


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
    kept = problem.promising(merits, max(_TRIED // len(choice), _FEWEST_TRIED))
    kept[choice] = True
    problem, choice = problem.take(kept), np.flatnonzero(kept).searchsorted(choice)
    choice = problem.climbed(choice, merits[kept])
    if any(own.operator == "samples" for own in problem.measures):
        choice = problem.restarted(choice)
    return problem.counted.thresholds(choice)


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
        terms = np.zeros((4 + len(measures), len(counted.above)))
        terms[:4] = counted.cells
        means = [at for at, own in enumerate(measures) if own.operator in ("macro", "weighted")]
        for at in means:
            terms[4 + at] = values_at(measures[at], counted.cells)
        problem = cls(data, counted, measures, limits, terms)
        if (is_undefined := ~np.isfinite(terms[4:][means])).any():
            # A threshold with no value loses to any that has one.
            problem = problem.take(nearest(is_undefined.sum(axis=0), counted.labels))
        cells, firsts = problem.terms[:4], problem.counted.labels.firsts
        for at in means:
            row, weights = problem.terms[4 + at], cells[0] + cells[2]
            if measures[at].operator == "macro" or not weights.any():
                weights = cells.any(axis=0)
            weights = weights * np.isfinite(row)
            row[:] = np.where(weights > 0, row, 0) * weights / (weights[firsts].sum() or 1)
        return problem

    def take(self, kept: Bools) -> Self:
        return replace(self, counted=self.counted.take(kept), terms=self.terms.compress(kept, 1))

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

    def judge(self, sums: Floats) -> tuple[Cells, Floats, Floats]:
        """Return the pooled cells, the gain and the shortfall of each column of sums of terms."""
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
        return pooled, objective.sign * values, missed

    def best_among(self, sums: Floats) -> int:
        """Return the best column of sums of terms. A tie goes to the last."""
        return best_column(*self.judge(sums))

    def best_of(self, choices: list[Codes]) -> int:
        return self.best_among(np.column_stack([self.sums_at(own) for own in choices]))

    def along(self, gains: Floats, prices: Floats) -> tuple[Codes, Floats]:
        """Let each label maximise gain + multiplier * price. Return the best choice and those."""
        prices = prices * (np.ptp(gains) or 1) / (np.ptp(prices) or 1)
        logs, firsts = _MULTIPLIERS, self.counted.labels.firsts
        found: dict[float, Codes] = {}
        left = np.flatnonzero(_is_unbeaten(gains, prices, self.counted.labels))
        for _ in range(_ZOOMS):
            labels = Ragged(np.diff(left.searchsorted(firsts), append=len(left)))
            own_gains, own_prices = gains[left], prices[left]
            choices = left[[labels.argmax(own_gains + np.exp(log) * own_prices) for log in logs]]
            found.update(zip(logs, choices, strict=True))
            at = self.best_among(self.terms.take(choices, axis=1).sum(axis=2))
            best, around = logs[at], choices[max(at - 1, 0) : at + 2]
            logs = best + np.linspace(-1, 1, len(logs)) * (logs[1] - logs[0])
            if len(around) == 3:  # a label's price rises with the multiplier, so these bound it
                low, high = (labels.spread(end(prices[around], axis=0)) for end in (np.min, np.max))
                left = left[(low <= own_prices) & (own_prices <= high)]
        path = np.array([found[log] for log in sorted(found)])
        return self.between(path), gains + np.exp(best) * prices

    def between(self, choices: Codes) -> Codes:
        """Return the best choice on the way from each row to the next, a label at a time.

        Many labels may change their thresholds at one multiplier, where only some should.
        """
        row, label = np.nonzero(choices[1:] != choices[:-1])
        choice, old, new = choices[0].copy(), choices[row, label], choices[row + 1, label]
        start = self.terms[:, choice].sum(axis=1, keepdims=True)
        steps = np.hstack([start, self.terms[:, new] - self.terms[:, old]])
        n_steps = self.best_among(steps.cumsum(axis=1))
        choice[label[:n_steps]] = new[:n_steps]  # of a label's steps, the last stays
        return choice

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

    def promising(self, merits: Floats, size: int) -> Bools:
        """Mark so many thresholds whose merits are near their label's best, and as many others."""
        labels, marked = self.counted.labels, np.full(len(merits), len(merits) <= 2 * size)
        if not marked.all():
            losses = labels.spread(labels.reduce(np.maximum, merits)) - merits
            marked[losses.argpartition(size)[:size]] = True
            marked[np.linspace(0, len(merits) - 1, size).astype(np.intp)] = True
        return marked

    def climbed(self, choice: Codes, merits: Floats | None) -> Codes:
        """Keep moving one threshold or, given merits, two that make room for each other."""
        labels = self.counted.labels
        label_of = np.arange(len(labels)).repeat(labels.lengths)
        size = np.clip(_PAIRED // len(labels), _FEWEST_PAIRED, _MOST_PAIRED)
        paired = np.flatnonzero([] if merits is None else self.promising(merits, size))
        pairs = paired[np.argwhere(np.less.outer(label_of[paired], label_of[paired])).T]
        tried, sums = [], []
        for _ in range(_MOST_MOVES):
            tried.append(choice)
            now = self.sums_at(choice)[:, None]
            sums.append(now)
            changes = self.terms - self.terms.take(choice[label_of], axis=1)
            both = changes.take(pairs, axis=1).sum(axis=1)
            moved = []
            for moves, effects in ((np.arange(len(label_of)), changes), (pairs.T, both)):
                if (at := self.best_among(np.hstack([now + effects, now]))) < len(moves):
                    moved.append(choice.copy())
                    moved[-1][label_of[moves[at]]] = moves[at]
            # Two changes of a mean over the samples don't add up, so a move may turn out worse.
            moved = [own for own in moved if not any(np.array_equal(own, old) for old in tried)]
            if not moved:
                break
            choice = moved[self.best_of(moved) if len(moved) > 1 else 0]
        return tried[self.best_among(np.hstack(sums))]

    def restarted(self, choice: Codes) -> Codes:
        """Climb from other choices too, since a mean over the samples has many peaks."""
        labels, draws = self.counted.labels, np.random.RandomState(0)
        n_cheap = _SAMPLES_RESTARTED // self.data.scores.samples.count
        for n_done in range(_RESTARTS // len(labels)):
            _, _, missed = self.judge(self.sums_at(choice)[:, None])
            if n_done >= n_cheap and not missed.any():
                break
            other = self.climbed(labels.firsts + draws.randint(labels.lengths), None)
            if self.best_of([choice, other]) == 1:
                choice = other
        return choice


def _is_unbeaten(gains: Floats, prices: Floats, labels: Ragged) -> Bools:
    """Mark the thresholds that no neighbour beats, whatever the multiplier."""
    more_gain, more_price = np.diff(gains), np.diff(prices)
    falls = (more_gain <= 0) & (more_price <= 0)
    rises = (more_gain >= 0) & (more_price >= 0) & ~falls
    falls[labels.lasts[:-1]] = rises[labels.lasts[:-1]] = False
    return ~(np.append(False, falls) | np.append(rises, False))
