"""Measures as evaluation metrics of XGBoost, LightGBM and CatBoost."""

import math
import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._drawing._tables import measure_title
from .._findings import caution, warn_of
from .._input._labels import NO_LABELS, read_labels, union
from .._input._model_scores import Scores
from .._input._scores import value_range, within_unit_interval
from .._measures import MeasureLike
from .._typing import Array, Reduction
from ..exceptions import brief, did_you_mean, listing
from ._early_stopping import CatBoostStopping, EarlyStopping, LightGBMStopping, XGBoostStopping
from ._score_function import DATA_KEYWORDS, ScoreFunction

_OPTIONS = (*DATA_KEYWORDS, "at_least", "at_most", "undefined")
_LARGEST_IN_CATBOOST = float(np.finfo(np.float32).max)  # it can't store an infinite value
_MAXIMIZED_BY_XGBOOST = ("auc", "pre", "map", "ndcg")  # it goes by the start of the name


def xgboost_metric(
    measure: MeasureLike,
    operator: str = "binary",
    *,
    classes: Any = None,
    from_logits: bool = False,
    **options: Any,
) -> Any:
    """Make an XGBoost evaluation metric of a measure.

    ``metric.early_stopping(rounds)`` gives a callback that keeps the metric's best round. XGBoost
    minimises a custom metric, so a measure for which greater is better is negated, and logged
    under a name such as "neg_f1". The model's ``predict`` ignores ``threshold``: apply it to
    ``predict_proba``.

    Parameters
    ----------
    measure : str, Measure or callable
        The measure. It is weighted by the weights of the evaluation set.
    operator : {"binary", "auto", "micro", "macro", "weighted", "samples"}, default="binary"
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
        decisions are those of the model's ``predict``.

    Returns
    -------
    metric : callable
        For ``eval_metric`` of ``XGBClassifier``, and ``custom_metric`` of ``xgboost.train`` and
        ``xgboost.cv``.

    See Also
    --------
    lightgbm_metric, catboost_metric : The same for LightGBM and CatBoost.

    Examples
    --------
    Use it as ``XGBClassifier(eval_metric=metric, callbacks=[metric.early_stopping(20)])``.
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
    """Make a LightGBM evaluation metric of a measure.

    ``metric.early_stopping(rounds)`` gives a callback that keeps the metric's best round. The
    model's ``predict`` ignores ``threshold``: apply it to ``predict_proba``.

    Parameters
    ----------
    measure : str, Measure or callable
        The measure. It keeps its sign, and is weighted by the weights of the evaluation set.
    classes : array-like, default=None
        The sorted classes that the codes 0, 1, ... stand for, such as ``LabelEncoder.classes_``.
        Without it, the options and cost matrices refer to the codes. Encode ``eval_y`` yourself,
        since ``LGBMClassifier`` encodes only ``y`` and ``eval_set``.
    from_logits : bool, default=False
        Pass True if the metric is given raw scores, as with a custom objective. They are then
        turned into probabilities.
    operator, **options
        As in :func:`xgboost_metric`.

    Returns
    -------
    metric : callable
        For ``eval_metric`` of ``LGBMClassifier.fit``, and ``feval`` of ``lightgbm.train`` and
        ``lightgbm.cv``.

    See Also
    --------
    xgboost_metric, catboost_metric : The same for XGBoost and CatBoost.

    Examples
    --------
    Use it as ``model.fit(..., eval_metric=metric, callbacks=[metric.early_stopping(20)])``.
    LightGBM then calls it after each round, for a name, a value and whether greater is better:

    >>> from sklearn_aggmetrics import lightgbm_metric
    >>> lightgbm_metric("f1", threshold=0.3)([0, 0, 1, 1], [0.1, 0.35, 0.4, 0.9])
    ('f1', 0.8, True)
    """
    _check_sorted(classes, "LGBMClassifier")
    return _LightGBMMetric(lightgbm_metric, measure, operator, classes, from_logits, options)


def catboost_metric(
    measure: MeasureLike,
    operator: str = "binary",
    *,
    classes: Any = None,
    from_logits: bool = False,
    **options: Any,
) -> Any:
    """Make a CatBoost evaluation metric of a measure.

    CatBoost keeps the metric's best round, unless ``use_best_model=False``.
    ``metric.early_stopping(rounds)`` gives a callback that ends the training. The model's
    ``predict`` ignores ``threshold``: apply it to ``predict_proba``.

    Parameters
    ----------
    measure : str, Measure or callable
        The measure. It keeps its sign, and is weighted by the weights of the evaluation set.
        CatBoost multiplies those by the model's class weights, which ``prevalence`` undoes.
    classes : array-like, default=None
        The model's ``classes_``, which CatBoost gives to a metric as the codes 0, 1, ... They
        must be sorted, and so must ``class_names`` or a dict of ``class_weights``, which set
        their order. Without it, the options and cost matrices refer to the codes.
    from_logits : bool, default=False
        Not needed. CatBoost always gives margins, and they are turned into probabilities.
    operator, **options
        As in :func:`xgboost_metric`. Multilabel data needs ``task="multilabel"``.

    Returns
    -------
    metric : object
        For ``eval_metric`` of ``CatBoostClassifier``, ``catboost.train`` and ``catboost.cv``.

    See Also
    --------
    xgboost_metric, lightgbm_metric : The same for XGBoost and LightGBM.

    Examples
    --------
    Use it as ``CatBoostClassifier(eval_metric=metric)``. CatBoost then calls it after each round,
    with the margins:

    >>> from sklearn_aggmetrics import catboost_metric
    >>> metric = catboost_metric("f1", threshold=0.3)
    >>> metric.get_final_error(*metric.evaluate([[-2.2, -0.6, -0.4, 2.2]], [0, 0, 1, 1], None))
    0.8
    """
    _check_sorted(classes, "CatBoost")
    metric = _CatBoostMetric(catboost_metric, measure, operator, classes, from_logits, options)
    # CatBoost logs a metric under the name of its class, and goes by its bases for multilabel data.
    bases: tuple[type, ...] = (_CatBoostMetric,)
    if options.get("task") == "multilabel" or metric._score.objective.operator == "samples":
        bases += (import_module("catboost").MultiTargetCustomMetric,)
    metric.__class__ = type(metric.__name__, bases, {})
    return metric


class _BoostingMetric:
    """A measure of what a boosting library gives to a metric: codes, scores and weights."""

    _stopping: ClassVar[type[EarlyStopping]]

    def __init__(
        self,
        maker: Callable[..., object],
        measure: MeasureLike,
        operator: str,
        classes: object,
        from_logits: bool,
        options: dict[str, Any],
    ) -> None:
        if unknown := options.keys() - _OPTIONS:
            word = min(unknown)
            raise TypeError(
                f"{maker.__name__} has no option {brief(word)}.{did_you_mean(word, _OPTIONS)} Its "
                f"options are {', '.join(_OPTIONS)}. Weights come from the evaluation set."
            )
        self._maker, self._score = maker, ScoreFunction(measure, operator, **options)
        if columns := self._score.objective.measure.columns:
            raise ValueError(
                f"The measure has the column {brief(columns[0])}, but a boosting library gives a "
                "metric no features. Stop on a measure of counts, and then call tune_rule."
            )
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

    def early_stopping(self, rounds: int) -> EarlyStopping:
        """Make a callback that ends the training, and keeps the best round of this metric.

        It watches the last evaluation set that is not named "train" or "training". The first
        rounds don't count while they score alike, as they do before any score reaches the
        threshold. Of equally good rounds, the first is kept.

        Parameters
        ----------
        rounds : int
            The number of rounds without improvement after which to stop.

        Returns
        -------
        callback : object
            For the library's ``callbacks``, in place of its own early stopping. It can be reused.
        """
        return self._stopping(self, rounds, self._logged_sign)

    @property
    def _logged_sign(self) -> int:
        """1 if greater is better for the values that the library is given, else -1."""
        return self._score.objective.sign

    @property
    def _converts_margins(self) -> bool:
        return self._from_logits

    def _name(self) -> str:
        name = measure_title(self._score.objective.measure.name, self._score.objective.operator)
        return re.sub(r"[\s:]+", "", name)  # the libraries split their log lines at these

    def _value(self, first: Any, second: Any, weights: Array | None) -> float:
        # The native interfaces of XGBoost and LightGBM pass (y_pred, dataset).
        if _is_dataset(second):
            first, second, weights = second.get_label(), first, second.get_weight()
        weights = None if weights is None or not len(weights) else weights
        y_true, y_pred = np.asarray(first), np.asarray(second)
        is_multilabel = y_pred.ndim == 2 and y_true.size == y_pred.size
        if self._converts_margins:
            is_one_vs_rest = is_multilabel or y_pred.ndim == 1
            y_pred = special.expit(y_pred) if is_one_vs_rest else special.softmax(y_pred, axis=1)
        value = self._evaluate(y_true, y_pred, weights, is_multilabel)
        # No round counts as better than a first round of NaN.
        return -self._score.objective.sign * math.inf if math.isnan(value) else value

    def _evaluate(
        self, y_true: Array, y_pred: Array, weights: Array | None, is_multilabel: bool
    ) -> float:
        score = self._score
        if is_multilabel:
            scores = Scores(self._positive_scores(y_pred), None, "predict_proba")
            truth = y_true.reshape(y_pred.shape)
            return score.value_of_scores(truth, scores, sample_weight=weights)
        if y_pred.ndim == 1 and not (y_pred % 1).any() and y_pred.min() >= 0:
            if not score.needs_scores:  # "multi:softmax" and "binary:hinge" give classes
                return score.value(self._named(y_true), self._named(y_pred), sample_weight=weights)
            if max(y_true.max(), y_pred.max()) > 1:
                raise ValueError(
                    "The metric is given predicted classes, but threshold and top_k need scores. "
                    "Use the objective 'multi:softprob' in place of 'multi:softmax'."
                )
        if y_pred.ndim == 1:
            y_pred = self._positive_scores(y_pred)
            y_pred = np.column_stack([-y_pred if self._is_for_margins else 1 - y_pred, y_pred])
        n_classes = y_pred.shape[1]
        if self._classes is not None and len(self._classes) != n_classes:
            raise ValueError(
                f"classes has {len(self._classes)} entries, but the model predicts {n_classes} "
                "classes. Pass the class of each code, in order."
            )
        _check_codes(y_true, n_classes)
        truth, classes = self._named(y_true), self._named(np.arange(n_classes))
        if score.options.task == "ordinal":
            predicted, scale = classes[y_pred.argmax(axis=1)], score.keywords.get("labels", classes)
            return score.value(truth, predicted, sample_weight=weights, labels=scale)
        method = "decision_function" if self._is_for_margins else "predict_proba"
        return score.value_of_scores(truth, Scores(y_pred, classes, method), sample_weight=weights)

    def _named(self, codes: Array) -> Array:
        if self._classes is None:
            return codes
        _check_codes(codes, len(self._classes))
        return self._classes[codes.astype(np.intp)]

    def _positive_scores(self, scores: Array) -> Array:
        """Refuse margins where the threshold seems to be meant for probabilities."""
        options = self._score.options
        if self._is_for_margins or isinstance(options.threshold, str) or options.top_k is not None:
            return scores
        if not within_unit_interval(*value_range(scores, "y_pred"), scores.dtype):
            raise ValueError(
                "The metric is given scores outside [0, 1], as with a custom objective, but its "
                "threshold is one for probabilities. Pass from_logits=True."
            )
        # The libraries' predict takes exactly 0.5 as negative, and the first trees often give it.
        return scores if self._score.needs_scores else (scores > 0.5).astype(np.float64)

    @property
    def _own_options(self) -> dict[str, object]:
        options = {} if self._classes is None else {"classes": self._classes.tolist()}
        return options | {"from_logits": True} if self._from_logits else options

    def __reduce__(self) -> Reduction:
        remake = partial(self._maker, **self._score.keywords, **self._own_options)
        return remake, (self._score.objective.measure, self._score.objective.operator)

    def __repr__(self) -> str:
        return self._score.describe(self._maker.__name__, **self._own_options)


class _XGBoostMetric(_BoostingMetric):
    _stopping, _logged_sign = XGBoostStopping, -1

    def _name(self) -> str:
        name = super()._name()
        if self._score.objective.sign > 0:
            return f"neg_{name}"
        return f"loss_{name}" if name.startswith(_MAXIMIZED_BY_XGBOOST) else name

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        loss = -self._score.objective.sign * self._value(y_true, y_pred, sample_weight)
        return (self.__name__, loss) if _is_dataset(y_pred) else loss


class _LightGBMMetric(_BoostingMetric):
    _stopping = LightGBMStopping

    # LightGBM passes the weights only to a function with three parameters.
    def __call__(
        self, y_true: Any, y_pred: Any, sample_weight: Any = None
    ) -> tuple[str, float, bool]:
        value = self._value(y_true, y_pred, sample_weight)
        return self.__name__, value, self._score.objective.sign > 0


class _CatBoostMetric(_BoostingMetric):
    _stopping = CatBoostStopping
    no_jit = True  # or CatBoost warns that it can't compile the methods
    _has_warned = False

    @property
    def _converts_margins(self) -> bool:
        return not self._is_for_margins

    def is_max_optimal(self) -> bool:
        return self._logged_sign > 0

    def evaluate(self, approxes: Any, target: Any, weight: Any) -> tuple[float, float]:
        """Score a whole set. The margins, and multilabel truth, have a row for each column."""
        y_true, margins = np.transpose(target), np.transpose(approxes)
        may_warn = not self._has_warned and self._score.options.prevalence is None
        if may_warn and _are_class_weights(y_true, weight):
            self._has_warned = True
            message = (
                f"Each class has its own weight, so {self.__name__} is that of reweighted classes. "
                "CatBoost applies the model's class weights to the evaluation set too."
            )
            remedy = (
                "If they are meant for the fit alone, pass the true shares as prevalence=. A dict "
                "of class weights must be sorted, since CatBoost numbers the classes in its order."
            )
            warn_of([caution("class_weights", message, remedy)])
        value = self._value(y_true, margins[:, 0] if len(approxes) == 1 else margins, weight)
        return float(np.clip(value, -_LARGEST_IN_CATBOOST, _LARGEST_IN_CATBOOST)), 1.0

    def get_final_error(self, error: float, weight: float) -> float:
        return error

    def __deepcopy__(self, memo: object) -> Self:
        return self  # CatBoost's get_params copies, and scikit-learn's clone refuses a copy


def _are_class_weights(y_true: Array, weights: ArrayLike | None) -> bool:
    """Tell whether the weights differ between the classes, and not within any."""
    if weights is None or y_true.ndim > 1:
        return False
    _, first, classes = np.unique(y_true, return_index=True, return_inverse=True)
    of_class = np.asarray(weights)[first]
    return bool(np.ptp(of_class) > 0 and np.array_equal(of_class[classes], weights))


def _check_sorted(classes: object, library: str) -> None:
    given = NO_LABELS if classes is None else read_labels(classes, "classes")
    if len(given) and not np.array_equal(given, union(given, NO_LABELS)):
        raise ValueError(
            f"classes ({listing(given)}) is not sorted, but {library} numbers the classes in "
            "sorted order. Pass sorted(classes). If you numbered them yourself, leave classes "
            "out, and let the options refer to your codes."
        )


def _check_codes(labels: Array, n_classes: int) -> None:
    if len(others := labels[~np.isin(labels, np.arange(n_classes))]):
        raise ValueError(
            f"The model's classes have the codes 0 to {n_classes - 1}, but the evaluation set has "
            f"the label {listing(others, 1)}. Encode the labels of both sets with LabelEncoder "
            "(LGBMClassifier does not encode eval_y), and pass classes=encoder.classes_."
        )


def _is_dataset(given: object) -> bool:
    return hasattr(type(given), "get_label")
