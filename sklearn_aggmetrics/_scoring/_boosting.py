"""Measures as evaluation metrics of XGBoost and LightGBM. Neither library is imported."""

import inspect
import math
import re
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from .._findings import caution, warn_of
from .._input._labels import NO_LABELS, read_labels, union
from .._input._model_scores import Scores
from .._input._scores import read_threshold, value_range, within_unit_interval
from .._measures import MeasureLike
from .._typing import Array
from ..exceptions import brief, did_you_mean, listing
from ._score_function import ScoreFunction

_OPTIONS = [*inspect.signature(ScoreFunction).parameters][2:]
_MOST_STUCK_ROUNDS = 6  # a patience of 5 rounds ends the training here
_MAXIMIZED_BY_XGBOOST = ("auc", "pre", "map", "ndcg")  # it goes by the start of the name


def xgboost_metric(
    measure: MeasureLike,
    operator: str = "binary",
    *,
    classes: Any = None,
    from_logits: bool = False,
    **options: Any,
) -> Any:
    """Make an XGBoost evaluation metric of a measure, so that early stopping keeps the best round.

    XGBoost minimises a custom metric, so a measure for which greater is better is negated, and
    logged under a name such as "neg_f1". Don't pass ``maximize=True``. The model's ``predict``
    ignores ``threshold``: apply it to ``predict_proba``.

    Parameters
    ----------
    measure : str, Measure or callable
        The measure. It is weighted by the weights of the evaluation set.
    operator : {"binary", "micro", "macro", "weighted", "samples"}, default="binary"
        How the labels are averaged. Leave it out for a measure of the whole confusion matrix.
    classes : array-like, default=None
        The classes that XGBoost's codes 0, 1, ... stand for, such as ``LabelEncoder.classes_``.
        Without it, the options and cost matrices refer to the codes.
    from_logits : bool, default=False
        Pass True if the metric is given margins, as with a custom objective or
        "binary:logitraw". They are then turned into probabilities.
    **options
        ``threshold``, ``at_least``, ``at_most``, ``top_k``, ``prevalence``, ``task``, ``labels``,
        ``pos_label`` and ``undefined``, which :func:`make_scorer` describes. By default the
        threshold is 0.5, or the most probable class is predicted. Prefer ``threshold="best"`` for
        a rare class, since the first rounds may all stay below a fixed threshold.

    Returns
    -------
    metric : callable
        For ``eval_metric`` of ``XGBClassifier``, and ``custom_metric`` of ``xgboost.train`` and
        ``xgboost.cv``.

    See Also
    --------
    lightgbm_metric : The same for LightGBM.

    Examples
    --------
    Pass the metric as ``XGBClassifier(eval_metric=metric, early_stopping_rounds=20)``.
    XGBoost then calls it after each round:

    >>> from sklearn_aggmetrics import xgboost_metric
    >>> metric = xgboost_metric("f1", threshold=0.3)
    >>> metric.__name__, metric([0, 0, 1, 1], [0.1, 0.35, 0.4, 0.9])
    ('neg_f1', -0.8)
    """
    return _XGBoostMetric(xgboost_metric, measure, operator, classes, from_logits, options)


def lightgbm_metric(
    measure: MeasureLike,
    operator: str = "binary",
    *,
    classes: Any = None,
    from_logits: bool = False,
    **options: Any,
) -> Any:
    """Make a LightGBM evaluation metric of a measure; also give the model ``metric="None"``.

    Without ``metric="None"`` (a string), LightGBM watches its log loss too, and keeps the best
    round of whichever metric stops improving first. The model's ``predict`` ignores
    ``threshold``: apply it to ``predict_proba``.

    Parameters
    ----------
    measure : str, Measure or callable
        The measure. It keeps its sign, and is weighted by the weights of the evaluation set.
    operator : {"binary", "micro", "macro", "weighted", "samples"}, default="binary"
        How the labels are averaged. Leave it out for a measure of the whole confusion matrix.
    classes : array-like, default=None
        The sorted classes that the codes 0, 1, ... stand for, such as ``LabelEncoder.classes_``.
        Without it, the options and cost matrices refer to the codes. Encode ``eval_y`` yourself,
        since ``LGBMClassifier`` encodes only ``y`` and ``eval_set``.
    from_logits : bool, default=False
        Pass True if the metric is given raw scores, as with a custom objective. They are then
        turned into probabilities.
    **options
        ``threshold``, ``at_least``, ``at_most``, ``top_k``, ``prevalence``, ``task``, ``labels``,
        ``pos_label`` and ``undefined``, which :func:`make_scorer` describes. By default the
        threshold is 0.5, or the most probable class is predicted. Prefer ``threshold="best"`` for
        a rare class, since the first rounds may all stay below a fixed threshold.

    Returns
    -------
    metric : callable
        For ``eval_metric`` of ``LGBMClassifier.fit``, and ``feval`` of ``lightgbm.train`` and
        ``lightgbm.cv``.

    See Also
    --------
    xgboost_metric : The same for XGBoost.

    Examples
    --------
    Pass the metric as ``LGBMClassifier(metric="None").fit(..., eval_metric=metric)``.
    LightGBM then calls it after each round, for a name, a value and whether greater is better:

    >>> from sklearn_aggmetrics import lightgbm_metric
    >>> lightgbm_metric("f1", threshold=0.3)([0, 0, 1, 1], [0.1, 0.35, 0.4, 0.9])
    ('f1', 0.8, True)
    """
    if classes is not None:
        given = read_labels(classes, "classes")
        if not np.array_equal(given, union(given, NO_LABELS)):
            raise ValueError(
                f"classes ({listing(given)}) is not sorted, but LGBMClassifier numbers the classes "
                "in sorted order. Pass sorted(classes). If you numbered them yourself, leave "
                "classes out, and let the options refer to your codes."
            )
    return _LightGBMMetric(lightgbm_metric, measure, operator, classes, from_logits, options)


class _BoostingMetric:
    """Both libraries call ``(y_true, y_pred, weights)``, or natively ``(y_pred, dataset)``."""

    def __init__(
        self,
        maker: Callable[..., Any],
        measure: MeasureLike,
        operator: str,
        classes: Any,
        from_logits: bool,
        options: dict[str, Any],
    ) -> None:
        for word in options.keys() - _OPTIONS:
            raise TypeError(
                f"{maker.__name__} has no option {brief(word)}.{did_you_mean(word, _OPTIONS)} Its "
                f"options are {', '.join(_OPTIONS)}. Weights come from the evaluation set."
            )
        self._maker, self._score = maker, ScoreFunction(measure, operator, **options)
        self._classes = None if classes is None else read_labels(classes, "classes")
        self._from_logits = bool(from_logits)
        threshold = options.get("threshold")
        self._is_for_margins = isinstance(threshold, Real) and not 0 < float(threshold) < 1
        if self._from_logits and self._is_for_margins:
            raise ValueError(
                f"from_logits=True gives probabilities, which threshold={threshold} can't "
                "separate. Pass a threshold between 0 and 1; a margin of 0 is a probability of 0.5."
            )
        self.__name__ = self._name()
        self._n_stuck: dict[Any, int] = {}  # the rounds in a row, for each evaluation set

    def _name(self) -> str:
        measure, operator = self._score.objective.measure, self._score.objective.operator
        name = measure.name if operator in ("binary", "overall") else f"{measure.name}_{operator}"
        return re.sub(r"[\s:]+", "", name)  # the libraries split their log lines at these

    def _value(self, first: Any, second: Any, weights: Any) -> float:
        # The folds of a cross-validation may have equal labels, but are different objects.
        key = id(second) if _is_dataset(second) else None
        if key is not None:
            first, second, weights = second.get_label(), first, second.get_weight()
        weights = None if weights is None or not len(weights) else weights
        y_true, y_pred = np.asarray(first), np.asarray(second)
        is_multilabel = y_pred.ndim == 2 and y_true.size == y_pred.size
        if self._from_logits:
            is_one_vs_rest = is_multilabel or y_pred.ndim == 1
            y_pred = special.expit(y_pred) if is_one_vs_rest else special.softmax(y_pred, axis=1)
        value = self._evaluate(y_true, y_pred, weights, is_multilabel)
        self._note_if_stuck(key or hash(y_true.tobytes()), y_pred, value, is_multilabel)
        # No round counts as better than a first round of NaN.
        return -self._score.objective.measure.sign * math.inf if math.isnan(value) else value

    def _evaluate(self, y_true: Array, y_pred: Array, weights: Any, is_multilabel: bool) -> float:
        score = self._score
        if is_multilabel:
            self._check_probabilities(y_pred)
            scores = Scores(y_pred, None, "predict_proba")
            return score.value_of_scores(
                y_true.reshape(y_pred.shape), scores, sample_weight=weights
            )
        if y_pred.ndim == 1 and not (y_pred % 1).any() and y_pred.min() >= 0:
            if not score.needs_scores:  # "multi:softmax" and "binary:hinge" give classes
                return score.value(self._named(y_true), self._named(y_pred), sample_weight=weights)
            if max(y_true.max(), y_pred.max()) > 1:
                raise ValueError(
                    "The metric is given predicted classes, but threshold and top_k need scores. "
                    "Use the objective 'multi:softprob' in place of 'multi:softmax'."
                )
        if y_pred.ndim == 1:
            self._check_probabilities(y_pred)
            y_pred = np.column_stack([-y_pred if self._is_for_margins else 1 - y_pred, y_pred])
        n_classes = y_pred.shape[1]
        if self._classes is not None and len(self._classes) != n_classes:
            raise ValueError(
                f"classes has {len(self._classes)} entries, but the model predicts {n_classes} "
                "classes. Pass the class of each code, in order."
            )
        _check_codes(y_true, n_classes)
        truth, classes = self._named(y_true), self._named(np.arange(n_classes))
        if score.keywords.get("task") == "ordinal":
            scale = {"labels": score.keywords.get("labels", classes)}
            return score.value(
                truth, classes[y_pred.argmax(axis=1)], sample_weight=weights, **scale
            )
        method = "decision_function" if self._is_for_margins else "predict_proba"
        return score.value_of_scores(truth, Scores(y_pred, classes, method), sample_weight=weights)

    def _note_if_stuck(self, key: int, scores: Array, value: float, is_multilabel: bool) -> None:
        """Warn if the measure can't move, since early stopping then keeps the first round."""
        is_ruled_out = math.isinf(value)
        is_stuck = is_ruled_out or self._is_constant(scores, is_multilabel)
        n_rounds = self._n_stuck[key] = (self._n_stuck.get(key, 0) + 1) * is_stuck
        if n_rounds == _MOST_STUCK_ROUNDS:
            found = "broken a constraint" if is_ruled_out else "predicted one class"
            data = self._score.keywords
            can_tune = not isinstance(data.get("threshold"), str) and "top_k" not in data
            can_tune &= data.get("task") != "ordinal"
            remedy = "Pass threshold='best', or allow" if can_tune else "Allow"
            message = (
                f"The model has {found} for {n_rounds} rounds, so the measure has not moved. If "
                "early stopping ends the training before it does, the first round is kept. "
                f"{remedy} more rounds without improvement."
            )
            warn_of([caution("flat_rounds", message)])

    def _is_constant(self, scores: Array, is_multilabel: bool) -> bool:
        """Tell whether every sample is given the same prediction by a fixed rule."""
        data = self._score.keywords
        threshold = data.get("threshold", 0.5)
        if "top_k" in data or isinstance(threshold, str):
            return False
        if scores.shape[1:] == (2,) and not is_multilabel:
            scores = scores[:, 1]
        if scores.ndim == 2 and not is_multilabel:
            if "labels" in data and "threshold" in data:  # they may be in another order
                return False
            classes = self._named(np.arange(scores.shape[1]))
            predicted = (scores / read_threshold(threshold, classes)).argmax(axis=1)
        elif not isinstance(threshold, Real):
            return False
        elif not self._score.needs_scores and not (scores % 1).any():
            predicted = scores  # they are classes
        else:
            if not is_multilabel and self._named(np.arange(2))[0] == data.get("pos_label"):
                scores = -scores if self._is_for_margins else 1 - scores
            predicted = scores >= threshold
        return bool((predicted == predicted[0]).all())

    def _named(self, codes: Array) -> Array:
        if self._classes is None:
            return codes
        _check_codes(codes, len(self._classes))
        return self._classes[codes.astype(np.intp)]

    def _check_probabilities(self, scores: Array) -> None:
        """Refuse margins where the threshold seems to be meant for probabilities."""
        data = self._score.keywords
        if self._is_for_margins or isinstance(data.get("threshold"), str) or "top_k" in data:
            return
        if not within_unit_interval(*value_range(scores, "y_pred"), scores.dtype):
            raise ValueError(
                "The metric is given scores outside [0, 1], as with a custom objective, but its "
                "threshold is one for probabilities. Pass from_logits=True."
            )

    @property
    def _own_options(self) -> dict[str, Any]:
        classes = {} if self._classes is None else {"classes": self._classes.tolist()}
        return {**classes, **({"from_logits": True} if self._from_logits else {})}

    def __reduce__(self) -> tuple[Any, ...]:
        remake = partial(self._maker, **self._score.keywords, **self._own_options)
        return remake, (self._score.objective.measure, self._score.objective.operator)

    def __repr__(self) -> str:
        return self._score.describe(self._maker.__name__, **self._own_options)


class _XGBoostMetric(_BoostingMetric):
    def _name(self) -> str:
        name = super()._name()
        if self._score.objective.measure.sign > 0:
            return f"neg_{name}"
        return f"loss_{name}" if name.startswith(_MAXIMIZED_BY_XGBOOST) else name

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        loss = -self._score.objective.measure.sign * self._value(y_true, y_pred, sample_weight)
        return (self.__name__, loss) if _is_dataset(y_pred) else loss


class _LightGBMMetric(_BoostingMetric):
    # LightGBM passes the weights only to a function with three parameters.
    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        value = self._value(y_true, y_pred, sample_weight)
        return self.__name__, value, self._score.objective.measure.sign > 0


def _check_codes(labels: Array, n_classes: int) -> None:
    if len(others := labels[~np.isin(labels, np.arange(n_classes))]):
        raise ValueError(
            f"The model's classes have the codes 0 to {n_classes - 1}, but the evaluation set has "
            f"the label {listing(others, 1)}. Encode the labels of both sets with LabelEncoder "
            "(LGBMClassifier does not encode eval_y), and pass classes=encoder.classes_."
        )


def _is_dataset(given: Any) -> bool:
    return hasattr(type(given), "get_label")
