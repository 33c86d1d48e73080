"""A named formula with its properties, which is also a scikit-learn score function."""

import math
import pickle
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._inference._properties import Evidence, Linear, Properties, declare
from .._input._cost_matrix import CostMatrix
from .._typing import Reduction
from ..exceptions import brief, did_you_mean
from ._any_formula import (
    AnyFormula,
    Guards,
    agree,
    fingerprint,
    formula_of,
    formula_text,
    guards,
    is_whole,
    still_gives,
    storable,
)
from ._column_formula import ColumnFormula
from ._formula import Input

_PICKLE_FORMAT = 3

_SIZES = (1, 2, 10, 1e3, 1e6, 1e9)  # numbers of samples at which a floor must be the same

# Called with each custom measure that is unpickled. The scoring layer publishes it from here.
on_load: list[Callable[["Measure"], None]] = []


class Origin(NamedTuple):
    """How a measure came to be, as far as its pickle and its description need to know."""

    is_registered: bool = False  # if so, loading its pickle registers it again
    stem: str | None = None  # the name without the parameters that with_params has set
    given: tuple[str, ...] = ()  # the names of those parameters
    equals: str | None = None  # a built-in measure that has the same values
    recipe: Reduction | None = None  # a public function and arguments that make it again


@dataclass(frozen=True, eq=False, repr=False)
class Measure:
    """A formula of tp, fp, fn and tn, or of the confusion matrix, with a name and properties.

    Get one from :func:`get_measure`, :func:`make_measure` or :func:`register_measure`. A measure
    is immutable, pickles by value, and is itself a scikit-learn score function.

    Attributes
    ----------
    name : str
    aliases : tuple of str
    fallback : float or None
        Replaces an undefined value under ``undefined="warn"`` and ``"fallback"``.
    fn : callable
        ``fn(tp, fp, fn, tn)`` evaluates the formula on floats, giving NaN where it is undefined.
        For a measure of the whole confusion matrix it is ``fn(matrix)``. A formula with columns
        can't be evaluated on counts alone.
    properties : Properties
        What is known of the formula. Its fields are attributes of the measure too.

    Examples
    --------
    >>> from sklearn_aggmetrics import get_measure
    >>> specificity = get_measure("specificity")
    >>> specificity([0, 0, 1], [0, 1, 1], sample_weight=[3, 1, 4])
    0.75
    >>> specificity.fn(tp=4, fp=1, fn=0, tn=3)
    0.75
    >>> specificity.bayes_threshold()
    1.0
    """

    _score: ClassVar[Callable[..., Any]]  # reading data is a later layer, which sets this

    name: str
    fn: AnyFormula
    properties: Properties
    aliases: tuple[str, ...] = ()
    fallback: float | None = None
    builtin: bool = False
    _origin: Origin = Origin()  # noqa: RUF009
    _probed: tuple[float, ...] = field(init=False, default=())
    _guards: Guards = field(init=False, default=())

    def __post_init__(self) -> None:
        self.fn.measure = self.fn.measure or self
        object.__setattr__(self, "_probed", fingerprint(self.fn))
        object.__setattr__(self, "_guards", guards(self.fn))

    def __call__(
        self,
        y_true: Any,
        y_pred: Any,
        *,
        operator: str | None = "binary",
        labels: Any = None,
        pos_label: Any = None,
        sample_weight: Any = None,
        undefined: str | float = "warn",
        **data: Any,
    ) -> Any:
        """Score predictions as a scorer does. The arguments are those of :func:`score`.

        A model is chosen by this value. So a measure with no fallback value is smoothed, and
        predicting a class that the truth lacks never improves an average.
        """
        data.pop("choosing", None)  # stored scorers pass it
        given = {"labels": labels, "pos_label": pos_label, "sample_weight": sample_weight}
        data.update((name, value) for name, value in given.items() if value is not None)
        return Measure._score(y_true, y_pred, self, operator, undefined, data)

    @property
    def __name__(self) -> str:
        return self.name

    @property
    def input(self) -> Input:
        """What the formula takes: "cells", those and "columns", or the whole "matrix"."""
        return self.fn.input

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that the formula reads from ``sample_data``."""
        return tuple(self.fn.columns) if isinstance(self.fn, ColumnFormula) else ()

    @property
    def params(self) -> dict[str, Any]:
        """The formula's other parameters, with their values."""
        return self.fn.params

    def with_params(self, **params: object) -> "Measure":
        """Return a measure with other values of the formula's parameters. It is not registered.

        Parameters
        ----------
        **params
            New values for some of :attr:`params`. The properties are inferred again.

        Returns
        -------
        measure : Measure

        Examples
        --------
        >>> from sklearn_aggmetrics import get_measure
        >>> f3 = get_measure("fbeta").with_params(beta=3)
        >>> f3.name, f3.params
        ('fbeta(beta=3)', {'beta': 3})
        """
        known = self._checked().params
        if others := params.keys() - known.keys():
            unknown = min(others)
            listed = f"Its parameters are {', '.join(known)}." if known else "It has none."
            raise TypeError(
                f"{self.name} has no parameter {brief(unknown)}.{did_you_mean(unknown, known)} "
                f"{listed}"
            )
        if not params:
            return self
        formula = self.fn.with_function(partial(self.fn.function, **params))
        is_declared = not self.builtin and self.evidence["greater_is_better"].basis == "declared"
        declared = {"greater_is_better": self.greater_is_better} if is_declared else {}
        properties = declare(formula.infer(0), declared, need_direction=bool(self.sign))
        stem, values = self._origin.stem or self.name, known | params
        given = tuple(name for name in known if name in params or name in self._origin.given)
        text = ", ".join(f"{name}={_short(values[name])}" for name in given)
        origin = Origin(stem=stem, given=given)
        return Measure(f"{stem}({text})", formula, properties, (), self.fallback, False, origin)

    @property
    def linear(self) -> Linear | None:
        """The coefficients (a, b) over (tp, fp, fn, tn) if the formula is a·v / b·v."""
        return self.properties.linear

    @property
    def decomposable(self) -> bool | None:
        """Whether micro is the mean of the per-label values, weighted by their denominators."""
        return self.properties.decomposable

    @property
    def skew_invariant(self) -> bool | None:
        """Whether the value is independent of how many positives and negatives there are."""
        return self.properties.skew_invariant

    @property
    def tn_dependent_at_zero(self) -> bool | None:
        """Whether true negatives move the value when there is no true positive."""
        return self.properties.tn_dependent_at_zero

    @property
    def greater_is_better(self) -> bool | None:
        """Whether correcting an error raises the value; None if the measure has no direction."""
        return self.properties.greater_is_better

    @property
    def sign(self) -> int:
        """1 if greater is better, -1 if lower is, else 0. A scorer gives the value times this."""
        return {True: 1, False: -1, None: 0}[self.greater_is_better]

    @property
    def evidence(self) -> Mapping[str, Evidence]:
        """How each of the four properties is known."""
        return self.properties.evidence

    def summary(self) -> str:
        """Describe each property, how it is known, and why."""
        equals = f"This is {self._origin.equals}.\n" if self._origin.equals else ""
        return equals + self.properties.summary()

    def numerator(self, counts: ArrayLike) -> Any:
        """Return a·v for a decomposable measure, whose formula is a·v / b·v.

        Parameters
        ----------
        counts : array-like of shape (4, ...)
            The counts v = (tp, fp, fn, tn).

        Returns
        -------
        value : float or ndarray
        """
        return self._linear_form(0, counts)

    def denominator(self, counts: ArrayLike) -> Any:
        """Return b·v for a decomposable measure, whose formula is a·v / b·v.

        The argument and the result are those of :meth:`numerator`.
        """
        return self._linear_form(1, counts)

    def bayes_threshold(self) -> float | None:
        """Return the probability above which predicting positive is best for this measure.

        None if the measure is not decomposable, its denominator depends on the predictions, or
        it does not reward correct predictions. A total such as ``5 * fn + fp`` is not
        decomposable: divide it by the number of samples.
        """
        if self.linear is None or self.properties.constraint or not self.sign:
            return None
        (tp, fp, fn, tn), b = self.linear
        if not (math.isclose(b[0], b[2]) and math.isclose(b[1], b[3])):
            return None
        gain = tp - fn + tn - fp  # of correcting a miss and a false alarm
        if self.sign * math.copysign(1, sum(b)) * gain <= 0:
            return None
        return min(max(0.0, (tn - fp) / gain), 1.0)

    def erm_consistent(self) -> bool | None:
        """Tell whether the best threshold is ½, as for the error rate; None if it is not fixed."""
        threshold = self.bayes_threshold()
        return None if threshold is None else math.isclose(threshold, 0.5)

    def attainable_floor(self, n_classes: int, *, n_rows: float | None = None) -> float:
        """Return the micro value of a model that is always wrong, with ``n_classes`` classes.

        It is the value at the cells ``n_rows * (0, 1, 1, n_classes - 2)``.

        Parameters
        ----------
        n_classes : int
            The number of classes, at least 2.
        n_rows : float, default=None
            The number of samples. It is needed only if the value depends on it, as that of a
            smoothed formula does.

        Returns
        -------
        floor : float
        """
        if not isinstance(n_classes, int | Integral) or n_classes < 2:
            raise ValueError(
                f"n_classes must be a whole number of 2 or more, not {brief(n_classes)}."
            )
        if n_rows is not None and not (isinstance(n_rows, float | Real) and 0 < n_rows < math.inf):
            raise ValueError(f"n_rows must be a positive number, not {brief(n_rows)}.")
        if self.input == "matrix":
            raise ValueError(f"{self.name} is a measure of the whole matrix, with no micro value.")
        # A formula that loops over its counts can't afford the larger sizes.
        tried = _SIZES if is_whole(self._probed) else _SIZES[:3]
        sizes = np.array(tried if n_rows is None else [n_rows], dtype=np.float64)
        values = self.fn(0, sizes, sizes, (n_classes - 2) * sizes)
        if not np.allclose(values, values[0], rtol=1e-6, atol=1e-6, equal_nan=True):
            raise ValueError(
                f"The floor of {self.name} depends on the number of samples. Pass n_rows=."
            )
        return float(values[0])

    @property
    def _costs(self) -> CostMatrix | None:
        """The cost matrix, if ``cost_measure`` made this measure."""
        costs = getattr(self.fn.function, "costs", None)
        return costs if isinstance(costs, CostMatrix) else None

    def _checked(self) -> Self:
        """Return the measure, unless its formula has changed meaning."""
        if not self.fn.vectorized and not still_gives(self.fn, self._probed, self._guards):
            raise ValueError(
                f"The formula of {brief(self.name)} no longer gives the values that it gave when "
                "it was registered: something that it reads has changed. Register it again with "
                "overwrite=True. In a loop, bind the value: lambda tp, fp, fn, tn, cost=cost: ..."
            )
        return self

    def _linear_form(self, side: int, counts: ArrayLike) -> Any:
        if self.linear is None:
            raise ValueError(
                f"{self.name} is not decomposable, so it has no numerator and denominator. "
                "list_measures(decomposable=True) gives the measures that do."
            )
        cells = np.asarray(counts, dtype=np.float64)
        if cells.shape[:1] != (4,):
            raise ValueError(f"counts must be (tp, fp, fn, tn), but has shape {cells.shape}.")
        value = np.tensordot(self.linear[side], cells, axes=1)
        return value if value.ndim else float(value)

    def __repr__(self) -> str:
        if self.builtin:
            return self._title()
        lines = [self.summary()]
        if self._origin.is_registered:
            average = "; add _macro or the like to average" if self.input == "cells" else ""
            lines.append(f"scoring={scoring_stem(self, self.name)!r}{average}")
        return f"{self._title()}\n" + textwrap.indent("\n".join(lines), "  ")

    def _repr_html_(self) -> str:
        equals = f". This is {self._origin.equals}." if self._origin.equals else ""
        return self.properties._repr_html_(self._title() + equals)

    def _title(self) -> str:
        """Name the measure, with its formula if that is built in."""
        title = f"Measure({self.name!r})"
        if not self.fn.vectorized:
            return title
        values = "".join(f", {name}={_short(value)}" for name, value in self.params.items())
        return f"{title}: {formula_text(self.fn)}{values}"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, object]:
        import cloudpickle

        try:
            function = cloudpickle.dumps(storable(self.fn.function))
        except Exception as error:
            raise pickle.PicklingError(
                f"The formula of {brief(self.name)} can't be pickled: {error}. Let it refer only "
                "to numbers, functions and other objects that can be."
            ) from error
        return {
            "format": _PICKLE_FORMAT,
            "name": self.name,
            "aliases": self.aliases,
            "fallback": self.fallback,
            "function": function,
            "properties": self.properties.__getstate__(),
            "probed": self._probed,
            "input": self.input,
            "by_position": getattr(self.fn, "by_position", False),
            "origin": self._origin._replace(recipe=None)._asdict(),
            # A function that is pickled by name would lose a change to its module on the way.
            "guards": self._guards if still_gives(self.fn, self._probed, self._guards) else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _PICKLE_FORMAT:
            raise pickle.UnpicklingError(
                f"The measure {brief(state['name'])} was saved in format {state['format']}, and "
                f"this release reads up to {_PICKLE_FORMAT}. Upgrade sklearn-aggmetrics."
            )
        function = pickle.loads(state["function"])
        vars(self).update(
            name=state["name"],
            fn=formula_of(function, state.get("input", "cells"), state.get("by_position", True)),
            _origin=Origin(**state.get("origin", {"is_registered": True})),
            properties=Properties._from_state(state["properties"]),
            aliases=state["aliases"],
            fallback=state["fallback"],
            builtin=False,
            _probed=state["probed"],
        )
        self.fn.measure = self
        vars(self)["_guards"] = state["guards"] if state["format"] > 1 else guards(self.fn)
        if self._origin.is_registered:
            for listener in on_load:
                listener(self)


_OneMeasure: TypeAlias = str | Measure | Callable[..., object]
MeasureLike: TypeAlias = _OneMeasure | tuple[_OneMeasure, str | None]


def _short(value: object) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 24 else f"{' '.join(text[:21].split())}..."


def check_direction(measure: Measure) -> None:
    if not measure.sign:
        raise ValueError(
            f"{measure.name} has no direction, so it can't tell a better model from a worse one. "
            "Choose another measure, or give a formula a direction with "
            "make_measure(fn, greater_is_better=True) or False."
        )


def scoring_stem(measure: Measure, name: str) -> str:
    """Return the scoring string of a name or alias, before any operator's suffix."""
    return name if measure.greater_is_better else f"neg_{name}"


def same_meaning(first: Measure, second: Measure) -> bool:
    """Tell whether two measures look like copies of one."""
    if (first.fallback, first.sign) != (second.fallback, second.sign):
        return False
    if first.input == "matrix" and first.fn.vectorized and second.fn.vectorized:
        # They have no fingerprint. Their pickles tell them apart, as by their cost matrices.
        return len({pickle.dumps(storable(m.fn.function)) for m in (first, second)}) == 1
    return agree(first._probed, second._probed) and first._guards == second._guards
