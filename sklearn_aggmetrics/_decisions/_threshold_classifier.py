"""``PerLabelThresholdClassifierCV``: a classifier with a tuned threshold for each label."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from .._input._containers import read
from .._input._frames import category_order
from .._input._samples import read_samples
from .._measures import MeasureLike
from .._measures._averaging import Undefined, warn_if_averaged
from .._progress import check_verbose, progress
from .._typing import Array, Bools, Floats
from ..exceptions import MeasureWarning, listing, warn
from ._best_threshold import find_thresholds, read_objective
from ._classifier_scores import (
    DEFAULT_THRESHOLDS,
    choose_method,
    class_probabilities,
    class_scores,
    label_scores,
)
from ._confidence_bounds import check_independent
from ._constraints import read_constraints, warn_if_limits_are_averaged
from ._meta_classifier import CrossValidatedClassifier
from ._out_of_fold import score_fold
from ._refit import warn_if_refit_differs
from ._target import read_target, read_truth
from ._threshold_curve import Objective
from ._threshold_input import ThresholdInput


class PerLabelThresholdClassifierCV(CrossValidatedClassifier):
    """A classifier whose thresholds are tuned on out-of-fold scores.

    The thresholds are those that :func:`best_threshold` finds for the pooled scores of all folds.
    The classifier is then fitted on all the samples. The data may be binary, multilabel or
    multiclass, where the class with the largest probability / threshold is predicted.

    Parameters
    ----------
    estimator : classifier
        It needs ``predict_proba`` or, unless the data is multiclass, ``decision_function``.
    measure : str, Measure or callable, default="f1"
        What the thresholds are tuned for. It is minimised if lower is better.
    operator : {"binary", "micro", "macro", "weighted", "samples"}, default="macro"
        On two-class data "macro" is the mean over both classes; "binary" judges the positive
        class alone. Leave it out for a measure of the whole confusion matrix.
    cv : int, splitter or iterable of splits, default=None
        As in scikit-learn: 5 folds by default, stratified unless the data is multilabel, and not
        shuffled.
    n_jobs : int, default=None
        How many folds to fit at once.
    pos_label : label, default=None
        The one of two classes whose score the threshold applies to. By default it is the second
        of ``classes_``. If the measure, a limit or ``prevalence`` concerns the positive class, it
        is 1, and strings need it named.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        The scores to use. "auto" takes the first of the two that the classifier has.
    undefined : str or float, default="warn"
        The rule for undefined values; see :func:`score`. By default a measure with no fallback
        value is smoothed, as in a scorer.
    verbose : int, default=0
        If not 0, print progress.
    at_least, at_most : dict, default=None
        Limits that the out-of-fold predictions must meet, such as ``{"precision": 0.8}``. They use
        ``operator`` too, except that on multilabel data under "macro" and "weighted" each label
        must meet them. A key may be a pair with its own operator, such as
        ``("precision", "micro")``, or ``("recall", None)`` for each label. If they can't be met,
        ``fit`` raises ``NoFeasibleThresholdError``.
    confidence_level : float, default=None
        If given, such as 0.95, each constraint must hold at its one-sided confidence bound. It
        needs samples of equal weight and no groups, each of which is held out at most once.
    prevalence : float or dict, default=None
        The class distribution to tune for, if it differs from that of ``y``: the share of
        ``pos_label_``, or a dict from each class to its share. It does not affect the fit of the
        classifier.

    Attributes
    ----------
    thresholds_ : ndarray of shape (n_labels,) or (n_classes,), or (1,) for two-class data
        A score of ``estimator_`` at or above its label's threshold is positive. For multiclass
        data they divide the probabilities, in the order of ``classes_``.
    tuned_ : ndarray of bool, of the same shape
        False for a label that lacks positives or negatives in the training samples of some fold,
        or among all the held-out samples. It keeps the default threshold: 0.5, or 0 for a
        decision function. Multiclass thresholds are all tuned together.
    best_score_ : float
        The measure on the out-of-fold scores at these thresholds. It is optimistic, since the
        thresholds were chosen on them, and it is not negated where lower is better.
    estimator_ : classifier
        Fitted on all the samples.
    measure_ : Measure
        The measure that was tuned.
    response_method_ : str
        The method of ``estimator_`` that gives the scores.
    pos_label_ : label, or None for multiclass and multilabel data
        The class whose score the threshold applies to.
    classes_ : ndarray
        The classes, or the numbers of the columns of multilabel data.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Both as in ``estimator_``, if it has them.

    Notes
    -----
    There is no ``predict_proba``: scikit-learn takes ``predict`` to agree with it at 0.5, which
    tuned thresholds don't. The probabilities are ``estimator_.predict_proba(X)``.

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

    # Older pickles lack these.
    at_least: Any = None
    at_most: Any = None
    confidence_level: float | None = None
    prevalence: Any = None
    _is_multiclass = False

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
        at_least: Any = None,
        at_most: Any = None,
        confidence_level: float | None = None,
        prevalence: Any = None,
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
        self.at_least = at_least
        self.at_most = at_most
        self.confidence_level = confidence_level
        self.prevalence = prevalence

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Tune the thresholds, and fit the classifier.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training samples.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Class labels, or a 0/1 matrix.
        **params
            ``groups`` goes to the splitter and the rest to the classifier; ``sample_weight``
            weighs the tuning too. With metadata routing, each goes where it is requested.

        Returns
        -------
        self
        """
        constraints = read_constraints(self.at_least, self.at_most, self.confidence_level)
        objective = read_objective(
            self.measure, self.operator, self.undefined, "macro", constraints
        )
        check_verbose(self.verbose)
        order = category_order(y)
        X, y = indexable(X, read_target(y))
        thresholded_as = objective.operator
        if constraints.need_positive_class(thresholded_as) or isinstance(self.prevalence, Real):
            thresholded_as = "binary" if len(y.shape) == 1 and len(set(y)) <= 2 else thresholded_as
        truth, classes, positive = read_truth(y, self.pos_label, thresholded_as)
        is_multiclass = positive is None and len(y.shape) == 1
        warn_if_averaged(self.pos_label, thresholded_as)
        if positive is not None:
            if objective.operator == "macro":
                warn_if_limits_are_averaged(constraints, "Pass operator='binary'")
        elif self.prevalence is not None and not is_multiclass:
            raise ValueError(
                "prevalence needs one class for each sample, but y is multilabel. Leave it out, "
                "and reweight the samples with sample_weight."
            )
        fit_params, split_params, weights = self._route(params)
        weights = read_samples(len(truth), weights, None)[0].weights
        splits = self._splits(X, y, split_params)
        held_out = np.concatenate([test for _, test in splits])
        if self.confidence_level is not None:
            check_independent(splits, split_params.get("groups"))

        model = clone(self.estimator).fit(X, y, **fit_params)
        method = choose_method(model, self.response_method)
        scores_of = _score_reader(method, positive, truth.shape[1])
        if is_multiclass:
            _check_gives_probabilities(model, method, classes)
            may_lack = not isinstance(self.estimator, FrozenEstimator)
            scores_of = partial(class_probabilities, classes=classes, may_lack=may_lack)
        folds = Parallel(n_jobs=self.n_jobs, return_as="generator")(
            delayed(score_fold)(self.estimator, X, y, truth, split, fit_params, scores_of)
            for split in splits
        )
        parts, learnt = zip(*progress(folds, len(splits), "folds", self.verbose), strict=True)
        scores, truth = np.concatenate(parts), truth[held_out]
        weights = None if weights is None else weights[held_out]
        keywords = {"sample_weight": weights, "prevalence": self.prevalence}
        if is_multiclass:
            tuned = np.ones(len(classes), dtype=bool)
            pair = partial(_read_multiclass, y[held_out], classes, order, keywords)
            data = pair(scores)
            thresholds = find_thresholds(data, objective, self.verbose)
        else:
            counted = truth if weights is None else truth[weights > 0]
            tuned = np.all(learnt, axis=0) & counted.any(axis=0) & ~counted.all(axis=0)
            if positive is None:
                names = read(y, "y").columns
                target = truth if names is None else pd.DataFrame(truth, columns=names)
            else:  # costs and prevalence know the classes by their names
                target, keywords["pos_label"] = y[held_out], positive
            pair = partial(_read_labels, target, tuned, method, keywords)
            data = pair(scores)
            thresholds = self._tune_labels(data, tuned, method, objective)
        if tuned.all() and not isinstance(self.estimator, FrozenEstimator):
            sides = data, pair(scores_of(model, X)[held_out])
            before, after = (side.table(thresholds, objective.parts) for side in sides)
            warn_if_refit_differs(before, after, objective)
        self.thresholds_, self.best_score_ = thresholds, objective.at(data, thresholds)
        self.tuned_, self.estimator_, self.response_method_ = tuned, model, method
        self.classes_, self.pos_label_, self._is_multiclass = classes, positive, is_multiclass
        # Kept by value, so that the pickle of a fitted model brings its measure along.
        self.measure_ = objective.measure
        self._dtype = y.dtype if sparse.issparse(y) else np.asarray(y).dtype
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return each score minus its threshold, or each probability / threshold if multiclass.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to score.

        Returns
        -------
        margins : ndarray of shape (n_samples, n_labels), or (n_samples,) for two-class data
            Above 0 where ``predict`` gives 1, or the second of two classes. For multiclass data,
            largest for the class that ``predict`` gives.
        """
        check_is_fitted(self)
        if self._is_multiclass:
            ratios: Floats = (
                class_probabilities(self.estimator_, X, self.classes_) / self.thresholds_
            )
            return ratios
        method = self.response_method_
        scores = _score_reader(method, self.pos_label_, len(self.tuned_))(self.estimator_, X)
        margins = _margins(scores, self.thresholds_, self.tuned_, method)
        if self.pos_label_ is None:
            return margins
        return margins[:, 0] if self.pos_label_ == self.classes_[1] else -margins[:, 0]

    def predict(self, X: Any) -> Array:
        """Predict at the tuned thresholds.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,) or (n_samples, n_labels)
        """
        margins = self.decision_function(X)
        if self._is_multiclass:
            return np.asarray(self.classes_[margins.argmax(axis=1)])
        if self.pos_label_ is None:
            return (margins > 0).astype(np.int64 if self._dtype.kind == "O" else self._dtype)
        return np.asarray(self.classes_[(margins > 0).astype(np.intp)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class &= (
            self.operator != "binary"
            and self.response_method != "decision_function"
            and hasattr(self.estimator, "predict_proba")
        )
        return tags

    def _tune_labels(
        self, data: ThresholdInput, tuned: Bools, method: str, objective: Objective
    ) -> Floats:
        """Return the thresholds of binary or multilabel data."""
        default, constraints = DEFAULT_THRESHOLDS[method], objective.constraints
        if not tuned.any():
            cause = (
                "every label lacks a class in the training samples of some fold, or among the "
                "held-out samples. Shuffle the folds, or gather more samples."
            )
            if constraints:
                raise ValueError(f"No threshold can be tuned to meet the constraints: {cause}")
            warn(f"No threshold is tuned, and the default is kept: {cause}", MeasureWarning)
            return np.full(len(tuned), default)
        operators = [
            item.operator_on(data.outline, objective.operator) for item in constraints.items
        ]
        if None in operators and not tuned.all():
            objective = objective._replace(constraints=replace(constraints, exempt=~tuned))
            warn(
                f"The labels {listing(data.outline.labels[~tuned])} lack a class in some fold, so "
                "they keep the default threshold and may not meet the constraints. Shuffle the "
                "folds, gather more samples, or leave those labels out of y.",
                MeasureWarning,
            )
        found = find_thresholds(replace(data, floor=-np.inf), objective, self.verbose)
        return np.where(tuned, found, default)


def _check_gives_probabilities(model: Any, method: str, classes: Array) -> None:
    if method != "predict_proba":
        remedy = "Wrap it in CalibratedClassifierCV"
        if hasattr(model, "predict_proba"):
            remedy = "Leave out response_method"
        raise ValueError(
            f"Only binary classification is supported with the decision_function of "
            f"{type(model).__name__}, since thresholds for {len(classes)} classes "
            f"({listing(classes)}) need probabilities. {remedy}."
        )


def _read_multiclass(
    y: Array, classes: Array, order: Any, keywords: dict[str, Any], probabilities: Floats
) -> ThresholdInput:
    """Name the columns by a header, since ``labels=`` would also give the classes an order."""
    is_numbered = classes.tolist() == list(range(len(classes)))  # such a header names nothing
    header = classes.astype(np.intp).astype(str) if is_numbered else classes
    # A fold that had one class to learn from gives infinite scores.
    scores = pd.DataFrame(np.nan_to_num(probabilities, posinf=1, neginf=0), columns=header)
    target = y if order is None else pd.Categorical(y, order, ordered=True)
    return ThresholdInput.read(target, scores, **keywords)


def _read_labels(
    y: Any, tuned: Bools, method: str, keywords: dict[str, Any], scores: Floats
) -> ThresholdInput:
    """Make the untuned labels' scores infinite, so that the others are tuned around them."""
    default = np.full(len(tuned), DEFAULT_THRESHOLDS[method])
    fixed = np.where(_margins(scores, default, tuned, method) > 0, np.inf, -np.inf)
    return ThresholdInput.read(y, np.where(tuned, scores, fixed), **keywords)


def _score_reader(method: str, positive: Any, n_labels: int) -> "partial[Floats]":
    if positive is None:
        return partial(label_scores, method=method, n_labels=n_labels)
    return partial(class_scores, method=method, positive=positive)


def _margins(scores: Floats, thresholds: Floats, tuned: Bools, method: str) -> Floats:
    """Return the scores minus their thresholds, above 0 where positive and below it elsewhere."""
    if np.isnan(scores).any():
        raise ValueError(f"The classifier's {method} gives NaN, which no threshold can place.")
    # OneVsRestClassifier gives a decision of exactly 0 to a label that it never saw.
    reaches = tuned | (method == "predict_proba")
    at_threshold = np.where(reaches, 1, -1) * np.finfo(np.float64).tiny
    with np.errstate(invalid="ignore"):
        return np.where(scores == thresholds, at_threshold, scores - thresholds)
