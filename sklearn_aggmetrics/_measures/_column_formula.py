"""A formula that has columns, such as ``amount * tp - 10 * (tp + fp)``.

A column times a count is the sum of that column over the samples in that count. The formula is
called on objects that keep track of this. It is then an ordinary function of the four counts and
of four sums for each *channel*: an elementwise expression of columns that multiplies a count.
"""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any, ClassVar, NoReturn

import numpy as np
import scipy.special
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._inference._function import count_named, parameters_of
from .._inference._properties import Properties, only_direction
from .._input._sample_data import Channel, values_of_channel
from .._typing import Cells, Floats
from ..exceptions import listing
from ._formula import Formula, Input

# Python's own operators raise on a division by zero, which makes the value undefined.
_ON_TOTALS: dict[Any, Callable[..., Any]] = {np.divide: operator.truediv, np.power: operator.pow}
_ELEMENTWISE = (np.where, np.clip, np.round)
_STATISTICS = ("mean", "average", "median", "quantile", "percentile", "std", "var", "min", "max")
_PROBE = 37.0  # the value of the first column, where only counts are given
_TRIALS = 200
_ROUNDING = 1e-9


def column_parameters(function: Callable[..., Any]) -> list[str]:
    """Return the parameters that are keyword-only, have no default and are no count."""
    parameters = parameters_of(function)
    required = (p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is p.empty)
    return [name for name in required if count_named(name) is None]


class ColumnFormula(Formula):
    """A formula whose cells have four more rows, of sums, for each of its ``channels``."""

    __slots__ = ("_is_traced", "channels", "columns")

    input: ClassVar[Input] = "columns"

    def __init__(self, function: Callable[..., Any]) -> None:
        self.columns = column_parameters(function)
        super().__init__(partial(function, **dict.fromkeys(self.columns)))
        self.function = function
        self.channels: list[Channel] = []
        self._is_traced = False
        # A branch may have channels of its own, so many counts are tried.
        for counts in itertools.product((0.0, 3.0, 1e4), repeat=4):
            with suppress(ArithmeticError, ValueError), np.errstate(all="ignore"):
                self.apply(counts)
        self._is_traced = True

    def __call__(self, *counts: Any, **columns: Any) -> NoReturn:
        raise self.needs_samples_error()

    def on_cells(self, cells: Cells, *, keep_infinite: bool = False) -> Floats:
        if len(cells) != 4 * (1 + len(self.channels)):
            raise self.needs_samples_error()
        return super().on_cells(cells, keep_infinite=keep_infinite)

    def apply(self, counts: Sequence[Any], function: Callable[..., Any] | None = None) -> Any:
        """Call the function on the counts and the sums. With only counts, columns are constant."""
        return _total(self._trace(partial(self._number, counts)))

    def on_scalars(self, vectors: Cells) -> Floats:
        if vectors.shape[1] > 1 and (total := self.weighted_sum()) is not None:
            return total(vectors)
        return super().on_scalars(vectors)

    def weighted_sum(self) -> Callable[[Cells], Floats] | None:
        """Return the formula for arrays, if it only weighs and adds its terms, as a profit does."""
        totals_read = []

        def refuse(*key: object) -> NoReturn:
            totals_read.append(key)  # the formula may catch the error
            raise LookupError

        with suppress(Exception):  # a call on scalars reports an error of the formula's own
            if type(term := self._trace(refuse)) is _Term and not totals_read:
                return lambda cells: _Term(term.weights, partial(self._number, cells)).total()
        return None

    def _trace(self, number: Callable[..., Any]) -> Any:
        terms = [_Term({(None, cell): 1.0}, number) for cell in range(4)]
        columns = {name: _Column(("column", name)) for name in self.columns}
        result = super().apply(terms, partial(self.function, **columns))
        if isinstance(result, _Column):
            result.refuse()
        return result

    def rows_of(self, columns: dict[str, Floats]) -> Floats:
        """Return what one sample adds to a count and to each sum, with a column for each sample."""
        ones = np.ones(len(columns[self.columns[0]]))
        return np.array([ones, *(values_of_channel(own, columns) for own in self.channels)])

    def infer(self, seed: int) -> Properties:
        """Infer the direction from the corrections whose sign no positive columns change."""
        signs = set()
        for before, after in _corrections(self, np.random.default_rng(seed)):
            effects = (after - before)[np.abs(after - before) > _ROUNDING * np.abs(before)]
            if len(set(effects > 0)) == 1:
                signs.add(bool(effects[0] > 0))
        direction = signs.pop() if len(signs) == 1 else None
        note = "Whether correcting an error raises the value depends on the columns."
        if direction is not None:
            change = "raises" if direction else "lowers"
            note = f"Correcting an error {change} the value, wherever positive columns agree."
        return only_direction(direction, note, "columns")

    def with_function(self, function: Callable[..., Any]) -> "ColumnFormula":
        return ColumnFormula(function)

    def needs_samples_error(self) -> ValueError:
        return ValueError(
            f"This measure sums the column {listing(self.columns)} over the samples, so counts "
            "alone can't give it. Use score, evaluate or IndicatorMatrix, with sample_data=."
        )

    def _number(self, counts: Sequence[Any] | Cells, channel: Channel | None, cell: int) -> Any:
        if channel is None:
            return counts[cell]
        if channel not in self.channels:
            if self._is_traced:
                raise TypeError(
                    "The formula uses a column in a new way at these counts. Multiply columns and "
                    "counts first, and put any condition after that."
                )
            self.channels.append(channel)
        if len(counts) > 4:
            return counts[4 * (1 + self.channels.index(channel)) + cell]
        probes = {name: np.array([_PROBE + at]) for at, name in enumerate(self.columns)}
        try:
            return counts[cell] * values_of_channel(channel, probes).item()
        except ValueError:  # the data need not have such a value
            return counts[cell]


def _corrections(formula: ColumnFormula, rng: np.random.Generator) -> Iterator[list[Floats]]:
    """Yield the values of random trials before and after correcting a miss, then a false alarm."""
    scales = {name: 10 ** rng.uniform(-6, 9, (1, _TRIALS)) for name in formula.columns}
    # In each trial every cell holds samples of one kind, and one more sample is corrected.
    columns = {
        name: (own * rng.uniform(0.5, 2, (5, _TRIALS))).ravel() for name, own in scales.items()
    }
    with suppress(ValueError):  # a channel may have no value at some of these numbers
        rows = formula.rows_of(columns).reshape(-1, 5, _TRIALS)
        base = rows[:, :4] * rng.integers(1, 50, (4, _TRIALS))
        for wrong_and_right in ((2, 0), (1, 3)):
            trials = (base + rows[:, 4:] * np.eye(4)[cell, :, None] for cell in wrong_and_right)
            yield [formula.on_cells(cells.reshape(-1, _TRIALS)) for cells in trials]


class _Column(NDArrayOperatorsMixin):
    """An elementwise expression of columns."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(type(own) in (_Term, _Total) for own in inputs):
            return NotImplemented  # the term decides
        options.pop("out", None)  # as with a number, ``x += 1`` makes a new object
        module = next((m for m in (np, scipy.special) if hasattr(m, ufunc.__name__)), None)
        if method != "__call__" or options or ufunc.signature or module is None:
            self.refuse()
        return self._of(f"{module.__name__}.{ufunc.__name__}", inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function not in _ELEMENTWISE or options:
            self.refuse()
        return self._of(f"numpy.{function.__name__}", arguments)

    def _of(self, name: str, arguments: Sequence[Any]) -> "_Column":
        if not all(type(own) is _Column or own is None or _is_constant(own) for own in arguments):
            raise _total_error()
        plain = (own.item() if isinstance(own, np.generic) else own for own in arguments)
        return _Column((name, *(own.channel if type(own) is _Column else own for own in plain)))

    def refuse(self, *_: Any) -> NoReturn:
        raise TypeError(
            "A column has a value for each sample, so it must multiply a count, as in amount * tp. "
            "Before that, only elementwise functions apply: write np.minimum(amount, 500), np.log "
            "or np.where in place of min, math.log or if. For a mean, divide a sum by a count: "
            "amount * (tp + fn) / (tp + fn)."
        )

    __bool__ = __float__ = __int__ = __len__ = __iter__ = __getitem__ = __round__ = refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # NumPy asks for its own protocols
            raise AttributeError(name)
        self.refuse()


class _Term(NDArrayOperatorsMixin):
    """A weighted sum of counts and of sums, by their channel and cell."""

    def __init__(
        self, weights: dict[tuple[Channel | None, int], float], number: Callable[..., Any]
    ) -> None:
        self.weights, self.number = weights, number

    def total(self) -> Any:
        return sum(weight * self.number(*key) for key, weight in self.weights.items())

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)
        if method == "__call__" and (term := self._linear(ufunc, *inputs)) is not None:
            return term
        if any(type(own) is _Column for own in inputs):
            raise _total_error()
        function = _ON_TOTALS.get(ufunc, ufunc) if method == "__call__" else getattr(ufunc, method)
        return _Total.of(function(*map(_total, inputs), **options))

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if any(type(own) is _Column for own in arguments):
            raise _total_error()
        if function.__name__.removeprefix("nan") in _STATISTICS:
            raise TypeError(
                f"np.{function.__name__} is given one number, since a count, or a column times a "
                "count, is a total already. For a mean, divide it by tp + fp + fn + tn."
            )
        return _Total.of(function(*map(_total, arguments), **options))

    def _linear(self, ufunc: Any, first: Any, second: Any = None) -> "_Term | None":
        """Return the result if it is a term again."""
        if ufunc is np.negative:
            return self._times(-1)
        if ufunc is np.multiply:
            return self._times(second if first is self else first)
        if ufunc is np.divide and first is self:
            is_factor = type(second) is _Column or (_is_constant(second) and second)
            return self._times(1 / second) if is_factor else None
        if ufunc not in (np.add, np.subtract):
            return None
        weights: dict[tuple[Channel | None, int], float] = {}
        for side, sign in ((first, 1), (second, 1 if ufunc is np.add else -1)):
            if type(side) is _Term:
                weights |= {k: weights.get(k, 0) + sign * own for k, own in side.weights.items()}
            elif not _is_constant(side) or side:  # sum() starts at 0
                return None
        return _Term(weights, self.number)

    def _times(self, factor: Any) -> "_Term | None":
        if _is_constant(factor):
            return _Term({key: own * factor for key, own in self.weights.items()}, self.number)
        if type(factor) is not _Column:
            return None
        weights: dict[tuple[Channel | None, int], float] = {}
        for (channel, cell), weight in self.weights.items():
            product = ("numpy.multiply", channel, factor.channel)
            weights[factor.channel if channel is None else product, cell] = weight
        return _Term(weights, self.number)

    def __bool__(self) -> bool:
        return bool(self.total())

    def __float__(self) -> float:
        return float(self.total())

    def __round__(self, digits: int | None = None) -> Any:
        return _Total.of(round(self.total(), digits))


class _Total(_Term):
    """A number that depends on the counts, and that no column may multiply."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @classmethod
    def of(cls, value: Any) -> Any:
        return value if type(value) in (bool, np.bool_) else cls(value)

    def total(self) -> Any:
        return self.value

    def _linear(self, ufunc: Any, first: Any, second: Any = None) -> None:
        return None


def _total(given: Any) -> Any:
    if type(given) in (list, tuple):
        return [_total(own) for own in given]
    return given.total() if type(given) in (_Term, _Total) else given


def _is_constant(given: Any) -> bool:
    return issubclass(type(given), Real | np.bool_)


def _total_error() -> TypeError:
    return TypeError(
        "A column is combined with a total, such as a ratio of counts or a count plus a number, "
        "or is added to a count. It can only multiply counts: write (amount * tp) / (tp + fn) in "
        "place of amount * (tp / (tp + fn))."
    )
