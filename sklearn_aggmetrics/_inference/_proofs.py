"""Proofs from the paths of a formula. Each answers "proved" or "not proved", never "false"."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from typing import TypeAlias

from ._algebra import FIELD, Ratio, TooHard, as_fraction, atoms_of, constant
from ._paths import Path, Tree

Coefficients: TypeAlias = tuple[tuple[Fraction, ...], tuple[Fraction, ...]]

# Correcting one error: fn becomes tp, or fp becomes tn.
CORRECTIONS = ((1, 0, -1, 0), (0, -1, 0, 1))


def linear_pieces(tree: Tree) -> list[Coefficients]:
    """Return the coefficients of each result that is a ratio of two weighted sums."""
    found = []
    for path in tree.paths:
        with suppress(TooHard):
            ratio = None if path.result is None else tree.algebra.result(path.result)
            if ratio and all(sum(t) == sum(t[:4]) == 1 for t in (*ratio.numer, *ratio.denom)):
                top, bottom = (
                    tuple(Fraction(int(part.coeff(x))) for x in FIELD.ring.gens[:4])
                    for part in (ratio.numer, ratio.denom)
                )
                found.append((top, bottom))
    return list(dict.fromkeys(found))


def is_ratio(trees: Iterable[Tree], coefficients: Coefficients) -> bool:
    """Prove that the formula is a·v / b·v wherever it is defined and b·v is not 0."""

    def prove(tree: Tree) -> bool:
        top, bottom = (
            sum(
                (constant(c) * x for c, x in zip(side, tree.algebra.counts, strict=True)),
                FIELD.zero,
            )
            for side in coefficients
        )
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
