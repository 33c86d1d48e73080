"""The rule of expected gain, for a measure with columns.

One threshold on the probability treats a case of 5 like one of 5000. So the scores are calibrated,
each sample is ranked by what acting on it is expected to gain, and the threshold applies to that.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from .._counting._table import channels_in
from .._input import ScoreData
from .._input._sample_data import Channel, names_in, values_of_channel
from .._measures import Objective
from .._typing import Array, Floats
from ..exceptions import brief, in_words
from ._choice import Optimum
from ._gain_ranking import ExpectedOutcomes, Ranking, best_ranking, gains_at
from ._logistic import fit_logistic
from ._rule import Decision, DecisionRule
from ._threshold_input import ThresholdInput

_LEAST_PROBABILITY = 1e-7
_RIDGE, _RIDGE_OF_INTERCEPT = 0.01, 1e-9  # they keep the fit finite where the classes are separate
_MOST_STEPS = 20  # of the iteration for a formula that is not linear
_RIDGE_OF_COLUMNS = 0.5  # on the change of the logit from one knot to the next
_KNOTS = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.995])  # quantiles of an amount
_KNOT_SAMPLES = 2000  # that they are found from
_RISK = 0.01  # that an amount seems to tell more than the scores do, although it does not
_TINY = np.finfo(np.float64).tiny


@dataclass(frozen=True)
class ExpectedGain(Decision, kind="expected gain"):
    """Positive where the expected gain reaches a threshold."""

    scale: tuple[float, float] | None  # the mean and the spread of margins; None for probabilities
    calibration: Floats  # the coefficients of a logistic regression, and then its intercept
    channels: list[Channel]
    slopes: Floats  # (2, 1 + n_channels): what acting gains on a positive, and on a negative
    threshold: float
    has_prices: bool = False  # whether the slopes include what acting uses up of the limits
    # For some channels, by position: amounts, and what each adds to the logit of the calibration.
    effects: dict[int, Floats] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for own in self.channels for name in names_in(own)))

    def choose(self, scores: ScoreData) -> Array:
        return np.asarray(self.gains(scores) >= self.threshold).view(np.int8)

    def margins(self, scores: ScoreData) -> Floats:
        margins = self.gains(scores) - self.threshold
        return np.where(margins == 0, _TINY, margins)[:, None]

    def describe(self, rule: DecisionRule) -> str:
        prices = " with a price on each limit," if self.has_prices else ""
        return (
            f"predict {brief(rule.pos_label)} where the expected gain, from its calibrated score "
            f"and {in_words(map(brief, self.columns))},{prices} is at least {self.threshold:.4g}"
        )

    def probabilities(self, scores: ScoreData) -> Floats:
        features = _features(scores.indicators()[1][:, 0], self.scale)
        return self.of_features(features, _rows(self.channels, scores)[1:])

    def of_features(self, features: Floats, amounts: Floats) -> Floats:
        """Return the probabilities, given the features of the scores and the channels."""
        # A matrix product may round equal scores differently.
        logits = (self.calibration[:-1, None] * features).sum(axis=0) + self.calibration[-1]
        for at, (knots, effects) in self.effects.items():
            logits += np.interp(amounts[at], knots, effects)
        return np.asarray(special.expit(logits))

    def on_calibrated_scores(self) -> "ExpectedGain":
        unchanged = np.array([1.0, 1.0, 0.0])
        return replace(self, scale=None, calibration=unchanged, effects={})

    def gains(self, scores: ScoreData) -> Floats:
        features = _features(scores.indicators()[1][:, 0], self.scale)
        rows = _rows(self.channels, scores)
        return gains_at(self.slopes, rows, self.of_features(features, rows[1:]))


def expected_gain(
    data: ThresholdInput, objective: Objective
) -> tuple[ExpectedGain, ThresholdInput, Optimum]:
    """Return the rule, the data with its gains for scores, and where its threshold lies there."""
    scores, channels = data.scores, list(dict.fromkeys(channels_in(objective.parts)))
    samples, rows = scores.samples, _rows(channels, scores)
    weights = np.ones(samples.count) if samples.weights is None else samples.weights
    for calibration in _calibrations(scores, channels, rows[1:], weights):
        rule, probabilities = calibration
        expected = ExpectedOutcomes(channels, rows, weights, probabilities)
        best, has_prices = _iterated(data, objective, expected)
        # The scores alone may meet a limit. But a bound that gets two tries holds by luck.
        if best.optimum.is_feasible or objective.constraints.confidence_level:
            break
    threshold, acts = float(best.optimum.threshold), best.acts
    rule = replace(rule, slopes=best.slopes, threshold=threshold, has_prices=has_prices)
    return rule, best.data, best.optimum._replace(constant=np.array([acts.all(), not acts.any()]))


def _iterated(
    data: ThresholdInput, objective: Objective, expected: ExpectedOutcomes
) -> tuple[Ranking, bool]:
    """Return the best ranking, and whether it has prices for the limits.

    Each slope depends on the counts, and so on the decisions. For a ratio this is Dinkelbach's
    iteration, and for a linear formula the first step is the last.
    """
    acts, slopes = np.full(len(expected.weights), 0.5), np.empty(0)
    for _ in range(_MOST_STEPS):
        before, slopes = slopes, objective.sign * expected.slopes(objective.measure, acts)
        if np.array_equal(before, slopes):
            break
        best = best_ranking(data, objective, expected, slopes)
        acts = best.acts
        if not 0 < acts @ expected.weights < expected.weights.sum():
            break
    return best, not np.array_equal(best.slopes, slopes)


def _calibrations(
    scores: ScoreData, channels: list[Channel], amounts: Floats, weights: Floats
) -> Iterator[tuple[ExpectedGain, Floats]]:
    """Fit a beta calibration to probabilities, and a logistic one to margins.

    It undoes class weights. The weights of ``prevalence`` undo downsampling. Where the amounts
    tell more than the scores do, a calibration that reads them comes first: if large ones are
    safer than their scores say, the rule would otherwise lose money.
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

    def fit(terms: Floats, start: Floats, n_amounts: int = 0) -> Floats:
        ridges = [_RIDGE, _RIDGE_OF_INTERCEPT, _RIDGE_OF_COLUMNS]
        ridge = np.repeat(ridges, [len(terms) - n_amounts - 1, 1, n_amounts])
        return fit_logistic(terms, weights * truth, weights * ~truth, ridge, start)

    features = _features(values, scale)
    terms = np.vstack([features, np.ones(len(truth))])
    as_given = np.array([1.0, 1.0, 0.0])  # the start from which calibrated scores need few steps
    fitted = fit(terms, as_given if scale is None else np.zeros(2))
    at = np.arange(len(terms))  # of each coefficient, among those that are fitted
    if scale is None and fitted[:2].min() < 0:  # a higher score must not mean a lower risk
        terms, at = np.array([terms[0] + terms[1], terms[2]]), np.array([0, 0, 1])
        fitted = fit(terms, np.zeros(2))
    rule = ExpectedGain(scale, fitted[at], channels, np.empty(0), 0.0)
    probabilities = rule.of_features(features, amounts)

    knots = _knots_of_telling_amounts(amounts, truth, probabilities, weights, counts)
    if knots:
        ramps = np.vstack([_ramps(amounts[row], own) for row, own in knots.items()])
        both = fit(np.vstack([terms, ramps]), np.append(fitted, np.zeros(len(ramps))), len(ramps))
        steps = np.split(both[len(terms) :], np.cumsum([len(own) - 1 for own in knots.values()]))
        effects = {
            row: np.array([own, np.append(0, step.cumsum())])
            for (row, own), step in zip(knots.items(), steps, strict=False)
        }
        richer = replace(rule, calibration=both[at], effects=effects)
        yield richer, richer.of_features(features, amounts)
    yield rule, probabilities


def _knots_of_telling_amounts(
    amounts: Floats, truth: Array, probabilities: Floats, weights: Floats, counts: Array
) -> dict[int, Floats]:
    """Return the knots of each channel that tells more than these probabilities do."""
    errors = weights * (truth - probabilities)
    # The first is the better estimate, unless the weights differ.
    variances = weights * probabilities * (1 - probabilities), errors**2 / np.maximum(counts, 1)
    # An amount that is recorded for the positives alone gives the truth away, and new cases won't.
    is_fair = ((amounts != amounts[:, [truth.argmin()]]) & ~truth).any(axis=1)
    knots = {int(row): _knots(amounts[row]) for row in np.flatnonzero(is_fair)}
    return {row: own for row, own in knots.items() if _tells(amounts[row], own, errors, variances)}


def _knots(amounts: Floats) -> Floats:
    """Return the amounts between which the risk is a straight line. It is flat beyond them."""
    ordered = np.sort(amounts[:: 1 + len(amounts) // _KNOT_SAMPLES])
    return np.unique(ordered[(_KNOTS * len(ordered)).astype(np.intp)])


def _tells(
    amounts: Floats, knots: Floats, errors: Floats, variances: tuple[Floats, Floats]
) -> bool:
    """Test whether the errors of a calibration rise or fall with an amount, or differ by it."""
    if len(knots) < 2:
        return False
    bins = np.zeros(len(amounts), dtype=np.uint8)
    for knot in knots[:-1]:
        bins += amounts > knot
    error = np.bincount(bins, errors, len(knots))
    # Without the half, one positive in a bin of unlikely samples would decide.
    variance = np.maximum(*(np.bincount(bins, own, len(knots)) for own in variances)) + 0.5
    place = np.arange(len(knots)) - np.average(np.arange(len(knots)), weights=variance)
    trend = (place @ error) ** 2 / (place**2 @ variance)
    p_values = special.chdtrc([1, len(knots) - 1], [trend, (error**2 / variance).sum()])
    return bool(p_values.min() < _RISK)


def _ramps(amounts: Floats, knots: Floats) -> Floats:
    """Return for each stretch between two knots how much of it lies below each amount."""
    return np.asarray(((amounts - knots[:-1, None]) / np.diff(knots)[:, None]).clip(0, 1))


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
