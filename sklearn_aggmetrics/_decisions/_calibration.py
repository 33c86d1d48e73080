"""Probabilities of the classes, learnt from a model's scores and the true classes.

The logarithms of the scores are multiplied by one slope, which is one over a temperature, and each
class gets an intercept. That undoes class weights, resampling, and too much or too little
confidence. A fit has noise of its own, so probabilities stay as they are unless the samples speak
against them.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from .._input._class_scores import ClassScores
from .._input._containers import dense
from .._input._labels import positions
from .._input._scores import value_range, within_unit_interval
from .._typing import Array, Codes, Floats

# One of these is added to every probability, since the 0 of a forest or of neighbours is not sure.
_FLOORS = (1e-15, 1e-3, 1e-2, 1e-1)
_RIDGE = 0.05  # it keeps the fit finite where the classes are separate
# What a fit must gain in log likelihood, besides 1 for each parameter. Right probabilities of two
# classes are then replaced in about 2% of the tuning sets.
_LEAST_GAIN = 2.0
_LARGEST_LOGIT = 1e100  # infinite margins would give NaN
_LEAST_SPREAD = 1e-8  # less is the rounding of equal scores


class Calibration(NamedTuple):
    """A softmax of ``slope * log(probability + floor) + intercepts``, or of such margins."""

    floor: float | None  # None for margins
    slope: float
    intercepts: Floats

    def probabilities(self, scores: ClassScores) -> Floats:
        values = by_class(scores, are_margins=self.floor is None)
        logits = self.slope * _logits(values, self.floor) + self.intercepts
        return np.asarray(special.softmax(logits, axis=1))


class _Evidence(NamedTuple):
    """The true class of each sample, and for how many independent samples it counts."""

    truth: Codes
    weights: Floats

    def loss(self, logits: Floats) -> tuple[float, Floats]:
        """Return minus the log likelihood of (n_classes, n_samples) logits, and its gradient."""
        logits = logits - logits.max(axis=0)
        of_truth = self.truth, np.arange(len(self.truth))
        gradient = np.exp(logits)
        totals = gradient.sum(axis=0)
        gradient *= self.weights / totals
        gradient[of_truth] -= self.weights
        return float(self.weights @ (np.log(totals) - logits[of_truth])), gradient


def by_class(scores: ClassScores, *, are_margins: bool) -> Floats:
    """Return a column for each class, even if two classes have only one."""
    if are_margins:
        return np.column_stack([np.zeros(scores.samples.count), scores.positive_scores])
    values = dense(scores.scores)
    return np.column_stack([1 - values, values]) if values.ndim == 1 else values


def calibrate(scores: ClassScores) -> Calibration | None:
    """Return None if the scores can be taken for probabilities as they are."""
    given, samples = dense(scores.scores), scores.samples
    finite = given[np.isfinite(given)]  # a fold that had one class gives infinite scores
    are_margins = not within_unit_interval(*value_range(finite, "y_score"), finite.dtype)
    values = by_class(scores, are_margins=are_margins)
    truth = positions(scores.classes, scores.y.names)[scores.y.codes]
    weights = np.ones(samples.count) if samples.weights is None else samples.weights
    kept = (weights > 0) & (truth >= 0) & np.isfinite(values).all(axis=1)
    if len(np.unique(truth[kept])) < 2:
        if are_margins:
            raise ValueError(
                "y_true has one class, so these scores, which are no probabilities, can't be "
                "calibrated for a rule of least cost. Tune on samples of both classes."
            )
        return None
    copies = np.ones(samples.count) if samples.repeats is None else samples.repeats
    values, n_classes = values[kept], len(scores.classes)
    evidence, shift = _weigh(truth[kept], weights[kept], copies[kept], n_classes)

    # Each candidate is a loss, with its penalty, and what to do with the scores.
    candidates: list[tuple[float, Calibration | None]] = []
    start = np.zeros(n_classes)
    if not are_margins:
        # The model may be right for the weighted classes, or for the samples as they were drawn.
        logits = _logits(values, _FLOORS[0]).T
        candidates.append((evidence.loss(logits - shift[:, None])[0], None))
        if not np.allclose(shift, shift[0]):
            candidates.append((evidence.loss(logits)[0], Calibration(_FLOORS[0], 1.0, shift)))
        if len(candidates) == 1 or candidates[0][0] <= candidates[1][0]:
            start = -shift
    for floor in [None] if are_margins else _FLOORS:
        logits = np.ascontiguousarray(_logits(values, floor).T)
        for has_intercepts in (True, False) if n_classes > 2 else (True,):
            loss, slope, intercepts = _fit(logits, evidence, start, has_intercepts)
            n_parameters = (n_classes if has_intercepts else 1) + (floor != _FLOORS[0])
            calibration = Calibration(floor, slope, intercepts + shift)
            candidates.append((loss + n_parameters + _LEAST_GAIN, calibration))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _logits(scores: Floats, floor: float | None) -> Floats:
    scores = scores.astype(np.float64, copy=False)
    if floor is None:
        return scores.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
    return np.log(scores.clip(0, 1) + floor)


def _weigh(
    truth: Codes, weights: Floats, copies: Array, n_classes: int
) -> tuple[_Evidence, Floats]:
    """Split the weights into a part for each sample, and the logarithm of a factor for each class.

    Such a factor, as of ``prevalence``, moves the probabilities in a known way. Left in the
    weights, it would let the few samples of a heavy class decide the fit.
    """
    counts, totals = (np.bincount(truth, own, n_classes) for own in (copies, weights))
    factors = np.full(n_classes, totals.sum() / counts.sum())
    np.divide(totals, counts, out=factors, where=counts > 0)
    weights = weights / factors[truth]
    effective_share = weights.sum() / (weights**2 / copies).sum()  # Kish's
    return _Evidence(truth, weights * effective_share), np.log(factors / factors.max())


def _fit(
    logits: Floats, evidence: _Evidence, start: Floats, has_intercepts: bool
) -> tuple[float, float, Floats]:
    """Return the loss, the slope and the intercepts, which begin at ``start`` or stay there."""
    logits = logits - logits.mean(axis=0)
    centre = logits.mean(axis=1) if has_intercepts else np.zeros(len(logits))
    spread = max(float((logits - centre[:, None]).std()), _LEAST_SPREAD)
    standard = (logits - centre[:, None]) / spread

    def penalised(parameters: Floats) -> tuple[float, Floats]:
        slope, moves = parameters[0], parameters[1:]
        loss, gradient = evidence.loss(slope * standard + (centre + start + moves)[:, None])
        slopes = np.append(np.vdot(gradient, standard), gradient.sum(axis=1))
        return loss + _RIDGE * float(parameters @ parameters) / 2, slopes + _RIDGE * parameters

    # A higher score must not mean a lower probability.
    bounds = [(0, None)] + [(None, None) if has_intercepts else (0, 0)] * len(logits)
    first = np.append(min(spread, 1.0), np.zeros(len(logits)))
    found = optimize.minimize(penalised, first, jac=True, method="L-BFGS-B", bounds=bounds)
    slope = float(found.x[0]) / spread
    return float(found.fun), slope, centre * (1 - slope) + start + found.x[1:]
