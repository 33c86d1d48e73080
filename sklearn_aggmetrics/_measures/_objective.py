"""``Objective``: a measure, its operator, its rule for undefined values, and constraints."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._counting import CountTable, ImageCells, Parts, SampleCells
from .._counting._by_image import with_classes
from .._input import UNIT_WEIGHTS, Options, SampleWeights
from .._input._sample_data import choose_columns
from .._typing import Array, Floats, Label
from ._averaging import (
    AVERAGES,
    Undefined,
    aggregate,
    check_undefined,
    has_two_classes,
    parts_for,
    score_table,
    values_of,
)
from ._constraints import Constraints, read_constraints
from ._extended_catalog import at_threshold
from ._measure import Measure, MeasureLike, check_direction
from ._parser import for_table, read_measure
from ._smoothing import is_worst

_MORE_NEGATIVES = np.array([[7.0, 7], [2, 2], [3, 3], [11, 110]])  # two sets of cells


class Objective(NamedTuple):
    """What is computed from a count table, and what a threshold or a model is chosen by."""

    measure: Measure
    operator: str | None  # None for each label. It may be "auto" until ``for_table``.
    undefined: Undefined
    weights: SampleWeights = UNIT_WEIGHTS  # of the data, for smoothing bare cells
    constraints: Constraints = Constraints()

    @classmethod
    def read(cls, measure: MeasureLike, operator: str | None, undefined: Undefined) -> "Objective":
        """Read the arguments of a function that describes predictions."""
        check_undefined(undefined)
        return cls(*read_measure(measure, operator), undefined)

    @classmethod
    def read_choice(
        cls,
        measure: MeasureLike,
        operator: str | None,
        undefined: Undefined,
        at_least: object = None,
        at_most: object = None,
        confidence_level: object = None,
    ) -> "Objective":
        """Read the arguments of a function that chooses a threshold or a model."""
        measure, operator = read_measure(measure, operator, may_be_negated=True)
        if operator is None:
            raise ValueError(
                "A threshold or a model is chosen by one number, so operator=None does not apply. "
                "Choose 'binary', 'micro', 'macro', 'weighted' or 'samples'. On multilabel data, "
                "'macro' gives each label its own threshold."
            )
        constraints = read_constraints(at_least, at_most, confidence_level)
        rule = rule_for_choosing(measure, undefined)
        return cls(measure, operator, rule, constraints=constraints)

    def for_table(self, table: CountTable) -> "Objective":
        """Return what this means for some data. The other methods need that first."""
        measure, operator = for_table(table, self.measure, self.operator)
        constraints = self.constraints and self.constraints.for_table(table, self.operator)
        return Objective(measure, operator, self.undefined, table.weights, constraints)

    def check_tunable(self) -> None:
        """Refuse a measure that would change with the threshold that is being tuned."""
        for measure in self.measures:
            at_threshold(measure, math.nan)

    @property
    def sign(self) -> int:
        return self.measure.sign

    @property
    def measures(self) -> list[Measure]:
        """The measure, and those of the constraints."""
        return [self.measure, *(item.measure for item in self.constraints.items)]

    @property
    def columns(self) -> list[str]:
        """The columns of ``sample_data`` that the measure and the constraints read."""
        return list(dict.fromkeys(name for measure in self.measures for name in measure.columns))

    @property
    def actions(self) -> list[Label]:
        """What a cost matrix allows to be predicted besides the classes, such as "review"."""
        return [] if self.measure._costs is None else self.measure._costs.actions

    @property
    def parts(self) -> Parts:
        """The parts of a count table that the measure and the constraints need."""
        parts = parts_for(self.measure, self.operator)
        return (*parts, *self.constraints.parts(self.operator)) if self.constraints else parts

    def value(self, table: CountTable) -> Floats:
        """Return the measure for each entry of the batch."""
        return score_table(table, self.measure, self.operator, self.undefined).value

    def shortfall(self, table: CountTable) -> Floats:
        """Return for each entry of the batch the total by which the limits are missed."""
        return self.constraints.shortfall(table, self.operator)

    def gains(self, table: CountTable) -> Floats:
        """Return values of which the greatest is best, and NaN where a constraint is broken."""
        return np.where(self.shortfall(table) == 0, self.sign * self.value(table), np.nan)

    def on(self, cells: Array, operator: str | None) -> Floats:
        """Return the measure of bare cells."""
        return aggregate(cells, self.measure, operator, self.undefined, None, self.weights).value

    @property
    def compares_over_true_classes(self) -> bool:
        """Whether models are compared by an average without the classes that are never true.

        Pooled cells would lose those false alarms, so that an error there would be no error in
        precision. They keep them, unless each such class would also add true negatives that count.
        """
        if self.operator != "micro":
            return self.operator in AVERAGES
        few, many = values_of(_MORE_NEGATIVES, self.measure, "exclude").value
        return bool(few != many)

    def value_over_true_classes(self, table: CountTable) -> float | None:
        """Return the average without the classes that are only predicted; None if it has none."""
        if self.operator not in AVERAGES or table.schema.are_labels_given:
            return None
        is_complete = table.has_every_class or table.others.tolist() == [None]
        if not is_complete or np.count_nonzero(table.cells[0]) == len(table.labels):
            return None
        if self.operator == "samples" and table.is_elementwise and has_two_classes(table):
            return None
        return None if table.is_true.all() else float(self.value(_over_true_classes(table)))


def rule_for_choosing(measure: Measure, undefined: Undefined) -> Undefined:
    """Return the rule by which a model is chosen. The default must not leave values out."""
    check_undefined(undefined)
    check_direction(measure)
    if undefined != "warn":
        return undefined
    could_favour = measure.fallback is None or (
        measure.properties.constraint is not None
        and not is_worst(measure.fn, measure.sign, measure.fallback)
    )
    return "smooth_warn" if could_favour else undefined


def read_for(
    measures: list[Measure],
    y_true: Any,
    y_pred: Any,
    options: Options,
    *,
    list_labels: bool = True,
) -> tuple[Any, Any, Options]:
    """Return the input as these measures need it read: a cost matrix may name further actions.

    Of ``sample_data``, only the columns that they use are kept.
    """
    if options.sample_data is not None:
        wanted = [name for measure in measures for name in measure.columns]
        options = options._replace(sample_data=choose_columns(options.sample_data, wanted) or None)
    for measure in measures:
        if (costs := measure._costs) is not None:
            y_true, y_pred, options = costs.with_actions(
                y_true, y_pred, options, list_labels=list_labels
            )
    return y_true, y_pred, options


def _over_true_classes(table: CountTable) -> CountTable:
    is_true = table.is_true
    cells, n_labels = table.cells[:, is_true], np.count_nonzero(is_true)
    schema = replace(table.schema, labels=table.labels[is_true], others=table.labels[~is_true])
    if isinstance(table.samples, ImageCells):
        images = with_classes(table.samples, table.classes, schema.classes)
        return replace(table, schema=schema, cells=cells, samples=images, confusion=None)
    # A sample is right, is taken for another true class, or is taken for a class that is not.
    kinds = [[1, 0, 0, n_labels - 1], [0, 1, 1, max(n_labels - 2, 0)], [0, 0, 1, n_labels - 1]]
    right, confused, missed = cells[:3].sum(axis=1)
    weights = np.array([right, confused, max(missed - confused, 0)])
    samples = SampleCells(np.array(kinds, dtype=np.float64).T, weights)
    return replace(table, schema=schema, cells=cells, samples=samples, confusion=None)
