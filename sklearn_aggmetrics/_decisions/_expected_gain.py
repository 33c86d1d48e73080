"""The rule of expected gain, for a measure with columns.

One threshold on the probability treats a case of 5 like one of 5000. So the scores are calibrated,
each sample is ranked by what acting on it is expected to gain, and the threshold applies to that.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import special

from .._counting._table import channels_in
from .._input import ScoreData
from .._input._sample_data import Channel, names_in, values_of_channel
from .._measures import Objective
from .._measures._averaging import parts_for, values_of
from .._measures._column_formula import ColumnFormula
from .._typing import Array, Bools, Floats
from ..exceptions import brief, in_words
from ._choice import Optimum, nearest
from ._logistic import fit_logistic
from ._rule import Decision, DecisionRule
from ._threshold_curve import shared_shortfall
from ._threshold_input import ThresholdInput
from ._threshold_search import with_evidence

_LEAST_PROBABILITY = 1e-7
_RIDGE, _RIDGE_OF_INTERCEPT = 0.01, 1e-9  # they keep the fit finite where the classes are separate
_MOST_STEPS = 20  # of the iteration for a formula that is not linear
_NUDGE = 1e-6  # share of a cell's whole range by which it is moved to find a slope
# What a limit may add to the worth of a hit, in units of the mean stake of a sample. The huge one
# ranks by probability, so that no limit is refused which a threshold on the scores would meet.
_BONUSES, _HUGE_BONUS = 2.0 ** np.arange(-4, 6), 1e6
_TINY = np.finfo(np.float64).tiny


@dataclass(frozen=True)
class ExpectedGain(Decision, kind="expected gain"):
    """Positive where the expected gain reaches a threshold."""

    scale: tuple[float, float] | None  # the mean and the spread of margins; None for probabilities
    calibration: Floats  # the coefficients of a logistic regression, and then its intercept
    channels: list[Channel]
    slopes: Floats  # (2, 1 + n_channels): what acting gains on a positive, and on a negative
    threshold: float
    bonus: float = 0.0  # what a hit is worth besides, since it helps to meet a limit

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for own in self.channels for name in names_in(own)))

    def choose(self, scores: ScoreData) -> Array:
        return np.asarray(self.gains(scores) >= self.threshold).view(np.int8)

    def margins(self, scores: ScoreData) -> Floats:
        margins = self.gains(scores) - self.threshold
        return np.where(margins == 0, _TINY, margins)[:, None]

    def describe(self, rule: DecisionRule) -> str:
        bonus = f" plus {self.bonus:.4g} times its probability" if self.bonus else ""
        return (
            f"predict {brief(rule.pos_label)} where the expected gain, from its calibrated score "
            f"and {in_words(map(brief, self.columns))},{bonus} is at least {self.threshold:.4g}"
        )

    def probabilities(self, scores: ScoreData) -> Floats:
        features = _features(scores.indicators()[1][:, 0], self.scale)
        # A matrix product may round equal scores differently.
        logits = (self.calibration[:-1, None] * features).sum(axis=0) + self.calibration[-1]
        return np.asarray(special.expit(logits))

    def on_calibrated_scores(self) -> "ExpectedGain":
        return replace(self, scale=None, calibration=np.array([1.0, 1.0, 0.0]))

    def gains(self, scores: ScoreData) -> Floats:
        probabilities = self.probabilities(scores)
        gains = _gains(self.slopes, _rows(self.channels, scores), probabilities)
        return gains + self.bonus * probabilities


class _Ranking(NamedTuple):
    """The samples, ranked by their expected gain with a bonus, and the best threshold on that."""

    bonus: float
    values: Floats
    data: ThresholdInput  # with those values for its scores
    optimum: Optimum
    gain: float = 0.0  # what is expected under the limits
    may_improve: bool = False  # whether another bonus could do better


def expected_gain(
    data: ThresholdInput, objective: Objective
) -> tuple[ExpectedGain, ThresholdInput, Optimum]:
    """Return the rule, the data with its gains for scores, and where its threshold lies there."""
    scores, channels = data.scores, channels_in(parts_for(objective.measure, "binary"))
    samples = scores.samples
    weights = np.ones(samples.count) if samples.weights is None else samples.weights
    rule = ExpectedGain(*_calibrate(scores, weights), channels, np.empty(0), 0.0)
    probabilities, rows = rule.probabilities(scores), _rows(channels, scores)
    # Each slope depends on the counts, and so on the decisions. For a ratio this is Dinkelbach's
    # iteration, and for a linear formula the first step is the last.
    acts = np.full(len(weights), 0.5)
    slopes = np.empty(0)
    for _ in range(_MOST_STEPS):
        before, slopes = slopes, _slopes(objective, rows, weights, probabilities, acts)
        if np.array_equal(before, slopes):
            break
        gains = _gains(slopes, rows, probabilities)
        stake = float(np.average(np.abs((slopes[0] - slopes[1]) @ rows), weights=weights))
        rank = partial(_ranking, data, objective, gains, probabilities, weights)
        best = _best_ranking(rank, stake, objective)
        acts = (best.values >= best.optimum.threshold) * 1.0
        if not 0 < acts @ weights < weights.sum():
            break
    rule = replace(rule, slopes=slopes, threshold=float(best.optimum.threshold), bonus=best.bonus)
    return rule, best.data, best.optimum._replace(constant=np.array([acts.all(), not acts.any()]))


def _calibrate(scores: ScoreData, weights: Floats) -> tuple[tuple[float, float] | None, Floats]:
    """Fit a beta calibration to probabilities, and a logistic one to margins.

    It undoes class weights. The weights of ``prevalence`` undo downsampling.
    """
    truth, values = (side[:, 0] for side in scores.indicators()[:2])
    finite, scale = values[np.isfinite(values)].astype(np.float64), None
    if finite.min(initial=0) < 0 or finite.max(initial=0) > 1:
        scale = float(finite.mean()), float(finite.std()) or 1.0
    if not 0 < truth @ weights < weights.sum():
        raise ValueError(
            "y_true has one class, so the scores can't be calibrated for a rule of expected gain. "
            "Tune on samples of both classes."
        )
    # Against the penalty, each class weighs at least its number of samples, however rare it is.
    counts = weights > 0 if scores.samples.repeats is None else scores.samples.repeats
    weights = weights * max((counts * own).sum() / (weights @ own) for own in (truth, ~truth))

    def fit(features: Floats) -> Floats:
        terms = np.vstack([features, np.ones(len(truth))])
        ridge = np.array([_RIDGE] * len(features) + [_RIDGE_OF_INTERCEPT])
        return fit_logistic(terms, weights * truth, weights * ~truth, ridge)

    features = _features(values, scale)
    calibration = fit(features)
    if scale is None and calibration[:2].min() < 0:  # a higher score must not mean a lower risk
        slope, intercept = fit(features.sum(axis=0, keepdims=True))
        calibration = np.array([slope, slope, intercept])
    return scale, calibration


def _features(scores: Array, scale: tuple[float, float] | None) -> Floats:
    """Return a row for each feature of the calibration."""
    scores = scores.astype(np.float64)
    if scale is not None:
        return np.asarray(((scores - scale[0]) / scale[1]).clip(-10, 10)[None])
    scores = scores.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.array([np.log(scores), -np.log1p(-scores)])


def _rows(channels: list[Channel], scores: ScoreData) -> Floats:
    """Return what each sample adds to a count, and to the sum of each channel."""
    samples = scores.samples
    return np.array(
        [np.ones(samples.count), *(values_of_channel(own, samples.columns) for own in channels)]
    )


def _gains(slopes: Floats, rows: Floats, probabilities: Floats) -> Floats:
    if_positive, if_negative = np.einsum("ck,kn->cn", slopes, rows)
    return np.asarray(probabilities * if_positive + (1 - probabilities) * if_negative)


def _slopes(
    objective: Objective, rows: Floats, weights: Floats, probabilities: Floats, acts: Floats
) -> Floats:
    """Return how the measure improves as a unit of each channel goes from fn to tp, or tn to fp."""
    formula = objective.measure.fn
    if isinstance(formula, ColumnFormula) and (total := formula.weighted_sum()) is not None:
        tp, fp, fn, tn = total(np.eye(4 * len(rows))).reshape(-1, 4).T
        return objective.sign * np.array([tp - fn, fp - tn])
    classes = weights * np.array([probabilities, 1 - probabilities])
    expected = rows @ np.vstack([classes * acts, classes * (1 - acts)]).T
    steps = _NUDGE * np.maximum(np.abs(rows) @ classes.T, _TINY)
    moves = np.zeros((*expected.shape, *steps.shape))
    for channel, side in np.ndindex(steps.shape):
        moves[channel, [side, side + 2], channel, side] = steps[channel, side] * np.array([1, -1])
    cells, moves = expected.reshape(-1, 1), moves.reshape(expected.size, steps.size)
    moved = np.hstack([cells + moves, cells - moves])
    after, before = values_of(moved, objective.measure, "exclude").value.reshape(2, *steps.shape)
    slopes = (objective.sign * (after - before) / (2 * steps)).T
    if np.isnan(slopes).any():
        raise ValueError(
            f"{objective.measure.name} has no value at the expected counts, so no gain can be "
            "expected. State any constraint with at_least or at_most, and not in the formula."
        )
    # Digits beyond these are the rounding of the difference, and would break ties at random.
    return np.array([[float(f"{slope:.7g}") for slope in side] for side in slopes])


def _best_ranking(
    rank: Callable[[float], _Ranking], stake: float, objective: Objective
) -> _Ranking:
    """Find the bonus for a hit with which the most is expected under the limits.

    A limit such as a precision floor asks for hits, whatever their amounts. The bonus is its
    Lagrange multiplier, and one serves all limits on the counts.
    """
    by_gain = rank(0.0)
    if not by_gain.may_improve:
        return by_gain
    by_probability = rank(_HUGE_BONUS * stake)
    if objective.constraints.confidence_level and not by_probability.optimum.is_feasible:
        return by_probability  # a bound that fails on the likeliest samples holds on others by luck
    between = (rank(float(bonus * stake)) for bonus in _BONUSES)
    rankings = chain([by_gain, by_probability], between)
    return max(rankings, key=lambda own: (own.optimum.is_feasible, own.gain))


def _ranking(
    data: ThresholdInput,
    objective: Objective,
    gains: Floats,
    probabilities: Floats,
    weights: Floats,
    bonus: float,
) -> _Ranking:
    """Act wherever a gain is expected or, under limits, so that the most is expected.

    The best threshold for the outcomes that happened would follow a few large amounts.
    """
    values = gains + bonus * probabilities
    ranked = replace(data, scores=replace(data.scores, scores=values), floor=None)  # type: ignore[call-arg]
    neither: Bools = np.zeros(2, dtype=bool)
    if not objective.constraints:
        return _Ranking(bonus, values, ranked, Optimum(0.0, neither))
    counted, order = ranked.shared_sweep(), values.argsort()
    objective = with_evidence(ranked, objective)
    n_below = values[order].searchsorted(counted.above)
    each = (weights * np.array([gains, probabilities, 1 - probabilities]))[:, order]
    below = np.insert(each.cumsum(axis=1), 0, 0, axis=1)[:, n_below]
    above = np.insert(each[:, ::-1].cumsum(axis=1), 0, 0, axis=1)[:, len(values) - n_below]
    expected = above[0]

    missed = shared_shortfall(ranked, counted, objective)
    at = int(np.where(nearest(missed, counted.labels), expected, -np.inf).argmax())
    is_free = not counted.below[at] >= 0 and not counted.above[at] < 0  # 0 predicts the same
    optimum = Optimum(0.0 if is_free else float(counted.thresholds(at)[0]), neither, not missed[at])
    if is_free and not bonus and optimum.is_feasible:
        return _Ranking(bonus, values, ranked, optimum)

    # Of many rankings, one meets a limit by luck. The expected counts have no luck in them.
    without_luck = counted._replace(cells=np.vstack([above[1:], below[1:]]))
    expected_missed = shared_shortfall(ranked, without_luck, objective)
    gain = min(expected[at], expected[expected_missed == 0].max(initial=-np.inf))
    depends_on_hits = not np.allclose(missed, expected_missed)  # a budget of alerts does not
    return _Ranking(bonus, values, ranked, optimum, gain, depends_on_hits)
