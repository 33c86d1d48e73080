"""A measure with a decision rule and constraints: what scorers and boosting metrics compute."""

import copy
import math
import reprlib
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._counting import count_input, warn_of_mistakes
from .._decisions._best_threshold import best_threshold
from .._decisions._constraints import Constraints, read_constraints, warn_if_class_is_averaged
from .._input._codes import sorted_classes, to_codes
from .._input._containers import read
from .._input._labels import (
    NO_LABELS,
    check_comparable,
    positions,
    read_labels,
    read_pos_label,
    union,
)
from .._input._prevalence import class_shares
from .._input._schema import check_task_name
from .._input._top_k import check_top_k_value
from .._measures import MeasureLike, get_measure, rule_for_choosing
from .._measures._averaging import Undefined, operator_for, parts_for, warn_if_averaged
from .._measures._extra_classes import warn_of_extra_classes
from .._measures._table_value import table_value
from .._measures._unequal_costs import warn_if_costs_cancel
from .._typing import Array, Labels, Task
from ..exceptions import NoFeasibleThresholdError, brief, listing


class DecisionScore:
    """Validated options, which give the measure's value in its own units.

    They are checked before any fit, since a search turns a scorer's errors into NaN.
    """

    def __init__(
        self,
        measure: MeasureLike,
        operator: str,
        *,
        undefined: Undefined = "warn",
        labels: Any = None,
        pos_label: Any = None,
        threshold: Any = None,
        at_least: Any = None,
        at_most: Any = None,
        top_k: int | None = None,
        prevalence: Any = None,
        task: Task | None = None,
    ) -> None:
        self.measure = get_measure(measure)
        found = operator_for(self.measure, operator)
        if found is None:
            raise ValueError(
                "A model is chosen by one number, so operator=None does not apply. Choose "
                "'binary', 'micro', 'macro', 'weighted' or 'samples'."
            )
        self.operator, self.undefined = found, rule_for_choosing(self.measure, undefined)
        self.constraints = read_constraints(at_least, at_most)
        _check_threshold(threshold)
        _check_prevalence(prevalence)
        _check_rule(threshold, top_k, task, self.constraints)
        if task == "multilabel" and prevalence is not None:
            raise ValueError(
                "prevalence needs one true class for each sample, so task='multilabel' does not "
                "apply. Reweight multilabel data with sample_weight."
            )
        data = {
            "labels": None if labels is None else read_labels(labels).tolist(),
            "pos_label": read_pos_label(pos_label),
            "threshold": threshold,
            "top_k": top_k,
            "prevalence": prevalence,
            "task": task,
        }
        self.data: dict[str, Any] = {
            name: copy.deepcopy(value) for name, value in data.items() if value is not None
        }
        if not (isinstance(prevalence, Real) or self.constraints.need_positive_class(found)):
            warn_if_averaged(pos_label, self.operator)

    @property
    def needs_scores(self) -> bool:
        return "threshold" in self.data or "top_k" in self.data

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that make this object again. They hold measures by value."""
        rule = {} if self.undefined == "warn" else {"undefined": self.undefined}
        return {**rule, **self.data, **self._limits}

    @property
    def _limits(self) -> dict[str, Any]:
        limits: dict[str, Any] = {}
        for measure, operator, side, limit in self.constraints.items:
            key = measure if operator == "auto" else (measure, operator)
            limits.setdefault("at_least" if side > 0 else "at_most", {})[key] = limit
        return limits

    def describe(self, function: str, **more: Any) -> str:
        """Write the call of a public function that has these options."""
        options = {**self.options, **more}
        for name, limits in self._limits.items():
            options[name] = {
                (key[0].name, key[1]) if isinstance(key, tuple) else key.name: limit
                for key, limit in limits.items()
            }
        words = [repr(self.measure.name), repr(self.operator)]
        words += [f"{name}={reprlib.repr(value)}" for name, value in options.items()]
        return f"{function}({', '.join(words)})"

    def value(self, y_true: Any, y_pred: Any, **metadata: Any) -> float:
        """Score labels, or scores as ``score`` reads them. A broken constraint is the worst."""
        measure, operator, data = self.measure._checked(), self.operator, self.data | metadata
        worst = -measure.sign * math.inf
        if isinstance(data.get("threshold"), str):
            del data["threshold"]
            options = {"undefined": self.undefined, **self._limits, **data}
            try:
                return float(best_threshold(y_true, y_pred, measure, operator, **options).score)
            except NoFeasibleThresholdError:
                return worst
        if measure._costs is not None:
            y_true, y_pred, data = measure._costs.with_actions(y_true, y_pred, data)
        parts = (*parts_for(measure, operator), *self.constraints.parts(operator))
        table = count_input(y_true, y_pred, data, parts)
        table.check_observed()
        warn_of_mistakes(table, y_true, y_pred, data)
        warn_if_class_is_averaged(self.constraints, table, operator)
        if not self.constraints.met(table, operator):
            return worst
        warn_if_costs_cancel(table, measure, operator)
        if "labels" not in data:
            warn_of_extra_classes(table, measure, operator)
        return float(table_value(table, measure, operator, self.undefined))

    def value_of_class_scores(
        self, y_true: Any, scores: Array, classes: Labels, **metadata: Any
    ) -> float:
        """Score a model's scores, which have a column for each of its ``classes``.

        The columns are named, since the samples may lack one of these classes, or have another.
        """
        every = classes
        for name, others in (
            ("y_true", true_classes(y_true)),
            ("labels", self.labels),
            ("pos_label", self._pos_label if len(classes) < 2 else NO_LABELS),
        ):
            check_comparable(others, name, classes, "the model's classes_")
            every = union(every, others)
        if len(every) < 2:
            raise ValueError(
                f"The model and y_true have only the class {listing(every)}, so the other class "
                "has no name. Use stratified folds, or pass both classes as labels=."
            )
        threshold: Any = self.data.get("threshold")
        is_for_columns = not isinstance(threshold, pd.Series) and "labels" not in self.data
        if is_for_columns and len(classes) > 2 and np.shape(threshold) == classes.shape:
            by_class = dict(zip(classes.tolist(), np.asarray(threshold), strict=True))
            metadata = {"threshold": dict.fromkeys(every.tolist(), 1.0) | by_class, **metadata}
        if not np.array_equal(every, classes):
            # The model never predicts a class that it has not seen.
            never = -np.inf if "top_k" in self.data or scores.min() < 0 else 0
            padded = np.full((len(scores), len(every)), never, np.result_type(scores, np.float32))
            padded[:, positions(every, classes)] = scores
            scores = padded
        header = every.tolist()
        if header == list(range(len(header))):  # such a header is read as no names at all
            header = [str(name) for name in header]
        return self.value(y_true, pd.DataFrame(scores, columns=header, copy=False), **metadata)

    @property
    def labels(self) -> Labels:
        return read_labels(self.data["labels"]) if "labels" in self.data else NO_LABELS

    @property
    def _pos_label(self) -> Labels:
        return read_labels([self.data["pos_label"]]) if "pos_label" in self.data else NO_LABELS


def true_classes(y_true: Any) -> Labels:
    return sorted_classes(to_codes(read(y_true, "y_true")))


def _check_threshold(threshold: Any) -> None:
    if threshold is None or (isinstance(threshold, str) and threshold == "best"):
        return
    values = np.asarray(list(threshold.values()) if isinstance(threshold, Mapping) else threshold)
    if values.dtype.kind not in "iuf" or values.ndim > 1 or np.isnan(values).any():
        raise ValueError(
            "threshold must be a number, one number for each label or class, or 'best', not "
            f"{brief(threshold)}."
        )


def _check_prevalence(prevalence: Any) -> None:
    if prevalence is not None:
        is_mapping = isinstance(prevalence, Mapping | pd.Series)
        classes = read_labels(list(prevalence.keys()) if is_mapping else [0, 1], "prevalence")
        class_shares(prevalence, classes, np.ones(len(classes)), None)


def _check_rule(threshold: Any, top_k: Any, task: Any, constraints: Constraints) -> None:
    check_task_name(task)
    if top_k is not None:
        check_top_k_value(top_k)
    if top_k is not None and threshold is not None and task != "multilabel":
        raise ValueError(
            "top_k and threshold combine only on multilabel data. Pass task='multilabel', or only "
            "one of them."
        )
    has_rule = top_k is not None or threshold is not None
    if has_rule and task == "ordinal":
        raise ValueError(
            "task='ordinal' scores predicted classes, so threshold and top_k don't apply. Leave "
            "them out, or leave task out and use a measure such as 'quadratic_kappa'."
        )
    if constraints and not has_rule:
        raise ValueError(
            "at_least and at_most need an explicit threshold. Pass threshold='best' to score each "
            "model at its best threshold that meets them, or the threshold that you will use, "
            "such as threshold=0.5."
        )
