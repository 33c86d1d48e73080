"""A formula's value at one point, to 100 digits."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath

from ._expression import Condition, Node, meant
from ._function import Function
from ._properties import CountVector
from ._tracer import Untraceable
from ._watch import Watch

_MOST_STEPS = 60_000  # over all points

_MP = mpmath.MPContext()  # our own, since the precision of mpmath.mp is global
_MP.dps = 100
_NOISE = _MP.mpf(10) ** -85


class Precise(NamedTuple):
    value: Any  # with the guards set to 0; None where the formula is then undefined
    conditions: list[Condition]  # those that hold there, as the formula met them


def _sum(first: Any, second: Any) -> Any:
    total = first + second
    return _MP.zero if abs(total) < _NOISE * abs(first) else total


def _snapped(x: Any) -> Any:
    """Keep the 100th digit from deciding which way a whole number or a half is rounded."""
    nearest = _MP.nint(2 * x) / 2
    return x if _sum(x, -nearest) else nearest


_OPERATIONS: dict[str, Callable[..., Any]] = {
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


class _Values(dict[Node, Any]):
    def __init__(self, point: CountVector, guard_scale: float) -> None:
        self.point, self.guard_scale = point, guard_scale

    def __missing__(self, node: Node) -> Any:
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

    def __init__(self, formula: Function, copied: Any) -> None:
        self._formula, self._copied = formula, copied
        self._nodes: dict[Any, Node] = {}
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
