"""A scikit-learn scorer that applies a decision rule to an estimator's scores.

A scorer from ``sklearn.metrics.make_scorer`` never shows the estimator to its function, which
then can't tell the class of each column in a fold that lacks one. A plain callable loses weights,
metadata routing and the shared predictions of a multi-metric search. So this is a subclass.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._checks._values import standardised_column
from .._compat import SklearnScorer, prediction_cache
from .._decisions._rule import DecisionRule
from .._findings import Finding, caution, warn_of
from .._input._containers import n_columns
from .._input._frames import category_order, column_names
from .._input._labels import as_labels, kind_of_label, positions, read_labels, union
from .._input._model_scores import Scores, choose_method
from .._input._sample_data import columns_of_samples
from .._typing import Classifier, Labels, Reduction
from ._score_function import ScoreFunction, true_classes


class _OfPredictions:
    """What scikit-learn takes out of a scorer to score predictions of its own making."""

    def __init__(self, score: ScoreFunction, remake: Callable[[], object]) -> None:
        self.score, self.remake, self.__name__ = score, remake, score.objective.measure.name

    def __call__(
        self, y_true: object, y_pred: object, *, sample_weight: object = None, **metadata: Any
    ) -> float:
        if self.score.needs_scores:
            raise ValueError(
                "This scorer has its own threshold or top_k, so it can't judge the thresholds of "
                "another tuner. Leave those out of make_scorer, or tune with "
                "PerLabelThresholdClassifierCV, which takes at_least and at_most."
            )
        return self.score.value(y_true, y_pred, sample_weight=sample_weight, **metadata)

    def __reduce__(self) -> Reduction:
        return getattr, (self.remake(), "_score_func")  # a pickle names no private class


class RuleScorer(SklearnScorer):
    """``remake`` is the call of a public function that gives this scorer again."""

    def __init__(self, score: ScoreFunction, method: str, remake: Callable[[], object]) -> None:
        self._function, self._method, self._remake = score, method, remake
        methods = ("predict_proba", "decision_function") if method == "auto" else method
        named = {} if score.options.pos_label is None else {"pos_label": score.options.pos_label}
        super().__init__(
            _OfPredictions(score, remake),
            score.objective.sign,
            named,
            methods if score.needs_scores else "predict",
        )

    def _score(
        self,
        method_caller: Callable[..., object],
        estimator: Classifier,
        X: object,
        y_true: object,
        **metadata: Any,
    ) -> float:
        score = self._function
        options, sign = score.options, score.objective.sign
        n_labels = n_columns(y_true) if n_columns(y_true) > 1 else None
        given = metadata.get("sample_data")
        if wanted := score.objective.columns:
            metadata["sample_data"] = columns_of_samples(X, given, wanted)
            warn_of([standardised_column(metadata["sample_data"] if given is None else None)])
        # Against one-hot truth, predict may give a sample no class, or several.
        if not score.needs_scores and not (n_labels and options.task in ("binary", "multiclass")):
            if options.task == "ordinal" and options.labels is None:
                metadata = {"labels": _ordinal_classes(estimator, y_true), **metadata}
            if given is not None and _needs_columns_besides(estimator, X):
                predicted = estimator.predict(X, sample_data=given)
            else:
                predicted = method_caller(estimator, "predict", X)
            n_classes = len(getattr(estimator, "classes_", ()))
            return sign * score.value(y_true, predicted, n_classes, **metadata)
        method, finding = self._method, None
        if method == "auto":
            method, finding = _method_for(options.threshold, estimator)
        # scikit-learn's own entry in the cache is not used. Of two classes it holds one column,
        # that of whichever scorer came first, and nothing says which class that is.
        cache, key = prediction_cache(method_caller), f"sklearn_aggmetrics.{method}"
        if not isinstance(scores := cache.get(key), Scores):
            scores = cache[key] = Scores.from_model(estimator, X, method, n_labels)
        value = sign * score.value_of_scores(y_true, scores, **metadata)
        if score.objective.constraints and value == -np.inf:
            message = (
                "The model does not meet the constraints on this fold, so it scores -inf. If every "
                "candidate has such a fold, a search takes the first. MeasureSearchCV avoids that, "
                "since it applies the constraints to all the folds together."
            )
            finding = finding or caution("undefined_infeasible_fold", message)
        warn_of([finding])
        return value

    def __reduce__(self) -> tuple[object, ...]:
        requests = {name: v for name, v in vars(self).items() if name == "_metadata_request"}
        return self._remake, (), requests

    def __repr__(self) -> str:
        method = {} if self._method == "auto" else {"response_method": self._method}
        return self._function.describe("make_scorer", **method)


def _method_for(threshold: object, estimator: object) -> tuple[str, Finding | None]:
    """Choose the scores. A grid may hold models with probabilities and models with only margins."""
    method, name = choose_method(estimator, "auto"), type(estimator).__name__
    if not isinstance(threshold, Real):
        return method, None
    if method == "decision_function" and 0 < float(threshold) < 1:
        return method, caution(
            "threshold_scale",
            f"threshold={threshold} looks like a probability, but {name} has no predict_proba, so "
            "it is applied to decision_function. Pass threshold='best', or wrap the model in "
            "CalibratedClassifierCV. To keep this, pass response_method='decision_function'.",
        )
    if method == "decision_function" or 0 < float(threshold) <= 1:
        return method, None
    if hasattr(estimator, "decision_function"):
        return "decision_function", None
    return method, caution(
        "threshold_scale",
        f"threshold={threshold} is applied to the probabilities of {name}, which has no "
        "decision_function, so every sample gets the same prediction. Pass a threshold between 0 "
        "and 1, or threshold='best'.",
    )


def _ordinal_classes(estimator: object, y_true: object) -> Labels | None:
    """Return one scale for all the models of a fold; None if the classes have no order.

    If the scale held only the classes that occur, predicting a class that the fold lacks would
    add a label to the mean, and could improve the score.
    """
    if (fitted := getattr(estimator, "classes_", None)) is None:
        return None
    classes = union(read_labels(fitted, "classes_"), true_classes(y_true))
    if (categories := category_order(y_true)) is None:
        return classes if kind_of_label(classes[0]) == "numbers" else None
    order = as_labels(categories, "The categories")
    return order[positions(classes, order) >= 0]


def _needs_columns_besides(estimator: object, X: object) -> bool:
    """Tell whether a model, or a pipeline's last step, has a rule that can't read ``X`` alone."""
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    rule = getattr(last, "rule_", getattr(last, "rule", None))
    if not isinstance(rule, DecisionRule) or not (wanted := rule._decision.columns):
        return False
    names = column_names(X)
    return rule._reading.get("overrides_X") or names is None or not set(wanted) <= set(names)
