"""A mean over labels or samples, followed as a threshold that they share falls.

Each score that the threshold passes changes one term of the mean, so the sums are kept running
rather than taken anew at each threshold.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .._counting._by_threshold import Sweep
from .._typing import Array, Bools, Codes, Floats

_EPSILON = np.finfo(np.float64).eps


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
    sums = _Sums(list(parts), thresholds)
    whole_weight = sum(part.initial_weights.sum() for part in sums.parts)
    if all(np.isfinite(own).all() for part in sums.parts for own in (part.initial, part.new)):
        return np.asarray(sums.total(np.multiply) / whole_weight)
    total = sums.total(lambda values, weights: np.where(np.isfinite(values), values, 0) * weights)
    total[sums.count(np.isinf) > 0] = worst
    n_terms = sum(len(part.initial) for part in sums.parts)
    is_defined = sums.count(np.isnan) < (1 if propagates else n_terms)
    weight = sums.total(lambda values, weights: np.where(np.isnan(values), 0, weights))
    return np.divide(total, weight, out=np.full(len(total), np.nan), where=is_defined)


class _Sums:
    """Sums over the terms of a mean, at each threshold. A term is a value and its weight."""

    def __init__(self, parts: list[Changes], thresholds: Array) -> None:
        scores = np.concatenate([part.scores for part in parts])
        order = scores.argsort()
        scores = scores.take(order)
        self.parts, self.falling = parts, order[::-1]
        self.n_passed: slice | Codes = slice(None, None, -1)
        if not (np.isnan(thresholds[-1]) and np.array_equal(scores, thresholds[:-1])):
            self.n_passed = len(scores) - scores.searchsorted(thresholds)  # NaN sorts last

    def count(self, holds: Callable[[Floats], Bools]) -> Array:
        return self._running(lambda values, _: holds(values).astype(np.intp))

    def total(self, term: Callable[[Floats, Floats], Floats]) -> Floats:
        """Add up so that a term which is taken out leaves no trace, however large it was."""
        most = sum(
            np.abs(term(*own)).sum()
            for part in self.parts
            for own in ((part.initial, part.initial_weights), (part.new, part.weights))
        )

        def in_two(values: Floats, weights: Floats) -> Array:
            # The real parts have so few digits that their sums are exact. The rest is tiny.
            whole, parts = term(values, weights), np.empty(len(values), dtype=np.complex128)
            parts.real = (whole + 4 * most) - 4 * most
            parts.imag = whole - parts.real
            return parts

        sums = self._running(in_two)
        total = sums.real + sums.imag
        total[np.abs(total) <= most * len(self.falling) * _EPSILON**2] = 0  # for a limit of 0
        return np.asarray(total)

    def _running(self, term: Callable[[Floats, Floats], Array]) -> Array:
        initial = sum(term(part.initial, part.initial_weights).sum() for part in self.parts)
        changes = np.concatenate(
            [term(part.new, part.weights) - term(part.old, part.weights) for part in self.parts]
        )
        sums = np.full(len(changes) + 1, initial)
        changes.take(self.falling, out=sums[1:], mode="clip")  # the default mode would copy
        return np.asarray(np.cumsum(sums, out=sums)[self.n_passed])
