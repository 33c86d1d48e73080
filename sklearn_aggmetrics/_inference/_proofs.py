"""Every path through a formula's branches, and the proofs that follow from those paths.

``explore`` lists the paths for each pattern of zero and non-zero counts. A proof then returns True
only if its claim holds on all of them. False means "not proved", and never "disproved".
"""

import itertools
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import TypeAlias

import numpy as np
from sympy.polys.rings import PolyElement

from .._typing import Bools, Floats
from ._algebra import (
    FIELD,
    Algebra,
    Budget,
    Pattern,
    Ratio,
    TooHard,
    as_fraction,
    atoms_of,
    constant,
)
from ._expression import ANY_SIGN, NEGATIVE, POSITIVE, ZERO, Condition, FloatValues, Node, Signs
from ._formula_copy import Watch
from ._function import Function
from ._tracer import Nodes

_MOST_PATHS = 64  # for each pattern
_FEW_PATHS = 4  # once one pattern has too many, the others only guide the search
_MOST_FORKS = 100  # on one path
_MOST_STEPS = 50_000  # over all paths

ALL_POSITIVE: Pattern = (True, True, True, True)
NO_TRUE_POSITIVE: Pattern = (False, True, True, True)

Coefficients: TypeAlias = tuple[tuple[Fraction, ...], tuple[Fraction, ...]]

# Correcting one error: fn becomes tp, or fp becomes tn.
CORRECTIONS = ((1, 0, -1, 0), (0, -1, 0, 1))


@dataclass(frozen=True)
class Path:
    conditions: tuple[Condition, ...]
    zeros: tuple[PolyElement, ...]  # polynomials in the counts that vanish on this path
    result: Node | None  # None where the formula is undefined


class Tree:
    """The paths for one pattern. If ``obstacle`` gives a reason, no proof may use them."""

    def __init__(self, pattern: Pattern, budget: Budget) -> None:
        self.pattern = pattern
        self.paths: list[Path] = []
        self.obstacle = ""
        self.literal = Algebra(pattern, budget, limit=False)
        self._limit = Algebra(pattern, budget, limit=True)
        self.evident_signs, self.form = cache(self._evident_signs), cache(self._form)

    @property
    def algebra(self) -> Algebra:
        """The algebra for results, in which guards vanish."""
        return self._limit if self.guard else self.literal

    @property
    def guard(self) -> float:
        return max((path.result.guard for path in self.paths if path.result), default=0)

    def covers(self, points: Floats) -> Bools:
        return ((points > 0) == self.pattern).all(axis=1)

    def replay(
        self, points: Floats, values: Floats, typical: float
    ) -> dict[tuple[float, ...], float]:
        """Set ``obstacle`` unless the paths give the real values, and return those that differ."""
        chosen = self.covers(points) & ~np.isnan(values)
        floats, expected = FloatValues(points[chosen]), values[chosen]
        found = np.full(len(expected), np.nan)
        followed = np.full(len(expected), not self.obstacle)
        for path in self.paths:
            taken = reaching(path.conditions, floats)
            followed |= taken
            if path.result is not None and taken.any():
                found[taken] = floats[path.result][taken]
        wrong = ~np.isclose(found, expected, rtol=1e-9, atol=1e-9 * typical) & followed
        if wrong.any():
            self.obstacle = self.obstacle or "gives other values when it is traced"
        return dict(zip(map(tuple, floats.points[wrong].tolist()), found[wrong], strict=True))

    def _evident_signs(self, node: Node) -> Signs:
        """Return the signs that a node may take, as far as they show without algebra."""
        if node.op == "count":
            return POSITIVE if self.pattern[int(node.number)] else ZERO
        if not node.args:
            return frozenset({(node.number > 0) - (node.number < 0)})
        if node.op in ("sqrt", "exp"):
            return POSITIVE
        first, last = self.evident_signs(node.args[0]), self.evident_signs(node.args[-1])
        if node.op in ("+", "-"):
            pairs = [(a, b if node.op == "+" else -b) for a in first for b in last]
            cancel = any(a * b < 0 for a, b in pairs)
            return ANY_SIGN if cancel else frozenset(a or b for a, b in pairs)
        if node.op == "*" and node.args[0] is node.args[1]:
            return frozenset(a * a for a in first)
        if node.op in ("*", "/"):
            return frozenset(a * b for a in first for b in last if b or node.op == "*") or ANY_SIGN
        if node.op == "**" and first == POSITIVE:
            return POSITIVE
        if node.op == "**" and node.args[1].op == "constant" and node.args[1].number > 0:
            return frozenset(abs(a) if node.args[1].number % 2 == 0 else a for a in first)
        return ANY_SIGN

    def plane(self, node: Node) -> tuple[list[int], int] | None:
        """Return whole (w, t) if a node is zero exactly where w·v = t."""
        quantity, threshold, *_ = self.form(node)
        if not isinstance(quantity, PolyElement) or threshold.denominator != 1:
            return None
        if not all(sum(term) == sum(term[:4]) == 1 for term in quantity):
            return None
        return [int(quantity.coeff(x)) for x in quantity.ring.gens[:4]], int(threshold)

    def _form(self, node: Node) -> tuple[Hashable, Fraction, int, Signs]:
        """Write a node's sign as that of ``side * (quantity - threshold)``, and list its signs."""
        signs = self.evident_signs(node)
        try:
            ratio = self.literal.value(node) if len(signs) > 1 else None
        except TooHard:
            ratio = None
        if ratio is None:
            return node, Fraction(0), 1, signs
        if not ratio:
            return node, Fraction(0), 1, ZERO
        below = self.literal.polynomial_signs(ratio.denom)
        if len(below) > 1:
            return ratio, Fraction(0), 1, signs
        signs &= self.literal.signs(ratio)
        offset = int(ratio.numer.coeff(1))
        if ratio.numer.is_ground:
            return node, Fraction(0), 1, signs
        scale, quantity = (ratio.numer - offset).primitive()
        side = 1 if quantity.LC > 0 else -1
        return side * quantity, Fraction(-offset, side * int(scale)), side * min(below), signs


class _Walk:
    """Decides the conditions of one run: first as in ``choices``, then as true."""

    def __init__(self, tree: Tree, choices: tuple[bool, ...], nodes: Nodes) -> None:
        self.tree, self.given = tree, choices
        self.watch = Watch(nodes, self._fork)
        self.choices: list[bool] = []
        self.conditions: list[Condition] = []
        self.zeros: list[PolyElement] = []
        self._known: dict[Hashable, list[tuple[Fraction, Signs]]] = {}

    def _fork(self, condition: Condition) -> bool:
        quantity, threshold, side, possible = self.tree.form(condition.difference)
        known = self._known.setdefault(quantity, [])
        for other, signs in known:
            if other > threshold:
                signs = ANY_SIGN if -1 in signs else POSITIVE
            elif other < threshold:
                signs = ANY_SIGN if 1 in signs else NEGATIVE
            possible &= {side * sign for sign in signs}
        if possible <= condition.signs or not possible & condition.signs:
            return possible <= condition.signs
        at = len(self.choices)
        if at == _MOST_FORKS:
            self.watch.run.give_up("has too many branches")
        choice = self.given[at] if at < len(self.given) else True
        condition = condition if choice else condition.negated()
        self.choices.append(choice)
        self.conditions.append(condition)
        possible &= condition.signs
        known.append((threshold, frozenset(side * sign for sign in possible)))
        if possible == ZERO and not isinstance(quantity, Node):
            ratio = self.tree.literal.value(condition.difference)
            if not atoms_of(ratio):
                self.zeros.append(ratio.numer.primitive()[1])
        return choice


def explore(formula: Function, copied: Callable[..., object]) -> dict[Pattern, Tree]:
    """Follow both sides of every condition, within bounds."""
    nodes: Nodes = {}
    budget, steps = Budget(), 0
    trees, overgrown = {}, False
    patterns = itertools.product((True, False), repeat=4)
    for pattern in dict.fromkeys([ALL_POSITIVE, NO_TRUE_POSITIVE, *patterns]):
        most = _FEW_PATHS if overgrown and pattern != NO_TRUE_POSITIVE else _MOST_PATHS
        tree = trees[pattern] = Tree(pattern, budget)
        waiting: deque[tuple[bool, ...]] = deque([()])
        while waiting and len(tree.paths) < most and steps < _MOST_STEPS:
            walk = _Walk(tree, waiting.popleft(), nodes)
            result = walk.watch.follow(formula, copied)
            steps += walk.watch.run.steps
            tree.obstacle = tree.obstacle or walk.watch.run.obstacle
            tree.paths.append(Path(tuple(walk.conditions), tuple(walk.zeros), result))
            new = range(len(walk.given), len(walk.choices))
            waiting.extend((*walk.choices[:at], False) for at in new)
        if waiting:
            tree.obstacle, overgrown = tree.obstacle or "has too many branches", True
    return trees


def reaching(conditions: tuple[Condition, ...], floats: FloatValues) -> Bools:
    """Return which points meet all the conditions."""
    taken = np.ones(len(floats.points), dtype=bool)
    for condition in conditions:
        if not taken.any():
            break
        taken &= condition.holds(floats)
    return taken


def linear_pieces(tree: Tree) -> list[Coefficients]:
    """Return the coefficients of each result that is a ratio of two weighted sums."""
    found = []
    for path in tree.paths:
        with suppress(TooHard):
            ratio = None if path.result is None else tree.algebra.result(path.result)
            if ratio and all(sum(t) == sum(t[:4]) == 1 for t in (*ratio.numer, *ratio.denom)):
                found.append((_weights(ratio.numer), _weights(ratio.denom)))
    return list(dict.fromkeys(found))


def _weights(linear: PolyElement) -> tuple[Fraction, ...]:
    return tuple(Fraction(int(linear.coeff(x))) for x in FIELD.ring.gens[:4])


def is_ratio(trees: Iterable[Tree], coefficients: Coefficients) -> bool:
    """Prove that the formula is a·v / b·v wherever it is defined and b·v is not 0."""

    def prove(tree: Tree) -> bool:
        top, bottom = (_weighted_sum(side, tree.algebra.counts) for side in coefficients)
        return not bottom or all(
            _vanishes(bottom, path) or _equal(tree, result, top / bottom, path)
            for path, result in _results(tree)
        )

    return _for_all(trees, prove)


def is_skew_invariant(trees: Iterable[Tree]) -> bool:
    """Prove that nothing changes as the positives, or the negatives, grow in proportion."""

    def prove(tree: Tree) -> bool:
        tp, fp, fn, tn = tree.algebra.counts
        zero = FIELD.zero
        return _steady(tree, [tp, zero, fn, zero]) and _steady(tree, [zero, fp, zero, tn])

    return _for_all(trees, prove)


def ignores_tn(tree: Tree) -> bool:
    return _for_all([tree], lambda tree: _steady(tree, [FIELD(x) for x in (0, 0, 0, 1)]))


def is_undefined(tree: Tree) -> bool:
    return _for_all([tree], lambda tree: not _results(tree))


def never_moves_against(tree: Tree, sign: int) -> bool:
    """Prove that correcting an error never moves the value against ``sign``."""

    def prove(tree: Tree) -> bool:
        for correction in CORRECTIONS:
            rates = _rates(tree, [FIELD(x) for x in correction])
            if any(-sign in tree.algebra.signs(rate) for rate in rates):
                return False
        return True

    return _for_all([tree], prove)


def _weighted_sum(weights: tuple[Fraction, ...], counts: list[Ratio]) -> Ratio:
    terms = (constant(weight) * count for weight, count in zip(weights, counts, strict=True))
    return sum(terms, FIELD.zero)


def _for_all(trees: Iterable[Tree], prove: Callable[[Tree], bool]) -> bool:
    trees = list(trees)
    try:
        return not any(tree.obstacle for tree in trees) and all(map(prove, trees))
    except TooHard:
        return False


def _results(tree: Tree) -> list[tuple[Path, Ratio]]:
    algebra = tree.algebra
    results = [(path, algebra.result(path.result)) for path in tree.paths if path.result]
    return [(path, result) for path, result in results if result is not None]


def _vanishes(ratio: Ratio, path: Path) -> bool:
    return not (ratio.numer.rem(list(path.zeros)) if ratio and path.zeros else ratio.numer)


def _equal(tree: Tree, first: Ratio, second: Ratio, path: Path) -> bool:
    return first == second or _vanishes(tree.algebra.combine(first, "-", second), path)


def _steady(tree: Tree, along: list[Ratio]) -> bool:
    return not any(_rates(tree, along))


def _rates(tree: Tree, along: list[Ratio]) -> list[Ratio]:
    """Return the derivative of each piece, having shown that a move meets no jump between them.

    Either all paths give one rational function, or no move changes which path is taken: the
    sides of each condition differ by a g with g' = k·g, which keeps its sign.
    """
    results = _results(tree)
    if not results:
        return []
    main = min(results, key=lambda item: len(item[0].zeros))[1]
    # Where its denominator is 0 as well, a numerator that vanishes shows nothing.
    finite = len(tree.algebra.polynomial_signs(main.denom)) == 1
    if not atoms_of(main) and all(
        _equal(tree, result, main, path) if finite else result == main for path, result in results
    ):
        return [tree.algebra.derivative(main, along)]
    literal = tree.literal
    for node in dict.fromkeys(c.difference for path in tree.paths for c in path.conditions):
        rate = literal.derivative(literal.value(node), along)
        if rate and as_fraction(literal.combine(rate, "/", literal.value(node))) is None:
            raise TooHard
    pieces = dict.fromkeys(result for _, result in results)
    return [tree.algebra.derivative(piece, along) for piece in pieces]
