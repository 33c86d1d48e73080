"""The real function, tried on whole-number counts within a bound on time, or to 100 digits."""

import math
import operator
import time
from collections.abc import Callable
from typing import NamedTuple

import mpmath
import numpy as np

from .._typing import Floats
from ..exceptions import brief
from ._expression import Condition, Node, meant
from ._formula_copy import Watch
from ._function import Function, NotANumberError
from ._properties import CountVector
from ._tracer import Nodes, Untraceable

_MOST_STEPS = 60_000  # over all points

_MP = mpmath.MPContext()  # our own, since the precision of mpmath.mp is global
_MP.dps = 100
_NOISE = _MP.mpf(10) ** -85

_SLOW_CALL = 2e-4  # seconds
_SLOWER = 3  # times the cost that was last found slow, or else that on small counts
_SECONDS_A_BATCH = 0.1

# Relative differences below these are ignored. The first applies to precise values, in which only
# the formula's constants are rounded. The second also covers float arithmetic and epsilons.
RESOLUTION = 1e-13
_RESOLUTION_IN_FLOATS = 1e-6
_NUDGES = np.array([[1, 7, 3, 5], [8, 2, 9, 1], [30, 90, 10, 70], [900, 100, 700, 300]]) * 1e-13


class Precise(NamedTuple):
    value: mpmath.mpf | None  # with the guards set to 0; None where the formula is then undefined
    conditions: list[Condition]  # those that hold there, as the formula met them


def _sum(first: mpmath.mpf, second: mpmath.mpf) -> mpmath.mpf:
    total = first + second
    return _MP.zero if abs(total) < _NOISE * abs(first) else total


def _snapped(x: mpmath.mpf) -> mpmath.mpf:
    """Keep the 100th digit from deciding which way a whole number or a half is rounded."""
    nearest = _MP.nint(2 * x) / 2
    return x if _sum(x, -nearest) else nearest


_OPERATIONS: dict[str, Callable[..., mpmath.mpf]] = {
    "+": _sum,
    "-": lambda x, y: _sum(x, -y),
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "//": lambda x, y: _MP.floor(_snapped(x / y)),
    "%": lambda x, y: _sum(x, -y * _MP.floor(_snapped(x / y))),
    "floor": lambda x: _MP.floor(_snapped(x)),
    "ceil": lambda x: _MP.ceil(_snapped(x)),
    "trunc": lambda x: _MP.sign(x) * _MP.floor(_snapped(abs(x))),
    "round": lambda x, digits: _MP.nint(_snapped(x * 10**digits)) / 10**digits,
    "log": lambda x: _MP.log(x) if _sum(x, -1) else _MP.zero,
    "log2": lambda x: _OPERATIONS["log"](x) / _MP.ln2,
    "log10": lambda x: _OPERATIONS["log"](x) / _MP.ln10,
}


class _Values(dict[Node, mpmath.mpf]):
    def __init__(self, point: CountVector, guard_scale: float) -> None:
        self.point, self.guard_scale = point, guard_scale

    def __missing__(self, node: Node) -> mpmath.mpf:
        if node.op == "count":
            value = _MP.mpf(self.point[int(node.number)])
        elif not node.args:
            number = meant(node.number)
            value = _MP.mpf(number.numerator) / number.denominator
            value *= self.guard_scale if node.op == "guard" else 1
        else:
            function = _OPERATIONS.get(node.op) or getattr(_MP, node.op)
            try:
                value = function(*[self[arg] for arg in node.args])
            except (ArithmeticError, ValueError):
                raise Untraceable from None
            # Past the range of floats the real function is another one.
            if type(value) is not _MP.mpf or not abs(value) < 1e308:
                raise Untraceable
        self[node] = value
        return value


class PreciseFormula:
    """Follows the copy of a formula at given counts, deciding each condition precisely."""

    def __init__(self, formula: Function, copied: Callable[..., object]) -> None:
        self._formula, self._copied = formula, copied
        self._nodes: Nodes = {}
        self._steps = 0

    def at(self, point: CountVector) -> Precise | None:
        """Return None if the formula can't be followed there."""
        if self._steps > _MOST_STEPS:
            return None
        literal = _Values(point, 1)
        conditions: list[Condition] = []

        def decide(condition: Condition) -> bool:
            holds = int(_MP.sign(literal[condition.difference])) in condition.signs
            conditions.append(condition if holds else condition.negated())
            return holds

        watch = Watch(self._nodes, decide)
        run = watch.run
        result = watch.follow(self._formula, self._copied)
        self._steps += run.steps
        if run.obstacle:
            return None
        if result is None:
            return Precise(None, conditions)
        try:
            if not result.guard:
                return Precise(literal[result], conditions)
            near, nearer = (_Values(point, scale)[result] for scale in (1e-45, 1e-55))
        except Untraceable:
            return None
        converges = abs(near - nearer) <= 1e-15 * max(1, abs(near))
        return Precise(nearer if converges else None, conditions)


class Reading(NamedTuple):
    """A value that the real function gives, and how far it can be trusted."""

    point: CountVector
    given: float  # by the real function
    value: float  # the precise value, rounded, if there is one
    error: float
    precise: bool
    conditions: list[Condition]

    def differs_from(self, value: float, error: float = 0.0) -> bool:
        return abs(self.value - value) > 4 * (self.error + error)


class Probe:
    """Evaluates a formula at points, the rows of an array of shape (n, 4).

    A formula whose cost grows with the counts is not tried beyond the ``largest`` total at
    which it is still quick. There, and where it raises an error, its value is NaN.
    """

    def __init__(self, formula: Function, copied: Callable[..., object]) -> None:
        self.formula = formula
        self.largest = 2.0**53  # floats hold every whole number up to here
        self.typical = 1.0
        self.error: Exception | None = None
        # What the paths give, where the formula does not.
        self.misread: dict[tuple[float, ...], float] = {}
        self._precise = PreciseFormula(formula, copied)
        self._readings: dict[CountVector, Reading | None] = {}
        cost = float(np.median([self._cost([3.0, 1.0, 2.0, tn]) for tn in (1.0, 4.0, 7.0)]))
        self._slow = max(_SLOW_CALL, _SLOWER * cost)
        self._has_grown = False
        self.affordable = max(int(_SECONDS_A_BATCH / max(cost, 1e-6)), 60)

    def values(self, points: Floats) -> Floats:
        values = np.full(len(points), np.nan)
        totals, rows = points.sum(axis=1), points.tolist()
        for at in np.argsort(totals, kind="stable").tolist():
            if totals[at] > self.largest:
                break
            start = time.perf_counter()
            values[at] = self._value(rows[at])
            if time.perf_counter() - start > self._slow:
                self._judge_cost(rows[at])
        return np.where(np.isinf(values), np.nan, values)

    def _judge_cost(self, counts: list[float]) -> None:
        """Tell a branch that is merely slower from a cost that keeps growing with the counts."""
        cost = self._cost(counts)
        if cost <= self._slow:
            return
        grown = cost > _SLOWER * self._cost([min(count, 2.0) for count in counts])
        if grown and self._has_grown:
            self.largest = sum(counts)
        else:
            self._slow, self._has_grown = _SLOWER * cost, self._has_grown or grown

    def repeatable_values(self, points: Floats) -> Floats:
        """Evaluate twice, and refuse a formula that changes its answer."""
        first, second = self.values(points), self.values(points[::-1])[::-1]
        same = np.isclose(first, second, rtol=1e-12, atol=0, equal_nan=True)
        changed = np.flatnonzero(~same & (points.sum(axis=1) < self.largest))
        if len(changed):
            at = changed[0]
            raise ValueError(
                f"The formula gives two answers, {brief(float(first[at]))} and "
                f"{brief(float(second[at]))}, for (tp, fp, fn, tn) = {whole(points[at])}. A "
                "measure must depend on the counts alone. Remove any randomness, and any state "
                "that is kept between calls."
            )
        return second

    def read(self, row: Floats) -> Reading | None:
        """Confirm the value at one point; None where the formula is undefined."""
        point = whole(row)
        if point not in self._readings:
            self._readings[point] = self._read(point)
        return self._readings[point]

    def _read(self, point: CountVector) -> Reading | None:
        counts = np.array(point, dtype=np.float64)
        given = self._value(counts.tolist()) if sum(point) <= self.largest else math.nan
        if not math.isfinite(given):
            return None
        size = max(abs(given), self.typical)
        if (precise := self._precise.at(point)) is not None:
            value = math.nan if precise.value is None else float(precise.value)
            # If the paths give one value both in floats and precisely, rounding is not the cause.
            misread = np.isclose(self.misread.get(point, np.inf), value, 1e-12, 0, equal_nan=True)
            if not misread:
                error = abs(given - value) + RESOLUTION * size
                reading = Reading(point, given, value, error, True, precise.conditions)
                return None if precise.value is None else reading
        # Rounding shows as scatter among the values at counts that differ in their last digits.
        nearby = [self._value(x) for x in (counts + (counts + 100) * _NUDGES).tolist()]
        spread = float(np.nan_to_num(np.ptp(nearby), nan=np.inf))
        scatter = 0.0 if np.isnan(nearby).all() else spread
        return Reading(point, given, given, scatter + _RESOLUTION_IN_FLOATS * size, False, [])

    def _value(self, counts: list[float]) -> float:
        try:
            return float(self.formula.value(counts))
        except (NotANumberError, NameError):
            raise
        except Exception as error:  # such as a table that ends before the counts do
            self.error = self.error or error
            return math.nan

    def _cost(self, counts: list[float]) -> float:
        """Time a call; the least of three, since the machine may be busy."""
        times = []
        for _ in range(3):
            start = time.perf_counter()
            self._value(counts)
            times.append(time.perf_counter() - start)
        return min(times)


def whole(row: Floats) -> CountVector:
    tp, fp, fn, tn = map(int, row)
    return tp, fp, fn, tn
