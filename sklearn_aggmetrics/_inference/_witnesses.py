"""Pairs of counts at which a formula's values differ, found in floats and then confirmed."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from .._typing import Array, Floats
from ._expression import Condition
from ._points import LARGEST_SAMPLED
from ._probe import RESOLUTION, Probe, Reading
from ._proofs import CORRECTIONS

_BATCHES = (slice(120), slice(120, None))  # most searches end in the first
_MOST_SUSPECTS = 30  # of each size, in each batch
_MODEST = 1000  # up to this total, rounding can't explain a large difference
_PLAIN_BREAK = 1e-4

# Maps points to the points that they are compared with.
Move: TypeAlias = Callable[[Floats], Floats]


class Pair(NamedTuple):
    before: Reading
    after: Reading

    @property
    def precise(self) -> bool:
        return self.before.precise and self.after.precise


def first_other_branch(first: Reading, second: Reading) -> Condition | None:
    """Return the first condition that holds at ``second`` and not at ``first``."""
    for one, other in zip(first.conditions, second.conditions, strict=False):
        if one != other:
            return other if one.difference is other.difference else None
    return None


class Search:
    """Looks for counterexamples among ``points``, at which the formula has ``values``.

    ``unexplained`` is set when the real function plainly breaks the rule at modest counts,
    though its precise values don't. A proof is then not claimed.
    """

    def __init__(self, probe: Probe, points: Floats, values: Floats) -> None:
        defined = ~np.isnan(values)
        self.probe, self.points, self.values = probe, points[defined], values[defined]
        self.unexplained = False

    def suspects(self, points: Floats, found: Floats, expected: Floats, sign: int = 0) -> Array:
        """Return where two sets of values differ: plain differences first, then slight ones."""
        size = np.maximum(np.maximum(abs(found), abs(expected)), self.probe.typical)
        gap = (sign * (found - expected) if sign else abs(found - expected)) / size
        chosen = []
        for low, high in ((_PLAIN_BREAK, np.inf), (1e-9, _PLAIN_BREAK), (8 * RESOLUTION, 1e-9)):
            own = np.flatnonzero((low < gap) & (gap <= high))
            # Rounding at huge counts must not crowd out the rest, nor small counts the huge.
            spread = own[:: len(own) // _MOST_SUSPECTS + 1]
            chosen.append(np.union1d(own[: _MOST_SUSPECTS // 3], spread))
        return np.concatenate(chosen)

    def note_unconfirmed(self, *readings: Reading | None) -> None:
        for reading in readings:
            if reading is not None and reading.precise and sum(reading.point) <= _MODEST:
                size = max(abs(reading.value), self.probe.typical)
                self.unexplained |= reading.error > _PLAIN_BREAK * size

    def pairs(self, moves: list[Move], sign: int = 0) -> Iterator[Pair]:
        """Yield confirmed changes of value under the moves: any, or those of one sign."""
        for move, batch in itertools.product(moves, _BATCHES):
            points, values = self.points[batch], self.values[batch]
            moved = move(points)
            changed = (moved != points).any(axis=1)
            after = np.full(len(points), np.nan)
            after[changed] = self.probe.values(moved[changed])
            for at in self.suspects(points, after, values, sign):
                if pair := self.confirm(points[at], moved[at], sign):
                    yield pair

    def confirm(self, before: Floats, after: Floats, sign: int = 0) -> Pair | None:
        first, second = self.probe.read(before), self.probe.read(after)
        if first is None or second is None:
            return None
        if (
            second.differs_from(first.value, first.error)
            and sign * second.value >= sign * first.value
        ):
            return Pair(first, second)
        self.note_unconfirmed(first, second)
        return None

    def first(self, moves: list[Move]) -> Pair | None:
        return best_of(self.pairs(moves))

    def correction(self, sign: int) -> Pair | None:
        """Find one corrected error that moves the value by ``sign``; failing that, many."""
        moves = [_correct(np.array(step), share) for share in (0, 0.9, -1) for step in CORRECTIONS]
        return best_of(self._one_error(pair, sign) for pair in self._corrections(moves, sign))

    def _corrections(self, moves: list[Move], sign: int) -> Iterator[Pair]:
        yield from self.pairs(moves[:4], sign)
        # A correction can enter a narrow band of counts as well as leave it.
        for pair in self.pairs(moves[4:], -sign):
            yield Pair(pair.after, pair.before)

    def _one_error(self, pair: Pair, sign: int) -> Pair:
        low, high = (np.array(reading.point, dtype=np.float64) for reading in pair)
        step = np.sign(high - low)
        while (n := abs(high - low).max()) > 1:
            middle = low + n // 2 * step
            first, between, last = sign * self.probe.values(np.array([low, middle, high]))
            low, high = (low, middle) if between - first >= last - between else (middle, high)
        single = self.confirm(low, high, sign)
        return single or Pair(pair.before._replace(precise=False), pair.after)


def best_of(pairs: Iterator[Pair]) -> Pair | None:
    """Return the first precise pair among the first few, or else the very first."""
    seen = []
    for pair in pairs:
        if pair.precise:
            return pair
        seen.append(pair)
        if len(seen) == 5:
            break
    return seen[0] if seen else None


def _correct(step: Array, share: float) -> Move:
    """Correct one error, or a share of them; undo one if the share is negative."""
    step = -step if share < 0 else step

    def move(points: Floats) -> Floats:
        spare = points[:, step.argmin(), None] - 1
        moved: Floats = points + np.minimum(spare, np.maximum(np.floor(share * spare), 1)) * step
        return moved

    return move


def _large_factors(points: Floats, rng: Generator) -> Floats:
    room = np.maximum(LARGEST_SAMPLED / np.maximum(points.max(axis=1, keepdims=True), 1), 3)
    factors: Floats = np.ceil(room ** rng.random((len(points), 2)))
    return factors


def _lowest_terms(points: Floats) -> Floats:
    counts = points.astype(np.int64)
    reduced: Floats = points / np.tile(np.maximum(np.gcd(counts[:, :2], counts[:, 2:]), 1), 2)
    return reduced


def skews(rng: Generator) -> list[Move]:
    return [
        lambda points: points * [2, 1, 2, 1],
        lambda points: points * [1, 2, 1, 2],
        lambda points: points * np.tile(_large_factors(points, rng), 2),
        _lowest_terms,
    ]


def changes_of_tn(rng: Generator) -> list[Move]:
    return [
        lambda points: points * [1, 1, 1, 2],
        lambda points: points * [1, 1, 1, 0] + [0, 0, 0, 1],
        lambda points: points + _large_factors(points, rng)[:, :1] * [0, 0, 0, 1],
    ]
