"""What is done alike with a formula of the cells and a function of the whole matrix."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Any

from .._inference import Properties, infer
from .._inference._infer import infer_matrix
from ._column_formula import ColumnFormula, column_parameters, infer_direction
from ._formula import Formula
from ._matrix_formula import MatrixFormula


def formula_of(given: Any, input: str, by_position: bool = False) -> Formula | MatrixFormula:
    """Wrap a function, which may be the ``fn`` of a measure, or a built-in one with parameters."""
    base, params = (given.func, given.keywords) if type(given) is partial else (given, {})
    base = getattr(base, "built_in_formula", base)
    if isinstance(base, Formula | MatrixFormula) and not getattr(given, "args", ()):
        return with_function(base, partial(base.function, **params) if params else base.function)
    if input == "matrix":
        return MatrixFormula(given)
    return (
        ColumnFormula(given)
        if column_parameters(given)
        else Formula(given, by_position=by_position)
    )


def with_function(formula: Formula | MatrixFormula, function: Any) -> Formula | MatrixFormula:
    if isinstance(formula, MatrixFormula):
        return MatrixFormula(function, vectorized=formula.vectorized, parts=formula.parts)
    if isinstance(formula, ColumnFormula):
        return ColumnFormula(function)
    return Formula(function, vectorized=formula.vectorized, by_position=formula.by_position)


def properties_of(formula: Formula | MatrixFormula, seed: int) -> Properties:
    if isinstance(formula, MatrixFormula):
        return infer_matrix(formula, seed)
    if isinstance(formula, ColumnFormula):
        return infer_direction(formula, seed)
    return infer(Formula(formula.function, by_position=formula.by_position), seed)


def formula_text(formula: Formula | MatrixFormula) -> str:
    """Return a built-in formula as it is written, or the words for one of the whole matrix."""
    function = getattr(formula.function, "func", formula.function)
    if formula.input == "cells":
        with suppress(OSError):  # the source is not always installed
            return inspect.getsource(function).rpartition("return ")[2].strip().replace("np.", "")
    return str(function.__doc__).partition("\n")[0].removesuffix(".")


def storable(function: Any) -> Any:
    """Refer to a built-in function through its measure, since its own name is private."""
    if type(function) is partial and hasattr(function.func, "built_in_formula"):
        return partial(storable(function.func), *function.args, **function.keywords)
    return getattr(function, "built_in_formula", function)
