"""What candidates are judged by, and the value of each on its pooled out-of-fold predictions."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from .._counting import CountTable, Parts
from .._decisions._choice import ROUNDING
from .._decisions._confidence_bounds import check_equal_weights, check_independent
from .._decisions._constraints import Constraints, read_constraints
from .._decisions._meta_classifier import Split
from .._decisions._threshold_curve import Objective
from .._decisions._threshold_input import ThresholdInput
from .._decisions._threshold_search import search
from .._evaluation._arguments import read_one_number_operator
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._input import SampleWeights, Schema
from .._measures import Measure, rule_for_choosing
from .._measures._averaging import Undefined, operator_for, score_table
from .._measures._table_value import table_value
from .._report._measure_list import read_measures, with_operators
from .._typing import Bools, Floats
from ..exceptions import MeasureWarning, brief, listing, warn
from ._predictions import Predictions


class Criterion(NamedTuple):
    """A measure under an operator, with the constraints if there are any."""

    measure: Measure
    operator: str
    undefined: Undefined
    constraints: Constraints

    @classmethod
    def read(
        cls,
        measure: Any,
        operator: Any,
        schema: Schema,
        at_least: Any,
        at_most: Any,
        undefined: Undefined,
        confidence_level: float | None = None,
    ) -> "Criterion":
        if not isinstance(measure, str | tuple) and not callable(measure):
            raise TypeError(
                f"measure is of type {type(measure).__name__}. Pass one name, Measure or formula; "
                "after fit, rank() orders the candidates by any other."
            )
        [item] = read_measures([measure])
        rule = rule_for_choosing(item.measure, undefined)
        if isinstance(operator, str) and operator == "auto":
            chosen = with_operators([item], schema, per_label=False)[0].operator
        else:
            chosen = operator_for(item.measure, read_one_number_operator(operator))
            if item.operator not in (None, chosen):
                raise ValueError(
                    f"measure comes with the operator {brief(item.operator)}, but "
                    f"operator={operator!r}. Give only one of them."
                )
        constraints = read_constraints(at_least, at_most, confidence_level)
        return cls(item.measure, str(chosen), rule, constraints)

    @property
    def thresholded_as(self) -> str:
        """The operator that decides which of two classes has its score thresholded."""
        return "binary" if self.constraints.need_positive_class(self.operator) else self.operator

    @property
    def objective(self) -> Objective:
        return Objective(self.measure, self.operator, self.undefined, constraints=self.constraints)

    @property
    def parts(self) -> Parts:
        return self.objective.parts

    def check_applies(self, perfect: IndicatorMatrix) -> None:
        """Refuse a measure or a constraint that does not apply to this data, before any fit."""
        table = perfect._table(self.parts)
        is_unnamed = table.task == "binary" and not table.schema.has_positive_class
        if is_unnamed and self.thresholded_as == "binary":
            raise ValueError(
                f"The classes are {listing(table.classes)}, and none is positive by default. "
                "Pass pos_label= to MeasureSearchCV, and fit it."
            )
        self.gains(table)

    def check_evidence(self, predictions: Predictions, splits: list[Split], groups: Any) -> None:
        """Refuse confidence bounds that the test sets can't support, before any fit."""
        if self.constraints.confidence_level is not None:
            check_independent(splits, groups)
            if predictions.weights is not None:
                check_equal_weights(SampleWeights.of(predictions.weights))

    def read_actions(self, outline: CountTable, tunes: bool) -> list[Any]:
        """Return what a candidate may predict besides the classes, which a cost matrix names."""
        actions = [] if self.measure._costs is None else self.measure._costs.actions
        if actions and tunes:
            warn(
                f"Thresholds choose among the classes, so the search will never predict "
                f"{listing(actions)}. To use every column of the cost matrix, search over a "
                "MinCostClassifier with tune_threshold=False.",
                MeasureWarning,
            )
            return []
        unnamed = [item.measure.name for item in self.constraints.items if item.operator == "auto"]
        if actions and unnamed and len(outline.classes) <= 2:
            raise ValueError(
                f"With the action {listing(actions, 1)} there are more than two predictions, so "
                f"the limit on {unnamed[0]} needs an average. Write '{unnamed[0]}_macro'."
            )
        return actions

    def values(self, table: CountTable) -> Floats:
        """Return the measure for each entry of the batch, without warning."""
        return score_table(table, self.measure, self.operator, self.undefined).value

    def gains(self, table: CountTable) -> Floats:
        """Return values of which the greatest is best, and NaN where a constraint is broken."""
        is_met = self.constraints.met(table, self.operator)
        return np.where(is_met, self.measure.sign * self.values(table), np.nan)

    def best_thresholds(self, data: ThresholdInput) -> Floats | None:
        """Return a threshold for each column of scores; None if none meets the constraints."""
        found = search(data, self.objective)
        if not found.is_feasible:
            return None
        return np.broadcast_to(found.threshold, data.n_columns).astype(np.float64)


def warn_if_no_candidate_acts(
    actions: list[Any], estimator: Any, candidates: list[dict[str, Any]]
) -> None:
    """Warn where the candidates are scikit-learn's own classifiers, which predict only classes."""
    given = [estimator, *(value for candidate in candidates for value in candidate.values())]
    models = [model for model in given if isinstance(model, BaseEstimator)]
    models += [part for model in models for part in model.get_params().values()]
    modules = {type(model).__module__ for model in models if hasattr(model, "predict")}
    if all(module.startswith("sklearn.") for module in modules):
        warn(
            f"The candidates predict only classes, so the search will never predict "
            f"{listing(actions)}. To use every column of the cost matrix, wrap the estimator in "
            "MinCostClassifier.",
            MeasureWarning,
        )


class Judged(NamedTuple):
    """One candidate on all of its out-of-fold predictions."""

    value: float  # not negated; the worst infinity if the constraints are not met
    is_feasible: bool
    thresholds: Floats | None
    matrix: IndicatorMatrix | None  # None if no thresholds meet the constraints
    notes: list[str]  # on undefined values


def judge(predictions: Predictions, candidate: int, criterion: Criterion) -> Judged:
    """Score a candidate, at its own best thresholds if its scores were kept."""
    measure, operator, thresholds = criterion.measure, criterion.operator, None
    worst = -measure.sign * np.inf
    if predictions.tuned is not None:
        assert predictions.default_thresholds is not None
        found = criterion.best_thresholds(
            predictions.threshold_input(candidate, predictions.weights)
        )
        if found is None:
            return Judged(worst, False, None, None, [])
        thresholds = np.where(predictions.tuned, found, predictions.default_thresholds[candidate])
    matrix = predictions.matrix(candidate, operator, thresholds)
    table, notes = matrix._table(criterion.parts), list[str]()
    value = table_value(table, measure, operator, criterion.undefined, notes)
    is_feasible = thresholds is not None or bool(criterion.constraints.met(table, operator))
    return Judged(value if is_feasible else worst, is_feasible, thresholds, matrix, notes)


def beats(gains: Any, best: Any) -> Bools:
    """Tell where a gain is greater by more than rounding. Any number beats NaN."""
    with np.errstate(invalid="ignore"):
        margin = np.where(np.isfinite(best), ROUNDING * np.abs(best), 0.0)
        return np.asarray((gains > best + margin) | (np.isnan(best) & ~np.isnan(gains)))


def ranks_of(gains: Floats) -> Any:
    """Rank from 1 for the greatest. Ties share the lowest rank, and NaN comes last."""
    ranks = np.empty(len(gains), dtype=np.int32)
    rank, leader = 0, np.nan
    for place, at in enumerate(np.argsort(-gains, kind="stable"), start=1):
        if not rank or beats(leader, gains[at]):
            rank, leader = place, gains[at]
        ranks[at] = rank
    return ranks
