"""``PerLabelThresholdClassifierCV``: a classifier with a tuned decision rule."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._decisions._rule_classifier import DecisionRuleClassifier, dtype_of
from .._findings import warn_of
from .._input._model_scores import DEFAULT_THRESHOLDS, choose_method
from .._measures import MeasureLike
from .._measures._averaging import Undefined
from .._typing import Array, Floats
from ._base import TuningClassifier
from ._fitting import fit_candidates
from ._last_fit import average_of, fitter_for, on_scale_of
from ._pickles import classifier_state


class PerLabelThresholdClassifierCV(TuningClassifier):
    """A classifier whose thresholds are tuned on out-of-fold scores.

    The rule is the one that :func:`tune_rule` finds for the pooled scores of all folds.
    The classifier is fitted on all the samples. If its scores then spread more than in the folds,
    as under strong regularisation, those of the folds are first put on its scale. The data may be
    binary, multilabel or multiclass, where the class with the largest probability / threshold is
    predicted.

    Parameters
    ----------
    estimator : classifier
        It needs ``predict_proba`` or, unless the data is multiclass, ``decision_function``.
    measure : str, Measure or callable, default="f1"
        What the thresholds are tuned for. It is minimised if lower is better.
    operator : {"auto", "binary", "micro", "macro", "weighted", "samples"}, default="auto"
        "auto" is "binary" where there are two classes and the positive one is known, and
        otherwise "macro". A measure of the whole confusion matrix has no operator.
    cv : int, float, splitter or iterable of splits, default=None
        As in scikit-learn: 5 folds by default, stratified unless the data is multilabel, and not
        shuffled. A float is the share of the samples in a single test set. With ``groups``, a
        number keeps each group in one fold. A total, in the measure or in a limit, is that of as
        many samples as ``fit`` is given, or of their whole weight, whatever share is tested.
    n_jobs : int, default=None
        How many folds to fit at once.
    pos_label : label, default=None
        The positive one of two classes. By default it is 1, and strings need it named. Under an
        average, the threshold applies to the score of the second of ``classes_``.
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
        allows for weights and groups, but no sample may be held out twice. ``estimator_`` is then
        the mean of the folds' models, since the bounds are of their scores.
    prevalence : float or dict, default=None
        The class distribution to tune for, if it differs from that of ``y``: the share of
        ``pos_label_``, or a dict from each class to its share. It does not affect the fit of the
        classifier.
    labels_per_sample : int, default=None
        On multilabel data, predict exactly so many labels for each sample, as :func:`tune_rule`
        chooses them. ``thresholds_`` is then None.
    random_state : int, Generator or RandomState, default=None
        Seeds the split if ``cv`` is a float.

    Attributes
    ----------
    rule_ : DecisionRule
        What ``predict`` does with the scores of ``estimator_``.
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
        Fitted on all the samples. With ``confidence_level``, a :class:`FoldAverageClassifier`.
    measure_ : Measure
        The measure that was tuned.
    operator_ : str
        Its operator, with "auto" resolved.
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

    def __init__(
        self,
        estimator: Any,
        *,
        measure: MeasureLike = "f1",
        operator: str = "auto",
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
        labels_per_sample: int | None = None,
        random_state: Any = None,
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
        self.labels_per_sample = labels_per_sample
        self.random_state = random_state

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
            ``sample_data`` has the columns that the measure names, if they are not those of ``X``.

        Returns
        -------
        self
        """
        plan = self._plan(X, y, [self.estimator], params, tunes=True)
        objective, training = plan.objective, plan.training
        model, method, stored = None, self.response_method, plan.out_of_fold
        if self.confidence_level is None:
            model = clone(self.estimator).fit(training.X, training.y, **training.params[0])
            method = choose_method(model, method)
        fitter = fitter_for(plan, method, raises=True, refits=True)
        [folds] = fit_candidates(fitter, [self.estimator], training, self.n_jobs, self.verbose)
        if model is None:
            model = average_of(self.estimator, folds, training, self.cv, "soft")
            method = choose_method(model, method)
        stored.store([[fold._replace(method=method) for fold in folds]])
        stored = on_scale_of(model, plan, 0, folds, fitter) or stored
        stored = stored.for_objective(objective)
        judged = stored.judge(0, objective, self.verbose)
        assert judged.tuned is not None
        assert stored.tuned is not None
        findings = stored.check(0, objective, judged) + judged.findings
        warn_of([*plan.findings, *findings])

        self._keep(plan)
        self.estimator_, self.response_method_, self._dtype = model, method, dtype_of(training.y)
        self.rule_, self.best_score_ = stored.rule(judged.tuned.decision, folds), judged.value
        self.tuned_, self.thresholds_ = stored.tuned, None
        if self.rule_.thresholds is not None:
            self.thresholds_ = np.where(
                self.tuned_, self.rule_.thresholds, DEFAULT_THRESHOLDS[method]
            )
        return self

    def decision_function(self, X: Any, *, sample_data: Any = None) -> Floats:
        """Return each score minus its threshold, or each probability / threshold if multiclass.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to score.
        sample_data : DataFrame or dict of columns, default=None
            The :doc:`columns </money>` that the measure names, if they are not those of ``X``.

        Returns
        -------
        margins : ndarray of shape (n_samples, n_labels), or (n_samples,) for two-class data
            Above 0 where ``predict`` gives 1, or the second of two classes. For multiclass data,
            largest for the class that ``predict`` gives.
        """
        model = self._with_rule()
        columns = model._columns(X, sample_data)
        rule, scores = model._rule_and_scores(X, columns)
        return rule._margins(scores, columns)

    def predict(
        self, X: Any, *, sample_data: Any = None, max_positives: int | None = None
    ) -> Array:
        """Predict at the tuned thresholds.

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
        return self._with_rule().predict(X, sample_data=sample_data, max_positives=max_positives)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class &= (
            self.operator != "binary"
            and self.response_method != "decision_function"
            and hasattr(self.estimator, "predict_proba")
        )
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(classifier_state(state))

    def _with_rule(self) -> DecisionRuleClassifier:
        check_is_fitted(self)
        return DecisionRuleClassifier._of(
            self.estimator_, self.rule_, self.response_method_, self._dtype
        )
