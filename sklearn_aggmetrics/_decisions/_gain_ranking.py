"""Ranking samples by what acting on each is expected to gain, and to use up of the limits.

One threshold on the gain serves a budget of alerts. A precision floor asks for hits whatever their
amounts, and a limit on money asks for small amounts. So each limit gets a price, which is its
Lagrange multiplier, and the samples are ranked by their gain less that.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._counting._by_threshold import Sweep, running_cells, two_class_table
from .._counting._table import channels_in
from .._input._sample_data import Channel
from .._measures import Measure, Objective
from .._measures._averaging import parts_for, values_of
from .._measures._column_formula import ColumnFormula
from .._typing import Bools, Codes, Floats
from ._choice import Optimum, nearest
from ._threshold_curve import shared_shortfall
from ._threshold_input import ThresholdInput
from ._threshold_search import with_evidence

_NUDGE = 1e-6  # share of a cell's whole range by which it is moved to find a slope
# The prices that are tried, relative to the stakes of the samples. With the huge one for a hit they
# are ranked by probability, so that no limit is refused which a threshold on the scores would meet.
_PRICES, _HUGE_PRICE = 2.0 ** np.arange(-6, 6), 1e6
_ROUNDS = 3  # over the limits that have columns, each with prices that are closer together
_TINY = np.finfo(np.float64).tiny


def gains_at(slopes: Floats, rows: Floats, probabilities: Floats) -> Floats:
    """Return what acting on each sample is expected to gain."""
    if_positive, if_negative = np.einsum("ck,kn->cn", slopes, rows)
    return np.asarray(probabilities * if_positive + (1 - probabilities) * if_negative)


@dataclass
class ExpectedOutcomes:
    """The samples, with their probabilities in place of their classes."""

    channels: list[Channel]
    rows: Floats  # what each sample adds to a count, and to the sum of each channel
    weights: Floats
    probabilities: Floats

    def gains(self, slopes: Floats) -> Floats:
        return gains_at(slopes, self.rows, self.probabilities)

    def stake(self, slopes: Floats) -> float:
        """Return the mean size of what acting gains or loses."""
        return float((np.abs(slopes @ self.rows) @ self.weights).sum() / self.weights.sum())

    def slopes(self, measure: Measure, acts: Floats) -> Floats:
        """Return how a measure grows as a unit of each row goes from fn to tp, and tn to fp."""
        channels = channels_in(parts_for(measure, "binary"))
        used = [0, *(1 + self.channels.index(own) for own in channels)]
        slopes = np.zeros((2, len(self.rows)))
        formula = measure.fn
        if isinstance(formula, ColumnFormula) and (total := formula.weighted_sum()) is not None:
            tp, fp, fn, tn = total(np.eye(4 * len(used))).reshape(-1, 4).T
            slopes[:, used] = tp - fn, fp - tn
        else:
            slopes[:, used] = self._differences(measure, self.rows[used], acts)
        return slopes

    def _differences(self, measure: Measure, rows: Floats, acts: Floats) -> Floats:
        classes = self._classes
        expected = rows @ np.vstack([classes * acts, classes * (1 - acts)]).T
        steps = _NUDGE * np.maximum(np.abs(rows) @ classes.T, _TINY)
        moves = np.zeros((*expected.shape, *steps.shape))
        for row, side in np.ndindex(steps.shape):
            moves[row, [side, side + 2], row, side] = steps[row, side] * np.array([1, -1])
        cells, moves = expected.reshape(-1, 1), moves.reshape(expected.size, steps.size)
        moved = np.hstack([cells + moves, cells - moves])
        after, before = values_of(moved, measure, "exclude").value.reshape(2, *steps.shape)
        slopes = ((after - before) / (2 * steps)).T
        if np.isnan(slopes).any():
            raise ValueError(
                f"{measure.name} has no value at the expected counts, so no gain can be "
                "expected. State any constraint with at_least or at_most, and not in the formula."
            )
        # Digits beyond these are the rounding of the difference, and would break ties at random.
        return np.array([[float(f"{slope:.7g}") for slope in side] for side in slopes])

    def cells(self, row: int, order: Codes, n_below: Codes) -> Floats:
        """Return the (4, n) expected sums of a row, where so many samples are passed over."""
        positives, negatives = (self._classes * self.rows[row])[:, order]
        return running_cells(positives, negatives)[:, n_below]

    @property
    def _classes(self) -> Floats:
        return self.weights * np.array([self.probabilities, 1 - self.probabilities])


class Ranking(NamedTuple):
    """The samples, ranked by some slopes, and the best threshold on that."""

    slopes: Floats
    values: Floats
    data: ThresholdInput  # with those values for its scores
    optimum: Optimum
    gain: float = 0.0  # what is expected under the limits
    may_improve: bool = False  # whether a price could do better

    @property
    def acts(self) -> Floats:
        return (self.values >= self.optimum.threshold).astype(np.float64)


def best_ranking(
    data: ThresholdInput, objective: Objective, expected: ExpectedOutcomes, slopes: Floats
) -> Ranking:
    """Find the prices of the limits with which the most is expected."""
    gains = expected.gains(slopes)
    rank = partial(_ranking, data, objective, expected, gains)
    by_gain = rank(slopes)
    if not by_gain.may_improve:
        return by_gain
    stake, hit = expected.stake(slopes), np.zeros(slopes.shape)
    hit[0, 0] = stake
    best = rank(slopes + _HUGE_PRICE * hit)
    if objective.constraints.confidence_level and not best.optimum.is_feasible:
        return best  # a bound that fails on the likeliest samples holds on others only by luck

    # A price for a hit, beside the threshold, serves all the limits on counts.
    limits = [item for item in objective.constraints.items if item.measure.columns]
    has_counts = len(limits) < len(objective.constraints.items)
    prices = np.zeros(1 + len(limits))
    best = max(by_gain, best, key=_merit)
    for step in range(_ROUNDS if limits else 1):
        acts = best.acts.clip(0.001, 0.999)  # a ratio has no slope where nobody is acted on
        uses = [item.side * expected.slopes(item.measure, acts) for item in limits]
        units = np.array([hit, *(own * stake / (expected.stake(own) or 1) for own in uses)])
        for at in range(0 if has_counts else 1, len(prices)):
            nearby = prices[at] * 2 ** (np.array([-2, -1, 1, 2]) / 3**step)
            for price in nearby if prices[at] else _PRICES:
                tried = np.where(np.arange(len(prices)) == at, price, prices)
                ranking = rank(slopes + np.tensordot(tried, units, 1))
                if _merit(ranking) > _merit(best):
                    best, prices = ranking, tried
    return best


def _merit(ranking: Ranking) -> tuple[bool, float]:
    return ranking.optimum.is_feasible, ranking.gain


def _ranking(
    data: ThresholdInput,
    objective: Objective,
    expected: ExpectedOutcomes,
    gains: Floats,
    slopes: Floats,
) -> Ranking:
    """Act wherever a gain is expected or, under limits, so that the most is expected.

    The best threshold for the outcomes that happened would follow a few large amounts.
    """
    values = expected.gains(slopes) if objective.constraints else gains
    ranked = replace(data, scores=replace(data.scores, scores=values), floor=None)  # type: ignore[call-arg]
    neither: Bools = np.zeros(2, dtype=bool)
    if not objective.constraints:
        return Ranking(slopes, values, ranked, Optimum(0.0, neither))
    counted, order = ranked.shared_sweep(), values.argsort()
    objective = with_evidence(ranked, objective)
    n_below = values[order].searchsorted(counted.above)
    from_the_top = (gains * expected.weights)[order[::-1]].cumsum()
    totals = np.append(0, from_the_top)[len(order) - n_below]

    missed = shared_shortfall(ranked, counted, objective)
    at = int(np.where(nearest(missed, counted.labels), totals, -np.inf).argmax())
    is_free = not counted.below[at] >= 0 and not counted.above[at] < 0  # 0 predicts the same
    optimum = Optimum(0.0 if is_free else float(counted.thresholds(at)[0]), neither, not missed[at])
    if is_free and optimum.is_feasible and np.array_equal(values, gains):
        return Ranking(slopes, values, ranked, optimum, totals[at])

    # Of many rankings, one meets a limit by luck. The expected counts have no luck in them.
    without_luck = counted._replace(cells=expected.cells(0, order, n_below))
    channels = channels_in(objective.constraints.parts(objective.operator))
    rows = {own: 1 + expected.channels.index(own) for own in channels}
    sums = {own: expected.cells(row, order, n_below) for own, row in rows.items()}
    expected_missed = _shortfall(ranked, without_luck, sums, objective)
    gain = min(totals[at], totals[expected_missed == 0].max(initial=-np.inf))
    is_budget = not channels and np.allclose(missed, expected_missed)  # hits make no difference
    return Ranking(slopes, values, ranked, optimum, gain, not is_budget)


def _shortfall(
    data: ThresholdInput, counted: Sweep, sums: dict[Channel, Floats], objective: Objective
) -> Floats:
    if not sums:
        return shared_shortfall(data, counted, objective)
    assert data.classes is not None
    table = two_class_table(counted.cells, data.classes, data.outline, data.has_labels)
    return objective.shortfall(replace(table, sums=sums))
