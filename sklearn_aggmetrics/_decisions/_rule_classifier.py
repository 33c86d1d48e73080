"""``DecisionRuleClassifier``: a model and its decision rule, as one classifier."""

from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from .._findings import caution, warn_of
from .._input._containers import Argument, from_tensor
from .._input._labels import as_labels, read_labels
from .._input._model_scores import Scores
from .._input._sample_data import columns_of_samples
from .._typing import Array, Floats, Labels
from ..exceptions import brief, listing
from ._expected_gain import ExpectedGain
from ._meta_classifier import ScoringClassifier
from ._rule import DecisionRule


class DecisionRuleClassifier(ScoringClassifier):
    """A classifier that turns the scores of another into decisions by a given rule.

    It holds no training data, so it is the thing to ship. As with scikit-learn's
    ``FixedThresholdClassifier``, a classifier that is fitted already needs no ``fit``, and
    ``score`` is the accuracy.

    Parameters
    ----------
    estimator : classifier
        It needs ``predict_proba`` or ``decision_function``. ``fit`` fits a clone of it.
    rule : DecisionRule
        From :func:`tune_rule`, or the ``rule_`` of a tuning estimator. ``fit`` does not change it.
        Its classes must be those of ``y``. A rule for the classes 0 and 1 also takes two other
        classes, with a warning: the first in sorted order stands for 0.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        The scores that the rule was tuned on. "auto" prefers ``predict_proba``, unless the rule
        was tuned on scores outside [0, 1].

    Attributes
    ----------
    estimator_ : classifier
        The fitted model.
    rule_ : DecisionRule
    classes_ : ndarray
        The classes, or the numbers of the columns of multilabel data.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_aggmetrics import DecisionRuleClassifier, tune_rule
    >>> model = LogisticRegression().fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> X_val, y_val = [[0], [0.5], [1], [2], [3], [5]], [0, 0, 0, 1, 1, 1]
    >>> rule = tune_rule(y_val, model.predict_proba(X_val), "f1")
    >>> DecisionRuleClassifier(model, rule).predict([[0], [2.4]]).tolist()
    [0, 1]
    """

    __metadata_request__predict: ClassVar[dict[str, bool]] = {"sample_data": True}

    _fitted_name = "_model"
    _dtype: DTypeLike = np.int64  # of multilabel predictions, which is that of y

    def __init__(
        self, estimator: BaseEstimator, rule: DecisionRule, *, response_method: str = "auto"
    ) -> None:
        self.estimator = estimator
        self.rule = rule
        self.response_method = response_method

    @classmethod
    def _of(
        cls, model: BaseEstimator, rule: DecisionRule, response_method: str, dtype: DTypeLike
    ) -> Self:
        """Wrap a model that is fitted."""
        fitted = cls(model, rule, response_method=response_method)
        fitted.estimator_, fitted.rule_, fitted._dtype = model, rule, dtype
        return fitted

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit the classifier. The rule stays as it is.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training samples.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Class labels, or a 0/1 matrix.
        **params
            Passed to the classifier's ``fit``. With metadata routing, it must request them.

        Returns
        -------
        self
        """
        rule = _checked(self.rule)
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).estimator.fit
        model = clone(self.estimator).fit(X, y, **params)
        if rule.task != "multilabel":
            rule = _for_classes(rule, read_labels(from_tensor(model.classes_), "classes_"))
        self.estimator_, self.rule_, self._dtype = model, rule, dtype_of(y)
        return self

    @property
    def classes_(self) -> Array:
        """The classes, or the numbers of the columns of multilabel data."""
        model, rule = self._model, self._rule
        if rule.task == "multilabel":
            return np.arange(len(rule.classes))
        return np.asarray(from_tensor(model.classes_))

    def predict(
        self, X: Any, *, sample_data: Any = None, max_positives: int | None = None
    ) -> Array:
        """Predict by the rule.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.
        sample_data : DataFrame or dict of columns, default=None
            The :doc:`columns </money>` that the measure names, if they are not those of ``X``.
        max_positives : int, default=None
            Keep only the best so many positives of this call.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,) or (n_samples, n_labels)
        """
        columns = self._columns(X, sample_data)
        rule, scores = self._rule_and_scores(X, columns)
        predicted = rule.predict(scores, sample_data=columns, max_positives=max_positives)
        return np.asarray(predicted, dtype=self._dtype if predicted.ndim == 2 else None)

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where the parameters of ``fit`` go.

        Returns
        -------
        routing : MetadataRouter
        """
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags, task = super().__sklearn_tags__(), getattr(self.rule, "task", None)
        tags.classifier_tags.multi_class &= task == "multiclass"
        tags.classifier_tags.multi_label &= task == "multilabel"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        try:
            return self._model is not None
        except NotFittedError:
            return False

    def _offers(self, method: str) -> bool:
        return hasattr(getattr(self, "estimator_", self.estimator), method)

    def _answer(self, method: str, X: Any) -> Floats:
        return getattr(self._model, method)(X)  # type: ignore[no-any-return]

    @property
    def _model(self) -> BaseEstimator:
        if not hasattr(self, "estimator_"):
            check_is_fitted(self.estimator)
        return getattr(self, "estimator_", self.estimator)

    @property
    def _rule(self) -> DecisionRule:
        return _checked(getattr(self, "rule_", self.rule))

    @property
    def _method(self) -> str:
        if self.response_method != "auto" or not self._rule._reading.get("on_margins"):
            return self.response_method
        if not hasattr(self._model, "decision_function"):
            raise ValueError(
                f"The rule was tuned on scores outside [0, 1], but {type(self._model).__name__} "
                "has no decision_function. Tune the rule on the output of predict_proba. If that "
                "is what it was, pass response_method='predict_proba'."
            )
        return "decision_function"

    def _columns(self, X: Any, sample_data: Any) -> dict[str, Any] | None:
        wanted = self._rule._decision.columns
        if wanted and sample_data is None and self._rule._reading.get("overrides_X"):
            raise ValueError(
                f"The rule was tuned with {listing(wanted)} from sample_data, whose values were "
                "not those in X. Pass sample_data= here too."
            )
        return columns_of_samples(X, sample_data, wanted)

    def _rule_and_scores(self, X: Any, columns: Any) -> tuple[DecisionRule, Argument]:
        """Return the scores to decide from, and the rule for them.

        A calibration is not linear, and was fitted to the scores of single folds. Applied to the
        mean of a forest's folds, it would exceed a budget. So each fold is calibrated first.
        """
        rule, decision = self._rule, self._rule._decision
        if not (isinstance(decision, ExpectedGain) and hasattr(self._model, "_each")):
            return rule, self._scores(self._model, X)
        each = [rule._read(self._scores(*pair), columns)[0] for pair in self._model._each(X)]
        mean = np.mean([decision.probabilities(scores) for scores in each], axis=0)
        rule = copy(rule)
        rule._decision, rule._reading = decision.on_calibrated_scores(), {}
        return rule, Argument("y_score", mean)

    def _scores(self, model: BaseEstimator, X: Any) -> Argument:
        rule = self._rule
        n_labels = rule._n_columns if rule.task == "multilabel" else None
        scores = Scores.from_model(model, X, self._method, n_labels)
        scores = scores._replace(values=scores.values.astype(np.float64, copy=False))
        if n_labels is None:
            scores = scores.with_classes(as_labels(rule.classes, "classes"))
        return scores.argument


def _checked(rule: object) -> DecisionRule:
    if not isinstance(rule, DecisionRule):
        raise TypeError(
            f"rule is of type {type(rule).__name__}. Pass the result of tune_rule. For a "
            "threshold of your own, use sklearn.model_selection.FixedThresholdClassifier."
        )
    return rule


def _for_classes(rule: DecisionRule, classes: Labels) -> DecisionRule:
    """Refuse a rule of other classes. One of 0 and 1 serves any two, as a fixed threshold does."""
    if set(classes.tolist()) <= set(rule.classes.tolist()):
        return rule
    found = f"The rule is of the classes {listing(rule.classes)}, but y has {listing(classes)}."
    remedy = "Tune the rule on the classes of y."
    if len(classes) > 2 and rule.task == "binary":
        raise ValueError(f"Only binary classification is supported. {found} {remedy}")
    if len(classes) != 2 or rule.classes.tolist() != [0, 1] or rule._actions:
        raise ValueError(f"{found} {remedy}")
    rule = copy(rule)
    rule.classes, rule.pos_label = classes, classes.tolist()[int(rule.pos_label == 1)]
    reading = f"So {brief(classes[1])} is taken for 1, though {brief(classes[0])} may be meant."
    warn_of([caution("rule_of_other_classes", f"{found} {reading}", remedy)])
    return rule


def dtype_of(y: Any) -> DTypeLike:
    """Return the type in which multilabel predictions of ``y`` are given."""
    dtype = y.dtype if sparse.issparse(y) else np.asarray(from_tensor(y)).dtype
    return np.dtype(np.int64) if dtype.kind == "O" else dtype
