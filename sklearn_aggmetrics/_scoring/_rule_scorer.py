"""A scikit-learn scorer that applies a decision rule to an estimator's scores.

A scorer from ``sklearn.metrics.make_scorer`` never shows the estimator to its function, which
then can't tell the class of each column in a fold that lacks one. A plain callable loses weights,
metadata routing and the shared predictions of a multi-metric search. So this is a subclass.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from .._compat import SklearnScorer, prediction_cache
from .._decisions._classifier_scores import choose_method, positive_columns
from .._input._containers import dense, n_columns
from .._input._frames import category_order
from .._input._labels import as_labels, kind_of_label, positions, read_labels, union
from .._typing import Array
from ..exceptions import MeasureWarning, UndefinedMetricWarning, warn
from ._decision_score import DecisionScore, true_classes


class _ScoreFunction:
    """What scikit-learn takes out of a scorer to score predictions of its own making."""

    def __init__(self, score: DecisionScore, remake: Callable[[], Any]) -> None:
        self.score, self.remake, self.__name__ = score, remake, score.measure.name

    def __call__(
        self, y_true: Any, y_pred: Any, *, sample_weight: Any = None, **metadata: Any
    ) -> float:
        if self.score.needs_scores:
            raise ValueError(
                "This scorer has its own threshold or top_k, so it can't judge the thresholds of "
                "another tuner. Leave those out of make_scorer, or tune with "
                "PerLabelThresholdClassifierCV, which takes at_least and at_most."
            )
        return self.score.value(y_true, y_pred, sample_weight=sample_weight, **metadata)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.remake(), "_score_func")  # a pickle names no private class


class RuleScorer(SklearnScorer):
    """``remake`` is the call of a public function that gives this scorer again."""

    def __init__(self, score: DecisionScore, method: str, remake: Callable[[], Any]) -> None:
        self._decision_score, self._method, self._remake = score, method, remake
        methods = ("predict_proba", "decision_function") if method == "auto" else method
        named = {"pos_label": score.data["pos_label"]} if "pos_label" in score.data else {}
        super().__init__(
            _ScoreFunction(score, remake),
            score.measure.sign,
            named,
            methods if score.needs_scores else "predict",
        )

    def _score(
        self, method_caller: Any, estimator: Any, X: Any, y_true: Any, **metadata: Any
    ) -> float:
        score = self._decision_score
        task, is_matrix = score.data.get("task"), n_columns(y_true) > 1
        # Against one-hot truth, predict may give a sample no class, or several.
        if not score.needs_scores and not (is_matrix and task in ("binary", "multiclass")):
            if task == "ordinal" and "labels" not in score.data:
                metadata = {"labels": _ordinal_classes(estimator, y_true), **metadata}
            value = score.value(y_true, method_caller(estimator, "predict", X), **metadata)
            return float(score.measure.sign * value)
        method = choose_method(estimator, self._method)
        if self._method == "auto":
            _warn_if_for_other_scores(score.data.get("threshold"), estimator, method)
        scores = _shared_response(method_caller, estimator, method, X)
        if is_matrix:
            value = score.value(y_true, scores, **metadata)
        else:
            if scores.ndim == 1:  # the decision function of two classes
                scores = np.column_stack([-scores, scores])
            classes = read_labels(estimator.classes_, "classes_")
            _check_one_column_for_each(estimator, method, scores, len(classes))
            value = score.value_of_class_scores(y_true, scores, classes, **metadata)
        if score.constraints and score.measure.sign * value == -np.inf:
            warn(
                "The model does not meet the constraints on this fold, so it scores -inf. If every "
                "candidate has such a fold, a search takes the first. MeasureSearchCV avoids that, "
                "since it applies the constraints to all the folds together.",
                UndefinedMetricWarning,
            )
        return score.measure.sign * value

    def __reduce__(self) -> tuple[Any, ...]:
        requests = {name: v for name, v in vars(self).items() if name == "_metadata_request"}
        return self._remake, (), requests

    def __repr__(self) -> str:
        method = {} if self._method == "auto" else {"response_method": self._method}
        return self._decision_score.describe("make_scorer", **method)


def _warn_if_for_other_scores(threshold: Any, estimator: Any, method: str) -> None:
    """One grid may hold models with probabilities and models with only a decision function."""
    if not isinstance(threshold, Real):
        return
    name = type(estimator).__name__
    if method == "decision_function" and 0 < float(threshold) < 1:
        warn(
            f"threshold={threshold} looks like a probability, but {name} has no predict_proba, so "
            "it is applied to decision_function. Pass threshold='best', or wrap the model in "
            "CalibratedClassifierCV. To keep this, pass response_method='decision_function'.",
            MeasureWarning,
        )
    elif method == "predict_proba" and not 0 < float(threshold) <= 1:
        warn(
            f"threshold={threshold} is applied to the probabilities of {name}, so every sample "
            "gets the same prediction. If it is meant for margins, pass "
            "response_method='decision_function'.",
            MeasureWarning,
        )


def _shared_response(method_caller: Any, estimator: Any, method: str, X: Any) -> Array:
    """Call the method once for all such scorers of a multi-metric search.

    scikit-learn's own entry in the cache is not used. Of two classes it holds one column, that of
    whichever scorer came first, and nothing says which class that is.
    """
    cache, key = prediction_cache(method_caller), f"sklearn_aggmetrics.{method}"
    if key not in cache:
        response = getattr(estimator, method)(X)
        if isinstance(response, list) and np.ndim(response[0]) == 2:
            response = positive_columns(response, estimator.classes_)
        cache[key] = np.asarray(dense(response))
    return np.asarray(cache[key])


def _check_one_column_for_each(estimator: Any, method: str, scores: Array, n_classes: int) -> None:
    # With three classes there are three pairs too, so the shape would not tell.
    shapes = [v for k, v in _parameters(estimator).items() if k.endswith("decision_function_shape")]
    is_pairwise = method == "decision_function" and n_classes > 2 and "ovo" in shapes
    if is_pairwise or scores.shape[1] != n_classes:
        raise ValueError(
            f"{type(estimator).__name__}.{method} does not give one score for each of its "
            f"{n_classes} classes. For an SVM, set decision_function_shape='ovr'."
        )


def _parameters(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params()) if hasattr(estimator, "get_params") else {}


def _ordinal_classes(estimator: Any, y_true: Any) -> Any:
    """Return one scale for all the models of a fold; None if the classes have no order.

    If the scale held only the classes that occur, predicting a class that the fold lacks would
    add a label to the mean, and could improve the score.
    """
    if not hasattr(estimator, "classes_"):
        return None
    classes = union(read_labels(estimator.classes_, "classes_"), true_classes(y_true))
    if (categories := category_order(y_true)) is None:
        return classes if kind_of_label(classes[0]) == "numbers" else None
    order = as_labels(categories, "The categories")
    return order[positions(classes, order) >= 0]
