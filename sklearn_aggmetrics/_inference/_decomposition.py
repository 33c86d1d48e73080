"""Find the ratio of two weighted sums that a formula equals, or counts that no such ratio fits."""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from numpy.random import Generator

from .._typing import Floats
from ._expression import meant
from ._probe import Reading
from ._proofs import Coefficients
from ._properties import CountVector, Linear
from ._witnesses import Search

_N_FITTED = 40
_ATTEMPTS = 12
# Rounding the values to floats, and the decomposition itself, err by about 1e-15.
_NOT_SINGULAR = 1e-13


def best_ratio(search: Search, traced: list[Coefficients]) -> Coefficients:
    """Return the coefficients that fit the most points, preferring those that were traced."""
    candidates = [*traced[:8], *_fitted(search)]

    def misses(coefficients: Coefficients) -> int:
        expected = ratio_values(coefficients, search.points)
        close = np.isclose(search.values, expected, rtol=1e-6, atol=1e-6 * search.probe.typical)
        return int((~close & ~np.isnan(expected)).sum())

    return min(candidates, key=misses)


def _fitted(search: Search) -> Iterator[Coefficients]:
    points, values = search.points, search.values
    # Large counts make an epsilon negligible, and counts of similar size keep rounding small.
    awkward = (points.min(axis=1) < 100) * 1 + (points.max(axis=1) > 30 * points.min(axis=1))
    chosen = np.argsort(awkward + 2 * (points.min(axis=1) == 0), kind="stable")[:_N_FITTED]
    points, values = points[chosen], values[chosen]
    if np.ptp(values) <= 1e-12 * search.probe.typical:
        # A constant fits any denominator. The right one is 0 where the value differs.
        level = meant(float(values[0]))
        for ones in itertools.product((1, 0), repeat=4):
            if any(ones):
                yield tuple(level * x for x in ones), tuple(map(Fraction, ones))
        return
    scale = float(np.median(abs(values))) or search.probe.typical
    solution = np.linalg.svd(_equations(points, values / scale))[2][-1]
    largest = solution[4:][abs(solution[4:]).argmax()]
    if abs(largest) < 1e-9:
        yield (Fraction(0),) * 4, (Fraction(1),) * 4
        return
    solution = (solution / largest * np.repeat([scale, 1], 4)).tolist()
    for numbers in (
        [Fraction(x).limit_denominator(1000) for x in solution],
        [Fraction(f"{x:.11g}" if abs(x) > 1e-11 * min(scale, 1) else 0) for x in solution],
    ):
        yield tuple(numbers[:4]), tuple(numbers[4:])


def _equations(points: Floats, values: Floats) -> Floats:
    """Return a row of length 1 for each point: a·v − f(v) b·v = 0, in the unknowns (a, b)."""
    directions = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1)
    length = np.hypot(1, values)[:, None]
    return np.hstack([directions / length, -directions * (values[:, None] / length)])


def ratio_values(coefficients: Coefficients | Linear, points: Floats) -> Floats:
    """Return a·v / b·v, and NaN where b·v is 0."""
    a, b = np.array(coefficients, dtype=np.float64)
    bottom = points @ b
    return np.where(abs(bottom) > 1e-15 * (points @ abs(b)), points @ a / bottom, np.nan)


def departures(search: Search, coefficients: Coefficients) -> list[tuple[Reading, float]]:
    """Return confirmed values that differ from the ratio, each with the ratio's value."""
    expected = ratio_values(coefficients, search.points)
    found = []
    for at in search.suspects(search.values, expected):
        reading = search.probe.read(search.points[at])
        if reading is not None:
            top, bottom = (
                sum(c * x for c, x in zip(side, reading.point, strict=True))
                for side in coefficients
            )
            if bottom and reading.differs_from(float(top / bottom)):
                found.append((reading, float(top / bottom)))
            else:
                search.note_unconfirmed(reading)
        if len(found) == 20:
            break
    return found


def complete_witness(
    search: Search, first: list[Reading], others: list[Reading], rng: Generator
) -> list[Reading]:
    """Add readings to ``first`` until no ratio fits them all; empty if that does not succeed."""
    ordinary = search.points[np.argsort(search.points.min(axis=1) == 0, kind="stable")]
    for attempt in range(_ATTEMPTS):
        rows = rng.permutation(ordinary[: 120 * 2 ** (attempt // 2)])[: 7 + min(attempt, 3)]
        extra = [others[at] for at in rng.permutation(len(others))[: attempt // 3 * 2]]
        readings = [*first, *extra, *map(search.probe.read, rows)]
        chosen = list({r.point: r for r in readings if r is not None and r.precise}.values())
        if chosen[: len(first)] == first and _no_ratio_fits(chosen, search.probe.typical):
            return chosen
    return []


def _no_ratio_fits(readings: list[Reading], typical: float) -> bool:
    """Tell whether only a = b = 0 fits, whichever points are exempt because b·v = 0."""
    if len(readings) < 8:
        return False
    points = np.array([reading.point for reading in readings], dtype=np.float64)
    exempt = np.array(list(_flats([reading.point for reading in readings])))[:, :, None]
    on_plane = np.roll(_equations(points, np.zeros(len(points))), 4, axis=1)
    for values in ([r.value for r in readings], [r.given for r in readings]):
        systems = np.where(exempt, on_plane, _equations(points, np.array(values) / typical))
        if not np.linalg.svd(systems, compute_uv=False)[:, -1].min() > _NOT_SINGULAR:
            return False
    return True


def _flats(points: list[CountVector]) -> set[tuple[bool, ...]]:
    """Return each set of the points that can be just those on a plane through the origin."""
    found = set()

    def eliminate(rest: list[tuple[int, ...]], start: int, depth: int) -> None:
        found.add(tuple(not any(row) for row in rest))
        for at in range(start, len(rest) if depth < 3 else 0):
            pivot = rest[at]
            if any(pivot):
                k = next(k for k in range(4) if pivot[k])
                reduced = [
                    tuple(x * pivot[k] - p * row[k] for x, p in zip(row, pivot, strict=True))
                    for row in rest
                ]
                eliminate(reduced, at + 1, depth + 1)

    eliminate(list(points), 0, 0)
    return found


def tidy(coefficients: Coefficients) -> Linear:
    """Scale so that the denominator has small whole coefficients, or else 1 as its least."""
    bottom = [x for x in coefficients[1] if x]
    divisor = Fraction(
        math.gcd(*[x.numerator for x in bottom]), math.lcm(*[x.denominator for x in bottom])
    )
    if max(map(abs, bottom)) > 1000 * divisor:
        divisor = min(map(abs, bottom))
    if (sum(bottom) or bottom[0]) < 0:
        divisor = -divisor
    top, below = ([x / divisor for x in side] for side in coefficients)
    return tuple(map(_number, top)), tuple(map(_number, below))


def _number(x: Fraction) -> float:
    return int(x) if x.denominator == 1 and abs(x) < 2**53 else float(x)
