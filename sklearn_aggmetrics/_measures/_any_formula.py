"""What serves formulas of all three kinds: of the four counts, with columns, or of the matrix.

A formula may read a variable that changes later. So a measure notes its values at some fixed
counts, its fingerprint and its guards, and compares them before each use.
"""

import inspect
import itertools
import math
import timeit
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np

from .._inference._properties import Properties
from .._typing import Cells, Floats
from ._column_formula import ColumnFormula, column_parameters
from ._formula import Formula, Input
from ._matrix_formula import MatrixFormula

Fingerprint: TypeAlias = tuple[float, ...]
# Counts of which some are 0, each with the formula's value. None if the formula has changed.
Guards: TypeAlias = tuple[tuple[tuple[float, ...], float], ...] | None

# Pickles store the values at these counts, so the counts must stay as they are.
_PROBES = ((7.0, 3.0, 5.0, 11.0), (70_001.0, 30_011.0, 5_003.0, 110_017.0))


class AnyFormula(Protocol):
    """What a ``Formula``, a ``ColumnFormula`` and a ``MatrixFormula`` have in common."""

    input: ClassVar[Input]
    function: Callable[..., Any]
    vectorized: bool
    measure: object

    @property
    def params(self) -> dict[str, object]: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...  # on counts, or on a matrix
    def on_cells(self, cells: Cells, *, keep_infinite: bool = False) -> Floats: ...
    def infer(self, seed: int) -> Properties: ...
    def with_function(self, function: Callable[..., object]) -> "AnyFormula": ...


def formula_of(given: Callable[..., object], input: str, by_position: bool = False) -> AnyFormula:
    """Wrap a function, which may be the ``fn`` of a measure, or a built-in one with parameters."""
    base, params = (given.func, given.keywords) if type(given) is partial else (given, {})
    base = getattr(base, "built_in_formula", base)
    if isinstance(base, Formula | MatrixFormula) and not getattr(given, "args", ()):
        return base.with_function(partial(base.function, **params) if params else base.function)
    if input == "matrix":
        return MatrixFormula(given)
    if column_parameters(given):
        return ColumnFormula(given)
    return Formula(given, by_position=by_position)


def formula_text(formula: AnyFormula) -> str:
    """Return a built-in formula as it is written, or the words for one of the whole matrix."""
    function = getattr(formula.function, "func", formula.function)
    if formula.input == "cells":
        with suppress(OSError):  # the source is not always installed
            returned = inspect.getsource(function).rpartition("return ")[2]
            return returned.strip().replace("np.", "")
    return str(function.__doc__).partition("\n")[0].removesuffix(".")


def storable(function: Callable[..., object]) -> Callable[..., object]:
    """Refer to a built-in function through its measure, since its own name is private."""
    if type(function) is partial and hasattr(function.func, "built_in_formula"):
        return partial(storable(function.func), *function.args, **function.keywords)
    return getattr(function, "built_in_formula", function)


def fingerprint(formula: AnyFormula) -> Fingerprint:
    if isinstance(formula, Formula):
        return _probe(formula, _affordable(formula))
    return () if formula.vectorized else tuple(_on_matrix(formula, m) for m in range(2, 9))


def guards(formula: AnyFormula) -> Guards:
    """Note the values where counts are 0, since only those show what a guard against zero does."""
    if not isinstance(formula, Formula) or formula.vectorized:
        return ()
    noted = []
    for counts in itertools.product(*((0.0, count) for count in _PROBES[0])):
        if 0 < counts.count(0) < 4:
            noted.append((counts, _value_or_nan(formula, counts)))
    return tuple((counts, value) for counts, value in noted if not math.isnan(value))


def still_gives(formula: AnyFormula, noted: Fingerprint, guarded: Guards) -> bool:
    if not isinstance(formula, Formula):
        return guarded is not None and agree(fingerprint(formula), noted)
    if guarded is None or not agree(_probe(formula, len(noted)), noted):
        return False
    try:
        with np.errstate(all="ignore"):
            found = formula.on_scalars(np.array([at for at, _ in guarded]).reshape(-1, 4).T)
        return all(map(math.isclose, found, (value for _, value in guarded)))
    except Exception:  # it gave a value at these counts before
        return False


def is_whole(noted: Fingerprint) -> bool:
    """Tell whether the formula could afford the large counts."""
    return len(noted) == len(_PROBES)


def agree(first: Fingerprint, second: Fingerprint) -> bool:
    pairs = zip(first, second, strict=False)  # a slow formula has fewer
    return all(math.isclose(a, b) or (math.isnan(a) and math.isnan(b)) for a, b in pairs)


def _probe(formula: Formula, n_probes: int) -> Fingerprint:
    return tuple(_value_or_nan(formula, counts) for counts in _PROBES[:n_probes])


def _affordable(formula: Formula) -> int:
    """Count the probes to use: the large one would stall a formula that loops over its counts."""

    def seconds(factor: int) -> float:
        counts = [factor * count for count in _PROBES[0]]
        return min(timeit.repeat(lambda: _value_or_nan(formula, counts), number=1, repeat=3))

    if formula.vectorized:
        return len(_PROBES)
    slow = max(5 * seconds(1), 3e-4)
    return 1 if any(seconds(factor) > slow for factor in (5, 50, 1000)) else len(_PROBES)


def _on_matrix(formula: AnyFormula, size: int) -> float:
    uneven = np.arange(size * size).reshape(size, size) * 7 % 11 + 1
    try:
        return formula(uneven + 20 * np.eye(size))
    except Exception:  # it may fit one number of classes only
        return math.nan


def _value_or_nan(formula: Formula, counts: Sequence[float]) -> float:
    try:
        with np.errstate(all="ignore"):
            value = float(formula.value(counts))
    except Exception:  # such as a table that ends before these counts: the data's may be smaller
        return math.nan
    return value if math.isfinite(value) else math.nan
