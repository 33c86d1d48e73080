"""The decorators that make one entry of a catalog a measure."""

from collections.abc import Callable
from typing import Any, TypeVar

from .._counting import Parts
from .._inference._properties import PROPERTY_NAMES, Evidence, Linear, Properties
from . import _registry
from ._formula import Formula
from ._matrix_formula import MatrixFormula
from ._measure import Measure

_Function = TypeVar("_Function", bound=Callable[..., Any])
_DECLARED = dict.fromkeys(PROPERTY_NAMES, Evidence("declared"))


def builtin(
    name: str | None = None,
    *,
    aliases: tuple[str, ...] = (),
    linear: Linear | None = None,
    skew_invariant: bool = False,
    tn_dependent_at_zero: bool | None = False,
    greater_is_better: bool | None = True,
    fallback: float | None,
    extended: bool = False,
) -> Callable[[_Function], _Function]:
    """Register a formula that works on arrays, with its properties as declared here."""
    known = Properties(linear, skew_invariant, tn_dependent_at_zero, greater_is_better, _DECLARED)

    def register(function: _Function) -> _Function:
        formula = Formula(function, vectorized=True)
        _add(Measure(name or function.__name__, formula, known, aliases, fallback, True), extended)
        return function

    return register


def builtin_matrix(
    *,
    parts: Parts,
    aliases: tuple[str, ...] = (),
    greater_is_better: bool = True,
    fallback: float | None = 0.0,
) -> Callable[[_Function], _Function]:
    """Register a function of a count table, as a measure of the whole confusion matrix."""

    def register(function: _Function) -> _Function:
        formula = MatrixFormula(function, vectorized=True, parts=parts)
        known = matrix_properties(greater_is_better)
        _add(Measure(function.__name__, formula, known, aliases, fallback, True), extended=True)
        return function

    return register


def matrix_properties(greater_is_better: bool) -> Properties:
    return Properties(None, None, None, greater_is_better, _DECLARED)


def _add(measure: Measure, extended: bool) -> None:
    measure.fn.function.built_in_formula = measure.fn  # what a pickle stores in its place
    (_registry.add_extended if extended else _registry.add)(measure)
