"""Calling a function of tp, fp, fn and tn: which argument is which, and what is undefined."""

import dis
import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._typing import CELL_NAMES
from ..exceptions import brief, listing

_Parameter = inspect.Parameter
_Value = TypeVar("_Value")
_Binding: TypeAlias = list[tuple[str | None, int]]  # the keyword, if any, and the count of each

# Binding (true_pos, true_neg, false_pos, false_neg) by position would swap the counts.
_SPELLINGS = (
    "tp|truepos(itive)?|hit",
    "fp|falsepos(itive)?|falsealarm",
    "fn|falseneg(ative)?|miss(es)?",
    "tn|trueneg(ative)?|correct(neg(ative)?|rejection)",
)


class NotANumberError(TypeError):
    """A formula returned something that is not a number."""


class Function:
    """A user's function behind one calling convention, for four scalars.

    A stored formula may be bound ``by_position``: its first four parameters get the counts,
    whatever their names and defaults.
    """

    __slots__ = ("_keywords", "by_position", "function", "vectorized")

    def __init__(
        self,
        function: Callable[..., object],
        *,
        vectorized: bool = False,
        by_position: bool = False,
    ) -> None:
        self.function: Callable[..., Any] = function
        self.vectorized = vectorized
        self.by_position = by_position
        self._keywords = None if vectorized else _binding(function, by_position)

    @property
    def params(self) -> dict[str, object]:
        """The function's other parameters, with their values."""
        bound = [name for name, _ in self._keywords or [(None, 0)] * 4]
        others = other_parameters(self.function, bound.count(None))
        return {name: value for name, value in others.items() if name not in bound}

    def apply(
        self, counts: Sequence[object], function: Callable[..., object] | None = None
    ) -> object:
        """Call the function, or a copy of it, on any four objects; errors are not caught."""
        function = self.function if function is None else function
        if self._keywords is None:
            return function(*counts)
        positional = [counts[at] for name, at in self._keywords if name is None]
        return function(*positional, **{name: counts[at] for name, at in self._keywords if name})

    def value(
        self,
        counts: Sequence[object],
        function: Callable[..., object] | None = None,
        read: Callable[[object, Sequence[object]], _Value] | None = None,
    ) -> _Value | float:
        """Evaluate on four scalars. Inference passes a copy, and its own way to read results."""
        read_result = read or as_float
        try:
            return read_result(self.apply(counts, function), counts)
        except ZeroDivisionError:
            pass
        except (ArithmeticError, ValueError):  # math raises ValueError outside a domain
            return math.nan
        # Honour a guard such as np.where(d > 0, tp / d, 0), which computes both branches.
        used: list[Deferred] = []
        try:
            result = self.apply([Deferred(count, used) for count in counts], function)
            value = read_result(
                result.checked() if isinstance(result, Deferred) else result, counts
            )
            return math.nan if used else value
        except Exception:  # if Deferred can't do an operation, the value stays undefined
            return math.nan


class Deferred(NDArrayOperatorsMixin):
    """A number that remembers a division by zero, and raises only when it is used.

    A plain NaN would not do: ``min(1, nan)`` is 1, and ``nan > 0`` picks a branch. ``value``
    is what NumPy computes, since a guard may tell an infinity from a NaN. A number that raises
    is added to ``used``, since an ``except`` meant for another division may catch its error.
    """

    def __init__(self, value: Any, used: list["Deferred"], failed: bool = False) -> None:
        self.value, self.used = value, used
        self.failed = failed or not np.all(np.isfinite(value))

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> object:
        values = _unwrap(inputs)
        result = getattr(ufunc, method)(*values, **options)
        if ufunc in (np.isnan, np.isinf, np.isfinite):
            return result
        if ufunc is np.add and type(result) is np.bool_ and all(values):
            return Deferred(math.nan, self.used)  # True + True is 2 to Python, and True to NumPy
        return Deferred(result, self.used, _has_failed(inputs))

    def __array_function__(
        self,
        function: Callable[..., object],
        _: object,
        args: Sequence[object],
        options: Mapping[str, object],
    ) -> "Deferred":
        needed = args[0] if function in (np.where, np.select) else args
        guards = function in (np.nan_to_num, np.isposinf, np.isneginf)
        result = function(*_unwrap(args), **options)
        return Deferred(result, self.used, not guards and _has_failed(needed))

    def checked(self) -> Any:
        if self.failed:
            self.used.append(self)
            raise ZeroDivisionError
        return self.value

    def __float__(self) -> float:
        return float(self.checked())

    def __int__(self) -> int:
        return int(self.checked())

    def __floor__(self) -> int:
        return math.floor(self.checked())

    def __ceil__(self) -> int:
        return math.ceil(self.checked())

    def __round__(self, digits: int | None = None) -> "Deferred":
        if not np.isfinite(self.value):
            return self
        return Deferred(round(self.value, digits), self.used, self.failed)

    def __divmod__(self, other: object) -> tuple[object, object]:
        return self // other, self % other

    def item(self) -> "Deferred":
        return self

    def __bool__(self) -> bool:
        return bool(self.checked())


def _unwrap(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_unwrap(item) for item in value]
    return value.value if isinstance(value, Deferred) else value


def _has_failed(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_failed, value))
    return isinstance(value, Deferred) and value.failed


def as_float(result: object, counts: Sequence[object] = ()) -> float:
    if type(result) is float:
        return result
    if isinstance(result, np.ndarray) and result.size == 1:
        result = math.nan if np.ma.is_masked(result) else result.item()
    if isinstance(result, complex):  # what Python returns for the root of a negative number
        return math.nan
    if not isinstance(result, Number | np.bool_):
        raise NotANumberError(
            f"The formula returns {brief(result)}, not a number, for (tp, fp, fn, tn) = "
            f"({listing(counts)}). Return one number, or math.nan where it is undefined."
        )
    return float(result)  # type: ignore[arg-type]


def _binding(function: Callable[..., object], by_position: bool) -> _Binding | None:
    """Say which count goes to each argument, by keyword or not; None for the plain order."""
    if not callable(function):
        raise TypeError(
            f"A formula must be a function of tp, fp, fn and tn, not {brief(function)}. "
            "Write it as lambda tp, fp, fn, tn: ..."
        )
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # some compiled functions have none
        return None
    variadic = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
    parameters = [p for p in signature.parameters.values() if p.kind not in variadic]
    named: dict[int, inspect.Parameter] = {}
    for p in sorted(parameters, key=lambda p: p.name not in CELL_NAMES):
        if (at := count_named(p.name)) is not None:
            named.setdefault(at, p)
    places = {parameters.index(p): at for at, p in named.items()}
    binding: _Binding = [(None, at) for at in range(4)]
    if len(named) == 4:
        binding = [
            (None if named[at].kind is _Parameter.POSITIONAL_ONLY else named[at].name, at)
            for _, at in sorted(places.items())
        ]
    in_order = all(place == at for place, at in places.items())
    misplaced = len(named) < 4 and not in_order
    try:
        positional = [0 for name, _ in binding if name is None]
        signature.bind(*positional, **{name: 0 for name, _ in binding if name})
    except TypeError:
        misplaced = True
    if 0 < len(named) < 4 and not misplaced and not by_position:
        others = [p for p in parameters[:4] if p not in named.values()]
        misplaced = any(_is_own_parameter(p, function, len(named)) for p in others)
    if misplaced:
        return _partial_binding(signature, named)
    plain = in_order and all(p.kind is not p.KEYWORD_ONLY for p in named.values())
    return None if len(named) < 4 or plain else binding


def _is_own_parameter(
    parameter: inspect.Parameter, function: Callable[..., object], n_named: int
) -> bool:
    """Tell whether a parameter that stands in the place of a count means something else.

    It does if it has a default, or if it is used and all the other counts are named.
    """
    if parameter.default is not parameter.empty:
        return True
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    if n_named < 3 or code is None:
        return n_named == 3 and not parameter.name.startswith("_")
    loaded = (own.argval for own in dis.get_instructions(code) if "LOAD_FAST" in own.opname)
    names = {name for own in loaded for name in (own if isinstance(own, tuple) else [own])}
    return parameter.name in names or parameter.name in code.co_cellvars


def _partial_binding(signature: inspect.Signature, named: dict[int, inspect.Parameter]) -> _Binding:
    """Bind by name a formula that leaves out some counts.

    Any other parameter must have a default, which it keeps.
    """
    at_of = {p.name: at for at, p in named.items()}
    rest = [p for p in signature.parameters.values() if p.name not in at_of]
    if not named or any(p.default is p.empty for p in rest):
        raise TypeError(
            f"A formula takes the four counts (tp, fp, fn, tn), or some of them by those names, "
            f"but this one takes {signature}. Name a count as such. Put * before a column, "
            "which has a value for each sample, and give a constant a default: lambda tp, fp, *, "
            "amount, cost=5: ... For a function of the confusion matrix, pass input='matrix'."
        )
    return [
        (None if p.kind is p.POSITIONAL_ONLY else p.name, at_of[p.name])
        for p in signature.parameters.values()
        if p.name in at_of
    ]


def parameters_of(function: Callable[..., object]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # some compiled functions have no signature
        return []


def other_parameters(function: Callable[..., object], n_positional: int) -> dict[str, object]:
    """Return the parameters that have a default and are not among the first few, by name."""
    parameters = parameters_of(function)
    positional = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY][:n_positional]
    return {
        p.name: p.default
        for p in parameters
        if p.default is not p.empty and p.name not in positional and p.kind is not p.POSITIONAL_ONLY
    }


def count_named(name: str) -> int | None:
    """Return the position of the count that a parameter's name means, if any."""
    bare = name.lower().replace("_", "")
    for at, spellings in enumerate(_SPELLINGS):
        if re.fullmatch(f"(n|num)?({spellings})(s|count)?", bare):
            return at
    return None
