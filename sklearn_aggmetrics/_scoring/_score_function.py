"""An objective with the data's options: what scorers and boosting metrics compute."""

import copy
import math
import reprlib
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._checks._values import unused_pos_label
from .._decisions._best_threshold import find_best, read_problem
from .._evaluation._score import score_input
from .._findings import warn_of
from .._input import Options
from .._input._codes import sorted_classes, to_codes
from .._input._containers import read
from .._input._labels import NO_LABELS, check_comparable, read_labels, union
from .._input._model_scores import Scores
from .._input._prevalence import class_shares
from .._input._top_k import check_top_k_value
from .._measures import Measure, MeasureLike, Objective
from .._measures._averaging import Undefined
from .._measures._constraints import Constraints
from .._measures._parser import on_several_classes
from .._measures._unequal_costs import ignores_one_error
from .._typing import Labels
from ..exceptions import NoFeasibleThresholdError, brief, listing

# Those of the data's keywords that mean the same on every fold.
DATA_KEYWORDS = ("task", "labels", "pos_label", "threshold", "top_k", "prevalence")
_Limits: TypeAlias = dict[Measure | tuple[Measure, str | None], float]


class ScoreFunction:
    """The arguments of ``make_scorer``, which give the measure's value in its own units.

    They are checked before any fit, since a search turns a scorer's errors into NaN.
    """

    def __init__(
        self,
        measure: MeasureLike,
        operator: str,
        *,
        undefined: Undefined = "warn",
        at_least: object = None,
        at_most: object = None,
        **data: object,
    ) -> None:
        self.objective = Objective.read_choice(measure, operator, undefined, at_least, at_most)
        threshold, prevalence = copy.deepcopy((data.get("threshold"), data.get("prevalence")))
        self.options = Options.read(data | {"threshold": threshold, "prevalence": prevalence})
        _check_threshold(threshold)
        _check_prevalence(prevalence)
        _check_rule(self.options, self.objective.constraints)
        if isinstance(threshold, str):
            self.objective.check_tunable()
        if self.options.task == "multilabel" and prevalence is not None:
            raise ValueError(
                "prevalence needs one true class for each sample, so task='multilabel' does not "
                "apply. Reweight multilabel data with sample_weight."
            )
        if not isinstance(prevalence, Real):
            warn_of([unused_pos_label(self.options.pos_label, self.objective)])

    @property
    def needs_scores(self) -> bool:
        return self.options.threshold is not None or self.options.top_k is not None

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords that make this object again. They hold measures by value."""
        undefined, given = self.objective.undefined, self.options._asdict()
        keywords = {} if undefined == "warn" else {"undefined": undefined}
        keywords |= {name: given[name] for name in DATA_KEYWORDS if given[name] is not None}
        if self.options.labels is not None:
            keywords["labels"] = self.options.labels.tolist()
        return keywords | self._limits

    @property
    def _limits(self) -> dict[str, _Limits]:
        limits: dict[str, _Limits] = {}
        for measure, operator, side, limit, *_ in self.objective.constraints.items:
            key = measure if operator == "auto" else (measure, operator)
            limits.setdefault("at_least" if side > 0 else "at_most", {})[key] = limit
        return limits

    def describe(self, function: str, **more: object) -> str:
        """Write the call of a public function that has these options."""
        options = {**self.keywords, **more}
        for name, limits in self._limits.items():
            options[name] = {
                (key[0].name, key[1]) if isinstance(key, tuple) else key.name: limit
                for key, limit in limits.items()
            }
        words = [repr(self.objective.measure.name), repr(self.objective.operator)]
        words += [f"{name}={reprlib.repr(value)}" for name, value in options.items()]
        return f"{function}({', '.join(words)})"

    def value(self, y_true: Any, y_pred: Any, n_classes: int = 0, **metadata: Any) -> float:
        """Score labels, or scores as ``score`` reads them. A broken constraint is the worst.

        A fold may have two of the model's ``n_classes``, which must not change what "auto" means.
        """
        objective = self.objective._replace(measure=self.objective.measure._checked())
        if objective.operator == "auto" and n_classes > 2:
            usual = on_several_classes(objective.measure)
            operator = "macro" if usual is None else "overall"
            objective = objective._replace(measure=usual or objective.measure, operator=operator)
        options = Options.read(self.options._asdict() | metadata) if metadata else self.options
        if not isinstance(options.threshold, str):
            return float(score_input(y_true, y_pred, objective, options, is_fold=True))
        options = options._replace(threshold=None)
        data, objective, mistake = read_problem(y_true, y_pred, objective, options, is_fold=True)
        try:
            best, findings = find_best(data, objective)
        except NoFeasibleThresholdError:
            return -objective.sign * math.inf
        # A poor candidate may well be no better than a constant. Only the measure can be at fault.
        if not ignores_one_error(objective.measure):
            findings = [own for own in findings if own and own.code != "constant_model"]
        warn_of([mistake, *findings], is_part=True)
        return best.score

    def value_of_scores(self, y_true: object, scores: Scores, **metadata: Any) -> float:
        """Score a model's scores. The samples may lack one of its classes, or have another."""
        options, classes = self.options, scores.classes
        if classes is None:  # the model was fitted on a matrix
            task = options.task or "multilabel"
            return self.value(y_true, scores.values, **{"task": task, **metadata})
        is_named = options.pos_label is not None and len(classes) < 2
        every = classes
        for name, others in (
            ("y_true", true_classes(y_true)),
            ("labels", NO_LABELS if options.labels is None else options.labels),
            ("pos_label", read_labels([options.pos_label]) if is_named else NO_LABELS),
        ):
            check_comparable(others, name, classes, "the model's classes_")
            every = union(every, others)
        if len(every) < 2:
            raise ValueError(
                f"The model and y_true have only the class {listing(every)}, so the other class "
                "has no name. Use stratified folds, or pass both classes as labels=."
            )
        threshold = options.threshold
        is_for_columns = not isinstance(threshold, pd.Series) and options.labels is None
        if is_for_columns and len(classes) > 2 and np.shape(threshold) == classes.shape:
            by_class = dict(zip(classes.tolist(), np.asarray(threshold), strict=True))
            metadata = {"threshold": dict.fromkeys(every.tolist(), 1.0) | by_class, **metadata}
        if options.top_k is not None:  # a class that the model lacks must lose every tie too
            scores = scores._replace(method="decision_function")
        return self.value(y_true, scores.with_classes(every).argument, len(every), **metadata)


def true_classes(y_true: object) -> Labels:
    return sorted_classes(to_codes(read(y_true, "y_true")))


def _check_threshold(threshold: object) -> None:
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


def _check_rule(options: Options, constraints: Constraints) -> None:
    threshold, top_k, task = options.threshold, options.top_k, options.task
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
