"""Expression graphs as SymPy's rational functions, for one pattern of zero and non-zero counts.

A root, a logarithm or any other function of an expression is an *atom*: an extra variable.
An identity that holds for every value of the atoms holds for the formula.
"""

import math
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from sympy import ZZ
from sympy.polys.fields import FracElement, field
from sympy.polys.polyerrors import HeuristicGCDFailed
from sympy.polys.rings import PolyElement

from ._expression import ANY_SIGN, NEGATIVE, POSITIVE, ROUNDINGS, ZERO, Node, Signs, meant

Pattern: TypeAlias = tuple[bool, ...]  # which counts are not zero
Ratio: TypeAlias = FracElement  # an element of FIELD

_MOST_ATOMS = 8
_MOST_TERMS = 400
_MOST_DEGREE = 24  # in any one variable
_MOST_DIGITS = 200_000  # of the integers through which SymPy finds a common factor
_MOST_WORK = 60_000  # roughly, products of two terms over a whole inference

FIELD, *_VARIABLES = field(f"tp,fp,fn,tn,guard,atom:{_MOST_ATOMS}", ZZ)
_GUARD, _FIRST_ATOM = 4, 5
_LOGARITHMS = {"log2": 2, "log10": 10}


class TooHard(Exception):
    """An expression is too large, or contains a function that the algebra can't handle."""


class Budget:
    """The work left for algebra. It counts terms, not seconds, so results are repeatable."""

    def __init__(self) -> None:
        self.left = _MOST_WORK

    def spend(self, first: Ratio, second: Ratio) -> None:
        terms, bits, degrees = 1, 0, [1] * len(_VARIABLES)
        for ratio in (first, second):
            parts = [part for part in (ratio.numer, ratio.denom) if part]
            terms *= max(map(len, parts))
            bits += max(int(c).bit_length() for part in parts for c in part.values())
            highest = map(max, zip(*[monomial for part in parts for monomial in part], strict=True))
            degrees = [sum(pair) for pair in zip(degrees, highest, strict=True)]
        digits = math.prod(degrees) * (bits + 5) // 3
        large = digits > _MOST_DIGITS or terms > 10 * _MOST_TERMS or max(degrees) > _MOST_DEGREE + 1
        if large or self.left < 0:
            raise TooHard
        self.left -= 10 + terms + digits // 100 + (digits // 2000) ** 2


class _Atom(NamedTuple):
    op: str
    args: tuple[Ratio, ...]


class Algebra:
    """Exact values, signs and derivatives where each non-zero count is at least 1.

    A guard is an epsilon added to avoid dividing by zero. With ``limit``, guards tend to zero.
    Without it they keep their values.
    """

    def __init__(self, pattern: Pattern, budget: Budget, *, limit: bool) -> None:
        self.counts = [x if on else FIELD.zero for x, on in zip(_VARIABLES, pattern, strict=False)]
        self._budget, self._limit = budget, limit
        self._values: dict[Node, Ratio | None] = {}
        self._atoms: list[_Atom] = []
        self._atom_signs: list[Signs] = []
        self._singular: set[int] = set()  # atoms that may blow up as the guards vanish

    def value(self, node: Node) -> Ratio:
        if node not in self._values:
            self._values[node] = None
            self._values[node] = self._compute(node)
        if self._values[node] is None:
            raise TooHard
        return self._values[node]

    def result(self, node: Node) -> Ratio | None:
        """Return a value with the guards gone; None if it is then infinite."""
        ratio = self.value(node)
        if self._singular & set(atoms_of(ratio)):
            raise TooHard
        return _without_guards(ratio)

    def combine(self, first: Ratio, op: str, second: Ratio) -> Ratio:
        if not second and op in "+-":
            return first
        self._budget.spend(first, second)
        try:
            if op in "+-":
                return first + second if op == "+" else first - second
            return first * second if op == "*" else first / second
        except (ZeroDivisionError, HeuristicGCDFailed):
            raise TooHard from None

    def signs(self, ratio: Ratio) -> Signs:
        """Return the signs that a value may take; all three unless its denominator has one."""
        below = self.polynomial_signs(ratio.denom)
        if len(below) > 1:
            return ANY_SIGN
        return frozenset(
            top * bottom for top in self.polynomial_signs(ratio.numer) for bottom in below
        )

    def polynomial_signs(self, polynomial: PolyElement) -> Signs:
        if not polynomial:
            return ZERO
        signs = self._term_signs(polynomial)
        if len(signs) == 1:
            return signs
        if sum(math.prod(k + 1 for k in term[:4]) for term in polynomial) > 20 * _MOST_TERMS:
            return ANY_SIGN
        # Each count minus 1 is non-negative, so terms of one sign decide the sign of the sum.
        for x in polynomial.ring.gens[:4]:
            if polynomial.degree(x) > 0:
                polynomial = polynomial.compose(x, x + 1)
        signs = self._term_signs(polynomial)
        if len(signs) > 1:
            return ANY_SIGN
        return signs if any(not any(term[:4]) for term in polynomial) else signs | ZERO

    def derivative(self, ratio: Ratio, along: list[Ratio]) -> Ratio:
        """Return the rate of change of a value when the counts change at the rates ``along``."""
        rates = dict(enumerate(along))
        rates.update({at: self._atom_rate(at, along) for at in atoms_of(ratio)})
        top, bottom = FIELD.zero, FIELD.zero
        for at, rate in rates.items():
            if rate:
                x = FIELD.ring.gens[at]
                top_slope, bottom_slope = FIELD(ratio.numer.diff(x)), FIELD(ratio.denom.diff(x))
                top = self.combine(top, "+", self.combine(top_slope, "*", rate))
                bottom = self.combine(bottom, "+", self.combine(bottom_slope, "*", rate))
        change = self.combine(top, "-", self.combine(ratio, "*", bottom))
        return self._reduced(self.combine(change, "/", FIELD(ratio.denom)))

    def _atom_rate(self, at: int, along: list[Ratio]) -> Ratio:
        op, args = self._atoms[at - _FIRST_ATOM]
        rates = [self.derivative(arg, along) for arg in args]
        if not any(rates):
            return FIELD.zero
        if op == "exp":
            return self.combine(_VARIABLES[at], "*", rates[0])
        if op not in ("log", "sqrt", "**") or any(rates[1:]):
            raise TooHard
        relative = self.combine(rates[0], "/", args[0])
        if op == "log":
            return relative
        exponent = args[1] if op == "**" else constant(Fraction(1, 2))
        return self.combine(relative, "*", self.combine(exponent, "*", _VARIABLES[at]))

    def _term_signs(self, polynomial: PolyElement) -> Signs:
        found: set[int] = set()
        for term, coefficient in polynomial.items():
            sign = 1 if coefficient > 0 else -1
            for power, signs in zip(term[_FIRST_ATOM:], self._atom_signs, strict=False):
                if power and signs not in (NEGATIVE, POSITIVE):
                    return ANY_SIGN
                sign *= min(signs) ** power
            found.add(sign)
        return frozenset(found)

    def _compute(self, node: Node) -> Ratio:
        if node.op == "count":
            return self.counts[int(node.number)]
        if not node.args:
            number = constant(meant(node.number))
            return number * _VARIABLES[_GUARD] if node.op == "guard" and self._limit else number
        args = [self.value(arg) for arg in node.args]
        if node.op in ("+", "-", "*", "/"):
            return self._reduced(self.combine(args[0], node.op, args[1]))
        if node.op == "**" and (exponent := as_fraction(args[1])) is not None:
            if exponent.denominator == 1:
                return self._power(args[0], exponent.numerator)
            if exponent.denominator == 2:
                return self._power(self._root(args[0]), exponent.numerator)
        if node.op in ("//", "%"):
            floor = self._atom("floor", self.combine(args[0], "/", args[1]))
            if node.op == "//":
                return floor
            return self.combine(args[0], "-", self.combine(args[1], "*", floor))
        if node.op == "sqrt":
            return self._root(args[0])
        if node.op in _LOGARITHMS:
            scale = constant(Fraction(math.log(_LOGARITHMS[node.op])))
            return self.combine(self._atom("log", args[0]), "/", scale)
        whole = args[0].denom == 1 and not any(any(term[4:]) for term in args[0].numer)
        if node.op in ROUNDINGS and whole and node.args[-1].number >= 0:
            return args[0]
        return self._atom(node.op, *args)

    def _power(self, base: Ratio, exponent: int) -> Ratio:
        if abs(exponent) > _MOST_DEGREE:
            raise TooHard
        value = FIELD.one
        for _ in range(abs(exponent)):
            value = self.combine(value, "*" if exponent > 0 else "/", base)
        return self._reduced(value)

    def _root(self, ratio: Ratio) -> Ratio:
        ratio = _without_guards(ratio) or ratio
        top, bottom = _exact_root(ratio.numer), _exact_root(ratio.denom)
        if top is not None and bottom is not None:
            root = FIELD(top) / FIELD(bottom)
            if not {-1, 1} <= (signs := self.signs(root)):
                return -root if -1 in signs else root
        return self._atom("sqrt", ratio)

    def _atom(self, op: str, *args: Ratio) -> Ratio:
        limits = [_without_guards(arg) for arg in args]
        singular = any(
            (arg and not limit) or self._singular & set(atoms_of(arg))
            for arg, limit in zip(args, limits, strict=True)
        )
        atom = _Atom(op, args if singular else tuple(limits))
        if op == "log" and atom.args[0] == 1:
            return FIELD.zero
        if atom not in self._atoms:
            if len(self._atoms) == _MOST_ATOMS:
                raise TooHard
            # Roots and powers are recorded only where their base is positive.
            signs = POSITIVE if op in ("sqrt", "exp", "**") else ANY_SIGN
            if op == "**" and self.signs(atom.args[0]) != POSITIVE:
                signs = ANY_SIGN
            if op == "log":
                signs = self.signs(self.combine(atom.args[0], "-", FIELD.one))
            if singular:
                self._singular.add(_FIRST_ATOM + len(self._atoms))
            self._atoms.append(atom)
            self._atom_signs.append(signs)
        return _VARIABLES[_FIRST_ATOM + self._atoms.index(atom)]

    def _reduced(self, ratio: Ratio) -> Ratio:
        """Replace sqrt(x) ** 2 with x."""
        for at in reversed(atoms_of(ratio)):
            op, args = self._atoms[at - _FIRST_ATOM]
            if op == "sqrt" and max(ratio.numer.degree(at), ratio.denom.degree(at)) > 1:
                top = self._squares_out(ratio.numer, at, args[0])
                bottom = self._squares_out(ratio.denom, at, args[0])
                ratio = self.combine(top, "/", bottom)
        return ratio

    def _squares_out(self, polynomial: PolyElement, at: int, square: Ratio) -> Ratio:
        total = FIELD.zero
        for half in range(polynomial.degree(at) // 2, -1, -1) if polynomial else ():
            part = {
                (*term[:at], term[at] % 2, *term[at + 1 :]): coefficient
                for term, coefficient in polynomial.items()
                if term[at] // 2 == half
            }
            total = self.combine(self.combine(total, "*", square), "+", FIELD(FIELD.ring(part)))
        return total


def constant(number: Fraction) -> Ratio:
    return FIELD.raw_new(FIELD.ring(number.numerator), FIELD.ring(number.denominator))


def as_fraction(ratio: Ratio) -> Fraction | None:
    """Return a value as a number, or None if it is not constant."""
    if not (ratio.numer.is_ground and ratio.denom.is_ground):
        return None
    return Fraction(int(ratio.numer.LC), int(ratio.denom.LC))


def atoms_of(ratio: Ratio) -> list[int]:
    terms = [*ratio.numer, *ratio.denom]
    return [at for at in range(_FIRST_ATOM, len(_VARIABLES)) if any(term[at] for term in terms)]


def _without_guards(ratio: Ratio) -> Ratio | None:
    parts = ratio.numer, ratio.denom
    if not any(term[_GUARD] for part in parts for term in part):
        return ratio
    top, bottom = (FIELD.ring({t: c for t, c in part.items() if not t[_GUARD]}) for part in parts)
    return FIELD.new(top, bottom) if bottom else None


def _exact_root(polynomial: PolyElement) -> PolyElement | None:
    """Return the polynomial whose square this is, found term by term from the highest."""
    if polynomial.LC <= 0 or any(power % 2 for power in polynomial.LM):
        return None
    half = tuple(power // 2 for power in polynomial.LM)
    root = leading = FIELD.ring({half: math.isqrt(polynomial.LC)})
    for _ in range(min(len(polynomial), 50)):
        rest = polynomial - root * root
        if not rest:
            return root
        term, remainder = divmod(rest.leading_term(), 2 * leading)
        if remainder:
            break
        root = root + term
    return None
