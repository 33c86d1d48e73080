"""What a formula computes, as a graph that can be evaluated in floats or printed."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from .._typing import CELL_NAMES, Bools, Floats

Signs: TypeAlias = frozenset[int]

NEGATIVE, ZERO, POSITIVE = frozenset({-1}), frozenset({0}), frozenset({1})
ANY_SIGN = NEGATIVE | ZERO | POSITIVE
RELATIONS = {
    "<": NEGATIVE,
    "<=": NEGATIVE | ZERO,
    "==": ZERO,
    "!=": NEGATIVE | POSITIVE,
    ">=": ZERO | POSITIVE,
    ">": POSITIVE,
}

LARGEST_GUARD = 1e-7

# Defined for every number, and known to the prover only as "some function of its argument".
SMOOTH = ("tanh", "atan", "sin", "cos", "erf", "erfc")
ROUNDINGS = ("floor", "ceil", "trunc", "round")

_IN_FLOATS: dict[str, Callable[..., Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.vectorize(lambda x, y: np.float64(x) ** y, otypes=[float]),  # arrays round otherwise
    "//": np.floor_divide,
    "%": np.mod,
    "atan": np.arctan,
    "erf": special.erf,
    "erfc": special.erfc,
    "round": np.vectorize(lambda x, digits: round(float(x), int(digits)), otypes=[float]),
}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "//": 2, "%": 2, "**": 3}


class Node:
    """One operation. Equal operations share a node, so nodes compare by identity.

    The leaves are "count" (``number`` is its position), "constant", and "guard": a tiny
    constant that is added to keep something from being zero.
    """

    __slots__ = ("args", "depth", "guard", "number", "op")

    def __init__(self, op: str, args: tuple["Node", ...], number: float = 0) -> None:
        self.op, self.args, self.number = op, args, number
        self.depth: int = 1 + max((arg.depth for arg in args), default=0)
        inner = max((arg.guard for arg in args), default=0)
        self.guard: float = abs(number) if op == "guard" else inner  # the largest in the graph

    def text(self, outer: int = 0, levels: int = 10) -> str:
        if self.op == "count":
            return CELL_NAMES[int(self.number)]
        if not self.args:
            return f"{self.number:.15g}"
        if not levels:
            return "..."
        if self.op not in _PRECEDENCE:
            return f"{self.op}({', '.join(arg.text(0, levels - 1) for arg in self.args)})"
        own = _PRECEDENCE[self.op]
        left = self.args[0].text(own + (self.op == "**"), levels - 1)
        text = f"{left} {self.op} {self.args[1].text(own + 1, levels - 1)}"
        return f"({text})" if own < outer else text


class Condition(NamedTuple):
    """The statement that ``difference``, a subtraction, has one of ``signs``."""

    difference: Node
    signs: Signs

    def negated(self) -> "Condition":
        return Condition(self.difference, ANY_SIGN - self.signs)

    def holds(self, values: "FloatValues") -> Bools:
        sign = np.sign(values[self.difference])
        return np.logical_or.reduce([sign == allowed for allowed in self.signs])

    def __str__(self) -> str:
        relation = next(name for name, signs in RELATIONS.items() if signs == self.signs)
        left, right = self.difference.args
        return f"{left.text()} {relation} {right.text()}"


class FloatValues(dict[Node, Floats]):
    """The value of each node at many points, rounded as the formula itself rounds."""

    def __init__(self, points: Floats) -> None:
        self.points = points

    def __missing__(self, node: Node) -> Floats:
        if node.op == "count":
            value = self.points[:, int(node.number)]
        elif not node.args:
            value = np.full(len(self.points), float(node.number))
        else:
            function = _IN_FLOATS.get(node.op) or getattr(np, node.op)
            value = function(*[self[arg] for arg in node.args])
        self[node] = value
        return value


def meant(number: float) -> Fraction:
    """Return the fraction that a float stands for: 3/10 for ``1 - 0.7``, 1/3 for ``1 / 3``."""
    if number == int(number):
        return Fraction(int(number))
    simple = Fraction(number).limit_denominator(10**5)
    if simple.denominator > 1 and math.isclose(simple, number, rel_tol=1e-15):
        return simple
    return Fraction(repr(number))
