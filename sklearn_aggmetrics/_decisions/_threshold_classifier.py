"""``PerLabelThresholdClassifierCV``: a classifier with a tuned cut for each label."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from .._input._containers import read
from .._input._samples import read_samples
from .._measures import MeasureLike
from .._measures._averaging import Undefined, warn_if_averaged
from .._progress import check_verbose, progress
from .._typing import Array, Bools, Floats
from ..exceptions import MeasureWarning, warn
from ._best_threshold import find_thresholds, read_objective
from ._classifier_scores import DEFAULT_THRESHOLDS, choose_method, class_scores, label_scores
from ._out_of_fold import score_fold
from ._target import read_target, read_truth
from ._threshold_curve import Objective
from ._threshold_input import ThresholdInput


class PerLabelThresholdClassifierCV(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A binary or multilabel classifier whose cuts are tuned on out-of-fold scores.

    The cuts are those that :func:`best_threshold` finds for the pooled scores of all folds.
    The classifier is then fitted on all the rows.

    Parameters
    ----------
    estimator : classifier
        It needs ``predict_proba`` or ``decision_function``.
    measure : str, Measure or callable, default="f1"
    operator : {"binary", "micro", "macro", "weighted", "samples"}, default="macro"
        On two-class data "macro" is the mean over both classes; "binary" judges the positive
        class alone.
    cv : int, splitter or iterable of splits, default=None
        As in scikit-learn: 5 folds by default, stratified for two-class data, not shuffled.
    n_jobs : int, default=None
        How many folds to fit at once.
    pos_label : label, default=None
        The class of two whose score is cut. By default it is the second of ``classes_``; under
        "binary" it is 1, and strings need it named.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        The scores to cut. "auto" takes the first of the two that the classifier has.
    undefined : str or float, default="warn"
        As in :func:`best_threshold`.
    verbose : int, default=0
        If not 0, print progress.

    Attributes
    ----------
    thresholds_ : ndarray of shape (n_labels,), or (1,) for two-class data
        A score of ``estimator_`` at or above its label's cut is positive.
    tuned_ : ndarray of bool, of the same shape
        False for a label that lacks positives or negatives in the training rows of some fold,
        or among all the held-out rows. It keeps the default cut: 0.5, or 0 for a decision
        function.
    best_score_ : float
        The measure on the out-of-fold scores at these cuts. It is optimistic, since the cuts
        were chosen on them, and it is not negated where lower is better.
    estimator_ : classifier
        Fitted on all the rows.
    measure_ : Measure
    response_method_ : str
    pos_label_ : label, or None for multilabel data
    classes_ : ndarray
        The two classes, or the numbers of the columns of multilabel data.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Both as in ``estimator_``, if it has them.

    Notes
    -----
    There is no ``predict_proba``: scikit-learn takes ``predict`` to agree with it at 0.5, which
    tuned cuts don't. The probabilities are ``estimator_.predict_proba(X)``.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.multiclass import OneVsRestClassifier
    >>> from sklearn_aggmetrics import PerLabelThresholdClassifierCV
    >>> X, Y = make_multilabel_classification(300, n_classes=3, random_state=0)
    >>> base = OneVsRestClassifier(LogisticRegression())
    >>> model = PerLabelThresholdClassifierCV(base, measure="mcc").fit(X, Y)
    >>> model.thresholds_.shape, model.predict(X).shape
    ((3,), (300, 3))
    """

    # With metadata routing, the tuning takes the weights unless it is told not to.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}

    def __init__(
        self,
        estimator: Any,
        *,
        measure: MeasureLike = "f1",
        operator: str = "macro",
        cv: Any = None,
        n_jobs: int | None = None,
        pos_label: Any = None,
        response_method: str = "auto",
        undefined: Undefined = "warn",
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.measure = measure
        self.operator = operator
        self.cv = cv
        self.n_jobs = n_jobs
        self.pos_label = pos_label
        self.response_method = response_method
        self.undefined = undefined
        self.verbose = verbose

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Tune the cuts, and fit the classifier.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
            Two classes, or a 0/1 matrix.
        **params
            ``groups`` goes to the splitter and the rest to the classifier; ``sample_weight``
            weighs the tuning too. With metadata routing, each goes where it is requested.

        Returns
        -------
        self
        """
        objective = read_objective(self.measure, self.operator, self.undefined, default="macro")
        check_verbose(self.verbose)
        X, y = indexable(X, read_target(y))
        truth, classes, positive = read_truth(y, self.pos_label, objective.operator)
        warn_if_averaged(self.pos_label, objective.operator)
        fit_params, split_params, weights = self._route(params)
        weights = read_samples(len(truth), weights, None)[0].weights
        splits = list(check_cv(self.cv, y, classifier=True).split(X, y, **split_params))
        if not splits:
            raise ValueError("cv gives no splits. Pass a splitter, or a list of (train, test).")
        splits = [tuple(np.arange(len(truth))[samples] for samples in split) for split in splits]

        model = clone(self.estimator).fit(X, y, **fit_params)
        method = choose_method(model, self.response_method)
        scores_of = _score_reader(method, positive, truth.shape[1])
        folds = Parallel(n_jobs=self.n_jobs, return_as="generator")(
            delayed(score_fold)(self.estimator, X, y, truth, split, fit_params, scores_of)
            for split in splits
        )
        scores, learnt = zip(*progress(folds, len(splits), "folds", self.verbose), strict=True)
        held_out = np.concatenate([test for _, test in splits])
        truth, weights = truth[held_out], None if weights is None else weights[held_out]
        counted = truth if weights is None else truth[weights > 0]
        tuned = np.all(learnt, axis=0) & counted.any(axis=0) & ~counted.all(axis=0)
        names = read(y, "y").columns if positive is None else None
        pair = None if positive is None else classes[np.argsort(classes == positive)]
        self.thresholds_, self.best_score_ = self._tune(
            truth, np.concatenate(scores), weights, tuned, method, names, pair, objective
        )
        self.tuned_, self.estimator_, self.response_method_ = tuned, model, method
        self.classes_, self.pos_label_ = classes, positive
        # Kept by value, so that the pickle of a fitted model brings its measure along.
        self.measure_ = objective.measure
        self._dtype = y.dtype if sparse.issparse(y) else np.asarray(y).dtype
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return each score less its cut: above 0 where ``predict`` gives 1, or the second class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        margins : ndarray of shape (n_rows, n_labels), or (n_rows,) for two-class data
        """
        check_is_fitted(self)
        method = self.response_method_
        scores = _score_reader(method, self.pos_label_, len(self.tuned_))(self.estimator_, X)
        margins = _margins(scores, self.thresholds_, self.tuned_, method)
        if self.pos_label_ is None:
            return margins
        return margins[:, 0] if self.pos_label_ == self.classes_[1] else -margins[:, 0]

    def predict(self, X: Any) -> Array:
        """Predict at the tuned cuts.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        y_pred : ndarray of shape (n_rows,) or (n_rows, n_labels)
        """
        above = self.decision_function(X) > 0
        if self.pos_label_ is None:
            return above.astype(np.int64 if self._dtype.kind == "O" else self._dtype)
        return np.asarray(self.classes_[above.astype(np.intp)])

    @property
    def n_features_in_(self) -> int:
        """The number of features seen in ``fit``."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features seen in ``fit``."""
        return np.asarray(self.estimator_.feature_names_in_)

    def get_metadata_routing(self) -> Any:
        """Say where the parameters of ``fit`` go.

        Returns
        -------
        routing : MetadataRouter
        """
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(estimator=self.estimator, method_mapping=_from_fit("fit"))
            .add(splitter=self.cv, method_mapping=_from_fit("split"))
        )

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = replace(inner.input_tags)
        tags.non_deterministic = inner.non_deterministic
        tags.classifier_tags.multi_class = False
        if inner.classifier_tags is not None:
            tags.classifier_tags.multi_label = inner.classifier_tags.multi_label
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags

    def _route(self, params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], Any]:
        """Return the parameters of the classifier and the splitter, and the tuning's weights."""
        if not get_config()["enable_metadata_routing"]:
            rest = {name: value for name, value in params.items() if name != "groups"}
            groups = {"groups": params["groups"]} if "groups" in params else {}
            return rest, groups, params.get("sample_weight")
        routed = process_routing(self, "fit", **params)
        # An enclosing router hands over what this one asked for under its plain name.
        asked = super().get_metadata_routing().fit.requests["sample_weight"]
        weights = params.get("sample_weight") if asked else None
        return dict(routed.estimator.fit), dict(routed.splitter.split), weights

    def _tune(
        self,
        truth: Bools,
        scores: Floats,
        weights: Floats | None,
        tuned: Bools,
        method: str,
        names: Array | None,
        classes: Array | None,
        objective: Objective,
    ) -> tuple[Floats, float]:
        """Return the cuts, and the score that they reach."""
        thresholds = np.full(len(tuned), DEFAULT_THRESHOLDS[method])
        # No cut moves an infinite score, so the other labels are tuned around these predictions.
        fixed = np.where(_margins(scores, thresholds, tuned, method) > 0, np.inf, -np.inf)
        table = truth if names is None else pd.DataFrame(truth, columns=names)
        scores = np.where(tuned, scores, fixed)
        if classes is not None and objective.operator == "overall":
            # A measure of the whole matrix, such as a cost, knows the classes by their names.
            keywords = {"pos_label": classes[1], "sample_weight": weights}
            data = ThresholdInput.read(classes[truth[:, 0] * 1], scores, **keywords)
        else:
            data = ThresholdInput.read(table, scores, sample_weight=weights)
        if tuned.any():
            found = find_thresholds(replace(data, floor=-np.inf), objective, self.verbose)
            thresholds = np.where(tuned, found, thresholds)
        else:
            warn(
                "No cut is tuned: every label lacks a class in the training rows of some fold, "
                "or among the held-out rows. Shuffle the folds, or gather more rows.",
                MeasureWarning,
            )
        return thresholds, objective.at(data, thresholds)


def _score_reader(method: str, positive: Any, n_labels: int) -> "partial[Floats]":
    if positive is None:
        return partial(label_scores, method=method, n_labels=n_labels)
    return partial(class_scores, method=method, positive=positive)


def _margins(scores: Floats, thresholds: Floats, tuned: Bools, method: str) -> Floats:
    """Return the scores less their cuts, above 0 where positive and below it elsewhere."""
    if np.isnan(scores).any():
        raise ValueError(f"The classifier's {method} gives NaN, which no cut can place.")
    # OneVsRestClassifier gives a decision of exactly 0 to a label that it never saw.
    reaches = tuned | (method == "predict_proba")
    at_threshold = np.where(reaches, 1, -1) * np.finfo(np.float64).tiny
    with np.errstate(invalid="ignore"):
        return np.where(scores == thresholds, at_threshold, scores - thresholds)


def _from_fit(callee: str) -> Any:
    return MethodMapping().add(caller="fit", callee=callee)
