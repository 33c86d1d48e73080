"""Random formulas with branches, and a search by brute force for what a proof rules out."""

import itertools
import math
from fractions import Fraction

from .certificates import CORRECTIONS

COUNTS = ("tp", "fp", "fn", "tn")
RATES = ("tp / (tp + fn)", "tn / (tn + fp)", "fp / (tn + fp)", "tp / (tp + fp)", "div(tp, tp + fn)")
GRID = list(itertools.product((0, 1, 2, 3, 7), repeat=4))


def program(rng):
    """Return the source of a formula in rational arithmetic, so that fractions can run it."""

    def number():
        return rng.choice([0, 1, 1, 2, 3, 5, -1])

    def term(depth):
        if depth == 0:
            pools = [RATES, RATES, COUNTS, [number()], ["tp + fn", "fp + tn", "tp - fn"]]
            return f"({rng.choice(rng.choice(pools))})"
        a, b = term(depth - 1), term(rng.randrange(depth))
        test = f"{term(rng.randrange(depth))} {rng.choice(['<', '<=', '==', '!=', '>'])} {term(0)}"
        return rng.choice(
            [
                f"({a} {rng.choice('+-*')} {b})",
                f"div({a}, {b}, {number()})",
                f"({a} if {test} else {b})",
                f"({a} if {test} else {a} * {number()})",
                f"{rng.choice(['min', 'max'])}({a}, {b})",
                f"abs({a})",
                f"({a} or {b})",
                f"div({a} * {b}, {b}, {number()})",
                f"({a} ** 2)",
            ]
        )

    return f"lambda tp, fp, fn, tn: {term(rng.choice([1, 2, 2, 3]))}"


def compiled(source, number=float):
    def div(a, b, otherwise=0):
        try:
            return number(a) / b
        except ZeroDivisionError:
            return otherwise

    return eval(source, {"div": div})


def refuted(source, properties):
    """Return the proved properties that exact values on a grid of small counts contradict."""
    function, values = compiled(source, Fraction), {}

    def f(v):
        if v not in values:
            try:
                values[v] = function(*map(Fraction, v))
            except ZeroDivisionError:
                values[v] = None
        return values[v]

    def changes(points, *moves):
        pairs = [(f(v), f(move(*v))) for v in points for move in moves]
        return {(b > a) - (b < a) for a, b in pairs if a is not None and b is not None} - {0}

    def decomposable():
        for v in GRID:
            top, bottom = (sum(map(math.prod, zip(c, v, strict=True))) for c in properties.linear)
            if f(v) is not None and bottom and abs(f(v) - top / bottom) > 1e-9:
                return False
        return True

    def skew_invariant():
        return not changes(
            GRID, lambda a, b, c, d: (2 * a, b, 2 * c, d), lambda a, b, c, d: (a, 3 * b, c, 3 * d)
        )

    def tn_dependent_at_zero():
        points = [v for v in GRID if v[0] == 0 and all(v[1:])]
        if properties.tn_dependent_at_zero is None:
            return all(f(v) is None for v in points)
        return not changes(points, lambda a, b, c, d: (a, b, c, d + 1))

    def greater_is_better():
        seen = set()
        for step in CORRECTIONS:
            points = [v for v in GRID if all(v) and v[step.index(-1)] > 1]
            seen |= changes(points, lambda *v, s=step: tuple(map(sum, zip(v, s, strict=True))))
        return seen <= {True: {1}, False: {-1}, None: set()}[properties.greater_is_better]

    return [
        holds.__name__
        for holds in (decomposable, skew_invariant, tn_dependent_at_zero, greater_is_better)
        if properties.evidence[holds.__name__].basis == "proved" and not holds()
    ]
