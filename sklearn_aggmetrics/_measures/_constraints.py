"""``at_least`` and ``at_most``: limits on measures that a choice of thresholds must respect."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from .._counting import CountTable, Parts
from .._input import Data
from .._typing import Bools, Codes, Floats
from ..exceptions import brief, in_words, listing
from ._averaging import AVERAGES, Undefined, parts_for, score_table
from ._confidence_bounds import Bounded, CellWeights
from ._measure import Measure
from ._parser import for_table, lacks_pos_label, read_measure, usual_meaning
from ._unequal_costs import is_symmetric

_ROUNDING = 1e-12  # a value this close to its limit, relative to it, meets the limit

# As in a scorer: a label must not meet a limit because its undefined value was left out.
UNDEFINED: Undefined = "smooth_warn"


class Constraint(NamedTuple):
    """A limit on one measure."""

    measure: Measure
    operator: str | None  # "auto" follows the tuned measure, and None means each label
    side: int  # 1 for at_least, -1 for at_most
    limit: float
    weights: CellWeights | None = None  # for its confidence bound; None if they are all equal
    n_tests: float = 1.0  # the bound shares its risk among so many

    @property
    def is_monotone(self) -> bool:
        return is_monotone(self.measure)

    def operator_on(self, table: CountTable, tuned: str | None) -> str | None:
        """Return the operator that applies, given that of the measure that is tuned."""
        if self.operator != "auto":
            return self.operator
        if table.task == "multilabel" and tuned in ("macro", "weighted", "overall"):
            return None
        if tuned == "overall":
            return "binary" if table.has_positive_class else "macro"
        return tuned

    def shortfall(self, values: Floats) -> Floats:
        """Return by how much the values miss the limit: 0 if they meet it, inf if undefined."""
        missed = np.where(np.isfinite(values), self.side * (self.limit - values), np.inf)
        return np.where(missed > _ROUNDING * (abs(self.limit) or 1e-3), missed, 0.0)

    def bounds(self, table: CountTable, operator: str | None, level: float | Floats) -> Floats:
        """Return the confidence bound on the side of the limit, for each entry of the batch."""
        values = score_table(table, self.measure, operator, UNDEFINED).value
        weights = self.weights or CellWeights(*np.full((2, 4), table.weights.typical))
        bounded = Bounded.of(table, self.measure, operator, UNDEFINED)
        bounds = bounded.bound(weights, self.side, 1 - (1 - level) / self.n_tests)
        return np.asarray(self.side * np.minimum(self.side * values, self.side * bounds))

    def name(self, operator: str | None) -> str:
        prefix = f"{operator} " if operator in AVERAGES else ""
        return prefix + self.measure.name

    def describe(self, operator: str | None) -> str:
        sign = ">=" if self.side > 0 else "<="
        text = f"{self.name(operator)} {sign} {self.limit:g}"
        return text if operator else f"{text} for each label"


@dataclass(frozen=True, eq=False)
class Constraints:
    """All the limits of one search. It is false if there are none."""

    items: tuple[Constraint, ...] = ()
    confidence_level: float | None = None
    exempt: Bools | None = None  # the labels that need not meet a limit on each label

    def __bool__(self) -> bool:
        return bool(self.items)

    def for_table(self, table: CountTable, operator: str | None) -> "Constraints":
        """Return what the limits mean for this data, given the operator that was asked for."""
        items = []
        for item in self.items:
            follows_tuned = item.operator == "auto" and not usual_meaning(table, item.measure)
            own = None if follows_tuned else item.operator
            measure, found = for_table(table, item.measure, own)
            items.append(item._replace(measure=measure, operator=found or item.operator))
            needs_class = item.operator == "auto" and operator not in AVERAGES
            if needs_class and lacks_pos_label(table) and not is_symmetric(measure):
                mean = ""
                if measure.sign:
                    mean = f", or write '{measure.name}_macro' for the mean of both"
                raise ValueError(
                    f"The classes are {listing(table.classes)}, and none is positive by default. "
                    f"Name the one that the limit on {measure.name} concerns with pos_label={mean}."
                )
        return replace(self, items=tuple(items))

    def need_weights(self, table: CountTable, groups: Codes | None) -> bool:
        """Tell whether the cells alone can't say how much evidence a confidence bound has."""
        if self.confidence_level is None or self.items[0].weights is not None:
            return False
        return groups is not None or table.weights.typical > table.weights.lightest * (1 + 1e-9)

    def with_weights(
        self, data: Data, table: CountTable, groups: Codes | None, operator: str | None
    ) -> "Constraints":
        """Note what a sample weighs in each cell of a snapshot of predictions."""
        items = []
        for item in self.items:
            own = item.operator_on(table, operator)
            bounded = Bounded.of(table, item.measure, own, UNDEFINED)
            weights = bounded.cell_weights(data, groups, len(table.labels))
            if table.task == "multilabel":  # a search judges the labels without telling them apart
                weights = CellWeights(*(part.reshape(4, -1).max(axis=1) for part in weights))
            items.append(item._replace(weights=weights))
        return replace(self, items=tuple(items))

    def need_positive_class(self, operator: str | None) -> bool:
        """Tell whether, on two classes, some limit is on the positive one."""
        own = [item.operator for item in self.items]
        return "binary" in own or ("auto" in own and operator in ("binary", "auto", "overall"))

    def parts(self, operator: str | None) -> Parts:
        """Return the parts of a count table that ``met`` needs."""
        parts: Parts = ()
        for item in self.items:
            follows_samples = item.operator == "auto" and operator == "samples"
            parts += parts_for(item.measure, "samples" if follows_samples else item.operator)
        return tuple(dict.fromkeys(parts))

    def met(self, table: CountTable, operator: str | None) -> Bools:
        """Tell for each entry of the batch whether all the constraints hold."""
        return np.asarray(self.shortfall(table, operator) == 0)

    def shortfall(self, table: CountTable, operator: str | None) -> Floats:
        """Return for each entry of the batch the total by which the limits are missed."""
        total = np.zeros(table.cells.shape[1:-1])
        for item in self.items:
            own = item.operator_on(table, operator)
            missed = item.shortfall(self.values(item, table, own))
            if own is None:
                missed = np.where(self._applies(table), missed, 0.0).sum(axis=-1)
            total = total + missed
        return total

    def values(self, item: Constraint, table: CountTable, operator: str | None) -> Floats:
        """Return what is compared with the limit: the measure, or its confidence bound."""
        if self.confidence_level is None:
            return score_table(table, item.measure, operator, UNDEFINED).value
        return item.bounds(table, operator, self.confidence_level)

    def describe(self, table: CountTable, operator: str | None) -> str:
        """Write the constraints out, for a message."""
        text = in_words(item.describe(item.operator_on(table, operator)) for item in self.items)
        level = self.confidence_level
        return text if level is None else f"{text} at confidence_level={level:g}"

    def describe_values(self, table: CountTable, operator: str | None) -> str:
        """Write what a table with no batch axis reaches, for a message."""
        found = []
        for item in self.items:
            own = item.operator_on(table, operator)
            values, where = self.values(item, table, own), ""
            if own is None:
                at = np.where(self._applies(table), -item.side * values, -np.inf).argmax()
                values, where = values[at], f" for the label {brief(table.labels[at])}"
            text = _number(float(values), item.limit)
            if self.confidence_level is not None:
                text += " (lower bound)" if item.side > 0 else " (upper bound)"
            found.append(f"{item.name(own)} {text}{where}")
        return in_words(found)

    def _applies(self, table: CountTable) -> Bools:
        """Mark the labels that must meet a limit. A label with nothing observed need not."""
        observed = np.asarray(table.cells.any(axis=0))
        return observed if self.exempt is None else observed & ~self.exempt


def read_constraints(
    at_least: object, at_most: object, confidence_level: object = None
) -> Constraints:
    """Validate the user's limits. A key is a measure, or a pair of a measure and an operator."""
    items = []
    for name, given, side in (("at_least", at_least, 1), ("at_most", at_most, -1)):
        if given is not None and not isinstance(given, Mapping):
            raise TypeError(
                f"{name} must be a dict from measures to limits, such as {{'precision': 0.8}}, "
                f"not {brief(given)}."
            )
        for key, limit in (given or {}).items():
            measure, operator = read_measure(key, "auto")
            if isinstance(limit, bool) or not isinstance(limit, Real) or not math.isfinite(limit):
                raise ValueError(
                    f"{name} gives {measure.name} the limit {brief(limit)}. Pass a finite number."
                )
            items.append(Constraint(measure, operator, side, float(limit)))
    if confidence_level is None:
        return Constraints(tuple(items))
    if not isinstance(confidence_level, Real) or not 0.5 <= float(confidence_level) < 1:
        raise ValueError(
            "confidence_level must be at least 0.5 and below 1, such as 0.95, not "
            f"{brief(confidence_level)}."
        )
    if not items:
        raise ValueError(
            "confidence_level applies to constraints, but there are none. Pass at_least or "
            "at_most, or leave it out. For an interval of the score, use confidence_interval."
        )
    return Constraints(tuple(items), float(confidence_level))


def is_monotone(measure: Measure) -> bool:
    """Tell whether a measure is a share of samples whose number no threshold changes."""
    if measure.linear is None:
        return False
    (tp, fp, fn, tn), total = measure.linear
    return bool(total[0] == total[2] and total[1] == total[3] and (tp - fn) * (fp - tn) >= 0)


def _number(value: float, limit: float) -> str:
    """Write a value with enough digits to tell it from the limit that it misses."""
    if not math.isfinite(value):
        return "undefined"
    texts = (f"{value:.{digits}g}" for digits in range(4, 18))
    return next(text for text in texts if float(text) != limit or value == limit)
