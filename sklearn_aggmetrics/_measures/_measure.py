"""A named formula with its properties, which is also a scikit-learn score function."""

import math
import pickle
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from .._counting import count_input, warn_of_mistakes
from .._inference import Evidence, Linear, Properties
from ._averaging import Undefined, check_undefined, parts_for, read_operator, table_value
from ._fingerprint import Guards, agree, fingerprint, guards, is_whole, still_gives
from ._formula import Formula
from ._unequal_costs import warn_if_costs_cancel

_PICKLE_FORMAT = 2

_SIZES = (1, 2, 10, 1e3, 1e6, 1e9)  # numbers of rows at which a floor must be the same

# Called with each custom measure that is unpickled. The scoring layer publishes it from here.
on_load: list[Callable[["Measure"], None]] = []


@dataclass(frozen=True, eq=False, repr=False)
class Measure:
    """A formula of tp, fp, fn and tn, with a name and known properties.

    Get one from :func:`get_measure` or :func:`register_measure`. A measure is immutable,
    pickles by value, and is itself a scikit-learn score function.

    Attributes
    ----------
    name : str
    aliases : tuple of str
    fallback : float or None
        Replaces an undefined value under ``undefined="warn"`` and ``"fallback"``.
    fn : callable
        ``fn(tp, fp, fn, tn)`` evaluates the formula on floats, giving NaN where it is undefined.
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

    name: str
    fn: Formula
    properties: Properties
    aliases: tuple[str, ...] = ()
    fallback: float | None = None
    builtin: bool = False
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
        undefined: Undefined = "warn",
        check_costs: bool = False,
    ) -> Any:
        """Score predictions. The arguments are those of :func:`score`.

        With ``check_costs``, as in a scorer, warn if the operator cancels unequal costs.
        """
        data = {"labels": labels, "pos_label": pos_label, "sample_weight": sample_weight}
        return score_input(y_true, y_pred, self, operator, undefined, data, check_costs)

    @property
    def __name__(self) -> str:
        return self.name

    @property
    def linear(self) -> Linear | None:
        """The coefficients (a, b) over (tp, fp, fn, tn) if the formula is a·v / b·v."""
        return self.properties.linear

    @property
    def decomposable(self) -> bool:
        """Whether micro is the mean of the per-label values, weighted by their denominators."""
        return self.properties.decomposable

    @property
    def skew_invariant(self) -> bool:
        """Whether the value is independent of how many positives and negatives there are."""
        return self.properties.skew_invariant

    @property
    def tn_dependent_at_zero(self) -> bool | None:
        """Whether true negatives move the value when there is no true positive."""
        return self.properties.tn_dependent_at_zero

    @property
    def greater_is_better(self) -> bool:
        """Whether correcting an error raises the value."""
        return bool(self.properties.greater_is_better)

    @property
    def sign(self) -> int:
        """1 if greater is better and -1 if lower is: a scorer returns the value times this."""
        return 1 if self.greater_is_better else -1

    @property
    def evidence(self) -> Mapping[str, Evidence]:
        """How each of the four properties is known."""
        return self.properties.evidence

    def summary(self) -> str:
        """Describe each property, how it is known, and why."""
        return self.properties.summary()

    def numerator(self, counts: Sequence[Any]) -> Any:
        """Return a·v for a decomposable measure, at ``counts = (tp, fp, fn, tn)``."""
        return self._linear_form(0, counts)

    def denominator(self, counts: Sequence[Any]) -> Any:
        """Return b·v for a decomposable measure, at ``counts = (tp, fp, fn, tn)``."""
        return self._linear_form(1, counts)

    def bayes_threshold(self) -> float | None:
        """Return the probability above which predicting positive is best for this measure.

        None if the measure is not decomposable, its denominator depends on the predictions, or
        it does not reward correct predictions. A total such as ``5 * fn + fp`` is not
        decomposable: divide it by the number of rows.
        """
        if self.linear is None or self.properties.constraint:
            return None
        (tp, fp, fn, tn), b = self.linear
        if not (math.isclose(b[0], b[2]) and math.isclose(b[1], b[3])):
            return None
        sign = math.copysign(1, sum(b)) * (1 if self.greater_is_better else -1)
        if sign * (tp - fn + tn - fp) <= 0:
            return None
        return min(max(0.0, (tn - fp) / (tp - fn + tn - fp)), 1.0)

    def erm_consistent(self) -> bool | None:
        """Tell whether the best cut is ½, as for the error rate; None if there is no fixed cut."""
        threshold = self.bayes_threshold()
        return None if threshold is None else math.isclose(threshold, 0.5)

    def attainable_floor(self, n_classes: int, *, n_rows: float | None = None) -> float:
        """Return the micro value of a model that gets every row of ``n_classes`` wrong.

        It is the value at the cells ``n_rows * (0, 1, 1, n_classes - 2)``. Only a formula whose
        value there depends on the number of rows, such as a smoothed one, needs ``n_rows``.
        """
        if not isinstance(n_classes, Integral) or n_classes < 2:
            raise ValueError(f"n_classes must be a whole number of 2 or more, not {n_classes!r}.")
        if n_rows is not None and not (isinstance(n_rows, Real) and 0 < n_rows < math.inf):
            raise ValueError(f"n_rows must be a positive number, not {n_rows!r}.")
        # A formula that loops over its counts can't afford the larger sizes.
        tried = _SIZES if is_whole(self._probed) else _SIZES[:3]
        sizes = np.array(tried if n_rows is None else [n_rows], dtype=np.float64)
        values = self.fn(0, sizes, sizes, (n_classes - 2) * sizes)
        if not np.allclose(values, values[0], rtol=1e-6, atol=1e-6, equal_nan=True):
            raise ValueError(
                f"The floor of {self.name} depends on the number of rows. Pass n_rows=."
            )
        return float(values[0])

    def _checked(self) -> Self:
        """Return the measure, unless its formula has changed meaning."""
        if not self.builtin and not still_gives(self.fn, self._probed, self._guards):
            raise ValueError(
                f"The formula of {self.name!r} no longer gives the values that it gave when it was "
                "registered: something that it reads has changed. Register it again with "
                "overwrite=True. In a loop, bind the value: lambda tp, fp, fn, tn, cost=cost: ..."
            )
        return self

    def _linear_form(self, side: int, counts: Sequence[Any]) -> Any:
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
            return f"Measure({self.name!r})"
        scoring = f"scoring={scoring_stem(self, self.name)!r}; add _macro or the like to average"
        return f"Measure({self.name!r})\n" + textwrap.indent(f"{self.summary()}\n{scoring}", "  ")

    def _repr_html_(self) -> str:
        return self.properties._repr_html_(f"Measure({self.name!r})")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle

        try:
            function = cloudpickle.dumps(getattr(self.fn.function, "formula", self.fn.function))
        except Exception as error:
            raise pickle.PicklingError(
                f"The formula of {self.name!r} can't be pickled: {error}. Let it refer only "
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
            # A function that is pickled by name would lose a change to its module on the way.
            "guards": self._guards if still_gives(self.fn, self._probed, self._guards) else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _PICKLE_FORMAT:
            raise pickle.UnpicklingError(
                f"The measure {state['name']!r} was saved in format {state['format']}, and this "
                f"release reads up to {_PICKLE_FORMAT}. Upgrade sklearn-aggmetrics."
            )
        vars(self).update(
            name=state["name"],
            fn=Formula.of(pickle.loads(state["function"])),
            properties=Properties._from_state(state["properties"]),
            aliases=state["aliases"],
            fallback=state["fallback"],
            builtin=False,
            _probed=state["probed"],
        )
        self.fn.measure = self
        vars(self)["_guards"] = state["guards"] if state["format"] > 1 else guards(self.fn)
        for listener in on_load:
            listener(self)


def rule_for_choosing(measure: Measure, undefined: Undefined) -> Undefined:
    """Return the rule by which a model is chosen. The default must not leave values out."""
    check_undefined(undefined)
    could_favour = measure.fallback is None or measure.properties.constraint is not None
    return "smooth_warn" if undefined == "warn" and could_favour else undefined


def scoring_stem(measure: Measure, name: str) -> str:
    """Return the scoring string of a name or alias, before any operator's suffix."""
    return name if measure.greater_is_better else f"neg_{name}"


def same_meaning(first: Measure, second: Measure) -> bool:
    """Tell whether two measures look like copies of one."""
    settings = [(m.fallback, m.greater_is_better) for m in (first, second)]
    same_guards = first._guards == second._guards
    return settings[0] == settings[1] and agree(first._probed, second._probed) and same_guards


def score_input(
    y_true: Any,
    y_pred: Any,
    measure: Measure,
    operator: str | None,
    undefined: Undefined,
    data: dict[str, Any],
    check_costs: bool = False,
) -> Any:
    """Take the user's arguments to a number, in one pass and with no copy of them."""
    measure, operator = measure._checked(), read_operator(operator)
    check_undefined(undefined)
    table = count_input(y_true, y_pred, data, parts_for(measure, operator))
    value = table_value(table, measure, operator, undefined)
    warn_of_mistakes(table, y_true, y_pred, data)
    if check_costs:
        warn_if_costs_cancel(table, measure, operator)
    return value
