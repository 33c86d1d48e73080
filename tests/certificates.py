"""Checks of evidence from the definitions alone, sharing no code with inference."""

import itertools
import math
from fractions import Fraction

from sklearn_aggmetrics import Measure
from sklearn_aggmetrics._measures._formula import Formula

NAMES = ("decomposable", "skew_invariant", "tn_dependent_at_zero", "greater_is_better")
PRIME = 2**61 - 1
CORRECTIONS = ((1, 0, -1, 0), (0, -1, 0, 1))


def check_witnesses(fn, properties):
    """Put each witness into the formula, and see that it shows what it is said to."""
    formula = fn.fn if isinstance(fn, Measure) else Formula(fn)
    for name in NAMES:
        evidence = properties.evidence[name]
        points = evidence.witness
        assert bool(points) == (evidence.basis == "witness")
        if not points:
            continue
        assert all(type(count) is int and count >= 0 for point in points for count in point)
        values = [formula(*point) for point in points]
        assert all(map(math.isfinite, values))
        verdict, (u, v) = getattr(properties, name), points[:2]
        if name == "decomposable":
            assert verdict is False
            assert no_ratio_fits(points, values)
        elif name == "skew_invariant":
            assert verdict is False
            assert [count > 0 for count in u] == [count > 0 for count in v]
            assert (u[0] * v[2], u[1] * v[3]) == (u[2] * v[0], u[3] * v[1])
            assert differ(*values)
        elif name == "tn_dependent_at_zero":
            assert verdict is True
            assert (u[0], u[:3]) == (0, v[:3])
            assert min(*u[1:], v[3]) >= 1
            assert differ(*values)
        else:
            assert verdict is None
            assert min(map(min, points)) >= 1
            for before, after in (points[:2], points[2:]):
                assert tuple(b - a for a, b in zip(before, after, strict=True)) in CORRECTIONS
            assert values[0] < values[1]
            assert values[2] > values[3]


def differ(first, second):
    return not math.isclose(first, second, rel_tol=1e-13)


def no_ratio_fits(points, values):
    """Whether b = 0 is forced, whichever points lie where b·v = 0 and so don't count."""
    equations = [
        _residues([*point, *(-Fraction(value) * count for count in point)])
        for point, value in zip(points, values, strict=True)
    ]
    for size in range(4):
        for excused in itertools.combinations(points, size):
            rank = _rank(excused)
            rows = [
                [0, 0, 0, 0, *point] if _rank([*excused, point]) == rank else row
                for point, row in zip(points, equations, strict=True)
            ]
            if _rank(rows) < 8:
                return False
    return True


def _residues(row):
    return [x.numerator * pow(x.denominator, -1, PRIME) % PRIME for x in row]


def _rank(rows):
    """The rank modulo a prime, which is at most the true rank."""
    rank, rows = 0, list(rows)
    while rows:
        pivot = rows.pop()
        at = next((at for at, x in enumerate(pivot) if x), None)
        if at is not None:
            rank += 1
            rows = [
                [(x * pivot[at] - p * row[at]) % PRIME for x, p in zip(row, pivot, strict=True)]
                for row in rows
            ]
    return rank
