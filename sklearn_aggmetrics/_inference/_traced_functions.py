"""Versions of the functions of ``math``, NumPy and the builtins that accept tracers.

Each is the real function unless it is given a tracer.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._expression import SMOOTH
from ._function import Deferred
from ._tracer import NUMPY, Traced, as_numpy, as_python, elementwise, find_tracer, operate

_Function = Callable[..., object]


class TracedFunction:
    """Behaves like ``real``: when called, as a dtype, and in ``isinstance``."""

    def __init__(self, real: Callable[..., object], traced: _Function) -> None:
        self.real, self.traced = real, traced
        if isinstance(real, type):
            self.dtype = np.dtype(real)

    def __call__(self, *args: object, **options: object) -> object:
        holds_deferred = any(type(x) is Deferred for x in args)
        if find_tracer([*args, *options.values()]) is None or holds_deferred:
            return self.real(*args, **options)
        return self.traced(*args, **options)

    def __instancecheck__(self, value: object) -> bool:
        return _isinstance(value, self.real)

    def __or__(self, other: object) -> tuple[object, object]:
        return self, other

    __ror__ = __or__

    def __getattr__(self, name: str) -> object:
        return getattr(self.real, name)


class _OnFloats(TracedFunction):
    """Replaces a function that first makes Python floats of its arguments."""

    def __call__(self, *args: object, **options: object) -> object:
        checked = list(map(_checked, args))
        if any(type(x) is Traced for x in checked):
            return self.traced(*map(as_python, checked), **options)
        return self.real(*checked, **options)


def _checked(x: object) -> object:
    return x.checked() if type(x) is Deferred else x


def _isinstance(value: object, kinds: Any) -> bool:
    if type(value) is not Traced:
        return isinstance(value, kinds)
    could_be: list[object] = [1.0]
    if value._node.op != "count" or value._numpy:
        could_be = [np.float64(1), np.array(1.0)] if value._numpy else [1.0, 1]
    answers = {isinstance(example, kinds) for example in could_be}
    if len(answers) > 1:
        value._run.give_up("asks for the type of a value")
    return answers.pop()


def _scalar(op: str, real: _Function) -> _Function:
    def function(*args: object) -> object:
        return real(*args) if find_tracer(args) is None else operate(op, real, *args)

    return function


def _is_nan(x: Any) -> np.bool_:
    return np.False_ if type(x) is Traced else np.isnan(x)


def _extreme(beats: _Function, ignore_nan: bool = False) -> _Function:
    def function(first: object, second: object) -> object:
        if _is_nan(first) or _is_nan(second):
            return second if _is_nan(first) == ignore_nan else first
        return second if beats(second, first) else first

    return function


_maximum, _minimum = _extreme(operator.gt), _extreme(operator.lt)


def _clip(x: object, a_min: object = None, a_max: object = None) -> object:
    x = x if a_min is None else elementwise(_maximum, x, a_min)
    return x if a_max is None else elementwise(_minimum, x, a_max)


def _nan_to_num(x: object, **options: Any) -> object:
    return elementwise(lambda x: x if type(x) is Traced else np.nan_to_num(x, **options), x)


def _numpy_isclose(a: object, b: object, rtol: float = 1e-5, atol: float = 1e-8) -> object:
    return elementwise(lambda a, b: np.isfinite(b) and abs(a - b) <= atol + rtol * abs(b), a, b)


def _math_isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if not (np.isfinite(a) and np.isfinite(b)):
        return False
    return bool(abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def _math_log(x: object, *base: object) -> object:
    log: Callable[..., Any] = _scalar("log", math.log)
    return log(x) / log(*base) if base else log(x)


def _array(value: object, dtype: DTypeLike | None = None) -> object:
    if dtype is not None and np.dtype(dtype) != np.float64:
        return np.array(value, dtype=dtype)  # which gives up, unless the dtype is object
    return as_numpy(value)


def _on_objects(real: _Function) -> _Function:
    """Run a NumPy function that does nothing to an array but arithmetic on its items."""

    def function(*args: object, **options: object) -> object:
        arrays = [x if find_tracer(x) is None else np.array(as_numpy(x), object) for x in args]
        return real(*arrays, **options)

    return function


def _average(values: object, *, weights: object = None) -> object:
    weights = np.ones(np.shape(np.array(values, object))) if weights is None else weights
    total = np.array(as_numpy(weights), object).sum()
    if not total:
        raise ZeroDivisionError
    return elementwise(operator.mul, values, weights).sum() / total


def _ufunc(scalar: _Function) -> _Function:
    def function(*args: object, out: object = None, where: object = True) -> object:
        if out is not None or where is not True:
            tracer = find_tracer(args)
            assert tracer is not None
            tracer._run.give_up("writes into an array")
        return elementwise(scalar, *args)

    return function


_UFUNCS: dict[Any, _Function] = {
    **{
        ufunc: _scalar(op, ufunc)
        for op, ufunc in {
            "+": np.add,
            "-": np.subtract,
            "*": np.multiply,
            "/": np.divide,
            "//": np.floor_divide,
            "%": np.mod,
            "**": np.power,
            "<": np.less,
            "<=": np.less_equal,
            "==": np.equal,
            "!=": np.not_equal,
            ">=": np.greater_equal,
            ">": np.greater,
            "atan": np.arctan,
            **{op: getattr(np, op) for op in ("sqrt", "exp", "log", "log2", "log10")},
            **{op: getattr(np, op) for op in ("tanh", "sin", "cos", "floor", "ceil", "trunc")},
        }.items()
    },
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.absolute: abs,
    np.fabs: abs,
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / x,
    np.log1p: lambda x: np.log(1 + x),
    np.hypot: lambda x, y: np.sqrt(x * x + y * y),
    np.sign: lambda x: int(x > 0) - int(x < 0) if type(x) is Traced else np.sign(x),
    np.rint: lambda x: round(x, 0),
    np.maximum: _maximum,
    np.minimum: _minimum,
    np.fmax: _extreme(operator.gt, ignore_nan=True),
    np.fmin: _extreme(operator.lt, ignore_nan=True),
    np.isnan: _is_nan,
    np.isinf: lambda x: np.False_ if type(x) is Traced else np.isinf(x),
    np.isfinite: lambda x: np.True_ if type(x) is Traced else np.isfinite(x),
}

_ARITHMETIC = (np.sum, np.prod, np.mean, np.dot, np.inner, np.outer, np.trace, np.cumsum)

NUMPY |= {
    **{ufunc: _ufunc(scalar) for ufunc, scalar in _UFUNCS.items()},
    **{function: _on_objects(function) for function in _ARITHMETIC},
    **dict.fromkeys((np.array, np.asarray), _array),
    **dict.fromkeys((np.max, np.amax), lambda x: reduce(_maximum, np.array(as_numpy(x)).flat)),
    **dict.fromkeys((np.min, np.amin), lambda x: reduce(_minimum, np.array(as_numpy(x)).flat)),
    **dict.fromkeys(
        (np.round, np.around), lambda x, decimals=0: elementwise(lambda x: round(x, decimals), x)
    ),
    np.float64: as_numpy,
    np.average: _average,
    np.where: partial(elementwise, lambda chosen, x, y: x if chosen else y),
    np.clip: _clip,
    np.nan_to_num: _nan_to_num,
    np.isclose: _numpy_isclose,
}

_ON_FLOATS: dict[_Function, _Function] = {
    **{
        getattr(math, op): _scalar(op, getattr(math, op))
        for op in ("sqrt", "exp", "log2", "log10", *SMOOTH)
    },
    float: as_python,
    int: math.trunc,
    math.log: _math_log,
    math.log1p: lambda x: _math_log(1 + x),
    math.pow: _scalar("**", math.pow),
    math.fabs: abs,
    math.hypot: lambda *sides: _scalar("sqrt", math.sqrt)(sum(side * side for side in sides)),
    math.isclose: _math_isclose,
    math.isnan: lambda x: False,
    math.isinf: lambda x: False,
    math.isfinite: lambda x: True,
}

# By id, since what a formula refers to need not be hashable.
TRACED_FUNCTIONS: dict[int, object] = {
    **{id(real): TracedFunction(real, traced) for real, traced in NUMPY.items()},
    **{id(real): _OnFloats(real, traced) for real, traced in _ON_FLOATS.items()},
    id(math.fsum): lambda terms: sum((as_python(_checked(x)) for x in terms), 0.0),
    id(isinstance): _isinstance,
}
