"""A mean over labels or samples, followed as a threshold that they share falls.

Each score that the threshold passes changes one term of the mean, so the sums are kept running
rather than taken anew at each threshold.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._counting._by_threshold import Sweep
from .._typing import Array, Floats


class Changes(NamedTuple):
    """Some terms of a mean at the highest threshold, and how each score changes one of them."""

    initial: Floats
    initial_weights: Floats
    scores: Array
    old: Floats
    new: Floats
    weights: Floats

    @classmethod
    def of(cls, counted: Sweep, values: Floats, weights: Floats) -> "Changes":
        """Describe the values of a sweep, given a weight for each of its labels."""
        lasts, each = counted.labels.lasts, weights.repeat(counted.labels.lengths)
        changes = each > 0
        changes[lasts] = False
        at, kept = np.flatnonzero(changes), weights > 0
        initial = values[lasts[kept]], weights[kept]
        return cls(*initial, counted.above[at], values[at + 1], values[at], each[at])


def running_mean(
    parts: Iterable[Changes], thresholds: Array, worst: float, propagates: bool
) -> Floats:
    """Return the mean at each threshold, where NaN stands for one above all the scores.

    An infinite term makes the mean ``worst``. A NaN term is left out, unless it ``propagates``.
    """
    joined = map(np.concatenate, zip(*parts, strict=True))
    initial, initial_weights, scores, old, new, weights = joined
    order = scores.argsort()[::-1]
    old, new, weights = old[order], new[order], weights[order]
    n_passed = len(scores) - scores[order[::-1]].searchsorted(thresholds)  # NaN sorts last
    changes = np.concatenate([initial, np.column_stack([old, new]).ravel()])
    signed = np.concatenate([initial_weights, np.column_stack([-weights, weights]).ravel()])
    at = len(initial) - 1 + 2 * n_passed
    missing, is_worst = np.isnan(changes), np.isinf(changes)
    terms = np.where(missing | is_worst, 0.0, changes * signed)
    total = _running_sum(terms)[at]
    total[np.cumsum((terms != 0) * np.sign(signed))[at] == 0] = 0  # exactly, for a limit of 0
    if is_worst.any():
        total[np.cumsum(is_worst * np.sign(signed))[at] > 0] = worst
    if not missing.any():
        return np.asarray(total / initial_weights.sum())
    n_missing = np.cumsum(missing * np.sign(signed))[at]
    is_defined = n_missing < (1 if propagates else len(initial))
    weight = _running_sum(np.where(missing, 0.0, signed))[at]
    return np.divide(total, weight, out=np.full(len(at), np.nan), where=is_defined)


def _running_sum(terms: Floats) -> Floats:
    """Add up with the rounding errors put back, so that a term taken out leaves no trace."""
    sums = np.cumsum(terms)
    before = np.append(0.0, sums[:-1])
    added = sums - before
    return sums + np.cumsum((before - (sums - added)) + (terms - added))
