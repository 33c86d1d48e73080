"""A formula of tp, fp, fn and tn, evaluated on arrays of cells, with NaN where it is undefined.

A user writes a formula for scalars, and a call for each set of counts is slow. Plain arrays would
not do: ``np.sum([tp, fp])`` gives a wrong number and no error. So the formula gets objects that
act as one number each, and that allow only arithmetic and comparisons. A comparison gives the
answer of most of the counts, and the others are left for another call. The functions of ``math``
take only floats, so a copy of the formula gets NumPy's in their place. Whatever else a formula
does with these objects sends it back to scalars.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Literal, NoReturn, SupportsIndex, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._counting import distinct
from .._inference._formula_copy import FormulaCopy
from .._inference._function import Function
from .._inference._properties import Properties
from .._typing import Bools, Cells, Codes, Floats

Input: TypeAlias = Literal["cells", "columns", "matrix"]  # what a formula takes

_FEWEST = 200  # sets of counts; for fewer, a call for each is as quick
_MOST_CALLS = 8
_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_ALLOWED = {
    *(np.add, np.subtract, np.multiply, np.divide, np.negative, np.positive, np.absolute),
    *(np.power, np.square, np.sqrt, np.exp, np.log, np.log2, np.log10, np.log1p),
    *(np.hypot, np.minimum, np.maximum, *_COMPARISONS),
}


class Formula(Function):
    """A formula behind one calling convention: ``formula(tp, fp, fn, tn)``.

    ``function`` is the one that its author wrote. Unless it is ``vectorized``, it never sees
    arrays, and each value is the one that it gives on four scalars.
    """

    __slots__ = ("measure",)
    input: ClassVar[Input] = "cells"

    def __init__(
        self,
        function: Callable[..., object],
        *,
        vectorized: bool = False,
        by_position: bool = False,
    ) -> None:
        super().__init__(function, vectorized=vectorized, by_position=by_position)
        self.measure: object = None  # the one whose fn this is

    def __call__(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        """Evaluate on four counts, or on four arrays of them."""
        for count in (tp, fp, fn, tn):
            if hasattr(type(count), "through_formula"):  # inference, of a formula that calls this
                return count.through_formula(self, [tp, fp, fn, tn])
        values = self.on_cells(np.array(np.broadcast_arrays(tp, fp, fn, tn), dtype=np.float64))
        return values if values.ndim else float(values)

    def __repr__(self) -> str:
        return f"Formula({getattr(self.function, '__name__', type(self.function).__name__)})"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        # One formula may hold another's fn, and must not be saved under a private name for that.
        if self.measure is None:
            return object.__reduce_ex__(self, max(int(protocol), 2))
        return getattr, (self.measure, "fn")

    def on_cells(self, cells: Cells, *, keep_infinite: bool = False) -> Floats:
        """Evaluate on cells of shape (4, ...). An infinite value is undefined, and so NaN."""
        with np.errstate(all="ignore"):
            if self.vectorized:
                values = self.function(cells[0], cells[1], cells[2], cells[3])
            else:
                vectors = cells.reshape(len(cells), -1).astype(np.float64, copy=False)
                values = _values_on(self, vectors).reshape(cells.shape[1:])
        if keep_infinite:
            return values
        is_infinite = np.isinf(values)
        if np.count_nonzero(is_infinite):
            return np.where(is_infinite, np.nan, values)
        return np.array(values, dtype=np.float64)  # a copy, since a formula may return a cell

    def on_scalars(self, vectors: Cells) -> Floats:
        """Return what a call gives on each column of (4, n) counts."""
        return np.array([self.value(counts) for counts in vectors.T.tolist()])

    def infer(self, seed: int) -> Properties:
        """Infer the properties. A built-in formula is tried on scalars too."""
        from .._inference._infer import infer_formula  # which loads SymPy

        return infer_formula(Formula(self.function, by_position=self.by_position), seed)

    def with_function(self, function: Callable[..., object]) -> "Formula":
        return Formula(function, vectorized=self.vectorized, by_position=self.by_position)


def _values_on(formula: Formula, vectors: Cells) -> Floats:
    """Return what the formula gives on each column of (4, n) counts, as four scalars."""
    values, rest = np.empty(vectors.shape[1]), np.arange(vectors.shape[1])
    singly: list[Codes] = []  # only a call on scalars knows what becomes of a division by zero
    function = formula.function
    for _ in range(_MOST_CALLS):
        if len(rest) < _FEWEST:
            break
        call = _Call(len(rest))
        found = call.values(formula, function, vectors[:, rest] if singly else vectors)
        if found is None:
            if function is not formula.function:
                break
            function = FormulaCopy(function, _FOR_MATH).function
            continue
        values[rest] = found  # those that don't hold are written again below
        singly.append(rest[~call.holds & ~call.turned_off])
        rest = rest[call.turned_off]
    rest = np.concatenate([rest, *singly])
    if len(rest):
        own, which = distinct(vectors[:, rest])
        values[rest] = formula.on_scalars(own)[which]
    return values


class _Call:
    """One call of a formula, on numbers that each stand for many."""

    def __init__(self, size: int) -> None:
        self.holds: Bools = np.ones(size, dtype=bool)  # finite at every step, and on this path
        self.turned_off: Bools = np.zeros(size, dtype=bool)  # these take another branch
        self.was_refused = False  # the formula may catch the error

    def values(
        self, formula: Function, function: Callable[..., object], vectors: Cells
    ) -> Floats | None:
        """Return values, which are right where ``holds``; None if the formula needs scalars."""
        try:
            result = formula.apply([_Number(counts, self) for counts in vectors], function)
        except Exception:
            return None
        if type(result) is np.ndarray and not result.ndim:  # as from np.where
            result = result.item()
        if self.was_refused or not _is_number(result) or not self.holds.any():
            return None
        values = np.broadcast_to(_values_of(result), self.holds.shape)
        # type(tp) could still tell these objects from floats.
        tried = _unusual(vectors, np.flatnonzero(self.holds))
        expected = [formula.value(counts) for counts in vectors[:, tried].T.tolist()]
        agree = np.allclose(values[tried], expected, rtol=1e-12, atol=0, equal_nan=True)
        return values if agree else None

    def branch(self, is_true: Bools) -> bool:
        """Follow most of the counts that still hold."""
        if not (n_held := np.count_nonzero(self.holds)):
            self.refuse()  # a loop might never end
        taken = bool(2 * np.count_nonzero(is_true & self.holds) > n_held)
        self.turned_off |= self.holds & (is_true != taken)
        self.holds &= is_true == taken
        return taken

    def refuse(self) -> NoReturn:
        self.was_refused = True
        raise TypeError("This needs a single number.")


class _Number(NDArrayOperatorsMixin):
    def __init__(self, values: Floats, call: _Call) -> None:
        self._values, self._call = values, call

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: Any
    ) -> "_Number | bool":
        # ``x += 1`` names x as the output. A new number takes its place, as with a float.
        is_plain = all(out is self for out in options.pop("out", ())) and not options
        if not (ufunc in _ALLOWED and method == "__call__" and is_plain):
            self._refuse()
        if not all(map(_is_number, inputs)):
            self._refuse()
        if ufunc is np.power:
            ufunc = np.float_power  # which rounds as Python's ** does
        try:
            values = ufunc(*map(_values_of, inputs))
        except Exception:  # under np.errstate, one count would raise for all
            self._refuse()
        if ufunc in _COMPARISONS:
            return self._call.branch(values)
        self._call.holds &= np.isfinite(values)
        return _Number(values, self._call)

    def __bool__(self) -> bool:
        return self._call.branch(self._values != 0)

    def _refuse(self, *_: object) -> NoReturn:
        self._call.refuse()

    # A copy would take its branches unseen. isinstance asks for __class__.
    __float__ = __int__ = __round__ = __trunc__ = __hash__ = __reduce_ex__ = _refuse
    __str__ = __repr__ = __format__ = _refuse
    __class__ = property(_refuse)

    def __getattr__(self, name: str) -> NoReturn:
        if not name.startswith("_"):  # NumPy asks for its own protocols
            self._call.was_refused = True
        raise AttributeError(name)


def _either(real: Callable[..., object], ufunc: np.ufunc, *numbers: object) -> object:
    is_many = len(numbers) == ufunc.nin and _Number in map(type, numbers)
    return ufunc(*numbers) if is_many else real(*numbers)


# Where a function of math raises, NumPy's is not finite, and those counts are computed singly.
_NUMPY_NAMES = {"pow": "power", "fabs": "absolute"}
_FOR_MATH = {
    id(real): partial(_either, real, getattr(np, _NUMPY_NAMES.get(name, name)))
    for name, real in vars(math).items()
    if name in ("sqrt", "exp", "log", "log2", "log10", "log1p", "hypot", *_NUMPY_NAMES)
}


def _is_number(given: object) -> bool:
    return type(given) in (_Number, float, int, bool, np.float64)


def _values_of(number: Any) -> Floats | float:
    return number._values if type(number) is _Number else float(number)


def _unusual(vectors: Cells, among: Codes) -> Codes:
    """Choose counts that a guard may treat apart: each pattern of zeros, and the extremes."""
    own = vectors if len(among) == vectors.shape[1] else vectors[:, among]
    with_zeros = np.flatnonzero(~own.all(axis=0))
    patterns = np.packbits(own[:, with_zeros] == 0, axis=0)[0]
    examples = with_zeros[np.unique(patterns, return_index=True)[1]]
    return among[np.unique([len(among) // 2, *examples, *own.argmin(axis=1), *own.argmax(axis=1)])]
