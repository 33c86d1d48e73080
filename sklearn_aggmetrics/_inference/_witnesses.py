"""Pairs of counts at which a formula's values differ, found in floats and then confirmed."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from .._typing import Array, Floats
from ._expression import Condition, FloatValues, Node
from ._probe import RESOLUTION, Probe, Reading
from ._proofs import ALL_POSITIVE, CORRECTIONS, Tree, reaching

LARGEST_SAMPLED = 1e12
_LARGEST_SOUGHT = 2.0**50
_N_SCALES = 500
_MOST_CONSTANTS = 40
_MOST_SEARCHES = 100
_N_LINES = 400

_SUBSETS = np.array(list(itertools.product((0.0, 1.0), repeat=4)))[1:]
_SMALL = np.array(list(itertools.product((0.0, 1.0, 2.0, 5.0), repeat=4)))

# One count alone, or two or four in ways that keep some sums of them as they are.
_DIRECTIONS = np.array(
    [
        *[step for step in itertools.product((-1, 0, 1), repeat=4) if sum(map(abs, step)) == 1] * 2,
        *[step for step in itertools.product((-1, 0, 1), repeat=4) if any(step) and not sum(step)],
    ],
    dtype=np.float64,
)

_BATCHES = (slice(120), slice(120, None))  # most searches end in the first
_MOST_SUSPECTS = 30  # of each size, in each batch
_MODEST = 1000  # up to this total, rounding can't explain a large difference
_PLAIN_BREAK = 1e-4

# Maps points to the points that they are compared with.
Move: TypeAlias = Callable[[Floats], Floats]


def at_all_scales(rng: Generator) -> Floats:
    """Return small counts, and counts up to 1e12: similar in size, very unequal, and with zeros."""
    scale = np.geomspace(4, LARGEST_SAMPLED, _N_SCALES)[:, None]
    alike = scale * rng.uniform(0.02, 1, (_N_SCALES, 4))
    lopsided = scale ** np.minimum(rng.uniform(0, 1.3, (_N_SCALES, 4)), rng.uniform(0.95, 1))
    points = np.ceil(np.where(rng.random((_N_SCALES, 1)) < 0.5, alike, lopsided))
    with_zeros = points[::4] * np.resize(_SUBSETS[:-1], (len(points[::4]), 4))
    modest = np.ceil(10 ** rng.uniform(0, 2.5, (60, 4)))
    return np.vstack([_SMALL, modest, points, with_zeros])


def around_constants(constants: Iterable[float], rng: Generator) -> Floats:
    """Return points at which a sum of counts, or its share of another, is near a constant."""
    points = [np.empty((0, 4))]
    chosen = [c for c in constants if c not in (1, 2) and c > 1e-12]
    for constant in rng.permutation(chosen)[:_MOST_CONSTANTS]:
        if constant >= 1:
            for total in np.floor(constant) + np.array([-1, 0, 1]):
                points.append(_split(total, _SUBSETS, rng) + 10 * (1 - _SUBSETS))
            halves = np.floor(constant / 2 / _SUBSETS.sum(axis=1, keepdims=True))
            points.append(halves * _SUBSETS + 10 * (1 - _SUBSETS))
        else:
            total = 10 ** min(np.ceil(-np.log10(constant)) + 5, 14)
            part = np.round(constant * total)
            pairs = np.array(list(itertools.permutations(np.eye(4), 2)))
            share = part * pairs[:, 0] + (total - part) * pairs[:, 1]
            points.append(share + total // 3 * (1 - pairs.sum(axis=1)))
            inside = _SUBSETS[:-1]
            points.append(_split(part, inside, rng) + _split(total - part, 1 - inside, rng))
    return np.vstack(points)


def _split(total: float, subsets: Floats, rng: Generator) -> Floats:
    """Share a total among the counts of each subset."""
    weights = subsets * rng.uniform(0.2, 1, subsets.shape)
    parts = np.floor(total * weights / weights.sum(axis=1, keepdims=True))
    parts[np.arange(len(parts)), weights.argmax(axis=1)] += total - parts.sum(axis=1)
    return parts


def around_conditions(trees: Iterable[Tree], known: Floats, rng: Generator) -> Floats:
    """Return points on each side of each condition, and on it, that meet those before it."""
    found, searches = [np.empty((0, 4))], 0
    for tree in trees:
        points = np.vstack([known[tree.covers(known)], np.maximum(known[::8], 1) * tree.pattern])
        given = len(points)
        floats = FloatValues(points)
        forks = dict.fromkeys(
            (path.conditions[:at], condition.difference)
            for path in tree.paths
            for at, condition in enumerate(path.conditions)
        )
        if tree.obstacle:  # the paths that were followed may be ones that no counts take
            forks = dict.fromkeys([*[((), difference) for _, difference in forks], *forks])
        for before, difference in sorted(forks, key=lambda fork: len(fork[0])):
            if searches == _MOST_SEARCHES:
                break
            taken = reaching(before, floats)
            if not taken.any():
                continue
            sides = np.sign(floats[difference][taken])
            # Points right beside a condition's boundary are needed only where no count is zero.
            if tree.pattern == ALL_POSITIVE or not np.isin((-1, 0, 1), sides).all():
                searches += 1
                crossings = _beside(points[taken], tree, before, difference, rng)
            else:
                crossings = _some_of_each_side(points[taken], sides, rng, 2)
            points = np.vstack([points, crossings])
            floats = FloatValues(points)
        found.append(points[given:])
    return np.vstack(found)


def _beside(
    starts: Floats, tree: Tree, before: tuple[Condition, ...], difference: Node, rng: Generator
) -> Floats:
    near = _crossings(starts, difference, rng)
    near = np.vstack([near, _onto_plane(near[:: len(near) // 20 + 1], tree, difference)])
    near = near[tree.covers(near) & (near >= 0).all(axis=1)]
    floats = FloatValues(near)
    taken = reaching(before, floats)
    return _some_of_each_side(near[taken], np.sign(floats[difference][taken]), rng, 8)


def _crossings(starts: Floats, difference: Node, rng: Generator) -> Floats:
    """Bisect lines through the starting points for where ``difference`` changes its sign."""
    starts = starts[rng.integers(len(starts), size=_N_LINES)]
    steps = _DIRECTIONS[rng.integers(len(_DIRECTIONS), size=_N_LINES)] * (starts > 0)
    steps[::10] = starts[::10]  # growing in proportion keeps every rate as it is
    room = np.where(steps < 0, starts - 1, (_LARGEST_SOUGHT - starts) // np.maximum(steps, 1))
    far = np.where(steps == 0, _LARGEST_SOUGHT, room).min(axis=1)

    def side(distance: Floats) -> Floats:
        return np.sign(FloatValues(starts + distance[:, None] * steps)[difference])

    first = side(np.zeros(_N_LINES))
    high = np.full(_N_LINES, np.inf)
    for share in (1, 1 / 2, 1 / 4, 2.0**-10, 2.0**-20, 2.0**-30, 2.0**-40):
        distance = np.ceil(far * share)
        high = np.where(side(distance) != first, distance, high)
    crossed = np.isfinite(high) & (high > 0)
    starts, steps, first, high = starts[crossed], steps[crossed], first[crossed], high[crossed]
    low = np.zeros(len(high))
    while (high - low > 1).any():
        middle = (low + high) // 2
        same = side(middle) == first
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return np.vstack([starts + (high + offset)[:, None] * steps for offset in (-1, 0, 1)])


def _onto_plane(near: Floats, tree: Tree, difference: Node) -> Floats:
    """Adjust two counts of each point so that a linear equation holds in whole numbers."""
    found = []
    if (plane := tree.plane(difference)) is not None:
        weights, total = plane
        for point in near.astype(np.int64).tolist():
            gap = total - sum(weight * count for weight, count in zip(weights, point, strict=True))
            for i, j in itertools.combinations(np.flatnonzero(weights), 2):
                common = math.gcd(weights[i], weights[j])
                a, b = weights[i] // common, weights[j] // common
                if gap and not gap % common:
                    moved = list(point)
                    step = gap // common * pow(a, -1, abs(b)) % abs(b)
                    moved[i] += step
                    moved[j] += (gap // common - a * step) // b
                    if max(map(abs, moved)) < _LARGEST_SOUGHT:
                        found.append(moved)
    return np.array(found, dtype=np.float64).reshape(-1, 4)


def _some_of_each_side(points: Floats, sides: Floats, rng: Generator, n: int) -> Floats:
    chosen = []
    for side in (-1, 0, 1):
        own = plainest_first(points[sides == side])
        chosen += [own[: n // 2], rng.permutation(own[n // 2 :])[:n]]
    return np.vstack(chosen)


def plainest_first(points: Floats) -> Floats:
    """Drop repeats, and put first the points that are easiest to read: small, round, no zeros."""
    points = np.unique(points, axis=0)
    length = np.floor(np.log10(np.maximum(points, 1))) + 1
    zeros = sum(points % 10.0**power == 0 for power in range(1, 13)) * (points > 0)
    effort = (length - 0.7 * zeros + 3 * (points == 0)).sum(axis=1)
    return points[np.lexsort((points.sum(axis=1), effort))]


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

    def suspects(self, found: Floats, expected: Floats, sign: int = 0) -> Array:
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
            for at in self.suspects(after, values, sign):
                if pair := self.confirm(points[at], moved[at], sign):
                    yield pair

    def confirm(self, before: Floats, after: Floats, sign: int = 0) -> Pair | None:
        first, second = self.probe.read(before), self.probe.read(after)
        if first is None or second is None:
            return None
        differs = second.differs_from(first.value, first.error)
        if differs and sign * second.value >= sign * first.value:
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
        return points + np.minimum(spare, np.maximum(np.floor(share * spare), 1)) * step

    return move


def _large_factors(points: Floats, rng: Generator) -> Floats:
    room = np.maximum(LARGEST_SAMPLED / np.maximum(points.max(axis=1, keepdims=True), 1), 3)
    return np.ceil(room ** rng.random((len(points), 2)))


def _lowest_terms(points: Floats) -> Floats:
    counts = points.astype(np.int64)
    return points / np.tile(np.maximum(np.gcd(counts[:, :2], counts[:, 2:]), 1), 2)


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
